//! Backup schedules.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::simulator::rules::{calendar, names};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /backup-schedules", "backups.read", list),
    Route::new("POST /backup-schedules", "root_equivalent", create).sudo().approval(),
    Route::new("PUT /backup-schedules/{domain}", "root_equivalent", update).sudo().approval(),
    Route::new("DELETE /backup-schedules/{domain}", "backups.manage", delete).sudo(),
];

#[derive(Clone, Deserialize, Serialize)]
#[serde(default)]
pub struct Schedule {
    /// Empty once systemd has refused a calendar: the timer is still listed, and never fires.
    #[serde(skip_deserializing)]
    on_calendar: String,
    retention_count: Option<u32>,
    retention_days: Option<u32>,
    retention_gb: Option<f64>,
    include_databases: bool,
    remote_only: bool,
    destinations: Vec<Destination>,
    max_runtime_seconds: Option<u32>,
    timezone: Option<String>,
}

/// What a write leaves in each field that it omits, whatever was there before.
impl Default for Schedule {
    fn default() -> Self {
        Self {
            on_calendar: String::new(),
            retention_count: Some(7),
            retention_days: Some(30),
            retention_gb: None,
            include_databases: true,
            remote_only: false,
            destinations: Vec::new(),
            max_runtime_seconds: None,
            timezone: None,
        }
    }
}

impl Schedule {
    fn check(&self) -> Result<(), Refusal> {
        if self.retention_count.is_some_and(|count| !(1..=365).contains(&count))
            || self.retention_days.is_some_and(|days| !(1..=3650).contains(&days))
        {
            return Err(Refusal::unprocessable("The retention is out of range"));
        }
        if self.timezone.as_deref().is_some_and(|zone| !calendar::is_zone(zone)) {
            return Err(Refusal::invalid("There is no such time zone").blaming("timezone"));
        }
        if self.remote_only && self.destinations.is_empty() {
            return Err(Refusal::invalid("The backups would be kept nowhere").blaming("remote_only"));
        }
        Ok(())
    }

    fn describe(&self, domain: &str) -> Value {
        let mut description = json!(self);
        description["domain"] = domain.into();
        description["schedule"] = calendar::label(&self.on_calendar).into();
        description
    }
}

#[derive(Clone, Deserialize, Serialize)]
struct Destination {
    name: String,
    retention_count: Option<u32>,
    retention_days: Option<u32>,
    retention_gb: Option<f64>,
}

#[derive(Deserialize)]
struct Write {
    domain: String,
    schedule: Option<String>,
    #[serde(flatten)]
    settings: Schedule,
}

fn list(server: &mut Server, call: &Call) -> Outcome {
    let visible = server.backups.iter().filter(|(domain, _)| call.caller.sees(server.team_of(domain)));
    let schedules: Vec<_> = visible.map(|(domain, schedule)| schedule.describe(domain)).collect();
    Reply::ok(json!({ "schedules": schedules, "total": schedules.len() }))
}

fn create(server: &mut Server, call: &Call) -> Outcome {
    Reply::created(replace(server, call.read()?)?)
}

fn update(server: &mut Server, call: &Call) -> Outcome {
    let write: Write = call.read()?;
    if write.domain != call.parameter("domain") {
        return Err(Refusal::new(400, "validation_error", "The path and the body name different domains"));
    }
    Reply::ok(replace(server, write)?)
}

/// The application need not exist.
fn replace(server: &mut Server, Write { domain, schedule, settings }: Write) -> Result<Value, Refusal> {
    let domain = names::domain(&domain)?;
    let written = calendar::expand(schedule.as_deref().unwrap_or("daily"))?;
    settings.check()?;
    let Some(on_calendar) = calendar::normalise(&format!("{written} {}", settings.timezone.as_deref().unwrap_or("")))
    else {
        // The timer is overwritten before systemd reads it, while the other settings are saved only afterwards.
        server.backups.entry(domain).or_default().on_calendar.clear();
        return Err(Refusal::new(500, "backuperror", "systemd refused the timer"));
    };
    // Only the list is normalised; this answer repeats what was sent.
    let echo = Schedule { on_calendar: written.to_owned(), ..settings.clone() }.describe(&domain);
    server.backups.insert(domain, Schedule { on_calendar, ..settings });
    Ok(json!({ "success": true, "message": "Saved", "schedule": echo }))
}

fn delete(server: &mut Server, call: &Call) -> Outcome {
    let domain = call.parameter("domain");
    server.backups.remove(domain).ok_or_else(|| Refusal::missing("backup schedule for", domain))?;
    Reply::ok(json!({ "success": true, "message": "Removed", "schedule": null }))
}
