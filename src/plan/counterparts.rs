//! The same application in two environments, where it usually has two domains.

use crate::documents::manifest::{Application, Manifest};
use crate::model::names::ResourceId;

/// From the strongest to the weakest.
const BONDS: [fn(&Application, &Application) -> bool; 3] = [have_one_id, have_one_domain, have_one_source];

/// Those of `others` with its `id`, or else with its domain, or else with its source.
pub fn counterparts(application: &Application, others: &Manifest) -> Vec<ResourceId> {
    paired(application, others).into_iter().map(Application::resource).collect()
}

/// Another application of `own` with the same counterpart, if only its source pairs this one. Two applications that are
/// built from one repository need not run the same commit.
pub fn rival(application: &Application, own: &Manifest, others: &Manifest) -> Option<ResourceId> {
    let mut by_source = paired(application, others)
        .into_iter()
        .filter(|other| !have_one_id(application, other) && !have_one_domain(application, other));
    by_source.find_map(|other| {
        let mut bound = own.applications.iter().filter(|rival| BONDS.iter().any(|bond| bond(rival, other)));
        let rival = bound.find(|rival| {
            rival.resource() != application.resource() && counterparts(rival, others).contains(&other.resource())
        });
        rival.map(|rival| rival.resource())
    })
}

fn paired<'a>(application: &Application, others: &'a Manifest) -> Vec<&'a Application> {
    let others = || others.applications.iter().map(|other| &other.value);
    let mut matches = BONDS.iter().map(|bond| Vec::from_iter(others().filter(|other| bond(application, other))));
    matches.find(|found| !found.is_empty()).unwrap_or_default()
}

fn have_one_id(one: &Application, other: &Application) -> bool {
    one.id.is_some() && one.id == other.id
}

fn have_one_domain(one: &Application, other: &Application) -> bool {
    one.domain == other.domain
}

/// Two ids say that they are two applications.
fn have_one_source(one: &Application, other: &Application) -> bool {
    one.source.is_some() && one.source == other.source && (one.id.is_none() || other.id.is_none())
}
