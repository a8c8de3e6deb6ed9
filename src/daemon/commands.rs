//! What people can tell a running daemon.

mod activate;
mod approve;
mod hold;
mod order;
mod ownership;
mod rollout;
mod routing;
mod skip_soak;
mod sync;
mod values;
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
use crate::model::names::ConfigName;
use crate::plan::Invalidation;
pub use crate::plan::{FieldValues, Shown, Values};
use crate::policy::gates::{Attribution, Controls};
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

    /// For what is done already, or must not be kept from happening by a full disk.
    async fn note_down(&self, cell: &TargetCell, action: Action) {
        if let Err(error) = self.remember(cell, action).await {
            tracing::warn!(%error, "could not record a command");
        }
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
