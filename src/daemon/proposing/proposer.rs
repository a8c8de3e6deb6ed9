//! The task that keeps one of a target's pull requests as its state calls for.

use std::sync::Arc;

use tokio::time::Instant;

use super::occasion::Occasion;
use super::updates::Sources;
use super::{Desk, ProposalError, Standing};
use crate::config::Proposed;
use crate::daemon::ResolvedConfig;
use crate::daemon::ticker::sleep_until;
use crate::policy::gates::backoff;
use crate::policy::messages::Purpose;
use crate::reconcile::writeback::{self, Draft, WritebackError};
use crate::reconcile::{Services, TargetCell};

/// In the store, for each desk. It only saves asking the forge at each start whether there is something to close.
const KNOWN_CLEAR: &str = "clear";

pub struct Proposer {
    desk: Desk,
    cell: Arc<TargetCell>,
    services: Arc<Services>,
    sources: Sources,
    attempt: Option<Attempt>,
}

struct Attempt {
    occasion: Occasion,
    /// Kept after a failure of the forge, so that the server is not read for each try.
    drafted: Option<Drafted>,
    failures: u32,
    retry_at: Option<Instant>,
}

/// With the fingerprints of its offers.
type Drafted = (Draft, Vec<String>);

#[derive(Debug, thiserror::Error)]
pub(super) enum Setback {
    #[error(transparent)]
    Drafting(#[from] WritebackError),
    #[error(transparent)]
    Filing(#[from] ProposalError),
}

impl Proposer {
    /// One for each purpose of each target.
    pub fn all(resolved: &ResolvedConfig, services: &Arc<Services>) -> Vec<Self> {
        let mut proposers = Vec::new();
        for (name, target) in &resolved.targets {
            let is_listed = |wanted| target.config.propose.iter().any(|word| word.value == wanted);
            let purposes = [
                is_listed(Proposed::Drift).then_some(Purpose::Drift(None)),
                is_listed(Proposed::Revert).then_some(Purpose::Revert),
                (!target.config.updates.is_empty()).then_some(Purpose::Updates),
            ];
            proposers.extend(purposes.into_iter().flatten().filter_map(|purpose| {
                Some(Self {
                    sources: if purpose == Purpose::Updates {
                        Sources::of(target, resolved)
                    } else {
                        Sources::default()
                    },
                    desk: Desk::new(resolved, name, purpose).ok()?,
                    cell: services.registry.cell(name)?,
                    services: services.clone(),
                    attempt: None,
                })
            }));
        }
        proposers
    }

    pub async fn run(mut self) {
        let mut changes = self.services.registry.changes_of([&self.cell.name]);
        loop {
            let retry_at = self.round().await;
            tokio::select! {
                () = changes.next() => {}
                () = self.sources.moved() => {}
                () = sleep_until(retry_at) => {}
            }
        }
    }

    /// Gives when to try again.
    pub async fn round(&mut self) -> Option<Instant> {
        let occasion = self.occasion()?;
        let mut attempt = match self.attempt.take().filter(|attempt| attempt.occasion == occasion) {
            Some(same) if same.retry_at.is_none_or(|at| Instant::now() < at) => {
                return self.attempt.insert(same).retry_at;
            }
            Some(same) => Attempt { retry_at: None, ..same },
            None => Attempt { occasion, drafted: None, failures: 0, retry_at: None },
        };
        let (target, purpose) = (&*self.cell.name, self.desk.purpose.to_string());
        match self.cell.tenure()?.lease.cover(self.propose(&mut attempt)).await? {
            Ok(()) => attempt.drafted = None,
            Err(Setback::Drafting(WritebackError::NotAllowed(reason))) => {
                tracing::warn!(target, purpose, reason, "not proposed");
            }
            Err(error) => {
                tracing::warn!(target, purpose, %error, "could not propose");
                attempt.failures += 1;
                let pause = if let Setback::Filing(error) = &error { error.pause() } else { Default::default() };
                let wait = backoff(self.desk.target.config.retry(), attempt.failures).max(pause);
                attempt.retry_at = Some(Instant::now() + wait);
            }
        }
        self.attempt.insert(attempt).retry_at
    }

    fn occasion(&self) -> Option<Occasion> {
        self.cell.tenure()?;
        let status = self.cell.status();
        match self.desk.purpose {
            Purpose::Drift(_) => Occasion::of_drift(&status),
            Purpose::Revert => Occasion::of_revert(&status),
            Purpose::Updates => Occasion::of_updates(&status, self.sources.tips()),
            Purpose::Promotion(_) => None,
        }
    }

    async fn propose(&self, attempt: &mut Attempt) -> Result<(), Setback> {
        if attempt.drafted.is_none() {
            attempt.drafted = self.draft(&attempt.occasion).await?;
        }
        let (store, series) = (&self.services.store, format!("proposals of {}", self.desk.address()));
        if let Some((draft, offers)) = attempt.drafted.as_ref().filter(|(draft, _)| !draft.patch.is_empty()) {
            store.delete_post(&series, KNOWN_CLEAR);
            self.desk.settle(draft, offers).await?;
        } else if !matches!(store.post(&series, KNOWN_CLEAR).await, Ok(Some(true)))
            && matches!(self.desk.withdraw().await?, Standing::Clear | Standing::Withdrawn(_))
        {
            store.save_post(&series, KNOWN_CLEAR, &true);
        }
        Ok(())
    }

    async fn draft(&self, occasion: &Occasion) -> Result<Option<Drafted>, Setback> {
        let (cell, services) = (&*self.cell, &*self.services);
        let (draft, offers) = match occasion {
            Occasion::Moot => return Ok(None),
            Occasion::Drift { .. } => (writeback::capture(cell, services, None).await?, Vec::new()),
            Occasion::Revert { head, .. } => {
                (writeback::revert(cell.target(), cell.state(), head.clone(), services).await?, Vec::new())
            }
            Occasion::Updates { head, tips } => self.sources.draft(&self.desk, cell, services, head, tips).await?,
        };
        if draft.patch.is_empty() {
            let (target, purpose) = (&*cell.name, self.desk.purpose.to_string());
            draft.left_out.iter().for_each(|reason| tracing::warn!(target, purpose, reason, "not proposed"));
        }
        Ok(Some((draft, offers)))
    }
}
