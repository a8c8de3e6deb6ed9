use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CronName, Domain, NodeName, Slug};

/// The server that the token is for, or a node that is reached through it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site(pub Option<NodeName>);

impl Site {
    pub const HERE: Self = Self(None);

    pub fn node(&self) -> Option<&NodeName> {
        self.0.as_ref()
    }

    /// `name` here, `node:name` on a node.
    pub fn qualify(&self, name: impl fmt::Display) -> String {
        match &self.0 {
            Some(node) => format!("{node}:{name}"),
            None => name.to_string(),
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_deref().unwrap_or("the server"))
    }
}

/// Where an application lives on its server.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub team: Slug,
    pub project: Slug,
    pub environment: Slug,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.team, self.project, self.environment)
    }
}

/// One thing that a manifest describes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ResourceId {
    Node(NodeName),
    Project(Site, Slug, Slug),
    Environment(Site, Place),
    Application(Site, Domain),
    Cron(Site, CronName),
    Placement(Domain),
}

impl ResourceId {
    /// Where the calls about it go.
    pub fn site(&self) -> &Site {
        static HERE: Site = Site::HERE;
        match self {
            Self::Node(_) | Self::Placement(_) => &HERE,
            Self::Project(site, ..) | Self::Environment(site, _) | Self::Application(site, _) | Self::Cron(site, _) => {
                site
            }
        }
    }

    /// Its name on that site.
    pub fn name(&self) -> String {
        match self {
            Self::Node(node) => node.to_string(),
            Self::Project(_, team, project) => format!("{team}/{project}"),
            Self::Environment(_, place) => place.to_string(),
            Self::Application(_, domain) | Self::Placement(domain) => domain.to_string(),
            Self::Cron(_, name) => name.to_string(),
        }
    }
}

/// No two resources share this text, so it serves as a key in the store.
impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::Node(_) => "server:",
            Self::Cron(..) => "cron:",
            Self::Placement(_) => "placement:",
            Self::Project(..) | Self::Environment(..) | Self::Application(..) => "",
        };
        write!(f, "{kind}{}", self.site().qualify(self.name()))
    }
}
