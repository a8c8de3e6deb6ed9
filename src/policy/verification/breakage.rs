//! A failed verification, as people and programs are told of it.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::documents::yaml::keywords;
use crate::model::names::CommitId;

/// So that the reason stays a sentence.
const FIELDS_NAMED: usize = 8;

/// It is stored, and shown, as it is serialised: a field may be added but never renamed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Breakage {
    pub application: String,
    pub commit: CommitId,
    pub at: DateTime<Utc>,
    /// Goes on from "it".
    pub seen: String,
    /// The last lines of its log, with all its variables masked. Empty where the token may not read them.
    pub log: Vec<String>,
    pub recovery: Recovery,
    /// Why there is no rollback, or why it failed.
    pub why: Option<String>,
    /// The commit of its last verified version.
    pub back_to: Option<CommitId>,
    pub put_back: Vec<String>,
    pub not_put_back: Vec<String>,
}

keywords! {
    pub enum Recovery {
        NotTried = "not_tried",
        GoingBack = "going_back",
        /// All is written back, and is being verified.
        Verifying = "verifying",
        RolledBack = "rolled_back",
        Failed = "rollback_failed",
    }
}

impl Breakage {
    pub fn is_quarantined(&self) -> bool {
        self.recovery != Recovery::NotTried
    }

    /// Whether it is no news after `other`: the end of a rollback is news only if it is a bad one.
    pub fn repeats(&self, other: &Self) -> bool {
        let stage = |breakage: &Self| match breakage.recovery {
            Recovery::Verifying => Recovery::RolledBack,
            other => other,
        };
        (&self.application, self.at, stage(self)) == (&other.application, other.at, stage(other))
    }
}

/// What matters most comes first, since a forge cuts a commit's status short.
impl fmt::Display for Breakage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (why, good) = (self.why.as_deref().unwrap_or_default(), self.back_to.as_ref().map_or("", CommitId::short));
        write!(f, "{} failed on {}: it {}. ", self.application, self.commit.short(), self.seen)?;
        match self.recovery {
            Recovery::NotTried => write!(f, "Not rolled back: {why}"),
            Recovery::GoingBack => write!(f, "Going back to {good}"),
            Recovery::Verifying => write!(f, "Went back to {good}, which is being verified"),
            Recovery::RolledBack => write!(f, "Rolled back to {good}"),
            Recovery::Failed => write!(f, "The rollback to {good} failed too: {why}"),
        }?;
        for (label, fields) in [("not put back", &self.not_put_back), ("put back", &self.put_back)] {
            let (named, more) = fields.split_at(fields.len().min(FIELDS_NAMED));
            if !named.is_empty() {
                write!(f, "; {label}: {}", named.join(", "))?;
            }
            if !more.is_empty() {
                write!(f, " and {} more", more.len())?;
            }
        }
        Ok(())
    }
}
