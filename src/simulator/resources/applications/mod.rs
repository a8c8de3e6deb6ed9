//! Applications: the record, and a module for each part of it.

mod creation;
mod declarations;
mod deployments;
mod diagnosis;
mod domains;
mod health;
mod limits;
mod links;
mod mounts;
mod pending;
mod process;
mod removal;
mod source;
mod standby;
mod unit;
mod variables;

use std::collections::BTreeMap;
use std::time::Duration;

pub use creation::Creation;
pub use deployments::{Deployment, Update, finish as finish_deployment, stage};
pub use domains::DomainKind;
pub use links::LinkChange;
pub use removal::Removal;
use serde::Serialize;
use serde_json::{Value, json};
pub use standby::Reshaping;
use unit::{Phase, Program, Unit};

use super::teams::{Destination, Place};
use crate::simulator::rules::names;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const TABLES: &[&[Route]] = &[
    ROUTES,
    creation::ROUTES,
    declarations::ROUTES,
    deployments::ROUTES,
    diagnosis::ROUTES,
    domains::ROUTES,
    health::ROUTES,
    limits::ROUTES,
    links::ROUTES,
    mounts::ROUTES,
    pending::ROUTES,
    process::ROUTES,
    removal::ROUTES,
    source::ROUTES,
    standby::ROUTES,
    variables::ROUTES,
];

const ROUTES: &[Route] = &[
    Route::new("GET /apps", "apps.read", list),
    Route::new("GET /apps/{domain}", "apps.read", show),
    Route::new("POST /apps/{domain}/move", "apps.manage", relocate).sudo(),
];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Static,
    Python,
}

/// An application's site in nginx.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    /// No deployment has got far enough to write the site and the unit.
    Absent,
    Linked,
    Unlinked,
}

pub struct Application {
    pub domain: String,
    pub kind: Kind,
    pub source: String,
    /// None follows the repository's default branch.
    pub branch: Option<String>,
    pub place: Place,
    pub port: Option<u16>,
    pub limits: limits::Limits,
    pub health: health::Health,
    pub variables: BTreeMap<String, variables::Variable>,
    pub aliases: BTreeMap<String, domains::Alias>,
    pub links: Vec<links::Link>,
    /// Names that are secrets whatever they hold.
    pub marked: std::collections::BTreeSet<String>,
    pub mounts: BTreeMap<String, mounts::Mount>,
    pub declared: declarations::Declared,

    /// Oldest first, failed ones included.
    pub releases: Vec<deployments::Release>,
    baseline: pending::Baseline,
    pub unit: Unit,
    pub standby: standby::Standby,
    pub site: Site,
    /// It stands for a program that answers as its health check expects, unless `STATUS` says otherwise.
    pub is_obliging: bool,
    last_look: Option<deployments::Look>,
}

impl Application {
    /// Noust only connects to the port, so an application that answers 500 is running.
    pub fn status(&self) -> &'static str {
        match self.unit.phase {
            _ if self.kind == Kind::Static => "static",
            Phase::Stopped => "stopped",
            Phase::Starting => "no_answer",
            Phase::Listening => "running",
            Phase::Restarting => "restarting",
            Phase::Failed => "failed",
        }
    }

    /// Nothing announces a crash or a recovery.
    pub fn pass_time(&mut self, time: Duration) {
        let mut unit = std::mem::take(&mut self.unit);
        unit.pass_time(time, || self.program());
        self.unit = unit;
    }

    /// What a process would do that was started now.
    fn program(&self) -> Program {
        let values = variables::values(&self.variables);
        let needed = values.get("ALLOCATE_MB").and_then(|megabytes| megabytes.parse().ok());
        match self.program_with(&values) {
            program if self.limits.memory_max_mb.zip(needed).is_some_and(|(limit, needed)| limit < needed) => {
                program.killed()
            }
            program if self.active_release().is_some_and(|live| live.commit.branch == "fragile") => program.fragile(),
            program => program,
        }
    }

    fn program_with(&self, values: &BTreeMap<String, String>) -> Program {
        let mut program = Program::new(values);
        if self.is_obliging && !values.contains_key("STATUS") {
            program.status = (200..600).find(|status| self.health.expects(*status)).unwrap_or(program.status);
        }
        program
    }

    pub fn active_release(&self) -> Option<&deployments::Release> {
        self.releases.iter().rfind(|release| release.went_live)
    }

    /// That of the release that was tried last, even if it failed.
    fn start_command(&self) -> Option<&str> {
        self.releases.iter().rfind(|release| !release.is_waiting)?.commit.start_command.as_deref()
    }

    pub fn directory(&self) -> String {
        format!("/var/www/apps/{}", names::unit(&self.domain))
    }

    pub fn user(&self) -> Option<String> {
        (self.kind != Kind::Static).then(|| format!("noust-app-{}", names::unit(&self.domain)))
    }

    /// Blue/green deployment takes the next port too.
    fn holds_port(&self, port: u16) -> bool {
        self.port.is_some_and(|base| matches!(port.checked_sub(base), Some(0 | 1)))
    }

    fn require_process(&self) -> Result<(), Refusal> {
        match self.kind {
            Kind::Python => Ok(()),
            Kind::Static => {
                Err(Refusal::new(500, "deploymenterror", format!("{} is static: it has no process", self.domain)))
            }
        }
    }

    fn describe(&self, server: &Server) -> Value {
        json!({
            "name": self.domain,
            "domain": self.domain,
            "status": self.status(),
            "active": self.unit.is_active(),
        "pid": self.unit.pid(),
            "port": self.port,
            "app_type": self.kind,
            "path": self.directory(),
            "source": self.source,
            "branch": self.branch,
            "follow_tags": null,
            "layout": "releases",
            "start_command": self.start_command(),
            "memory_max_mb": self.limits.memory_max_mb,
            "cpu_quota_percent": self.limits.cpu_quota_percent,
            "tasks_max": self.limits.tasks_max,
            "health_path": self.health.path,
            "health_expect": self.health.expect,
            "health_timeout": self.health.timeout,
            "run_as": self.user(),
            "last_deployment": deployments::last(server, &self.domain).map(Deployment::summary),
            "zero_downtime": self.standby.is_blue_green,
            "enabled": self.standby.starts_at_boot,
            "unit": (self.kind != Kind::Static).then(|| names::unit(&self.domain)),
            "preview_parent": null,
            "team": self.place.team,
            "project": self.place.project,
            "environment": self.place.environment,
            "tags": [],
        })
    }
}

/// Sends the application, if there is one, to those who follow `/events`.
pub fn announce(server: &Server, domain: &str) {
    if let Some(application) = server.applications.get(domain) {
        server.events.emit("app", Some(&application.place.team), application.describe(server));
    }
}

fn visible<'a>(server: &'a Server, call: &Call) -> impl Iterator<Item = &'a Application> {
    server.applications.values().filter(|application| call.caller.sees(Some(&application.place.team)))
}

fn list(server: &mut Server, call: &Call) -> Outcome {
    let apps: Vec<_> = visible(server, call).map(|application| application.describe(server)).collect();
    Reply::ok(json!({ "apps": apps, "total": apps.len() }))
}

fn show(server: &mut Server, call: &Call) -> Outcome {
    Reply::ok(server.application(call.parameter("domain"))?.describe(server))
}

fn relocate(server: &mut Server, call: &Call) -> Outcome {
    let domain = call.parameter("domain");
    let origin = server.application(domain)?.place.clone();
    let destination: Destination = call.read()?;
    if destination == Destination::default() {
        return Err(Refusal::invalid("Name a team, a project or an environment").blaming("project"));
    }
    let place = server.teams.resolve(call, origin, destination)?;
    server.application_mut(domain)?.place = place.clone();
    Reply::ok(
        json!({ "domain": domain, "team": place.team, "project": place.project, "environment": place.environment }),
    )
}
