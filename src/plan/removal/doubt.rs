//! Why a removal is not made without a person.

use std::fmt;

use crate::model::names::{ConfigName, ResourceId};
use crate::plan::planner::Planner;
use crate::plan::{FieldFingerprint, ManagedField, Provenance, Value};

/// What is most worth knowing comes first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Edited,
    Overwritten,
    Found,
    UnknownOrigin,
    /// It is not known to be as it was left.
    Uncompared,
    FewerBackups,
    OtherSource,
    NamesNothing,
    Neighbour(ConfigName),
    /// What replaces it may be what waits for that node.
    AbsentNode,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Edited => "it has been changed on the server since git set it",
            Self::Overwritten => "it had another value before git set it, which cannot be put back",
            Self::Found => "it was there before git named it",
            Self::UnknownOrigin => "an earlier version of the agent did not record how it came by it",
            Self::Uncompared => "it is not known to be as git set it",
            Self::FewerBackups => "without it the server would delete backups sooner",
            Self::OtherSource => {
                "it was last named under another target, path, reference, environment or `vars`, or in a state that was \
                 restored or is more than a day old"
            }
            Self::NamesNothing => "the manifest names nothing at all",
            Self::Neighbour(name) => return write!(f, "the target {name} is not at its newest commit, which may name it"),
            Self::AbsentNode => "a part of the manifest waits for a node that this server does not manage",
        })
    }
}

/// The first in their order.
pub fn worst(doubts: impl IntoIterator<Item = Option<Doubt>>) -> Option<Doubt> {
    doubts.into_iter().flatten().min()
}

impl Planner<'_> {
    /// `current` is the field's value on the server.
    pub(super) fn doubt_about(&self, resource: &ResourceId, field: &ManagedField, current: &Value) -> Option<Doubt> {
        worst([self.doubt_about_value(resource, field, current), self.doubt_about_origin(field)])
    }

    pub(super) fn doubt_about_value(
        &self,
        resource: &ResourceId,
        field: &ManagedField,
        current: &Value,
    ) -> Option<Doubt> {
        match field.left_as {
            None => Some(Doubt::Uncompared),
            Some(left_as) if left_as == FieldFingerprint::of(self.options.key, resource, &field.path, current) => None,
            Some(_) => Some(Doubt::Edited),
        }
    }

    pub(super) fn doubt_about_origin(&self, field: &ManagedField) -> Option<Doubt> {
        match field.provenance() {
            Provenance::Changed if field.acquisition.previous.is_none() => Some(Doubt::Overwritten),
            Provenance::Found | Provenance::Released => Some(Doubt::Found),
            Provenance::Unknown => Some(Doubt::UnknownOrigin),
            Provenance::Created | Provenance::Changed => {
                (field.source != self.options.ownership.source).then_some(Doubt::OtherSource)
            }
        }
    }

    pub(super) fn doubt_about_the_manifest(&self, resource: &ResourceId) -> Option<Doubt> {
        let manifest = self.whole_manifest();
        let unclear = self.options.ownership.neighbours.iter().find(|neighbour| {
            neighbour.is_unclear && neighbour.scope.as_ref().is_none_or(|scope| scope.covers(resource))
        });
        worst([
            manifest.claims.is_empty().then_some(Doubt::NamesNothing),
            unclear.map(|neighbour| Doubt::Neighbour(neighbour.name.clone())),
            (self.lacks_a_node && !manifest.describes(resource)).then_some(Doubt::AbsentNode),
        ])
    }
}
