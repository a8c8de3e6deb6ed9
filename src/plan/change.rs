use std::cmp::Reverse;

use super::facts::Freeze;
use super::{Deployment, Doubt, Kind, Operation, Removal, Rollout, StepId, Switch, Write, named};
use crate::model::names::{FieldPath, ResourceId};
use crate::model::secret::{KeyedHash, Secret};

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub resource: ResourceId,
    /// The applications that it concerns: for a cron job, before and after. `None` stands for belonging to none.
    pub applications: Vec<Option<String>>,
    pub write: Write,
    pub differences: Vec<Difference>,
    /// The changes that it cannot do without, where the plan has them.
    pub after: Vec<StepId>,
    /// Planned because a secret could not be compared.
    pub unverified: bool,
    /// What the token would need for it, and does not have.
    pub lacks: Vec<String>,
    pub freeze: Option<Freeze>,
    /// It takes back something that git no longer names.
    pub removal: Option<Removal>,
}

/// A change's place in the order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    TrialBuild,
    MakingRoom,
    /// With `true`, after the others of the kind.
    Of(Kind, bool),
    Removing(Reverse<Kind>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub field: FieldPath,
    pub old: Value,
    pub new: Value,
    /// The server once had the new value, so it is the server that moved.
    pub drifted: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Unset,
    /// Unset, where something new would have a default.
    Cleared,
    Shown(String),
    /// `None` where the server does not tell it.
    Hidden(Option<Secret>),
    /// Hidden, and known only once earlier changes are made. `reveals`: that takes reading a password.
    Later {
        expression: Secret,
        reveals: bool,
    },
}

impl Value {
    pub fn of(value: Option<impl ToString>) -> Self {
        value.map_or(Self::Unset, |value| Self::Shown(value.to_string()))
    }

    pub fn shown(value: impl ToString) -> Self {
        Self::Shown(value.to_string())
    }

    /// What a plan shows of it.
    pub fn text(&self) -> Option<&str> {
        if let Self::Shown(text) = self { Some(text) } else { None }
    }

    /// Only for hashing.
    pub(super) fn identity(&self) -> String {
        match self {
            Self::Unset | Self::Cleared => String::new(),
            Self::Shown(text) => format!("={text}"),
            Self::Hidden(Some(secret)) => format!("={}", secret.expose()),
            Self::Later { expression, .. } => format!("${}", expression.expose()),
            Self::Hidden(None) => "?".into(),
        }
    }
}

impl Change {
    pub fn kind(&self) -> Kind {
        self.write.kind()
    }

    pub(super) fn turn(&self) -> Turn {
        match &self.removal {
            Some(Removal { makes_room: true, .. }) => Turn::MakingRoom,
            Some(_) => Turn::Removing(Reverse(self.kind())),
            // A task goes only once its successors are there.
            None if self.write == Write::RemoveTask => Turn::Of(Kind::DeclarationTasks, true),
            None if self.is_trial_build() => Turn::TrialBuild,
            None => Turn::Of(self.kind(), false),
        }
    }

    /// Also true of what a declaration's lists prune.
    pub fn removes(&self) -> bool {
        self.removal.is_some() || self.kind() == Kind::DeclarationPrune
    }

    /// Whether it takes something away because git has stopped naming it.
    pub fn prunes(&self) -> bool {
        self.removal.as_ref().is_some_and(|removal| !removal.undoes)
    }

    /// Why it is a removal that takes a person.
    pub fn doubt(&self) -> Option<&Doubt> {
        self.removal.as_ref()?.doubt.as_ref()
    }

    /// The application that it is part of. For a cron job, the one that it has afterwards.
    pub fn application(&self) -> Option<ResourceId> {
        let domain =
            self.applications.last()?.as_ref().filter(|_| !matches!(self.resource, ResourceId::Placement(_)))?;
        Some(ResourceId::Application(self.resource.site().clone(), domain.parse().ok()?))
    }

    /// Whether it starts the application by itself.
    pub fn starts(&self) -> bool {
        matches!(self.write, Write::Create(_) | Write::Revive(Switch::Running(true))) || self.deployment().is_some()
    }

    /// Of a revision, if it is one.
    pub fn deployment(&self) -> Option<&Deployment> {
        if let Write::Revision(Rollout::Deploy(deployment)) = &self.write { Some(deployment) } else { None }
    }

    pub fn is_trial_build(&self) -> bool {
        matches!(self.write, Write::Revision(Rollout::TrialBuild(_)))
    }

    /// What a removal takes away, for people.
    pub fn subject(&self) -> String {
        let fields = self.differences.iter().map(|gone| &*gone.field);
        let fields: Vec<_> = fields.filter(|field| named::identity(&self.resource) != Some(field)).collect();
        match fields.is_empty() || self.kind() == Kind::AppRetire {
            true => self.resource.to_string(),
            false => format!("{} of {}", fields.join(", "), self.resource),
        }
    }

    pub fn makes_room(&self) -> bool {
        self.turn() == Turn::MakingRoom
    }

    /// Whether the fields that both would write hold what they held when `earlier` was planned.
    pub fn replaces_the_same_as(&self, earlier: &Self) -> bool {
        let then = |field: &FieldPath| earlier.differences.iter().find(|then| then.field == *field);
        self.differences.iter().all(|now| then(&now.field).is_none_or(|then| then.old == now.old))
    }

    pub fn step(&self) -> StepId {
        let is_removal = self.removal.is_some();
        let entry = self.differences.first().filter(|_| is_removal || self.kind().spec().is_per_entry);
        StepId {
            operation: if is_removal { Operation::Remove(self.kind()) } else { Operation::Change(self.kind()) },
            resource: self.resource.clone(),
            entry: entry.map(|difference| difference.field.clone()),
        }
    }

    /// Whether it cannot do without the step. A removal needs all that git adds: that may be what replaces the thing.
    pub fn comes_after(&self, step: &StepId) -> bool {
        (self.prunes() && matches!((self.turn(), step.operation), (Turn::Removing(_), Operation::Change(_))))
            || self.after.iter().any(|needed| needed.covers(step))
    }

    /// Whether both are about some same field.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.resource == other.resource
            && self.differences.iter().any(|ours| other.differences.iter().any(|theirs| ours.field == theirs.field))
    }

    /// Whether its write holds expressions in place of values, so that it must be completed before it is sent.
    pub fn is_provisional(&self) -> bool {
        self.differences.iter().any(|difference| matches!(difference.new, Value::Later { .. }))
    }

    /// Whether it is `provisional` with the values filled in, and asks for nothing more.
    pub fn completes(&self, provisional: &Self) -> bool {
        let was_planned = |ours: &Difference| {
            let mut planned = provisional.differences.iter().filter(|theirs| theirs.field == ours.field);
            planned.any(|theirs| theirs.new == ours.new || matches!(theirs.new, Value::Later { .. }))
        };
        self.step() == provisional.step() && !self.is_provisional() && self.differences.iter().all(was_planned)
    }

    /// Whether it overwrites a value that the server does not tell, so that no digest can show a later edit of it.
    pub fn replaces_the_unseen(&self) -> bool {
        self.differences.iter().any(|difference| difference.old == Value::Hidden(None))
    }

    /// Whether it only undoes what was done on the server.
    pub fn is_drift(&self) -> bool {
        self.differences.iter().all(|difference| difference.drifted)
    }

    /// Whether it has the server run code or a command of the manifest's choosing.
    pub fn runs_commands(&self) -> bool {
        matches!(
            self.write,
            Write::Create(_) | Write::Branch(_) | Write::Cron(_) | Write::CronEnabled(true) | Write::Revive(_)
        ) || self.kind() == Kind::AppRevision
            || self.kind().spec().needs_consent
    }

    pub(super) fn add_to(&self, hash: &mut KeyedHash) {
        hash.add(&self.resource.to_string()).add(&serde_json::json!(self.write).to_string());
        for (name, value) in self.write.hidden() {
            hash.add(name).add(value.expose());
        }
        for difference in &self.differences {
            hash.add(&difference.field).add(&difference.old.identity()).add(&difference.new.identity());
        }
    }
}
