//! Finds the open pull requests whose plan may have changed, and has them planned one at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::review::Review;
use super::{PostedToForge, first_retry};
use crate::adapters::forge::{ForgeError, PullRequest};
use crate::adapters::git::PullCache;

use crate::daemon::ticker::sleep_until;
use crate::model::names::{CommitId, Reference};
use crate::policy::gates::backoff;
use crate::reconcile::{Fetches, ResolvedTarget};

const MAX_PULL_REQUESTS: usize = 50;
/// Between two rounds, however often they are asked for.
const REST: Duration = Duration::from_secs(1);
/// After that, a pull request that keeps failing must not keep the others waiting.
const QUICK_TRIES: u32 = 10;
const SLOW_RETRY: Duration = Duration::from_secs(3600);

pub struct Reviewer {
    posted: PostedToForge,
    cache: PullCache,
    /// Those that follow a branch.
    targets: Vec<Arc<ResolvedTarget>>,
    fetches: Arc<Fetches>,
    /// By number.
    attempts: BTreeMap<u64, Attempt>,
}

struct Attempt {
    pull: PullRequest,
    standings: Vec<Standing>,
    tries: u32,
    retry_at: Option<Instant>,
}

/// Changes when a target's branch or its server does.
#[derive(PartialEq)]
struct Standing {
    commit: Option<CommitId>,
    plan: Option<String>,
}

impl Reviewer {
    /// `None` if no target follows a branch.
    pub fn new(
        posted: PostedToForge,
        cache: PullCache,
        targets: &[Arc<ResolvedTarget>],
        fetches: Arc<Fetches>,
    ) -> Option<Self> {
        let follows_branch = |target: &&Arc<ResolvedTarget>| {
            matches!(target.config.reference(), Reference::Branch(_) | Reference::DefaultBranch)
        };
        let targets: Vec<_> = targets.iter().filter(follows_branch).cloned().collect();
        (!targets.is_empty()).then(|| Self { posted, cache, targets, fetches, attempts: BTreeMap::new() })
    }

    pub async fn run(mut self) {
        let mut changes =
            self.posted.services.registry.changes_of(self.targets.iter().map(|target| &target.identity.name));
        let mut failures = 0;
        loop {
            let seen = self.standings();
            let put_off = match self.round().await {
                Ok(put_off) => put_off,
                Err(error) => {
                    failures += 1;
                    sleep(backoff(first_retry(&self.targets), failures).max(error.pause())).await;
                    continue;
                }
            };
            failures = 0;
            let rested = sleep(REST);
            // A target that was busy only during the round stands as before, and its pull requests are still due.
            let is_as_seen = || self.standings() == seen && (!put_off || seen.contains(&None));
            tokio::select! {
                () = self.fetches.polled() => {}
                () = async { while is_as_seen() { changes.next().await } } => {}
                () = sleep_until(self.attempts.values().filter_map(|attempt| attempt.retry_at).min()) => {}
            }
            rested.await;
        }
    }

    /// Says whether a pull request was put off, because one of its targets is busy.
    pub async fn round(&mut self) -> Result<bool, ForgeError> {
        let open = self.open_pull_requests().await.inspect_err(|error| {
            tracing::warn!(repository = %self.posted.repository, %error, "could not list the pull requests");
        })?;
        let (mut earlier, mut put_off) = (std::mem::take(&mut self.attempts), false);
        for (pull, targets) in open {
            let Some(standings) = targets.iter().map(|target| self.standing(target)).collect::<Option<Vec<_>>>() else {
                put_off = true;
                self.attempts.extend(earlier.remove_entry(&pull.number));
                continue;
            };
            let same = earlier.remove(&pull.number).filter(|same| same.pull == pull && same.standings == standings);
            let attempt = match same {
                Some(same) if same.retry_at.is_none_or(|at| Instant::now() < at) => same,
                same => {
                    let tries = same.map_or(0, |same| same.tries) + 1;
                    let retry_at = self.review(&pull, &targets, tries).await;
                    Attempt { pull, standings, tries, retry_at }
                }
            };
            self.attempts.insert(attempt.pull.number, attempt);
        }
        Ok(put_off)
    }

    /// Each with the targets that it would change.
    async fn open_pull_requests(&self) -> Result<Vec<(PullRequest, Vec<Arc<ResolvedTarget>>)>, ForgeError> {
        let forge = &self.posted.forge;
        let needs_default = self.targets.iter().any(|target| target.config.reference() == Reference::DefaultBranch);
        let default_branch = if needs_default { forge.default_branch().await? } else { None };
        let targets_of = |pull: &PullRequest| -> Vec<_> {
            let follows = |target: &&Arc<ResolvedTarget>| match target.config.reference() {
                Reference::Branch(branch) => branch == pull.branch,
                _ => default_branch.as_ref() == Some(&pull.branch),
            };
            self.targets.iter().filter(follows).cloned().collect()
        };
        let is_wanted =
            |pull: &PullRequest| (forge.settings.forks() || !pull.is_from_fork) && !targets_of(pull).is_empty();
        let pulls = forge.pull_requests(MAX_PULL_REQUESTS, is_wanted).await?;
        Ok(pulls.iter().map(|pull| (pull.clone(), targets_of(pull))).collect())
    }

    /// Gives when to try again, if this try fails.
    async fn review(&self, pull: &PullRequest, targets: &[Arc<ResolvedTarget>], tries: u32) -> Option<Instant> {
        let result = Review { posted: &self.posted, cache: &self.cache, pull, targets }.carry_out().await;
        let repository = &self.posted.repository;
        self.posted.services.metrics.reporting.reviewed(repository, result.is_ok());
        let error = result.err()?;
        tracing::warn!(%repository, pull_request = pull.number, %error, "pull request not planned");
        let wait = if tries < QUICK_TRIES { backoff(first_retry(targets), tries) } else { SLOW_RETRY };
        Some(Instant::now() + wait.max(error.pause()))
    }

    fn standings(&self) -> Vec<Option<Standing>> {
        self.targets.iter().map(|target| self.standing(target)).collect()
    }

    /// `None` during the first pass or an apply, when a plan would compete with it and be out of date at once.
    fn standing(&self, target: &ResolvedTarget) -> Option<Standing> {
        let status = self.posted.services.registry.status(&target.identity.name)?;
        let record = &status.state;
        (status.applying.is_none() && !record.awaits_first_pass()).then(|| Standing {
            commit: record.fetched.as_ref().map(|commit| commit.id.clone()),
            plan: record.plan().map(|plan| plan.digest.clone()),
        })
    }
}
