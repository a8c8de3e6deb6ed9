//! One pull request: merge it, plan the result for each target, and post what was found.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::timeout;

use super::PostedToForge;
use crate::adapters::forge::{ForgeError, Occasion, PullRequest};
use crate::adapters::git::{GitError, Merge, PullCache};
use crate::policy::messages::{Finding, Findings, comment};
use crate::policy::target::Identity;
use crate::reconcile::{PreviewError, ResolvedTarget, preview};

/// For one target. Its reads give way to those of passes, so a large server takes a while.
const PLAN_WITHIN: Duration = Duration::from_secs(300);

/// Each may pass, so the pull request is tried again.
#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error("the forge's API and its repository name different heads, as they do for a moment after a push")]
    HeadMoved,
    #[error("a server could not be read whole")]
    Partial,
}

impl ReviewError {
    pub fn pause(&self) -> Duration {
        if let Self::Forge(error) = self { error.pause() } else { Duration::ZERO }
    }
}

pub struct Review<'a> {
    pub posted: &'a PostedToForge,
    pub cache: &'a PullCache,
    pub pull: &'a PullRequest,
    pub targets: &'a [Arc<ResolvedTarget>],
}

impl Review<'_> {
    pub async fn carry_out(&self) -> Result<(), ReviewError> {
        let merge = match self.cache.merge(&self.pull.branch, &self.pull.reference).await {
            Ok(merge) if merge.head != self.pull.head => return Err(ReviewError::HeadMoved),
            Err(error) if error.is_transient() => return Err(error.into()),
            merge => merge,
        };
        let mut findings = BTreeMap::new();
        for target in self.targets {
            let finding = match &merge {
                Ok(merge) => self.plan(target, merge).await,
                Err(error) => Finding::Unplannable(error.to_string()),
            };
            let Identity { name, group, .. } = &target.identity;
            let subject = group.as_ref().unwrap_or(name);
            let of_subject = findings.entry(subject).or_insert_with(|| Findings::of(subject.clone()));
            of_subject.add(finding, group.as_ref().map(|_| name.clone()));
        }
        let findings: Vec<_> = findings.into_values().collect();
        self.post(&findings).await?;
        tracing::debug!(repository = %self.posted.repository, pull_request = self.pull.number, "pull request planned");
        if findings.iter().all(Findings::are_whole) { Ok(()) } else { Err(ReviewError::Partial) }
    }

    async fn plan(&self, target: &Arc<ResolvedTarget>, merge: &Merge) -> Finding {
        let merged = match &merge.merged {
            Ok(commit) => self.cache.files(commit),
            Err(paths) => return Finding::Conflict(paths.clone()),
        };
        // A panic ends the daemon, and that must not be within a stranger's reach.
        let planning = AssertUnwindSafe(preview(target, &self.posted.services, self.cache.files(&merge.base), merged))
            .catch_unwind();
        let reason = match timeout(PLAN_WITHIN, planning).await {
            Ok(Ok(Ok(plan))) => return Finding::Plan(plan),
            Ok(Ok(Err(PreviewError::Invalid(faults)))) => return Finding::Invalid(faults),
            Ok(Err(_)) => return Finding::Unplannable("the agent has a bug, which its log shows".into()),
            Ok(Ok(Err(PreviewError::Server(error)))) => error.to_string(),
            Ok(Ok(Err(PreviewError::Store(error)))) => error.to_string(),
            Err(_) => format!("it took more than {}", humantime::format_duration(PLAN_WITHIN)),
        };
        tracing::warn!(target = %target.identity.name, reason, "could not read the server for a pull request");
        Finding::ServerUnread
    }

    async fn post(&self, findings: &[Findings]) -> Result<(), ForgeError> {
        let PullRequest { number, head, is_from_fork, .. } = self.pull;
        // The statuses are of use even where the comment cannot be made, as on a locked pull request.
        let commented = self.posted.comment(*number, &comment(head, findings)).await;
        for finding in findings.iter().filter(|_| self.posted.forge.settings.statuses()) {
            match self
                .posted
                .status(head, &format!("plan/{}", finding.target), &finding.verdict(), Occasion::PullRequest(self.pull))
                .await
            {
                // GitLab knows only the commits of the repository's own branches.
                Err(ForgeError::NotFound(_)) if *is_from_fork => {}
                result => result?,
            }
        }
        commented
    }
}
