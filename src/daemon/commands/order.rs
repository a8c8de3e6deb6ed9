//! A command for one target, and what came of it. Both may travel between agents.

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{Arrival, Refusal, SyncRequest, Values, Writeback, WritebackRequest};
use crate::adapters::store::Cursor;
use crate::daemon::Daemon;
use crate::model::names::{ConfigName, FieldPath};
use crate::plan::OwnedField;
use crate::policy::gates::Attribution;
use crate::policy::rights::Verb;
use crate::policy::target::{HistoryFilter, Outcome};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Status,
    /// One page of it, from `before` on.
    History {
        limit: u32,
        before: Option<Cursor>,
        #[serde(default)]
        filter: HistoryFilter,
    },
    Sync(SyncRequest),
    Approve {
        digest: String,
    },
    Reject,
    /// Only the plan whose digest begins so.
    RejectPlan {
        digest: String,
    },
    /// As `Status`, with the plain values of the plan that waits for approval.
    Values,
    Restart {
        application: String,
    },
    Redeploy {
        application: String,
    },
    Suspend {
        application: Option<String>,
        span: Option<Duration>,
    },
    Resume {
        application: Option<String>,
    },
    Pin {
        commit: String,
    },
    Unpin,
    /// As `Status`, with all that the target owns.
    Owned,
    Release {
        resource: String,
        field: Option<FieldPath>,
    },
    Destroy {
        application: String,
    },
    WriteBack(WritebackRequest),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    /// With the name of a group, it is for the rollout alone, and not for the members.
    pub target: ConfigName,
    pub command: Command,
    pub attribution: Attribution,
}

/// Each command fills in its own part.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Effect {
    pub arrival: Option<Arrival>,
    pub outcomes: Vec<Outcome>,
    pub owned: Vec<OwnedField>,
    pub backup: Option<String>,
    pub writeback: Option<Writeback>,
    pub values: Option<Values>,
    pub was_idle: bool,
}

impl Command {
    /// What it takes, beyond seeing the target.
    pub fn verbs(&self) -> &'static [Verb] {
        match self {
            Self::Status | Self::History { .. } | Self::Owned => &[],
            Self::Sync(sync) if sync.accept.is_some() || sync.skip_soak || sync.retry_token => {
                &[Verb::Sync, Verb::Override]
            }
            Self::Sync(_) => &[Verb::Sync],
            Self::Approve { .. } | Self::Values => &[Verb::Approve],
            Self::Reject | Self::RejectPlan { .. } => &[Verb::Reject],
            Self::Suspend { .. } | Self::Resume { .. } => &[Verb::Suspend],
            Self::Pin { .. } | Self::Unpin => &[Verb::Pin],
            Self::Restart { .. } => &[Verb::Restart],
            Self::Redeploy { .. } => &[Verb::Redeploy],
            Self::Release { .. } => &[Verb::Release],
            Self::Destroy { .. } => &[Verb::Destroy],
            Self::WriteBack(WritebackRequest { from: None, .. }) => &[Verb::Capture],
            Self::WriteBack(_) => &[Verb::Promote],
        }
    }

    /// Whether it is for every target when it names none.
    pub fn takes_all(&self) -> bool {
        match self {
            Self::Sync(sync) => sync.accept.is_none() && !sync.skip_soak,
            command => matches!(command, Self::Status | Self::History { .. }),
        }
    }
}

impl Daemon {
    /// Only where this agent holds the target.
    pub(super) async fn obey(self: &Arc<Self>, order: Order) -> Result<Effect, Refusal> {
        let (Order { target: name, command, attribution }, mut effect) = (order, Effect::default());
        if let Some(group) = self.services.registry.rollout(&name) {
            return Ok(Effect { was_idle: !self.direct_rollout(&group, command, attribution).await?, ..effect });
        }
        match command {
            Command::Status | Command::History { .. } => {}
            Command::Sync(request) => effect.arrival = Some(self.sync(&name, &request, attribution).await?),
            Command::Approve { digest } => effect.outcomes = self.approve(&name, &digest, attribution).await?,
            Command::Reject => effect.was_idle = !self.reject(&name, None, attribution).await?,
            Command::RejectPlan { digest } => effect.was_idle = !self.reject(&name, Some(&digest), attribution).await?,
            Command::Values => effect.values = Some(self.values(&name).await?),
            Command::Restart { application } => {
                effect.outcomes = self.restart(&name, &application, attribution).await?
            }
            Command::Redeploy { application } => {
                effect.outcomes = self.redeploy(&name, &application, attribution).await?
            }
            Command::Suspend { application, span } => {
                let until = span.and_then(|span| attribution.at.checked_add_signed(TimeDelta::from_std(span).ok()?));
                self.suspend(&name, application, until, attribution).await?;
            }
            Command::Resume { application } => effect.was_idle = !self.resume(&name, application, attribution).await?,
            Command::Pin { commit } => self.pin(&name, &commit, attribution).await?,
            Command::Unpin => effect.was_idle = !self.unpin(&name, attribution).await?,
            Command::Owned => effect.owned = self.owned(&name).await?,
            Command::Release { resource, field } => self.release(&name, &resource, field, attribution).await?,
            Command::Destroy { application } => {
                effect.backup = Some(self.destroy(&name, &application, attribution).await?)
            }
            Command::WriteBack(request) => effect.writeback = Some(self.write_back(&name, request, attribution).await?),
        }
        Ok(effect)
    }
}
