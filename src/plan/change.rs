use std::fmt;

use super::Write;
use super::facts::Freeze;
use crate::documents::yaml::keywords;
use crate::model::names::ResourceId;
use crate::model::secret::{KeyedHash, Secret};

keywords! {
    /// In the order in which they run.
    pub enum Kind {
        ServerTeam = "server.team",
        ServerLabels = "server.labels",
        ProjectCreate = "project.create",
        EnvironmentCreate = "environment.create",
        AppCreate = "app.create",
        AppMove = "app.move",
        AppBranch = "app.branch",
        AppLimits = "app.limits",
        AppHealth = "app.health",
        AppDomain = "app.domain",
        AppDatabase = "app.database",
        AppEnv = "app.env",
        AppFile = "app.file",
        AppBackups = "app.backups",
        DeclarationHealth = "declaration.health",
        DeclarationLimits = "declaration.limits",
        DeclarationKeepReleases = "declaration.keep_releases",
        DeclarationSource = "declaration.source",
        DeclarationCompose = "declaration.compose",
        DeclarationBuild = "declaration.build",
        DeclarationHooks = "declaration.hooks",
        DeclarationEnv = "declaration.env",
        /// Before the names are added, so that an alias can become a redirect.
        DeclarationPrune = "declaration.prune",
        DeclarationDomains = "declaration.domains",
        DeclarationTasks = "declaration.tasks",
        CronSet = "cron.set",
        CronState = "cron.state",
        PlacementSet = "placement.set",
    }
}

impl Kind {
    /// Whether it is a section of a declaration, which goes through the server's route for those.
    pub fn is_declared(self) -> bool {
        (Self::DeclarationHealth..=Self::DeclarationTasks).contains(&self) && self != Self::DeclarationPrune
    }

    /// Whether it is a section whose commands the server wants confirmed.
    pub fn needs_consent(self) -> bool {
        use Kind::*;
        matches!(self, DeclarationCompose | DeclarationBuild | DeclarationHooks | DeclarationTasks)
    }

    pub fn needs_sudo(self) -> bool {
        use Kind::*;
        matches!(self, ServerTeam | AppMove | AppBranch | AppLimits | AppHealth | AppEnv | AppBackups | CronSet)
            || matches!(self, AppFile | DeclarationPrune)
            || self.is_declared()
    }

    /// Whether its write holds fields as they were read, which would undo a later change to them.
    pub fn sends_back(self) -> bool {
        use Kind::*;
        matches!(self, ServerLabels | AppMove | AppLimits | AppHealth | AppBackups | CronSet | PlacementSet)
            || matches!(
                self,
                DeclarationHealth | DeclarationLimits | DeclarationBuild | DeclarationHooks | DeclarationTasks
            )
    }

    /// Whether the running application only gets it by a restart or a rebuild.
    pub fn needs_restart(self) -> bool {
        use Kind::*;
        matches!(
            self,
            AppLimits | AppDatabase | AppEnv | AppFile | DeclarationLimits | DeclarationBuild | DeclarationEnv
        )
    }
}

/// Names a change from one plan to the next.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepId {
    pub kind: Kind,
    pub resource: ResourceId,
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.resource.site().qualify(self.resource.name()))
    }
}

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
}

#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub field: String,
    pub old: Value,
    pub new: Value,
    /// The server once had the new value, so it is the server that moved.
    pub drifted: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Unset,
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

    /// Only for hashing.
    pub(super) fn identity(&self) -> String {
        match self {
            Self::Unset => String::new(),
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

    /// Its place in the order: that of its kind, but a task goes only once its successors are there.
    pub(super) fn turn(&self) -> (Kind, bool) {
        if self.write == Write::RemoveTask { (Kind::DeclarationTasks, true) } else { (self.kind(), false) }
    }

    pub fn step(&self) -> StepId {
        StepId { kind: self.kind(), resource: self.resource.clone() }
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

    /// Whether it only undoes what was done on the server.
    pub fn is_drift(&self) -> bool {
        self.differences.iter().all(|difference| difference.drifted)
    }

    /// Whether it has the server run code or a command of the manifest's choosing.
    pub fn runs_commands(&self) -> bool {
        matches!(self.write, Write::Create(_) | Write::Branch(_) | Write::Cron(_) | Write::CronEnabled(true))
            || self.kind().needs_consent()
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
