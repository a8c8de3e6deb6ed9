use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::documents::yaml::keywords;

keywords! {
    pub enum Reason {
        Approval = "approval",
        /// A person has turned this very plan down.
        Rejected = "rejected",
        Window = "window",
        Freeze = "freeze",
        Suspended = "suspended",
        Pinned = "pinned",
        After = "after",
        /// The rollout of its group has not given it the commit.
        Rollout = "rollout",
        /// The commit, the pin or the configuration that the plan was made for has been replaced.
        Superseded = "superseded",
        Rewritten = "rewritten",
        /// Another target owns the resource.
        Conflict = "conflict",
        /// Another target of the server is writing, or has still to read its newest commit.
        AnotherTarget = "another_target",
        /// The server wants a second person's approval.
        FourEyes = "four_eyes",
        /// A job on the server has to end first.
        Job = "job",
        /// Git's version of an application failed, and the verified one can no longer be read.
        Quarantined = "quarantined",
        Contested = "contested",
        NotConverging = "not_converging",
    }
}

/// What a gate says of something that it does not let through.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hold {
    pub reason: Reason,
    pub message: String,
    pub until: Option<DateTime<Utc>>,
    /// Neither time nor anyone's approval will end it.
    #[serde(default, rename = "final")]
    pub is_final: bool,
}

impl Hold {
    pub(super) fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), until: None, is_final: false }
    }

    /// Whether it lasts until a person acts or a time comes. The others pass within moments, or let healing go on.
    pub(super) fn is_lasting(&self) -> bool {
        match self.reason {
            Reason::Approval | Reason::Rejected | Reason::Window | Reason::Freeze | Reason::Suspended => true,
            Reason::Contested => self.is_final,
            _ => false,
        }
    }

    pub(super) fn until(self, until: Option<DateTime<Utc>>) -> Self {
        Self { until, ..self }
    }
}
