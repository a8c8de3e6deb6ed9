//! The commits that a target has been at, and what came of each.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Cause, Liveness};
use crate::documents::yaml::keywords;
use crate::model::names::{Commit, CommitId};

const KEPT: usize = 10;

/// Newest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Revisions(pub Vec<Revision>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub commit: CommitId,
    pub outcome: RevisionOutcome,
    /// When it came to that.
    pub at: DateTime<Utc>,
}

keywords! {
    pub enum RevisionOutcome {
        Pending = "pending",
        /// It has been, whatever happened to the server later.
        Live = "live",
        Failed = "failed",
        /// Another commit came before it was live.
        Superseded = "superseded",
    }
}

impl Revisions {
    pub(super) fn observe(&mut self, commit: &Commit, liveness: &Liveness, now: DateTime<Utc>) {
        let outcome = match liveness.obstacle().map(|obstacle| obstacle.cause) {
            None => RevisionOutcome::Live,
            Some(Cause::Failed) => RevisionOutcome::Failed,
            Some(Cause::Unknown) => return,
            Some(_) => RevisionOutcome::Pending,
        };
        match self.0.first_mut() {
            Some(newest) if newest.commit == commit.id => {
                if ![RevisionOutcome::Live, outcome].contains(&newest.outcome) {
                    (newest.outcome, newest.at) = (outcome, now);
                }
            }
            newest => {
                if let Some(overtaken) = newest.filter(|newest| newest.outcome == RevisionOutcome::Pending) {
                    (overtaken.outcome, overtaken.at) = (RevisionOutcome::Superseded, now);
                }
                self.0.insert(0, Revision { commit: commit.id.clone(), outcome, at: now });
                self.0.truncate(KEPT);
            }
        }
    }
}
