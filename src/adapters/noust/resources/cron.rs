//! Cron jobs, and the tasks of declarations, which are cron jobs too.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, given, without_nulls};
use crate::adapters::noust::Api;
use crate::adapters::noust::api::Call;
use crate::adapters::noust::write::Procedure;
use crate::model::names::{ResourceId, Site};
use crate::model::secret::Secret;
use crate::plan::facts::{ByName, CronJob};

#[derive(Deserialize)]
struct Reply {
    jobs: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    command: Secret,
    on_calendar: String,
    /// It runs one time and removes itself, so no manifest can describe it.
    #[serde(default)]
    once: bool,
    user: Option<String>,
    working_directory: Option<String>,
    app_domain: Option<String>,
    timeout: Option<u32>,
    service: Option<String>,
    enabled: bool,
}

pub async fn list(api: &Api, site: &Site) -> Answer<ByName<CronJob>> {
    let Reply { jobs } = api.get(site, "/cron").await?;
    Ok(jobs.into_iter().filter(|found| !found.once).map(job).collect())
}

fn job(found: Entry) -> (String, CronJob) {
    let job = CronJob {
        command: found.command,
        calendar: found.on_calendar,
        user: given(found.user),
        working_directory: given(found.working_directory),
        app: given(found.app_domain),
        timeout: found.timeout,
        service: given(found.service),
        enabled: found.enabled,
    };
    (found.name, job)
}

pub fn set(resource: &ResourceId, job: &CronJob) -> Procedure<'static> {
    let name = resource.name();
    let body = json!({
        "name": name,
        "command": job.command.expose(),
        "schedule": job.calendar,
        "user": job.user,
        "working_directory": job.working_directory,
        "app_domain": job.app,
        "timeout": job.timeout,
        "service": job.service,
    });
    let main = Call::write(Method::POST, resource.site(), "/cron", without_nulls(body));
    if job.enabled {
        return Procedure::Single(main);
    }
    let remedy = format!("writing the job switches it on: switch it off with `noust cron disable {name}`");
    Procedure::Corrected { main, correction: switch(resource, false), remedy }
}

pub fn switch(job: &ResourceId, enabled: bool) -> Call {
    let route = format!("/cron/{}/{}", job.name(), if enabled { "enable" } else { "disable" });
    // A job that is meant to be off must not be left on for one lost reply.
    Call { repeatable: !enabled, ..Call::write(Method::POST, job.site(), &route, json!({})) }
}

pub fn remove(job: &ResourceId) -> Call {
    Call::write(Method::DELETE, job.site(), &format!("/cron/{}", job.name()), json!({}))
}
