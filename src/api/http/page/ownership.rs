//! What a target owns on its server, and what git has stopped naming.

use askama::Template;
use askama::filters::HtmlSafe;

use super::act::{Act, Button, buttons};
use super::parts::{Link, count};
use super::visit::Visit;
use crate::model::names::ResourceId;
use crate::plan::{OwnedField, Provenance};
use crate::policy::gates::ApplyMode;
use crate::policy::target::Status;

/// More than this are behind a link, so that a page stays small.
const SHOWN: usize = 200;

#[derive(Template)]
#[template(path = "ownership.html", whitespace = "minimize")]
pub struct Ownership {
    tally: Vec<(Provenance, usize)>,
    dropped: Vec<Dropped>,
    /// Empty if the store cannot be read.
    fields: Vec<(OwnedField, Option<Button>)>,
}

impl HtmlSafe for Ownership {}

/// An application that git no longer names, and that is still on the server.
struct Dropped {
    name: Link,
    standing: &'static str,
    buttons: Vec<Button>,
}

impl Ownership {
    /// It blocks.
    pub fn of(visit: &Visit, status: &Status) -> Self {
        let (state, name, store) = (&status.state, &status.identity.name, &visit.daemon.services.store);
        let managed = state.server.clone().and_then(|server| store.managed_fields(server, name.clone()).wait().ok());
        let fields = managed.iter().flat_map(|managed| managed.owned()).take(visit.limit(SHOWN)).map(|owned| {
            let release = Act::Release.of_resource(&owned.resource, &owned.field).button(visit, name);
            let is_released = owned.acquisition.provenance == Provenance::Released;
            (owned, release.filter(|_| !is_released))
        });
        let dropped = state.last_plan.iter().flat_map(|plan| &plan.findings.unnamed).map(|application| Dropped {
            name: Link { text: application.to_string(), href: visit.application_link(name, &application.to_string()) },
            standing: standing_of_dropped(status, application),
            buttons: buttons_for_dropped(visit, status, application),
        });
        Self {
            tally: state.owns.iter().map(|(provenance, count)| (*provenance, *count)).collect(),
            dropped: dropped.collect(),
            fields: fields.collect(),
        }
    }

    fn total(&self) -> usize {
        self.tally.iter().map(|(_, count)| count).sum()
    }
}

pub fn standing_of_dropped(status: &Status, application: &ResourceId) -> &'static str {
    let is_retired = status.state.plan().is_some_and(|plan| plan.retired.contains(&application.to_string()));
    if is_retired { "retired" } else { "orphaned" }
}

pub fn buttons_for_dropped(visit: &Visit, status: &Status, application: &ResourceId) -> Vec<Button> {
    let destroy = (status.identity.apply != ApplyMode::Never).then(|| Act::Destroy.of_application(application));
    buttons(visit, &status.identity.name, [Act::Release.of_resource(application, "")].into_iter().chain(destroy))
}
