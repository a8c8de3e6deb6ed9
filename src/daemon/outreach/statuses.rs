//! Keeps the status of each target's newest commit equal to how the target stands.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::sleep;

use super::{Ledger, first_retry};
use crate::forge::ForgeError;
use crate::gate::{Reason, backoff};
use crate::names::{CommitId, ConfigName};
use crate::outreach::{Phase, Verdict};
use crate::reconcile::Setup;
use crate::status::Status;

pub struct Statuses {
    ledger: Ledger,
    targets: Vec<Arc<Setup>>,
    /// Saves asking the store at each change of the board, and holds while the disk is full.
    said: BTreeMap<ConfigName, (CommitId, Verdict)>,
}

impl Statuses {
    pub fn new(ledger: Ledger, targets: Vec<Arc<Setup>>) -> Self {
        Self { ledger, targets, said: BTreeMap::new() }
    }

    pub async fn run(mut self) {
        let (mut board, mut failures) = (self.ledger.services.board.subscribe(), 0);
        loop {
            if let Err(error) = self.round().await {
                failures += 1;
                sleep(backoff(first_retry(&self.targets), failures).max(error.pause())).await;
            } else if board.changed().await.is_ok() {
                failures = 0;
            } else {
                return;
            }
        }
    }

    /// One target's trouble does not keep the others from their turn.
    pub async fn round(&mut self) -> Result<(), ForgeError> {
        let mut result = Ok(());
        for name in self.targets.iter().map(|setup| &setup.identity.name) {
            let Some(status) = self.ledger.services.board.get(name) else { continue };
            let Some(news) = Verdict::of_target(&status).filter(|now| self.said.get(name) != Some(now)) else {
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

    async fn tell(&self, status: &Status, commit: &CommitId, verdict: &Verdict) -> Result<(), ForgeError> {
        let (ledger, target) = (&self.ledger, &*status.identity.name);
        if verdict.phase != Phase::Success {
            // What happens to the server later is not the commit's doing, unless the commit is taken off it.
            let is_pinned = status.record.holds.iter().any(|hold| hold.reason == Reason::Pinned);
            if ledger.phase(commit, target) == Some(Phase::Success) && !is_pinned {
                return Ok(());
            }
            return ledger.status(commit, target, verdict).await;
        }
        ledger.status(commit, target, verdict).await?;
        let superseded = Phase::Superseded.because(format!("Superseded by {}, which is live", commit.short()));
        for earlier in ledger.unfinished(target).iter().filter(|earlier| *earlier != commit) {
            match ledger.status(earlier, target, &superseded).await {
                // A rewrite has taken it away.
                Err(ForgeError::NotFound(_)) => {}
                result => result?,
            }
        }
        Ok(())
    }
}
