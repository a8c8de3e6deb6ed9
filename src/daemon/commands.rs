//! What people can tell a running daemon.

mod approve;
mod hold;
mod order;
mod ownership;
mod rollout;
mod routing;
mod skip_soak;
mod sync;
mod writeback;

use std::sync::Arc;

use chrono::Utc;
pub use order::{Command, Effect, Order};
pub use routing::Delivery;
use serde::{Deserialize, Serialize};
pub use sync::{Arrival, SyncRequest};
pub use writeback::{PullRequest, Writeback, WritebackRequest};

use super::Daemon;
use crate::adapters::store::{StoreError, Update};
use crate::model::diagnostic::suggest;
use crate::model::names::ConfigName;
use crate::plan::Invalidation;
use crate::policy::gates::{Attribution, Controls};
use crate::policy::rollout::some_of;
use crate::policy::target::{Action, Entry, Event, Status, Trigger};
use crate::reconcile::TargetCell;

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
    /// Without a name, all of them. With that of a group, its members.
    pub fn targets(&self, name: Option<&str>) -> Result<Vec<ConfigName>, Refusal> {
        let registry = &self.services.registry;
        let Some(name) = name else { return Ok(registry.cells().iter().map(|cell| cell.name.clone()).collect()) };
        let one = || Some(vec![registry.cell(&name.parse().ok()?)?.name.clone()]);
        registry.rollout(name).map(|rollout| rollout.group().members.clone()).or_else(one).ok_or_else(|| {
            let advice = suggest(name, self.resolved().config.targets.keys().map(|name| &**name));
            let hint = if name.contains('.') { " (an application is named with --app)" } else { "" };
            Refusal::new("unknown_target", format!("there is no target {name:?}{hint}; {advice}"))
        })
    }

    /// Without a name, the only one.
    pub fn target(&self, name: Option<&str>) -> Result<ConfigName, Refusal> {
        <[_; 1]>::try_from(self.targets(name)?).map(|[only]| only).map_err(|all| {
            let resolved = self.resolved();
            let written = || resolved.config.targets.keys().map(|name| &**name).collect::<Vec<_>>().join(", ");
            let choices = if name.is_some() { some_of(&all) } else { written() };
            Refusal::new("unknown_target", format!("name one of the targets: {choices}"))
        })
    }

    pub fn status(&self, name: &ConfigName) -> Result<Status, Refusal> {
        self.cell(name).map(|cell| cell.status())
    }

    fn cell(&self, name: &ConfigName) -> Result<Arc<TargetCell>, Refusal> {
        self.services.registry.cell(name).ok_or_else(|| removed(name))
    }

    async fn control(
        &self,
        cell: &TargetCell,
        action: Action,
        edit: impl FnOnce(&mut Controls),
    ) -> Result<(), Refusal> {
        cell.edit_controls(edit);
        cell.wake(Trigger::Command, [Invalidation::Activity]);
        self.remember(cell, action).await.map_err(|error| {
            Refusal::new("store", format!("it is in force, and would not survive a restart until it can be stored, which the agent keeps trying: {error}"))
        })
    }

    async fn remember(&self, cell: &TargetCell, action: Action) -> Result<(), StoreError> {
        tracing::info!(target = %cell.name, command = action.command, subject = action.subject, by = action.by, reason = action.reason, "command");
        let history = vec![Entry { target: cell.name.clone(), at: Utc::now(), event: Event::Command(action) }];
        cell.store(&self.services.store, Update { history, ..Update::of(cell.name.clone()) }).await
    }
}

fn action(command: &str, subject: Option<String>, attribution: &Attribution) -> Action {
    Action {
        command: command.into(),
        subject,
        by: attribution.by.clone(),
        reason: attribution.reason.clone(),
        until: None,
    }
}

fn removed(name: &ConfigName) -> Refusal {
    Refusal::new("unknown_target", format!("the target {name} was removed from the configuration"))
}
