use serde::{Deserialize, Serialize};

use crate::documents::yaml::keywords;
use crate::model::names::{NodeName, ResourceId, Site};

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
        /// Git's version of it failed, and an earlier one takes its place.
        Quarantined = "quarantined",
        /// Saved, but not what the application runs with.
        NotLive = "not_live",
        Warning = "warning",
        /// Git no longer names it, and it is not being removed.
        Orphaned = "orphaned",
        /// On the server and not in the manifest.
        Unmanaged = "unmanaged",
    }
}

/// Something that a plan found and will not change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    #[serde(rename = "type")]
    pub kind: NoteKind,
    #[serde(rename = "target")]
    pub about: About,
    /// Empty for a whole application or cron job that is unmanaged.
    pub message: String,
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let separator = if self.message.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", self.about, self.message)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub enum About {
    Resource(ResourceId),
    /// All that is on the site.
    Site(Site),
    /// A place in a file, a name that the server gave, or whatever was read back from JSON.
    Text(String),
}

impl About {
    pub fn is(&self, resource: &ResourceId) -> bool {
        matches!(self, Self::Resource(own) if own == resource)
    }
}

impl std::fmt::Display for About {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Resource(resource) => resource.fmt(f),
            Self::Site(site) => site.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl From<ResourceId> for About {
    fn from(resource: ResourceId) -> Self {
        Self::Resource(resource)
    }
}

impl From<&ResourceId> for About {
    fn from(resource: &ResourceId) -> Self {
        resource.clone().into()
    }
}

impl From<&Site> for About {
    fn from(site: &Site) -> Self {
        Self::Site(site.clone())
    }
}

impl From<String> for About {
    fn from(text: String) -> Self {
        Self::Text(super::planner::plain(text))
    }
}

impl From<About> for String {
    fn from(about: About) -> Self {
        about.to_string()
    }
}

impl From<&NodeName> for About {
    fn from(node: &NodeName) -> Self {
        Self::Site(Site(Some(node.clone())))
    }
}
