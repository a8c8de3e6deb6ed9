//! What keeps an application running and up to date: its units at boot, its workers, and its deploys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Application, Kind};
use crate::simulator::resources::jobs::{self, Failure, Task};
use crate::simulator::rules::names;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /apps/{domain}/rollout", "apps.read", rollout),
    Route::new("POST /apps/{domain}/rollout/pause", "apps.deploy", pause),
    Route::new("POST /apps/{domain}/rollout/resume", "apps.deploy", resume),
    Route::new("POST /apps/{domain}/webhook-secret", "apps.manage", add_webhook).sudo(),
    Route::new("GET /apps/{domain}/update-schedule", "apps.read", schedule),
    Route::new("PUT /apps/{domain}/update-schedule", "apps.manage", set_schedule),
    Route::new("GET /apps/{domain}/processes", "apps.read", processes),
    Route::new("PUT /apps/{domain}/processes/{name}", "apps.manage", scale).sudo(),
    Route::new("POST /apps/{domain}/processes/{name}/scale", "apps.manage", scale).sudo(),
    Route::new("GET /apps/{domain}/replicas", "apps.read", replicas),
    Route::new("PUT /apps/{domain}/replicas", "apps.manage", replicate).sudo(),
    Route::new("PUT /apps/{domain}/zero-downtime", "apps.manage", switch_mode).sudo(),
    Route::new("POST /services/{unit}/enable", "apps.operate", |server, call| at_boot(server, call, true))
        .whole_server(),
    Route::new("POST /services/{unit}/disable", "apps.operate", |server, call| at_boot(server, call, false))
        .whole_server(),
];

const MAX_REASON_CHARS: usize = 300;

#[derive(Serialize)]
pub struct Standby {
    pub is_blue_green: bool,
    pub starts_at_boot: bool,
    /// The reason, which may be empty.
    pause: Option<String>,
    has_webhook: bool,
    has_schedule: bool,
    workers: BTreeMap<String, u32>,
    replicas: u32,
}

/// The work of a job that changes how many units an application has.
#[derive(Clone)]
pub enum Reshaping {
    BlueGreen(bool),
    Replicas(u32),
}

impl Standby {
    pub fn new(kind: Kind) -> Self {
        let has_process = kind != Kind::Static;
        Self {
            is_blue_green: has_process,
            starts_at_boot: has_process,
            pause: None,
            has_webhook: false,
            has_schedule: false,
            workers: BTreeMap::new(),
            replicas: 1,
        }
    }

    pub fn is_paused(&self) -> bool {
        self.pause.is_some()
    }
}

impl Application {
    pub fn reboot(&mut self) {
        self.unit = Default::default();
        if self.standby.starts_at_boot {
            self.unit.start(&self.program());
        }
    }
}

impl Reshaping {
    /// A change of mode starts the application, even one that was stopped, and fails unless it answers.
    pub fn make(&self, server: &mut Server, domain: &str) -> Result<(), Failure> {
        let application = server.application_mut(domain)?;
        match *self {
            Self::Replicas(copies) => application.standby.replicas = copies,
            Self::BlueGreen(wanted) if wanted == application.standby.is_blue_green => {}
            Self::BlueGreen(_) if !application.health.passes(&application.program_with(&application.values())) => {
                return Err(Failure("The application did not answer the health check".into()));
            }
            Self::BlueGreen(wanted) => {
                (application.standby.is_blue_green, application.standby.starts_at_boot) = (wanted, true);
                application.make_everything_live();
            }
        }
        Ok(())
    }
}

fn rollout(server: &mut Server, call: &Call) -> Outcome {
    let Standby { pause, has_webhook, .. } = &server.application(call.parameter("domain"))?.standby;
    // A schedule is not among them.
    let automatic = Vec::from_iter(has_webhook.then_some("webhook"));
    let paused = pause.as_ref().map(|reason| json!({ "reason": Some(reason).filter(|reason| !reason.is_empty()) }));
    Reply::ok(json!({ "domain": call.parameter("domain"), "paused": paused, "automatic": automatic }))
}

fn add_webhook(server: &mut Server, call: &Call) -> Outcome {
    server.application_mut(call.parameter("domain"))?.standby.has_webhook = true;
    Reply::ok(json!({ "domain": call.parameter("domain") }))
}

/// It is `enabled` even where there is none.
fn schedule(server: &mut Server, call: &Call) -> Outcome {
    let scheduled = server.application(call.parameter("domain"))?.standby.has_schedule;
    Reply::ok(json!({ "domain": call.parameter("domain"), "scheduled": scheduled, "enabled": true }))
}

fn set_schedule(server: &mut Server, call: &Call) -> Outcome {
    server.application_mut(call.parameter("domain"))?.standby.has_schedule = true;
    schedule(server, call)
}

/// A second pause replaces the reason of the first.
fn pause(server: &mut Server, call: &Call) -> Outcome {
    let reason = call.body["reason"].as_str().unwrap_or_default();
    if reason.chars().count() > MAX_REASON_CHARS {
        return Err(Refusal::unprocessable("The reason is too long"));
    }
    server.application_mut(call.parameter("domain"))?.standby.pause = Some(reason.into());
    rollout(server, call)
}

fn resume(server: &mut Server, call: &Call) -> Outcome {
    let was_paused = server.application_mut(call.parameter("domain"))?.standby.pause.take().is_some();
    Reply::ok(json!({ "domain": call.parameter("domain"), "was_paused": was_paused }))
}

fn processes(server: &mut Server, call: &Call) -> Outcome {
    let workers = server.application(call.parameter("domain"))?.standby.workers.iter();
    let processes: Value = workers.map(|(name, instances)| json!({ "name": name, "instances": instances })).collect();
    Reply::ok(json!({ "domain": call.parameter("domain"), "processes": processes }))
}

fn scale(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        instances: Option<u32>,
    }
    let (name, instances) = (call.parameter("name"), call.read::<Body>()?.instances.unwrap_or(1));
    server.application_mut(call.parameter("domain"))?.standby.workers.insert(name.into(), instances);
    Reply::ok(json!({ "domain": call.parameter("domain"), "name": name, "instances": instances }))
}

fn replicas(server: &mut Server, call: &Call) -> Outcome {
    Reply::ok(json!({ "copies": server.application(call.parameter("domain"))?.standby.replicas }))
}

fn replicate(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        copies: u32,
    }
    let (domain, Body { copies }) = (call.parameter("domain"), call.read()?);
    if copies > 1 && server.application(domain)?.standby.is_blue_green {
        return Err(Refusal::invalid(format!("{domain} runs in zero-downtime mode")));
    }
    jobs::enqueue(server, call, domain, Task::Reshape(Reshaping::Replicas(copies))).receipt()
}

fn switch_mode(server: &mut Server, call: &Call) -> Outcome {
    let domain = call.parameter("domain");
    server.application(domain)?.require_process()?;
    jobs::enqueue(server, call, domain, Task::Reshape(Reshaping::BlueGreen(call.body["enabled"] == true))).receipt()
}

/// Noust looks for a unit file of that name, which the instances of blue/green deployment do not have.
fn at_boot(server: &mut Server, call: &Call, starts: bool) -> Outcome {
    let unit = call.parameter("unit");
    let has_it = |one: &&mut Application| {
        one.kind != Kind::Static && !one.standby.is_blue_green && names::unit(&one.domain) == unit
    };
    let application = server.applications.values_mut().find(has_it).ok_or_else(|| Refusal::missing("service", unit))?;
    application.standby.starts_at_boot = starts;
    Reply::ok(json!({ "success": true, "message": "Done", "service": unit }))
}
