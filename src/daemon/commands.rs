//! What people can tell a running daemon.

mod approve;
mod hold;
mod sync;

use std::sync::Arc;

use chrono::Utc;
use serde::{Deserialize, Serialize};
pub use sync::SyncRequest;

use super::{Daemon, Worker};
use crate::adapters::store::StoreError;
use crate::model::diagnostic::suggest;
use crate::model::names::ConfigName;
use crate::plan::Invalidation;
use crate::policy::gates::{Attribution, Controls};
use crate::policy::target::{Action, Entry, Event, Status, Trigger};
use crate::reconcile::{PassReport, Wake};

#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: String,
    pub message: String,
}

impl Refusal {
    pub fn new(code: &str, message: impl ToString) -> Self {
        Self { code: code.into(), message: message.to_string() }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::new("store", error)
    }
}

impl Daemon {
    /// Without a name, all of them.
    pub fn targets(&self, name: Option<&str>) -> Result<Vec<ConfigName>, Refusal> {
        let all: Vec<_> = self.workers.lock().keys().cloned().collect();
        let Some(name) = name else { return Ok(all) };
        let unknown = || {
            let advice = suggest(name, all.iter().map(|name| &**name));
            let hint = if name.contains('.') { " (an application is named with --app)" } else { "" };
            Refusal::new("unknown_target", format!("there is no target {name:?}{hint}; {advice}"))
        };
        all.iter().find(|known| ***known == *name).map(|found| vec![found.clone()]).ok_or_else(unknown)
    }

    /// Without a name, the only one.
    pub fn target(&self, name: Option<&str>) -> Result<ConfigName, Refusal> {
        <[_; 1]>::try_from(self.targets(name)?).map(|[only]| only).map_err(|all| {
            Refusal::new(
                "unknown_target",
                format!("name one of the targets: {}", all.iter().map(|name| &**name).collect::<Vec<_>>().join(", ")),
            )
        })
    }

    fn control(&self, name: &ConfigName, action: Action, edit: impl FnOnce(&mut Controls)) -> Result<(), Refusal> {
        self.services.edit_controls(name, edit);
        self.worker(name)?.wake(Trigger::Command, [Invalidation::Activity]);
        self.services.save_controls(name).and_then(|()| self.remember(name, action)).map_err(|error| {
            Refusal::new("store", format!("it is in force, and would not survive a restart until it can be stored, which the agent keeps trying: {error}"))
        })
    }

    fn remember(&self, name: &ConfigName, action: Action) -> Result<(), StoreError> {
        tracing::info!(target = %name, command = action.command, subject = action.subject, by = action.by, reason = action.reason, "command");
        self.services.store.append(&Entry { target: name.clone(), at: Utc::now(), event: Event::Command(action) })
    }

    async fn fetch(&self, worker: &Worker) {
        let poller = self.pollers.lock().get(&worker.target().identity.repository).cloned();
        if let Some(poller) = poller {
            worker.stop.run_until_cancelled(poller.fetch_now(Trigger::Command)).await;
        }
    }

    async fn fetch_then_pass(&self, worker: &Worker, ask: impl FnOnce(&mut Wake)) -> Option<PassReport> {
        self.fetch(worker).await;
        let pass = worker.inbox.ask(|wake| {
            wake.triggers.insert(Trigger::Command);
            wake.stale.extend(Invalidation::EVERYTHING);
            ask(wake);
        });
        worker.stop.run_until_cancelled(pass).await.flatten()
    }

    fn worker(&self, name: &ConfigName) -> Result<Arc<Worker>, Refusal> {
        self.workers.lock().get(name).cloned().ok_or_else(|| removed(name))
    }

    pub fn status(&self, name: &ConfigName) -> Result<Status, Refusal> {
        self.services.registry.get(name).ok_or_else(|| removed(name))
    }
}

fn action(command: &str, subject: Option<String>, signature: &Attribution) -> Action {
    Action { command: command.into(), subject, by: signature.by.clone(), reason: signature.reason.clone(), until: None }
}

fn removed(name: &ConfigName) -> Refusal {
    Refusal::new("unknown_target", format!("the target {name} was removed from the configuration"))
}
