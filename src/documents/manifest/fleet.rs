use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::documents::yaml::{Content, FromYaml, Int, List, Map, Node, Reader, record};
use crate::model::names::{Domain, LabelKey, LabelValue, NodeName, Slug};

record! {
    pub struct Server {
        /// A server that this central manages.
        name: NodeName,
        /// Merged into the labels that it has.
        labels: Map<LabelKey, LabelValue, 16>,
        /// The team that has it.
        team: Option<Slug>,
    }
}

record! {
    pub struct Placement {
        /// The application.
        domain: Domain,
        /// The servers that it is named on.
        servers: List<NodeName>,
        /// It also runs on each server that has all of these labels.
        labels: Map<LabelKey, LabelValue, 16>,
        /// How many servers are updated at a time: a number, or a share such as "25%".
        serial: Option<Serial>,
        /// How many servers may fail before an update stops.
        max_failures: Option<Int<0, 1000>>,
        /// The server that is updated first.
        canary: Option<NodeName>,
        /// Whether a failed update is rolled back: true for a new placement.
        rollback_on_failure: Option<bool>,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, borsh::BorshSerialize, borsh::BorshDeserialize)]
#[serde(untagged)]
pub enum Serial {
    Servers(u32),
    Share(String),
}

impl FromYaml for Serial {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        if let Content::Scalar(text) = &node.content
            && let Some(percent) = text.trim().strip_suffix('%')
        {
            return match percent.trim().parse::<u8>() {
                Ok(percent @ 1..=100) => Some(Self::Share(format!("{percent}%"))),
                _ => reader.refuse(node, "must be a share from 1% to 100%"),
            };
        }
        Int::<1, 1000>::read(node, reader).map(|count| Self::Servers(count.get()))
    }

    fn schema() -> Value {
        json!({ "anyOf": [Int::<1, 1000>::schema(), { "type": "string", "pattern": "^(100|[1-9][0-9]?)%$" }] })
    }
}

/// As it is displayed.
impl std::str::FromStr for Serial {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text.parse().map_or_else(|_| Self::Share(text.into()), Self::Servers))
    }
}

impl fmt::Display for Serial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Servers(count) => count.fmt(f),
            Self::Share(share) => share.fmt(f),
        }
    }
}
