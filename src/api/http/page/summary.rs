//! What is said of a target at the top of its own page, and on its card.

use super::parts::{CommitLine, Moment};
use super::visit::Visit;
use crate::policy::gates::ApplyMode;
use crate::policy::target::{Applying, Identity, Status};

pub struct Summary<'a> {
    pub identity: &'a Identity,
    /// The one that holds it, where several share a store.
    pub agent: Option<&'a str>,
    pub fetched: Option<CommitLine>,
    pub applied: Option<CommitLine>,
    pub checked: Option<Moment>,
    pub out_of_sync_for: Option<Moment>,
    pub applying: Option<&'a Applying>,
}

impl<'a> Summary<'a> {
    pub fn of(visit: &Visit, status: &'a Status) -> Self {
        let (record, line) = (&status.state, |commit| visit.commit(&status.identity.repository, commit));
        Self {
            identity: &status.identity,
            agent: status.agent.as_deref(),
            fetched: record.fetched.as_ref().map(line),
            applied: record.applied.as_ref().map(line),
            checked: record.checked_at.map(|at| Moment::relative(at, visit.now)),
            out_of_sync_for: record.out_of_sync_since.map(|since| Moment::elapsed(since, visit.now)),
            applying: status.applying.as_ref(),
        }
    }

    pub fn policy(&self) -> &'static str {
        match (self.identity.apply, self.identity.heal) {
            (ApplyMode::Never, _) => "reports only",
            (ApplyMode::Approve, true) => "applies on approval",
            (ApplyMode::Approve, false) => "applies on approval, leaves drift",
            (ApplyMode::Auto, true) => "applies by itself",
            (ApplyMode::Auto, false) => "applies by itself, leaves drift",
        }
    }
}
