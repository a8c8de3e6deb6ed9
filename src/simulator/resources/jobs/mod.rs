//! Background jobs, as the API shows them.

mod worker;

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Notify;
pub use worker::{Task, interrupt, work};

use crate::simulator::clock::Instant;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /jobs", "apps.read", |server, call| list(server, call, |_| true)),
    Route::new("GET /jobs/active", "apps.read", |server, call| list(server, call, Job::is_active)),
    Route::new("GET /jobs/{id}", "apps.read", |server, call| Reply::ok(find(server, call)?.describe())),
    Route::new("GET /jobs/{id}/log", "apps.read", log),
];

/// Why a job failed.
pub struct Failure(pub String);

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self(refusal.detail)
    }
}

#[derive(Clone, PartialEq)]
enum State {
    Queued,
    Running,
    Succeeded,
    Failed(String),
}

#[derive(Clone)]
pub struct Job {
    pub id: String,
    pub domain: String,
    task: Task,
    state: State,
    actor: String,
    created_at: Instant,
}

impl Job {
    fn is_active(&self) -> bool {
        matches!(self.state, State::Queued | State::Running)
    }

    /// The usual answer to a call that starts a job.
    pub fn receipt(&self) -> Outcome {
        Reply::accepted(json!({ "job_id": self.id, "status": "pending", "message": "Queued", "job": self.describe() }))
    }

    fn describe(&self) -> Value {
        let (state, status, progress, error) = match &self.state {
            State::Queued => ("queued", "pending", 0, None),
            State::Running => ("running", "running", 10, None),
            State::Succeeded => ("succeeded", "completed", 100, None),
            State::Failed(error) => ("failed", "failed", 10, Some(error)),
        };
        json!({
            "id": self.id,
            "type": self.task.name(),
            "name": format!("{} {}", self.task.name(), self.domain),
            "state": state,
            "status": status,
            "progress": progress,
            "current_step": "",
            "created_at": self.created_at,
            "result": (self.state == State::Succeeded).then(|| match &self.task {
                Task::Backup { .. } => json!({ "domain": self.domain, "backup_id": self.id }),
                Task::Update(update) => json!({ "domain": self.domain, "commit": update.commit }),
                _ => json!({ "domain": self.domain }),
            }),
            "error": error,
            "metadata": { "domain": self.domain },
            "actor": self.actor,
        })
    }

    fn log(&self) -> Vec<&str> {
        match &self.state {
            State::Queued => vec![],
            State::Running => vec!["[INFO] Started"],
            State::Succeeded => vec!["[INFO] Started", "[SUCCESS] Finished"],
            State::Failed(error) => ["[INFO] Started", "[ERROR] Failed"].into_iter().chain(error.lines()).collect(),
        }
    }
}

#[derive(Default)]
pub struct Jobs {
    all: Vec<Job>,
    holds_queued: bool,
    holds_running: bool,
    wake_worker: Arc<Notify>,
}

impl Jobs {
    pub fn hold_queued(&mut self, held: bool) {
        self.holds_queued = held;
        self.wake_worker.notify_one();
    }

    pub fn hold_running(&mut self, held: bool) {
        self.holds_running = held;
        self.wake_worker.notify_one();
    }

    pub fn is_deploying(&self, domain: &str) -> bool {
        self.running_for(domain).is_some_and(|job| matches!(job.task, Task::Create(_) | Task::Update(_)))
    }

    fn running_for(&self, domain: &str) -> Option<&Job> {
        self.all.iter().find(|job| job.state == State::Running && job.domain == domain)
    }
}

/// Nothing checks for an equal job: the same call twice makes two.
pub fn enqueue<'a>(server: &'a mut Server, call: &Call, domain: &str, task: Task) -> &'a Job {
    let id = format!("{:08x}", fastrand::u32(..));
    server.audit.record_change(call, "job.queue", &format!("job:{id}"));
    server.jobs.wake_worker.notify_one();
    let (domain, actor) = (domain.to_owned(), call.caller.actor());
    server.jobs.all.push_mut(Job { id, domain, task, state: State::Queued, actor, created_at: Instant::now() })
}

/// A team sees a job through its application. So it sees a creation late, and a failed one not at all.
fn visible<'a>(server: &'a Server, call: &Call) -> impl Iterator<Item = &'a Job> {
    server.jobs.all.iter().rev().filter(|job| call.caller.sees(server.team_of(&job.domain)))
}

fn find<'a>(server: &'a Server, call: &Call) -> Result<&'a Job, Refusal> {
    let id = call.parameter("id");
    visible(server, call).find(|job| job.id == id).ok_or_else(|| Refusal::missing("job", id))
}

fn list(server: &Server, call: &Call, wanted: fn(&Job) -> bool) -> Outcome {
    let domain = call.query::<String>("domain")?;
    let jobs: Vec<_> = visible(server, call)
        .filter(|job| wanted(job) && domain.as_ref().is_none_or(|domain| *domain == job.domain))
        .take(call.query("limit")?.unwrap_or(usize::MAX))
        .map(Job::describe)
        .collect();
    let active = visible(server, call).filter(|job| job.is_active()).count();
    Reply::ok(json!({ "jobs": jobs, "total": jobs.len(), "active": active }))
}

fn log(server: &mut Server, call: &Call) -> Outcome {
    let lines = find(server, call)?.log();
    let skipped = lines.len().saturating_sub(call.query("tail")?.unwrap_or(usize::MAX));
    Reply::ok(json!({ "content": lines[skipped..].join("\n"), "truncated": skipped > 0 }))
}
