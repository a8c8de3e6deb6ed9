use std::fmt;

use borsh::{BorshDeserialize, BorshSerialize};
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
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, BorshSerialize, BorshDeserialize)]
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
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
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

    pub fn is_application(&self) -> bool {
        matches!(self, Self::Application(..))
    }

    /// `name` here, `node:name` on a node.
    pub fn qualified_name(&self) -> String {
        self.site().qualify(self.name())
    }

    /// The text by which it is stored. No two resources share it, and it holds no space.
    pub fn key(&self) -> String {
        let kind = match self {
            Self::Node(_) => "server",
            Self::Project(..) => "project",
            Self::Environment(..) => "environment",
            Self::Application(..) => "application",
            Self::Cron(..) => "cron",
            Self::Placement(_) => "placement",
        };
        format!("{kind}:{}", self.qualified_name())
    }

    pub fn from_key(key: &str) -> Result<Self, String> {
        let malformed = || format!("{key:?} names no resource");
        let (kind, qualified) = key.split_once(':').ok_or_else(malformed)?;
        let (site, name) = match qualified.split_once(':') {
            Some((node, name)) => (Site(Some(node.parse()?)), name),
            None => (Site::HERE, qualified),
        };
        Ok(match (kind, &name.split('/').collect::<Vec<_>>()[..]) {
            ("server", [node]) => Self::Node(node.parse()?),
            ("project", [team, project]) => Self::Project(site, team.parse()?, project.parse()?),
            ("environment", [team, project, environment]) => Self::Environment(
                site,
                Place { team: team.parse()?, project: project.parse()?, environment: environment.parse()? },
            ),
            ("application", [domain]) => Self::Application(site, domain.parse()?),
            ("cron", [job]) => Self::Cron(site, job.parse()?),
            ("placement", [domain]) => Self::Placement(domain.parse()?),
            _ => return Err(malformed()),
        })
    }

    /// From `domain` or `node:domain`.
    pub fn application(qualified_name: &str) -> Result<Self, String> {
        Self::from_key(&format!("application:{qualified_name}"))
    }

    /// Its name on its site.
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

/// For people. A node that is called `cron` makes it ambiguous, so it is never read back.
impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::Node(_) => "server:",
            Self::Cron(..) => "cron:",
            Self::Placement(_) => "placement:",
            Self::Project(..) | Self::Environment(..) | Self::Application(..) => "",
        };
        write!(f, "{kind}{}", self.qualified_name())
    }
}

impl From<ResourceId> for String {
    fn from(resource: ResourceId) -> Self {
        resource.key()
    }
}

impl TryFrom<String> for ResourceId {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        Self::from_key(&key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_reads_back_whatever_the_node_is_called() {
        for key in [
            "server:edge",
            "project:acme/shop",
            "environment:edge:acme/shop/staging",
            "application:cron:shop.test",
            "cron:shop.test",
            "cron:application:nightly",
            "placement:shop.test",
        ] {
            assert_eq!(ResourceId::from_key(key).unwrap().key(), key);
        }
        assert!(ResourceId::from_key("shop.test").is_err());
    }
}
