//! Keeps the status of each target's newest commit equal to how the target stands.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::sleep;

use super::{PostedToForge, first_retry};
use crate::adapters::forge::ForgeError;
use crate::model::names::{CommitId, ConfigName};
use crate::policy::gates::{Reason, backoff};
use crate::policy::messages::{CommitStatus, Phase};
use crate::policy::target::Status;
use crate::reconcile::ResolvedTarget;

pub struct Statuses {
    posted: PostedToForge,
    targets: Vec<Arc<ResolvedTarget>>,
    /// Saves asking the store at each change of the board, and holds while the disk is full.
    said: BTreeMap<ConfigName, (CommitId, CommitStatus)>,
}

impl Statuses {
    pub fn new(posted: PostedToForge, targets: Vec<Arc<ResolvedTarget>>) -> Self {
        Self { posted, targets, said: BTreeMap::new() }
    }

    pub async fn run(mut self) {
        let (mut registry, mut failures) = (self.posted.services.registry.subscribe(), 0);
        loop {
            if let Err(error) = self.round().await {
                failures += 1;
                sleep(backoff(first_retry(&self.targets), failures).max(error.pause())).await;
            } else if registry.changed().await.is_ok() {
                failures = 0;
            } else {
                return;
            }
        }
    }

    /// One target's trouble does not keep the others from their turn.
    pub async fn round(&mut self) -> Result<(), ForgeError> {
        let mut result = Ok(());
        for name in self.targets.iter().map(|target| &target.identity.name) {
            let Some(status) = self.posted.services.registry.get(name) else { continue };
            let Some(news) = CommitStatus::of_target(&status).filter(|now| self.said.get(name) != Some(now)) else {
                continue;
            };
            match self.tell(&status, &news.0, &news.1).await {
                Ok(()) => drop(self.said.insert(name.clone(), news)),
                Err(error) => {
                    tracing::warn!(target = %name, %error, "could not set a commit's status");
                    result = Err(error);
                }
            }
        }
        result
    }

    async fn tell(&self, status: &Status, commit: &CommitId, verdict: &CommitStatus) -> Result<(), ForgeError> {
        let (posted, target) = (&self.posted, &*status.identity.name);
        if verdict.phase != Phase::Success {
            // What happens to the server later is not the commit's doing, unless the commit is taken off it.
            let is_pinned = status.record.holds.iter().any(|hold| hold.reason == Reason::Pinned);
            if posted.phase(commit, target) == Some(Phase::Success) && !is_pinned {
                return Ok(());
            }
            return posted.status(commit, target, verdict).await;
        }
        posted.status(commit, target, verdict).await?;
        let superseded = Phase::Superseded.because(format!("Superseded by {}, which is live", commit.short()));
        for earlier in posted.unfinished(target).iter().filter(|earlier| *earlier != commit) {
            match posted.status(earlier, target, &superseded).await {
                // A rewrite has taken it away.
                Err(ForgeError::NotFound(_)) => {}
                result => result?,
            }
        }
        Ok(())
    }
}
