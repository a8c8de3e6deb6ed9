//! Deployments, which are attempts, and the releases that they build.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Application, Kind, Site, variables};
use crate::simulator::clock::Instant;
use crate::simulator::repositories::Commit;
use crate::simulator::resources::jobs::{self, Failure, Job, Task};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("POST /apps/{domain}/deploy", "apps.deploy", deploy),
    Route::new("POST /jobs/update", "apps.deploy", update),
    Route::new("POST /apps/{domain}/releases/stage", "apps.deploy", request_stage),
    Route::new("GET /apps/{domain}/releases", "apps.read", releases),
    Route::new("GET /deployments", "apps.read", list),
];

const LOOK_IS_TRUSTED_FOR: Duration = Duration::from_secs(10);

pub struct Release {
    pub id: String,
    pub commit: Commit,
    pub went_live: bool,
    /// Built, and never tried.
    pub is_waiting: bool,
}

impl Release {
    fn of(commit: Commit) -> Self {
        let id = format!("{}-{}", Instant::now().compact(), commit.short_id().unwrap_or("local"));
        Self { id, commit, went_live: false, is_waiting: true }
    }
}

/// The head that was last seen at the source. It is trusted even after the branch has changed.
pub struct Look {
    head: String,
    stale_at: Instant,
}

pub struct Deployment {
    id: usize,
    pub domain: String,
    job_id: String,
    commit: Commit,
    wants_certificate: bool,
    migrates: bool,
    /// When it ended and how. One that was interrupted never ends.
    end: Option<(Instant, Result<(), String>)>,
}

impl Deployment {
    pub fn error(&self) -> Option<&String> {
        self.end.as_ref()?.1.as_ref().err()
    }

    pub fn summary(&self) -> Value {
        let status = match &self.end {
            None => "running",
            Some((_, Ok(()))) => "success",
            Some((_, Err(_))) => "failed",
        };
        let finished_at = self.end.as_ref().map(|(moment, _)| moment);
        json!({ "id": self.id, "status": status, "finished_at": finished_at, "git_commit": self.commit.short_id() })
    }

    fn describe(&self) -> Value {
        let mut description = self.summary();
        description["domain"] = json!(self.domain);
        description["git_branch"] = json!(self.commit.branch);
        description["error"] = json!(self.error());
        description["schema_changed"] = json!(self.migrates);
        description["job_id"] = json!(self.job_id);
        // No certificate can be issued, and the deployment succeeds all the same.
        description["certificate_state"] =
            json!((self.wants_certificate && description["status"] == "success").then_some("failed"));
        description
    }
}

pub fn last<'a>(server: &'a Server, domain: &str) -> Option<&'a Deployment> {
    server.deployments.iter().rfind(|deployment| deployment.domain == domain)
}

pub fn begin(server: &mut Server, job: &Job, commit: Commit, wants_certificate: bool) {
    let id = server.deployments.last().map_or(1, |last| last.id + 1);
    let (domain, job_id) = (job.domain.clone(), job.id.clone());
    let hooks = server.applications.get(&domain).and_then(|own| own.declared.hooks["pre_deploy"].as_array());
    let migrates = hooks.into_iter().flatten().any(|hook| hook["migrates"] == true);
    server.deployments.push(Deployment { id, domain, job_id, commit, wants_certificate, migrates, end: None });
}

/// Makes the job's commit live. If that fails, the old release goes on serving.
pub fn finish(server: &mut Server, job: &Job) -> Result<(), Failure> {
    let commit = of_job(server, job).ok_or_else(|| Failure("The deployment is gone".into()))?.commit.clone();
    let outcome = activate(server, &job.domain, commit);
    end(server, job, outcome.as_ref().copied());
    outcome
}

pub fn fail(server: &mut Server, job: &Job, failure: &Failure) {
    end(server, job, Err(failure));
}

fn end(server: &mut Server, job: &Job, outcome: Result<(), &Failure>) {
    if let Some(deployment) = of_job(server, job) {
        deployment.end = Some((Instant::now(), outcome.map_err(|Failure(error)| error.clone())));
    }
}

fn of_job<'a>(server: &'a mut Server, job: &Job) -> Option<&'a mut Deployment> {
    server.deployments.iter_mut().rfind(|deployment| deployment.job_id == job.id)
}

fn activate(server: &mut Server, domain: &str, commit: Commit) -> Result<(), Failure> {
    let application = server.application_mut(domain)?;
    let trial = try_out(application, &commit);
    application.releases.push(Release { went_live: trial.is_ok(), is_waiting: false, ..Release::of(commit) });
    application.assume_restarted();
    trial?;
    application.last_look = None;
    if application.site == Site::Absent {
        application.site = Site::Linked;
    }
    variables::expand_again(server, domain, |_, _| true);
    server.application_mut(domain)?.make_everything_live();
    Ok(())
}

fn try_out(application: &Application, commit: &Commit) -> Result<(), Failure> {
    let problem = if commit.exits_at_start() {
        "Main process exited, status=1/FAILURE"
    } else if application.kind == Kind::Python && application.declared.loses_start_command() {
        "Worker failed to boot"
    } else if application.kind == Kind::Python
        && !application.health.passes(&application.program_with(&application.values()))
    {
        "The application did not answer the health check"
    } else {
        return Ok(());
    };
    Err(Failure(format!(
        "The new release of {} did not pass its health check\n  Journal:\n  {problem}",
        application.domain
    )))
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Update {
    force: bool,
    pub commit: Option<String>,
}

impl Update {
    pub fn begin(&self, server: &mut Server, job: &Job) -> Result<(), Failure> {
        let application = server.application(&job.domain)?;
        if application.site == Site::Absent {
            return Err(Failure(format!("{} has no unit", job.domain)));
        }
        let commit = match &self.commit {
            Some(prefix) => server.repositories.commit(&application.source, prefix)?,
            None => server.repositories.head(&application.source, application.branch.as_deref())?,
        };
        begin(server, job, commit, false);
        Ok(())
    }
}

/// Queues an update, unless there is nothing new to deploy.
fn request<'a>(server: &'a mut Server, call: &Call, domain: &str) -> Result<Option<&'a Job>, Refusal> {
    let update: Update = call.read()?;
    if server.application(domain)?.standby.is_paused() && !update.force {
        return Err(Refusal::new(409, "deploys_paused", format!("Deployments of {domain} are paused")));
    }
    if !update.force && update.commit.is_none() && seems_up_to_date(server, domain) {
        return Ok(None);
    }
    if server.freezes.iter().any(|freeze| freeze.stops(domain)) {
        return Err(Refusal::new(409, "deploys_frozen", format!("Deployments of {domain} are frozen")));
    }
    Ok(Some(jobs::enqueue(server, call, domain, Task::Update(update))))
}

fn seems_up_to_date(server: &mut Server, domain: &str) -> bool {
    let Some(application) = server.applications.get_mut(domain) else { return false };
    if application.last_look.as_ref().is_none_or(|look| look.stale_at.has_passed()) {
        let head = server.repositories.head(&application.source, application.branch.as_deref()).ok();
        let stale_at = Instant::now().plus(LOOK_IS_TRUSTED_FOR);
        application.last_look =
            head.filter(|commit| commit.short_id().is_some()).map(|commit| Look { head: commit.id, stale_at });
    }
    let seen_and_live = application.last_look.as_ref().zip(application.active_release());
    seen_and_live.is_some_and(|(look, release)| look.head == release.commit.id)
}

fn deploy(server: &mut Server, call: &Call) -> Outcome {
    let domain = call.parameter("domain");
    match request(server, call, domain)? {
        Some(job) => {
            Reply::accepted(json!({ "results": [{ "domain": domain, "status": "queued", "job_id": job.id }] }))
        }
        None => Reply::ok(json!({ "results": [{ "domain": domain, "status": "nothing_new", "job_id": null }] })),
    }
}

fn update(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        domain: String,
    }
    let Body { domain } = call.read()?;
    if !call.caller.sees(server.team_of(&domain)) {
        return Err(Refusal::missing("application", &domain));
    }
    request(server, call, &domain)?.ok_or_else(|| Refusal::new(409, "nothing_new", "The head is live"))?.receipt()
}

fn request_stage(server: &mut Server, call: &Call) -> Outcome {
    let domain = call.parameter("domain");
    server.application(domain)?;
    let commit = call.body["commit"].as_str().unwrap_or_default().to_owned();
    jobs::enqueue(server, call, domain, Task::Stage { commit }).receipt()
}

/// Builds a release that waits. That is no deployment, and no pause holds it.
pub fn stage(server: &mut Server, domain: &str, commit: &str) -> Result<(), Failure> {
    let commit = server.repositories.commit(&server.application(domain)?.source, commit)?;
    server.application_mut(domain)?.releases.push(Release::of(commit));
    Ok(())
}

fn releases(server: &mut Server, call: &Call) -> Outcome {
    let application = server.application(call.parameter("domain"))?;
    let items = application.releases.iter().rev().map(|release| {
        let active = application.active_release().is_some_and(|active| std::ptr::eq(active, release));
        let status = match (active, release.went_live) {
            (true, _) => "active",
            (false, true) => "superseded",
            (false, false) if release.is_waiting => "built",
            (false, false) => "failed",
        };
        json!({ "id": release.id, "commit": release.commit.short_id(), "status": status, "active": active })
    });
    Reply::ok(json!({ "domain": application.domain, "total": items.len(), "items": items.collect::<Value>() }))
}

fn list(server: &mut Server, call: &Call) -> Outcome {
    let domain = call.query::<String>("domain")?;
    let items: Vec<_> = (server.deployments.iter().rev())
        .filter(|deployment| domain.as_ref().is_none_or(|domain| *domain == deployment.domain))
        .filter(|deployment| call.caller.sees(server.team_of(&deployment.domain)))
        .take(call.query("limit")?.unwrap_or(50))
        .map(Deployment::describe)
        .collect();
    Reply::ok(json!({ "items": items, "total": items.len(), "next_before_id": null }))
}
