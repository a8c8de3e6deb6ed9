//! Cron jobs.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::simulator::rules::{calendar, names};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /cron", "apps.read", list).whole_server(),
    Route::new("POST /cron", "root_equivalent", replace).whole_server().sudo().approval(),
    Route::new("POST /cron/preview", "apps.read", preview).whole_server(),
    Route::new("POST /cron/{name}/enable", "apps.operate", |server, call| switch(server, call, true)).whole_server(),
    Route::new("POST /cron/{name}/disable", "apps.operate", |server, call| switch(server, call, false)).whole_server(),
    Route::new("DELETE /cron/{name}", "apps.manage", delete).whole_server().sudo(),
];

/// Text that is not set is empty, as the API shows it.
#[derive(Serialize)]
pub struct CronJob {
    command: String,
    user: String,
    working_directory: String,
    app_domain: String,
    on_calendar: String,
    enabled: bool,
    timeout: Option<u32>,
    service: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub once: bool,
}

impl CronJob {
    fn describe(&self, name: &str) -> Value {
        let mut description = json!(self);
        description["name"] = name.into();
        description["schedule"] = calendar::label(&self.on_calendar).into();
        description["last_result"] = "never ran".into();
        description["last_exit_code"] = Value::Null;
        description
    }
}

#[derive(Deserialize)]
struct Timing {
    #[serde(default = "daily")]
    schedule: String,
}

fn daily() -> String {
    "daily".to_owned()
}

#[derive(Deserialize)]
pub struct Write {
    name: String,
    command: String,
    #[serde(flatten)]
    timing: Timing,
    user: Option<String>,
    working_directory: Option<String>,
    app_domain: Option<String>,
    timeout: Option<u32>,
    service: Option<String>,
}

impl Write {
    fn check(&self) -> Result<(), Refusal> {
        let is_given = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.is_empty());
        let problem = if !names::is_cron_job(&self.name) {
            "That cannot name a cron job"
        } else if self.command.trim().is_empty() || !quotes_are_closed(&self.command) {
            "The command cannot be split into words"
        } else if self.working_directory.as_ref().is_some_and(|path| !path.is_empty() && !path.starts_with('/')) {
            "The working directory must be absolute"
        } else if self.timeout.is_some_and(|seconds| !(1..=86_400).contains(&seconds)) {
            "A timeout is 1 to 86400 seconds"
        } else if is_given(&self.service) && !is_given(&self.app_domain) {
            "A service belongs to an application: name it"
        } else {
            return Ok(());
        };
        Err(failure(problem))
    }
}

/// Noust reports bad input to these routes as its own failure.
fn failure(detail: impl Into<String>) -> Refusal {
    Refusal::new(500, "serviceerror", detail)
}

fn list(server: &mut Server, _: &Call) -> Outcome {
    let jobs: Vec<_> = server.cron.iter().map(|(name, job)| job.describe(name)).collect();
    Reply::ok(json!({ "jobs": jobs, "total": jobs.len() }))
}

/// Replaces the whole job and switches it on.
fn replace(server: &mut Server, call: &Call) -> Outcome {
    Reply::created(json!({ "success": true, "message": "Saved", "job": save(server, call.read()?, true)? }))
}

/// Gives the job's description.
pub fn save(server: &mut Server, write: Write, enabled: bool) -> Result<Value, Refusal> {
    let on_calendar = calendar::normalise(calendar::expand(&write.timing.schedule)?);
    write.check()?;
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let app_domain = given(write.app_domain);
    let application = app_domain.as_ref().map(|domain| server.application(domain).map_err(|gone| failure(gone.detail)));
    let application = application.transpose()?;
    let job = CronJob {
        command: write.command,
        user: given(write.user).or_else(|| application?.user()).unwrap_or_else(|| "www-data".into()),
        working_directory: (given(write.working_directory))
            .or_else(|| Some(format!("{}/current", application?.directory())))
            .unwrap_or_default(),
        app_domain: app_domain.unwrap_or_default(),
        on_calendar: on_calendar.clone().unwrap_or_default(),
        enabled,
        timeout: write.timeout,
        service: write.service.unwrap_or_default(),
        once: false,
    };
    let description = job.describe(&write.name);
    // The units are written before systemd reads them, so a bad calendar leaves a job that never runs.
    server.cron.insert(write.name, job);
    on_calendar.ok_or_else(|| failure("systemd refused the timer"))?;
    Ok(description)
}

fn quotes_are_closed(command: &str) -> bool {
    let (mut open, mut characters) = (None, command.chars());
    while let Some(character) = characters.next() {
        match (open, character) {
            (None | Some('"'), '\\') if characters.next().is_none() => return false,
            (None, '"' | '\'') => open = Some(character),
            (Some(quote), _) if quote == character => open = None,
            _ => {}
        }
    }
    open.is_none()
}

fn preview(_: &mut Server, call: &Call) -> Outcome {
    let calendar = calendar::normalise(calendar::expand(&call.read::<Timing>()?.schedule)?);
    Reply::ok(
        json!({ "calendar": calendar.ok_or_else(|| failure("systemd cannot read the calendar"))?, "next_runs": [] }),
    )
}

fn switch(server: &mut Server, call: &Call, enabled: bool) -> Outcome {
    let name = call.parameter("name");
    server.cron.get_mut(name).ok_or_else(|| failure(format!("There is no cron job {name}")))?.enabled = enabled;
    Reply::ok(json!({ "success": true, "message": "Switched", "job": null }))
}

fn delete(server: &mut Server, call: &Call) -> Outcome {
    let name = call.parameter("name");
    server.cron.remove(name).ok_or_else(|| Refusal::missing("cron job", name))?;
    Reply::ok(json!({ "success": true, "message": "Removed", "job": null }))
}
