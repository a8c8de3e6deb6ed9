//! Names a piece of work from one plan to the next.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Kind;
use crate::documents::yaml::keywords;
use crate::model::names::{FieldPath, ResourceId};

/// Comes before the kind in the text by which a step is stored.
const REMOVAL: &str = "remove:";

/// No two changes or activations of a plan have the same.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct StepId {
    pub operation: Operation,
    pub resource: ResourceId,
    /// Which alias or database, where a resource can have several changes of the kind. `None` stands for all.
    pub entry: Option<FieldPath>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Change(Kind),
    Remove(Kind),
    Activate(ActivationKind),
}

keywords! {
    pub enum ActivationKind {
        Restart = "app.restart",
        Rebuild = "app.rebuild",
        Deploy = "app.deploy",
        Rollback = "app.rollback",
    }
}

impl StepId {
    /// All of the resource's changes of this kind.
    pub fn of(kind: Kind, resource: ResourceId) -> Self {
        Self { operation: Operation::Change(kind), resource, entry: None }
    }

    /// `None` for an activation.
    pub fn kind(&self) -> Option<Kind> {
        if let Operation::Change(kind) | Operation::Remove(kind) = self.operation { Some(kind) } else { None }
    }

    /// Whether it is `other`, or stands for it among others.
    pub fn covers(&self, other: &Self) -> bool {
        self.operation == other.operation
            && self.resource == other.resource
            && (self.entry.is_none() || self.entry == other.entry)
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Change(kind) | Self::Remove(kind) => kind.fmt(f),
            Self::Activate(kind) => kind.fmt(f),
        }
    }
}

impl std::str::FromStr for Operation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_prefix(REMOVAL) {
            Some(kind) => kind.parse().map(Self::Remove),
            None => text.parse().map(Self::Activate).or_else(|_| text.parse().map(Self::Change)),
        }
    }
}

/// For people, and without the entry.
impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.operation, self.resource.qualified_name())
    }
}

impl From<StepId> for String {
    fn from(StepId { operation, resource, entry }: StepId) -> Self {
        let entry = entry.map(|entry| format!(" {entry}")).unwrap_or_default();
        let prefix = if matches!(operation, Operation::Remove(_)) { REMOVAL } else { "" };
        format!("{prefix}{operation} {}{entry}", resource.key())
    }
}

impl TryFrom<String> for StepId {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        let mut words = key.splitn(3, ' ');
        let operation = words.next().unwrap_or_default().parse()?;
        let resource = ResourceId::from_key(words.next().unwrap_or_default())?;
        Ok(Self { operation, resource, entry: words.next().map(FieldPath::from) })
    }
}
