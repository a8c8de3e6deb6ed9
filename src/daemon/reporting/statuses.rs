//! Keeps the status of each target's newest commit equal to how the target stands.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::{PostedToForge, first_retry};
use crate::adapters::forge::{ForgeError, Occasion};
use crate::adapters::tasks::blocking;
use crate::daemon::ticker::sleep_until;
use crate::model::names::{CommitId, ConfigName};
use crate::policy::gates::{Reason, backoff};
use crate::policy::messages::{CommitStatus, Phase};
use crate::reconcile::{ManifestSource, ResolvedTarget};

/// A round reads every member of a group, so a burst of their changes is to cost one round.
const REST_FOR_A_TARGET: Duration = Duration::from_millis(1);

pub struct Statuses {
    posted: PostedToForge,
    targets: Vec<Arc<ResolvedTarget>>,
    /// Saves asking the store at each change of a status, and holds while the disk is full.
    said: BTreeMap<ConfigName, News>,
    refused: BTreeMap<ConfigName, Refused>,
}

type News = Vec<(CommitId, CommitStatus)>;

/// A target or a group, by whose name a status goes.
struct Subject<'a> {
    name: &'a ConfigName,
    target: &'a ResolvedTarget,
    is_pinned: bool,
    /// A later commit may be waiting for its turn.
    is_deferred: bool,
}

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
        let groups = self.posted.services.registry.rollouts();
        let mut rollouts: Vec<_> = groups.iter().map(|group| group.subscribe()).collect();
        let mut failures = 0;
        loop {
            if let Err(error) = self.round().await {
                failures += 1;
                sleep(backoff(first_retry(&self.targets), failures).max(error.pause())).await;
                continue;
            }
            failures = 0;
            if !groups.is_empty() {
                sleep(REST_FOR_A_TARGET * self.targets.len() as u32).await;
            }
            tokio::select! {
                () = changes.next() => {}
                () = any_change(&mut rollouts), if !groups.is_empty() => {}
                () = sleep_until(self.refused.values().map(|refused| refused.retry_at).min()) => {}
            }
        }
    }

    /// One target's trouble does not keep the others from their turn.
    pub async fn round(&mut self) -> Result<(), ForgeError> {
        let mut result = Ok(());
        let mut refused = std::mem::take(&mut self.refused);
        for target in &self.targets {
            let Some((subject, news)) = self.news_of(target) else { continue };
            let name = subject.name;
            if news.is_empty() || self.said.get(name) == Some(&news) {
                continue;
            }
            let earlier = refused.remove(name);
            if earlier.as_ref().is_some_and(|earlier| earlier.news == news && Instant::now() < earlier.retry_at) {
                self.refused.extend(earlier.map(|earlier| (name.clone(), earlier)));
                continue;
            }
            match self.tell(&subject, &news).await {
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

    /// The first member of a group speaks for all of it.
    fn news_of<'a>(&self, target: &'a ResolvedTarget) -> Option<(Subject<'a>, News)> {
        let (registry, name) = (&self.posted.services.registry, &target.identity.name);
        let Some(group) = &target.group else {
            let status = registry.status(name)?;
            let (is_pinned, is_deferred) =
                (status.state.hold(Reason::Pinned).is_some(), status.state.deferral.is_some());
            return Some((Subject { name, target, is_pinned, is_deferred }, CommitStatus::of_target(&status)));
        };
        let status = registry.rollout(&group.name).filter(|_| group.members.first() == Some(name))?.status();
        Some((
            Subject { name: &group.name, target, is_pinned: false, is_deferred: true },
            CommitStatus::of_group(&status),
        ))
    }

    async fn tell(&self, subject: &Subject<'_>, news: &News) -> Result<(), ForgeError> {
        for (commit, verdict) in news {
            self.tell_of(commit, verdict, subject).await?;
        }
        Ok(())
    }

    async fn tell_of(
        &self,
        commit: &CommitId,
        verdict: &CommitStatus,
        &Subject { name, target: ResolvedTarget { config, source, .. }, is_pinned, is_deferred }: &Subject<'_>,
    ) -> Result<(), ForgeError> {
        let reference = config.reference();
        let occasion = Occasion::Target(&reference);
        let (posted, target) = (&self.posted, &**name);
        if verdict.phase != Phase::Success {
            // What happens to the server later is not the commit's doing, unless the commit is taken off it.
            if posted.phase(commit, target).await == Some(Phase::Success) && !is_pinned {
                return Ok(());
            }
            return posted.status(commit, target, verdict, occasion).await;
        }
        posted.status(commit, target, verdict, occasion).await?;
        let superseded = Phase::Superseded.because(format!("Superseded by {}, which is live", commit.short()));
        let mut unfinished = posted.unfinished(target).await;
        // Those that came after it are still to have their turn.
        if let (ManifestSource::Git(mirror), true) = (source.clone(), is_deferred) {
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

/// There must be at least one.
async fn any_change<T>(watched: &mut [watch::Receiver<T>]) {
    drop(select_all(watched.iter_mut().map(|one| Box::pin(one.changed()))).await);
}
