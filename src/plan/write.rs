//! A complete instruction for the server: whoever carries it out has nothing left to choose.

use std::collections::BTreeMap;

use serde::Serialize;

use super::facts::{BackupSchedule, ByName, CronJob, HealthGate, Kept, Limits, Placement};
use super::{Kind, Rollout, Seed, Switch};
use crate::model::names::{CronName, Domain, Engine, Place, Slug, VariableName};
use crate::model::secret::Secret;

/// Serialises without its hidden values, and only into the digest.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Write {
    NodeTeam(Slug),
    NodeLabels(ByName<String>),
    Project {
        team: Slug,
        project: Slug,
        name: String,
    },
    Environment(Place),
    Create(Box<NewApplication>),
    Move(Place),
    Branch(String),
    Revision(Rollout),
    Limits(Limits),
    Health(HealthGate, Kept),
    AddAlias(Domain),
    EnableAlias(Domain),
    CreateDatabase(NewDatabase),
    LinkDatabase {
        engine: String,
        name: String,
        variable: String,
        extra_variables: bool,
    },
    /// With the names of those that the server must keep as secrets, whatever they look like.
    Variables(#[serde(skip)] BTreeMap<VariableName, Secret>, Vec<VariableName>),
    Files(Files),
    Backups(BackupSchedule),
    /// A declaration that holds this one section.
    Declare(Kind, #[serde(skip)] Secret),
    RemoveDomain(Domain),
    RemoveTask,
    Cron(CronJob),
    CronEnabled(bool),
    Placement(Placement),
    UnsetVariable(VariableName),
    RemoveFile(String),
    RemoveAlias(Domain),
    DisableAlias(Domain),
    UnlinkDatabase {
        engine: String,
        name: String,
    },
    RemoveBackups,
    RemoveCron(CronName),
    RemovePlacement,
    Retire(Switch),
    Revive(Switch),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct NewApplication {
    #[serde(skip)]
    pub source: Option<Secret>,
    pub recipe: Option<String>,
    pub r#type: Option<String>,
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Seed::is_latest")]
    pub seed: Seed,
    pub port: Option<u32>,
    pub ssl: bool,
    pub place: Place,
    #[serde(skip)]
    pub variables: BTreeMap<VariableName, Secret>,
    pub limits: Limits,
    pub gate: HealthGate,
    pub database: Option<NewDatabase>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct NewDatabase {
    pub engine: Engine,
    pub name: Option<String>,
    pub variable: VariableName,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Files {
    pub contents: ByName<File>,
    /// Each is set to the path that the server gives the named file.
    pub variables: BTreeMap<VariableName, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct File {
    #[serde(skip)]
    pub content: Secret,
    /// In octal digits; the server's default for a new file.
    pub mode: Option<u16>,
}

impl Write {
    pub fn kind(&self) -> Kind {
        match self {
            Self::NodeTeam(_) => Kind::ServerTeam,
            Self::NodeLabels(_) => Kind::ServerLabels,
            Self::Project { .. } => Kind::ProjectCreate,
            Self::Environment(_) => Kind::EnvironmentCreate,
            Self::Create(_) => Kind::AppCreate,
            Self::Move(_) => Kind::AppMove,
            Self::Branch(_) => Kind::AppBranch,
            Self::Revision(_) => Kind::AppRevision,
            Self::Limits(_) => Kind::AppLimits,
            Self::Health(..) => Kind::AppHealth,
            Self::AddAlias(_) | Self::EnableAlias(_) | Self::RemoveAlias(_) | Self::DisableAlias(_) => Kind::AppDomain,
            Self::CreateDatabase(_) | Self::LinkDatabase { .. } | Self::UnlinkDatabase { .. } => Kind::AppDatabase,
            Self::Variables(..) | Self::UnsetVariable(_) => Kind::AppEnv,
            Self::Backups(_) | Self::RemoveBackups => Kind::AppBackups,
            Self::Files(_) | Self::RemoveFile(_) => Kind::AppFile,
            Self::Declare(kind, _) => *kind,
            Self::RemoveDomain(_) | Self::RemoveTask => Kind::DeclarationPrune,
            Self::Cron(_) => Kind::CronSet,
            Self::CronEnabled(_) => Kind::CronState,
            Self::RemoveCron(_) => Kind::CronRemove,
            Self::Placement(_) => Kind::PlacementSet,
            Self::RemovePlacement => Kind::PlacementRemove,
            Self::Retire(_) => Kind::AppRetire,
            Self::Revive(_) => Kind::AppRevive,
        }
    }

    /// The permission that it takes, and whether it takes sudo mode.
    pub fn rights(&self) -> (&'static str, bool) {
        match self {
            Self::RemoveAlias(_) => ("apps.manage", true),
            Self::UnlinkDatabase { .. } => ("databases.manage", false),
            Self::RemoveBackups => ("backups.manage", true),
            Self::Revision(rollout) => rollout.rights(),
            Self::Retire(switch) | Self::Revive(switch) => switch.rights(),
            _ => (self.kind().spec().permission, self.kind().spec().needs_sudo),
        }
    }

    /// What serialising leaves out.
    pub(super) fn hidden(&self) -> Vec<(&str, &Secret)> {
        fn named(variables: &BTreeMap<VariableName, Secret>) -> impl Iterator<Item = (&str, &Secret)> {
            variables.iter().map(|(name, value)| (&**name, value))
        }
        match self {
            Self::Create(new) => new.source.iter().map(|source| ("", source)).chain(named(&new.variables)).collect(),
            Self::Variables(variables, _) => named(variables).collect(),
            Self::Files(files) => files.contents.iter().map(|(target, file)| (&**target, &file.content)).collect(),
            Self::Declare(_, document) => vec![("", document)],
            Self::Cron(job) => vec![("", &job.command)],
            _ => Vec::new(),
        }
    }
}
