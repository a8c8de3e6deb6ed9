//! What moves jobs along. Each takes two steps, so that a client can meet it half done.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::{Failure, Job, State};
use crate::simulator::resources::applications::{self, Creation, LinkChange, Removal, Reshaping, Update};
use crate::simulator::resources::archives;
use crate::simulator::server::{Server, SharedServer};

const STEP: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub enum Task {
    Create(Arc<Creation>),
    Update(Update),
    Stage { commit: String },
    Link(LinkChange),
    Delete(Removal),
    Reshape(Reshaping),
    Backup { with_databases: bool },
}

impl Task {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Create(_) => "deploy",
            Self::Update(_) | Self::Stage { .. } => "update",
            Self::Link(_) => "database",
            Self::Delete(_) => "delete",
            Self::Reshape(Reshaping::BlueGreen(_)) => "zero_downtime",
            Self::Reshape(Reshaping::Replicas(_)) => "replicas",
            Self::Backup { .. } => "backup",
        }
    }
}

/// Runs for as long as the server does, asleep while no job can move.
pub async fn work(server: SharedServer) {
    let wake = Arc::clone(&server.lock().jobs.wake_worker);
    loop {
        tokio::time::sleep(STEP).await;
        let moved = step(&mut server.lock());
        if !moved {
            wake.notified().await;
        }
    }
}

/// Fails every active job and undoes nothing of what it did.
pub fn interrupt(server: &mut Server) {
    for job in server.jobs.all.iter_mut().filter(|job| job.is_active()) {
        job.state = State::Failed("Interrupted by a panel restart".to_owned());
    }
}

/// Moves each job by one state, and tells whether any moved. An application's jobs run one after the other.
fn step(server: &mut Server) -> bool {
    let jobs = server.jobs.all.iter().enumerate();
    let active: Vec<_> = jobs.filter(|(_, job)| job.is_active()).map(|(index, job)| (index, job.clone())).collect();
    let mut moved = false;
    for (index, job) in active {
        let next = match job.state {
            State::Queued if !server.jobs.holds_queued && server.jobs.running_for(&job.domain).is_none() => {
                begin(server, &job).map(|()| State::Running)
            }
            State::Running if !server.jobs.holds_running => finish(server, &job).map(|()| State::Succeeded),
            _ => continue,
        };
        server.jobs.all[index].state = next.unwrap_or_else(|Failure(error)| State::Failed(error));
        announce(server, &server.jobs.all[index]);
        moved = true;
    }
    moved
}

fn begin(server: &mut Server, job: &Job) -> Result<(), Failure> {
    match &job.task {
        Task::Create(creation) => creation.begin(server, job),
        Task::Update(update) => update.begin(server, job),
        Task::Stage { .. } | Task::Link(_) | Task::Delete(_) | Task::Reshape(_) | Task::Backup { .. } => Ok(()),
    }
}

fn finish(server: &mut Server, job: &Job) -> Result<(), Failure> {
    match &job.task {
        Task::Create(creation) => creation.finish(server, job),
        Task::Update(_) => applications::finish_deployment(server, job),
        Task::Stage { commit } => applications::stage(server, &job.domain, commit),
        Task::Link(change) => change.make(server, &job.domain),
        Task::Delete(removal) => removal.make(server, &job.domain),
        Task::Reshape(reshaping) => reshaping.make(server, &job.domain),
        Task::Backup { with_databases } => archives::take(server, job, *with_databases),
    }
}

fn announce(server: &Server, job: &Job) {
    let emit = |name, data| server.events.emit(name, server.team_of(&job.domain), data);
    let (state, notice) = match &job.state {
        State::Queued | State::Running => ("busy", None),
        State::Succeeded => ("active", Some("Finished")),
        State::Failed(error) => ("failed", Some(error.as_str())),
    };
    emit("job", job.describe());
    emit("state", json!({ "id": job.id, "state": state }));
    emit("state", json!({ "id": job.domain, "state": state }));
    if let Some(text) = notice {
        emit("notice", json!({ "text": text, "state": state }));
        if !matches!(job.task, Task::Link(_)) {
            applications::announce(server, &job.domain);
        }
    }
}
