//! `capture` and `promote`: changes to git, worked out from what the targets know.

use serde::{Deserialize, Serialize};

use super::Refusal;
use crate::daemon::Daemon;
use crate::model::names::{CommitId, ConfigName, ResourceId};
use crate::reconcile::writeback::{self, Draft, WritebackError};

#[derive(Debug, Serialize, Deserialize)]
pub struct WritebackRequest {
    /// The target whose revisions are promoted. Without one, drift is captured.
    pub from: Option<String>,
    pub application: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Writeback {
    pub base: CommitId,
    /// Empty if nothing is to change.
    pub patch: String,
    pub changed: Vec<String>,
    pub left_out: Vec<String>,
}

impl Daemon {
    /// `name` is the target whose files are to change.
    pub async fn write_back(&self, name: &ConfigName, request: WritebackRequest) -> Result<Writeback, Refusal> {
        let application = request.application.as_deref().map(ResourceId::application).transpose();
        let application = application.map_err(|reason| Refusal::new("unknown_application", reason))?;
        let (cell, services) = (self.cell(name)?, &self.services);
        let draft = match &request.from {
            Some(from) if *from == **name => return Err(Refusal::new("usage", "name two different targets")),
            Some(from) => {
                let from = self.cell(&self.target(Some(from))?)?;
                tokio::join!(from.fetch_then_pass(|_| ()), cell.fetch());
                writeback::promote(&from, &cell, services, application.as_ref()).await
            }
            // With no pass, which could heal what is to be kept.
            None => {
                cell.fetch().await;
                writeback::capture(&cell, services, application.as_ref()).await
            }
        };
        let Draft { base, patch, made, left_out } = draft?;
        Ok(Writeback { base, patch: patch.unified(), changed: made, left_out })
    }
}

impl From<WritebackError> for Refusal {
    fn from(error: WritebackError) -> Self {
        Self::new(if matches!(error, WritebackError::NotAllowed(_)) { "not_allowed" } else { "unknown" }, error)
    }
}
