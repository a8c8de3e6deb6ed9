//! What a server holds, in the terms that the planner compares.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use borsh::{BorshDeserialize, BorshSerialize};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{RunState, packing};
use crate::documents::manifest::Serial;
use crate::model::names::{Calendar, Place, Revision};
use crate::model::secret::Secret;

pub type ByName<T> = BTreeMap<String, T>;
pub type Names = BTreeSet<String>;

#[derive(Debug, Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Token {
    /// `None` where the server does not tell this token about itself.
    pub sudo: Option<bool>,
    #[borsh(serialize_with = "packing::pack_time", deserialize_with = "packing::unpack_time")]
    pub expires_at: Option<DateTime<Utc>>,
}

/// What the server lets a token do without a person, by permission.
#[derive(Debug, Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct ApprovalPolicy(pub ByName<Verdicts>);

#[derive(Debug, Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Verdicts {
    /// Also for a node, and for what belongs to no application.
    pub production: Verdict,
    pub other: Verdict,
}

/// From the most lenient to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Verdict {
    Alone,
    /// The call is held for approval.
    Propose,
    Never,
}

impl ApprovalPolicy {
    pub fn verdict(&self, permission: &str, in_production: bool) -> Verdict {
        self.0.get(permission).map_or(Verdict::Alone, |row| if in_production { row.production } else { row.other })
    }

    /// Of all environments.
    pub fn strictest(&self, permission: &str) -> Verdict {
        self.0.get(permission).map_or(Verdict::Alone, |row| row.production.max(row.other))
    }

    /// In any environment.
    pub fn restricts(&self, permission: &str) -> bool {
        self.strictest(permission) != Verdict::Alone
    }
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub struct Application {
    pub r#type: String,
    pub source: Option<Secret>,
    pub branch: Option<String>,
    pub port: Option<u32>,
    pub place: Place,
    pub limits: Limits,
    pub gate: HealthGate,
    pub status: RunState,
    pub last_deployment: Option<Attempt>,
    pub is_preview: bool,
    pub starts_at_boot: bool,
    pub is_blue_green: bool,
    /// Otherwise it is updated in place.
    pub builds_releases: bool,
    /// It runs what it was created with, in place of a revision that no deployment has tried yet.
    pub is_stand_in: bool,
    /// Its systemd unit, outside blue/green deployment.
    pub unit: Option<String>,
    /// What its cron jobs run as, and in, by default.
    pub account: Option<String>,
    pub folder: Option<String>,
}

impl Application {
    pub fn is_static(&self) -> bool {
        self.r#type == "static"
    }

    /// Meant to run, and not serving.
    pub fn is_down(&self) -> bool {
        matches!(self.status, RunState::Failed | RunState::Restarting | RunState::NoAnswer)
    }

    pub fn is_stopped(&self) -> bool {
        self.status == RunState::Stopped
    }

    /// It has no process, and systemd will start none.
    pub fn is_off(&self) -> bool {
        matches!(self.status, RunState::Stopped | RunState::Failed)
    }
}

/// What the server finds when it asks an application by its health rule.
#[derive(Debug, Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Vitals {
    /// What is wrong with its answer.
    pub complaint: Option<String>,
}

#[derive(Debug, Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Attempt {
    pub id: u64,
    pub outcome: AttemptOutcome,
}

#[derive(Debug, Clone, Copy, PartialEq, BorshSerialize, BorshDeserialize)]
pub enum AttemptOutcome {
    Unfinished,
    Succeeded,
    Failed,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
pub struct Limits {
    pub memory_max_mb: Option<u32>,
    pub cpu_quota_percent: Option<u32>,
    pub tasks_max: Option<u32>,
}

/// The part of a health check that a manifest can express.
#[derive(Debug, Clone, Default, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
pub struct HealthGate {
    pub path: Option<String>,
    pub expect: Option<String>,
    pub timeout: Option<u32>,
}

/// Fields that a manifest cannot express and a write would reset. They go back as they came.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Kept(pub serde_json::Map<String, Value>);

impl Kept {
    pub fn is_blank(&self) -> bool {
        self.0.values().all(|value| value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty))
    }
}

/// A health check's command is among them.
impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Kept(..)")
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
pub struct BackupSchedule {
    pub calendar: String,
    pub timezone: Option<String>,
    pub retention_count: Option<u32>,
    pub retention_days: Option<u32>,
    pub include_databases: bool,
    pub kept: Kept,
}

impl BackupSchedule {
    /// As the server makes one that is told nothing but its calendar.
    pub fn fresh() -> Self {
        Self {
            calendar: String::new(),
            timezone: None,
            retention_count: Some(7),
            retention_days: Some(30),
            include_databases: true,
            kept: Kept::default(),
        }
    }
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub struct Variable {
    /// `None` for a secret.
    pub value: Option<Secret>,
    /// What was written, where the server expanded it into the value.
    pub expression: Option<Secret>,
}

impl Variable {
    /// As it was written, unless the server hides it.
    pub fn written(&self) -> Option<&Secret> {
        self.expression.as_ref().or(self.value.as_ref())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, BorshSerialize, BorshDeserialize)]
pub enum DomainRole {
    Primary,
    Alias,
    DisabledAlias,
    Redirect,
}

impl fmt::Display for DomainRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Primary => "primary",
            Self::Alias => "alias",
            Self::DisabledAlias => "disabled",
            Self::Redirect => "redirect",
        })
    }
}

#[derive(Debug, Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Mounts {
    pub in_container: bool,
    pub files: ByName<Mount>,
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub struct Mount {
    /// Else it is a path of the server, bound into a container.
    pub is_file: bool,
    /// Where the application's process finds it.
    pub path: String,
    pub mode: u16,
    /// `None` when the file is gone from the disk.
    pub stamp: Option<Stamp>,
}

/// Changes whenever a file is written, through the server or behind its back.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub struct Stamp {
    pub size: u64,
    pub modified: Option<String>,
    pub updated_at: Option<String>,
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at {}", self.size, self.modified.as_deref().unwrap_or_default())
    }
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub struct DatabaseLink {
    pub engine: String,
    pub name: String,
    /// `None` when linking failed.
    pub variable: Option<String>,
    pub extra_variables: bool,
    pub exists: bool,
    /// With its password masked. `None` when linking failed.
    pub address: Option<DatabaseAddress>,
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub struct DatabaseAddress {
    pub url: Secret,
    pub host: String,
    pub port: String,
    pub user: String,
    pub password: Secret,
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub struct Engine {
    /// As links have it: the instance, for an engine whose default is one.
    pub name: String,
    pub is_installed: bool,
    pub version: Option<String>,
}

impl DatabaseLink {
    pub fn is_on_an_instance_of(&self, engine: &str) -> bool {
        self.engine.split_once('@').is_some_and(|(family, _)| family == engine)
    }

    /// Whether the link, not a person, writes this variable.
    pub fn owns(&self, name: &str) -> bool {
        const EXTRA: [&str; 5] = ["DB_HOST", "DB_PORT", "DB_NAME", "DB_USER", "DB_PASSWORD"];
        self.variable.as_deref() == Some(name) || (self.extra_variables && EXTRA.contains(&name))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
pub struct CronJob {
    #[serde(skip)]
    pub command: Secret,
    pub calendar: String,
    pub user: Option<String>,
    pub working_directory: Option<String>,
    pub app: Option<String>,
    pub timeout: Option<u32>,
    pub service: Option<String>,
    pub enabled: bool,
}

impl CronJob {
    /// As the server makes one that is told nothing else.
    pub fn new(command: Secret) -> Self {
        Self {
            command,
            calendar: Calendar::daily().to_string(),
            user: None,
            working_directory: None,
            app: None,
            timeout: None,
            service: None,
            enabled: true,
        }
    }
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub struct ActiveJob {
    pub id: String,
    pub domain: Option<String>,
    /// A first deployment, which has chosen a port and not yet reserved it.
    pub creates: bool,
}

#[derive(Debug, Clone, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct Freeze {
    /// `None` for the whole server.
    pub domain: Option<String>,
    pub reason: String,
    #[borsh(serialize_with = "packing::pack_time", deserialize_with = "packing::unpack_time")]
    pub ends_at: Option<DateTime<Utc>>,
}

/// An application as its web server has it.
#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub struct WebSite {
    pub enabled: bool,
    pub tls: bool,
    pub edited_outside: bool,
    pub names: Names,
}

/// What is saved and not yet live.
#[derive(Debug, Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Pending {
    pub restart: Names,
    pub rebuild: Names,
    pub next_deploy: Names,
    /// Which of all these are variables.
    pub variables: Names,
}

/// The code that is being served.
#[derive(Debug, Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Release {
    /// Whether any deployment ever succeeded.
    pub exists: bool,
    pub commit: Option<String>,
    pub branch: Option<String>,
}

/// Which revision an application runs.
#[derive(Debug, Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Code {
    /// The name of its image, if it runs one from a registry. Otherwise revisions are commits.
    pub image: Option<String>,
    /// Each name of what runs, the best first. Empty if that is not known.
    pub live: Vec<Revision>,
    /// The commits of the releases that the server remembers.
    pub built: Vec<Revision>,
}

impl Code {
    pub fn runs(&self, revision: &Revision) -> bool {
        self.live.iter().any(|live| if self.image.is_some() { live == revision } else { live.is_same_commit(revision) })
    }

    pub fn has_built(&self, commit: &Revision) -> bool {
        self.built.iter().any(|built| built.is_same_commit(commit))
    }
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub struct Node {
    pub team: Option<String>,
    pub labels: ByName<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
pub struct Placement {
    pub nodes: Vec<String>,
    pub labels: ByName<String>,
    pub serial: Option<Serial>,
    pub max_failures: Option<u32>,
    pub canary: Option<String>,
    pub rollback_on_failure: bool,
}

impl Placement {
    /// As the server makes one that is told nothing but where.
    pub fn fresh() -> Self {
        let (nodes, labels, serial, max_failures, canary) = Default::default();
        Self { nodes, labels, serial, max_failures, canary, rollback_on_failure: true }
    }
}

#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub struct Project {
    pub name: String,
    pub environments: Names,
}

/// The server's answer to "would this work?": what it makes of it, or its reason to refuse.
pub type Judgement = Result<String, String>;
