//! Keeps the status of each target's newest commit equal to how the target stands.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::{Instant, sleep};

use super::{PostedToForge, first_retry};
use crate::adapters::forge::{ForgeError, Occasion};
use crate::adapters::tasks::blocking;
use crate::daemon::ticker::sleep_until;
use crate::model::names::{CommitId, ConfigName};
use crate::policy::gates::{Reason, backoff};
use crate::policy::messages::{CommitStatus, Phase};
use crate::policy::target::Status;
use crate::reconcile::{ManifestSource, ResolvedTarget};

pub struct Statuses {
    posted: PostedToForge,
    targets: Vec<Arc<ResolvedTarget>>,
    /// Saves asking the store at each change of a status, and holds while the disk is full.
    said: BTreeMap<ConfigName, News>,
    refused: BTreeMap<ConfigName, Refused>,
}

type News = Vec<(CommitId, CommitStatus)>;

/// A right may be lacking on one branch alone, so a refusal holds no other target up.
struct Refused {
    news: News,
    error: ForgeError,
    retry_at: Instant,
}

impl Statuses {
    pub fn new(posted: PostedToForge, targets: Vec<Arc<ResolvedTarget>>) -> Self {
        Self { posted, targets, said: BTreeMap::new(), refused: BTreeMap::new() }
    }

    pub async fn run(mut self) {
        let mut changes =
            self.posted.services.registry.changes_of(self.targets.iter().map(|target| &target.identity.name));
        let mut failures = 0;
        loop {
            if let Err(error) = self.round().await {
                failures += 1;
                sleep(backoff(first_retry(&self.targets), failures).max(error.pause())).await;
                continue;
            }
            failures = 0;
            tokio::select! {
                () = changes.next() => {}
            () = sleep_until(self.refused.values().map(|refused| refused.retry_at).min()) => {}
            }
        }
    }

    /// One target's trouble does not keep the others from their turn.
    pub async fn round(&mut self) -> Result<(), ForgeError> {
        let mut result = Ok(());
        let mut refused = std::mem::take(&mut self.refused);
        for target in &self.targets {
            let name = &target.identity.name;
            let Some(status) = self.posted.services.registry.status(name) else { continue };
            let news = CommitStatus::of_target(&status);
            if news.is_empty() || self.said.get(name) == Some(&news) {
                continue;
            }
            let earlier = refused.remove(name);
            if earlier.as_ref().is_some_and(|earlier| earlier.news == news && Instant::now() < earlier.retry_at) {
                self.refused.extend(earlier.map(|earlier| (name.clone(), earlier)));
                continue;
            }
            match self.tell(target, &status, &news).await {
                Ok(()) => drop(self.said.insert(name.clone(), news)),
                Err(error) if error.is_refusal() => {
                    if earlier.is_none_or(|earlier| earlier.error != error) {
                        tracing::warn!(target = %name, %error, "could not set a commit's status");
                    }
                    self.refused
                        .insert(name.clone(), Refused { news, retry_at: Instant::now() + error.pause(), error });
                }
                Err(error) => {
                    tracing::warn!(target = %name, %error, "could not set a commit's status");
                    result = Err(error);
                }
            }
        }
        result
    }

    async fn tell(&self, target: &ResolvedTarget, status: &Status, news: &News) -> Result<(), ForgeError> {
        for (commit, verdict) in news {
            self.tell_of(commit, verdict, target, status).await?;
        }
        Ok(())
    }

    async fn tell_of(
        &self,
        commit: &CommitId,
        verdict: &CommitStatus,
        ResolvedTarget { config, source, .. }: &ResolvedTarget,
        status: &Status,
    ) -> Result<(), ForgeError> {
        let reference = config.reference();
        let occasion = Occasion::Target(&reference);
        let (posted, target) = (&self.posted, &*status.identity.name);
        if verdict.phase != Phase::Success {
            // What happens to the server later is not the commit's doing, unless the commit is taken off it.
            let is_pinned = status.state.holds.iter().any(|hold| hold.reason == Reason::Pinned);
            if posted.phase(commit, target).await == Some(Phase::Success) && !is_pinned {
                return Ok(());
            }
            return posted.status(commit, target, verdict, occasion).await;
        }
        posted.status(commit, target, verdict, occasion).await?;
        let superseded = Phase::Superseded.because(format!("Superseded by {}, which is live", commit.short()));
        let mut unfinished = posted.unfinished(target).await;
        // Those that came after it are still to have their turn.
        if let (ManifestSource::Git(mirror), Some(_)) = (source.clone(), &status.state.deferral) {
            let commit = commit.clone();
            unfinished = blocking(move || mirror.ancestors_among(&commit, &unfinished).unwrap_or_default()).await;
        }
        for earlier in unfinished.iter().filter(|earlier| *earlier != commit) {
            match posted.status(earlier, target, &superseded, occasion).await {
                // A rewrite has taken it away.
                Err(ForgeError::NotFound(_)) => {}
                result => result?,
            }
        }
        Ok(())
    }
}
