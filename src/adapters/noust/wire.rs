//! The server's replies, as far as we read them.
//!
//! A list is never defaulted: a reply without it must fail, not read as a server with nothing on it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::documents::manifest::Serial;
use crate::model::names::Slug;
use crate::model::secret::Secret;

/// Every route has its own name for the one list that it sends.
#[derive(Deserialize)]
pub struct Listing<T> {
    #[serde(
        alias = "approvals",
        alias = "apps",
        alias = "databases",
        alias = "domains",
        alias = "engines",
        alias = "freezes",
        alias = "jobs",
        alias = "placements",
        alias = "projects",
        alias = "schedules",
        alias = "sites",
        alias = "teams",
        alias = "tokens",
        alias = "types",
        alias = "variables"
    )]
    pub items: Vec<T>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Error {
    pub error: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    pub fields: Option<Map<String, Value>>,
    pub output: Option<String>,
}

#[derive(Deserialize)]
pub struct Session {
    pub authenticated: bool,
    pub permissions: Option<Vec<String>>,
    pub version: Option<String>,
}

#[derive(Deserialize)]
pub struct Verification {
    pub session_id: Option<String>,
}

#[derive(Deserialize)]
pub struct Token {
    pub name: String,
    pub expires_at: Option<f64>,
    pub revoked_at: Option<f64>,
    pub allow_elevated: Option<bool>,
}

#[derive(Deserialize)]
pub struct Membership {
    pub sees_all: bool,
}

#[derive(Deserialize)]
pub struct Ceiling {
    pub host_access: bool,
}

#[derive(Deserialize)]
pub struct Cpu {
    pub cores: u32,
}

#[derive(Deserialize)]
pub struct Team {
    pub slug: String,
}

#[derive(Deserialize)]
pub struct Project {
    pub team: Slug,
    pub slug: Slug,
    pub name: String,
    pub environments: Vec<String>,
}

#[derive(Deserialize)]
pub struct Application {
    pub domain: String,
    pub status: String,
    pub app_type: Option<String>,
    pub source: Option<Secret>,
    pub branch: Option<String>,
    pub port: Option<u32>,
    pub team: Option<Slug>,
    pub project: Option<Slug>,
    pub environment: Option<Slug>,
    pub memory_max_mb: Option<u32>,
    pub cpu_quota_percent: Option<u32>,
    pub tasks_max: Option<u32>,
    pub health_path: Option<String>,
    pub health_expect: Option<String>,
    pub health_timeout: Option<u32>,
    pub last_deployment: Option<Deployment>,
    pub preview_parent: Option<String>,
}

#[derive(Deserialize)]
pub struct Deployment {
    pub id: u64,
    pub status: String,
    pub git_commit: Option<String>,
    pub git_branch: Option<String>,
    pub release_id: Option<String>,
}

#[derive(Deserialize)]
pub struct Release {
    pub id: String,
    pub commit: Option<String>,
    pub active: bool,
}

#[derive(Deserialize)]
pub struct Environment {
    pub variables: BTreeMap<String, Secret>,
    pub secrets: BTreeMap<String, Secrecy>,
    #[serde(default)]
    pub references: BTreeMap<String, Secret>,
}

#[derive(Deserialize)]
pub struct Secrecy {
    pub secret: bool,
}

#[derive(Deserialize)]
pub struct DryRun {
    pub changed: Vec<String>,
}

#[derive(Deserialize)]
pub struct Named {
    pub name: String,
}

#[derive(Deserialize)]
pub struct DomainEntry {
    pub domain: String,
    pub kind: String,
    pub enabled: bool,
}

#[derive(Deserialize)]
pub struct WebSite {
    pub name: String,
    pub app: Option<String>,
    pub enabled: bool,
    pub has_ssl: bool,
    pub server_names: Vec<String>,
    pub edited_outside: Option<bool>,
}

#[derive(Deserialize)]
pub struct Link {
    pub engine: String,
    pub database: String,
    pub env_var: Option<String>,
    pub extra_vars: bool,
    pub url: Option<Secret>,
    /// Null when the engine could not be asked.
    pub exists: Option<bool>,
}

#[derive(Deserialize)]
pub struct Database {
    pub engine: String,
    pub name: String,
    #[serde(default)]
    pub missing: bool,
}

#[derive(Deserialize)]
pub struct Engine {
    pub name: String,
    pub installed: bool,
    pub version: Option<String>,
}

#[derive(Deserialize)]
pub struct Schedule {
    pub domain: String,
    pub on_calendar: Option<String>,
    pub timezone: Option<String>,
    pub retention_count: Option<u32>,
    pub retention_days: Option<u32>,
    pub include_databases: bool,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Deserialize)]
pub struct CronJob {
    pub name: String,
    pub command: Secret,
    pub on_calendar: String,
    pub user: Option<String>,
    pub working_directory: Option<String>,
    pub app_domain: Option<String>,
    pub timeout: Option<u32>,
    pub service: Option<String>,
    pub enabled: bool,
}

#[derive(Deserialize)]
pub struct Preview {
    pub calendar: String,
}

#[derive(Deserialize)]
pub struct Inspection {
    pub app_type: Option<String>,
}

#[derive(Deserialize)]
pub struct Type {
    pub r#type: String,
}

#[derive(Deserialize)]
pub struct Recipe {
    pub name: String,
    pub app_type: Option<String>,
    pub available: bool,
    pub unavailable_reason: Option<String>,
}

#[derive(Deserialize)]
pub struct InstalledRecipe {
    pub domain: String,
    pub recipe: String,
}

#[derive(Deserialize)]
pub struct PendingItem {
    pub area: String,
    pub key: String,
    pub needs: String,
}

#[derive(Deserialize)]
pub struct Job {
    pub id: String,
    pub r#type: String,
    pub state: String,
    pub progress: Option<f64>,
    pub current_step: Option<String>,
    pub error: Option<String>,
    pub metadata: Option<JobMetadata>,
}

#[derive(Deserialize)]
pub struct JobMetadata {
    pub domain: Option<String>,
}

#[derive(Deserialize)]
pub struct JobLog {
    pub content: String,
}

#[derive(Deserialize)]
pub struct Freeze {
    pub domain: Option<String>,
    pub reason: Option<String>,
    pub ends_at: Option<String>,
    pub state: String,
}

#[derive(Deserialize)]
pub struct Node {
    pub name: String,
    pub team: Option<String>,
    pub labels: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
pub struct Placement {
    pub domain: String,
    pub nodes: Vec<String>,
    pub labels: BTreeMap<String, String>,
    pub serial: Option<Serial>,
    pub max_failures: Option<u32>,
    pub canary: Option<String>,
    pub rollback_on_failure: bool,
}

#[derive(Deserialize)]
pub struct Approval {
    pub id: u64,
    pub method: String,
    pub path: String,
    pub parameters: Value,
    pub state: String,
    pub decision_comment: Option<String>,
}
