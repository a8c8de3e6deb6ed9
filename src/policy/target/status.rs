//! How a target stands at this moment: its state as of the last pass, and all that has happened since.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Applying, Problem, ProblemKind, SyncState, TargetState};
use crate::model::names::{Commit, ConfigName, ResourceId};
use crate::policy::gates::{ApplyMode, Controls};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub name: ConfigName,
    pub repository: ConfigName,
    pub reference: String,
    pub server: ConfigName,
    /// The target with `servers` of which it is a member.
    #[serde(default)]
    pub group: Option<ConfigName>,
    pub apply: ApplyMode,
    pub heal: bool,
}

/// It is serialised whole, for the agents that do not hold the target.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Status {
    pub identity: Identity,
    /// Of the configuration in force.
    pub generation: u64,
    /// How often a file of the host that it reads has changed.
    pub edits: u64,
    #[serde(with = "super::whole")]
    pub state: Arc<TargetState>,
    pub controls: Controls,
    /// What the last fetch found. A directory has none.
    pub head: Option<Result<Commit, Problem>>,
    pub applying: Option<Applying>,
    /// Since when the server has taken requests and answered none.
    pub silent_since: Option<DateTime<Utc>>,
    /// The one that holds it, where several share a store.
    pub agent: Option<String>,
}

impl Status {
    /// What was last heard of a target that is not known to be watched. It vouches for nothing.
    pub fn unheld(mut self, why: &str) -> Self {
        Arc::make_mut(&mut self.state).problem = Some(ProblemKind::Unheld.because(why));
        Self { applying: None, silent_since: None, agent: None, ..self }
    }

    /// With its reason.
    pub fn sync_state(&self) -> (SyncState, Option<String>) {
        match (&self.applying, self.state.sync_state(), self.overtaken()) {
            (Some(run), ..) => (SyncState::Applying, Some(run.to_string())),
            (None, (before, _), Some((state, reason))) if state < before || before == SyncState::Applying => {
                (state, Some(reason))
            }
            (None, as_of_the_last_pass, _) => as_of_the_last_pass,
        }
    }

    /// The revision that git names for the application, or else the branch.
    pub fn revision_of(&self, application: &ResourceId) -> Option<&str> {
        self.state.last_plan.as_ref()?.findings.revisions.get(application).map(String::as_str)
    }

    /// The digests that a person could still approve: of its own plan, rejected or not, and of that for its wave.
    pub fn undecided(&self) -> impl Iterator<Item = &str> {
        let own = self.state.awaiting.as_ref().map(|awaiting| &*awaiting.digest);
        let rejected = self.controls.rejection.as_ref().map(|rejection| &*rejection.digest);
        let foreseen = self.state.rollout.as_ref().and_then(|part| part.forecast.as_ref()?.awaiting.as_deref());
        [own, rejected, foreseen].into_iter().flatten().filter(|_| self.state.problem.is_none())
    }

    /// Whether the last plan no longer tells how things stand.
    pub fn is_overtaken(&self) -> bool {
        self.applying.is_some() || self.overtaken().is_some()
    }

    /// What has happened that the last pass did not know of, so that it cannot vouch for now.
    pub(super) fn overtaken(&self) -> Option<(SyncState, String)> {
        let (state, pending) = (&self.state, |reason: String| Some((SyncState::Pending, reason)));
        if let Some(since) = self.silent_since {
            return Some((
                SyncState::Unknown,
                format!("the server has not answered since {}", since.format("%F %T UTC")),
            ));
        }
        if state.awaits_first_pass() {
            return None;
        }
        if self.generation != state.volatile.generation {
            return pending("the configuration has changed, and is not planned yet".into());
        }
        if self.edits != state.volatile.edits {
            return pending("a file has changed, and is not planned yet".into());
        }
        let head = match &self.head {
            Some(Ok(head)) if Some(head) != state.fetched.as_ref() => {
                return pending(format!("{} is fetched, and not planned yet", head.id.short()));
            }
            Some(Err(problem)) if state.problem.is_none() => {
                return Some((SyncState::Unknown, problem.message.clone()));
            }
            Some(Ok(head)) => head,
            _ => return None,
        };
        let unpinned = state.deferral.as_ref().map_or(head, |deferral| &deferral.meanwhile);
        let wanted = self.controls.pin.as_ref().map_or(unpinned, |pin| &pin.commit);
        let is_unplanned = state.problem.is_none() && Some(wanted) != state.planned.as_ref();
        is_unplanned.then(|| pending(format!("{} is not planned yet", wanted.id.short())))?
    }
}
