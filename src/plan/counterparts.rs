//! The same application in two environments, where it usually has two domains.

use crate::documents::manifest::{Application, Manifest};
use crate::model::names::ResourceId;

/// Those of `others` with its `id`, or else with its domain, or else with its source.
pub fn counterparts(application: &Application, others: &Manifest) -> Vec<ResourceId> {
    let alike: [fn(&Application, &Application) -> bool; 3] = [
        |one, other| one.id.is_some() && one.id == other.id,
        |one, other| one.domain == other.domain,
        // Two ids say that they are two applications.
        |one, other| one.source.is_some() && one.source == other.source && (one.id.is_none() || other.id.is_none()),
    ];
    let mut matches = alike.into_iter().map(|is_alike| {
        Vec::from_iter(
            others.applications.iter().filter(|other| is_alike(application, other)).map(|other| other.resource()),
        )
    });
    matches.find(|found| !found.is_empty()).unwrap_or_default()
}
