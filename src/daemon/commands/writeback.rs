//! `capture` and `promote`: changes to git, worked out from what the targets know.

use serde::{Deserialize, Serialize};

use super::{Refusal, action};
use crate::daemon::Daemon;
use crate::daemon::proposing::{Desk, Standing};
use crate::model::names::{CommitId, ConfigName, ResourceId};
use crate::policy::gates::Attribution;
use crate::policy::messages::Purpose;
use crate::reconcile::writeback::{self, Draft, WritebackError};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WritebackRequest {
    /// The target whose revisions are promoted. Without one, drift is captured.
    pub from: Option<String>,
    pub application: Option<String>,
    /// Whether it becomes a pull request.
    #[serde(default)]
    pub propose: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Writeback {
    pub base: CommitId,
    /// Empty if nothing is to change.
    pub patch: String,
    pub changed: Vec<String>,
    pub left_out: Vec<String>,
    /// Only where one was asked for.
    #[serde(default)]
    pub pull_request: Option<PullRequest>,
}

/// What became of the target's pull request for this purpose.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "outcome", content = "url", rename_all = "snake_case")]
pub enum PullRequest {
    Opened(String),
    Updated(String),
    Unchanged(String),
    Closed(String),
    None,
}

impl Daemon {
    /// `name` is the target whose files are to change.
    pub async fn write_back(
        &self,
        name: &ConfigName,
        request: WritebackRequest,
        attribution: Attribution,
    ) -> Result<Writeback, Refusal> {
        let application = request.application.as_deref().map(ResourceId::application).transpose();
        let application = application.map_err(|reason| Refusal::new("unknown_application", reason))?;
        let (cell, services) = (self.cell(name)?, &self.services);
        let purpose = if request.from.is_some() { Purpose::Promotion } else { Purpose::Drift }(application.clone());
        let desk = request.propose.then(|| Desk::new(&self.resolved(), name, purpose)).transpose();
        let desk = desk.map_err(|obstacle| Refusal::new("not_allowed", obstacle))?;
        let draft = match &request.from {
            Some(from) if *from == **name => return Err(Refusal::new("usage", "name two different targets")),
            Some(from) => {
                let from = self.cell(&self.witness(from)?)?;
                tokio::join!(from.fetch_then_pass(|_| ()), cell.fetch());
                writeback::promote(&from, &cell, services, application.as_ref()).await
            }
            // With no pass, which could heal what is to be kept.
            None => {
                cell.fetch().await;
                writeback::capture(&cell, services, application.as_ref()).await
            }
        };
        let draft = draft?;
        let pull_request = match desk {
            Some(desk) => Some(propose(&desk, &draft).await?),
            None => None,
        };
        if let Some(PullRequest::Opened(url) | PullRequest::Updated(url) | PullRequest::Closed(url)) = &pull_request {
            let verb = if request.from.is_some() { "promote" } else { "capture" };
            self.note_down(&cell, action(verb, Some(url.clone()), &attribution)).await;
        }
        let Draft { base, patch, made, left_out } = draft;
        Ok(Writeback { base, patch: patch.unified(), changed: made, left_out, pull_request })
    }
}

async fn propose(desk: &Desk, draft: &Draft) -> Result<PullRequest, Refusal> {
    // What cannot be written just now is not moot.
    if draft.patch.is_empty() && !draft.left_out.is_empty() {
        return Ok(PullRequest::None);
    }
    let refuse = |why| Err(Refusal::new("not_allowed", why));
    match desk.settle(draft, &[]).await.map_err(|error| Refusal::new("forge", error))? {
        Standing::Opened(url) => Ok(PullRequest::Opened(url)),
        Standing::Updated(url) => Ok(PullRequest::Updated(url)),
        Standing::Unchanged(url) => Ok(PullRequest::Unchanged(url)),
        Standing::Withdrawn(url) => Ok(PullRequest::Closed(url)),
        Standing::Clear => Ok(PullRequest::None),
        Standing::Declined(url) => refuse(format!("a person has closed this change: reopen {url}")),
        Standing::TakenOver(what) => refuse(format!(
            "a person has changed {what}, so it is left alone: merge it, or close it and delete its branch"
        )),
    }
}

impl From<WritebackError> for Refusal {
    fn from(error: WritebackError) -> Self {
        Self::new(if matches!(error, WritebackError::NotAllowed(_)) { "not_allowed" } else { "unknown" }, error)
    }
}
