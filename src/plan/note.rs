use serde::{Deserialize, Serialize};

use crate::documents::yaml::keywords;

keywords! {
    pub enum NoteKind {
        /// Could not be read, so nothing is known of it.
        Unread = "unread",
        /// Only a person can bring about what is written.
        Blocked = "blocked",
        /// Left alone until a job on the server has ended.
        Busy = "busy",
        /// A secret that the token may not compare.
        Unverified = "unverified",
        Unhealthy = "unhealthy",
        /// Saved, but not what the application runs with.
        NotLive = "not_live",
        Warning = "warning",
        /// On the server and not in the manifest.
        Unmanaged = "unmanaged",
    }
}

/// Something that a plan found and will not change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Note {
    #[serde(rename = "type")]
    pub kind: NoteKind,
    pub target: String,
    /// Empty for a whole application or cron job that is unmanaged.
    pub message: String,
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let separator = if self.message.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", self.target, self.message)
    }
}
