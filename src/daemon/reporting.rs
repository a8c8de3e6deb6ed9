//! The tasks that tell people: statuses, plans and proposals for each forge, and a sender for each receiver.
//!
//! They read what passes have left, and no pass ever waits for one of them.

mod actor_search;
mod actors;
mod commit_url;
mod notification_producer;
mod notification_sender;
mod posted;
mod queue;
mod review;
mod reviewer;
mod statuses;

use std::sync::Arc;
use std::time::Duration;

pub use actor_search::ActorSearch;
use futures_util::future::{BoxFuture, join_all, join4};
pub use notification_producer::NotificationProducer;
use notification_sender::NotificationSender;
pub use notification_sender::Recipient;
use posted::PostedToForge;
pub use queue::Queue;
use reviewer::Reviewer;
use statuses::Statuses;

use super::Daemon;
use super::proposing::Proposer;
use super::rollouts::RolloutWriter;
use crate::adapters::cluster::Lease;
use crate::adapters::git::PullCache;
use crate::adapters::tasks::TaskGroup;
use crate::reconcile::{ManifestSource, ResolvedTarget};

/// For all that `run --once` has to tell. The rest is told by the next run.
const ONCE_WITHIN: Duration = Duration::from_secs(120);

/// For the configuration in force. A reload ends them at any point and makes new ones.
#[derive(Default)]
pub struct Reporters {
    rollouts: Vec<RolloutWriter>,
    statuses: Vec<Statuses>,
    reviewers: Vec<Reviewer>,
    proposers: Vec<Proposer>,
    senders: Vec<NotificationSender>,
}

impl Reporters {
    pub fn new(daemon: &Daemon) -> Self {
        let (resolved, services) = (daemon.resolved(), &daemon.services);
        let mut reporters = Self {
            proposers: Proposer::all(&resolved, services),
            rollouts: RolloutWriter::all(daemon),
            ..Self::default()
        };
        for (name, forge) in &resolved.reporting.forges {
            let targets: Vec<_> =
                resolved.targets.values().filter(|target| target.identity.repository == *name).cloned().collect();
            let Some(ManifestSource::Git(mirror)) = targets.first().map(|target| &target.source) else { continue };
            let posted = PostedToForge { repository: name.clone(), forge: forge.clone(), services: services.clone() };
            if forge.settings.plans() {
                let cache = PullCache::beside(mirror, daemon.state_dir.pull_cache(name));
                reporters.reviewers.extend(Reviewer::new(
                    posted.clone(),
                    cache,
                    &targets,
                    resolved.repositories[name].fetches.clone(),
                ));
            }
            if forge.settings.statuses() {
                reporters.statuses.push(Statuses::new(posted, targets));
            }
        }
        for recipient in resolved.reporting.recipients.values() {
            reporters.senders.push(NotificationSender { recipient: recipient.clone(), resolved: resolved.clone() });
        }
        reporters
    }

    /// Proposers go with their targets. The others run only on the agent that has the `leadership`.
    pub fn spawn(self, leadership: Option<Lease>, tasks: &mut TaskGroup) {
        self.proposers.into_iter().for_each(|proposer| tasks.spawn(proposer.run()));
        let Some(lease) = leadership else { return };
        let mut lead = |work: BoxFuture<'static, ()>| {
            let lease = lease.clone();
            tasks.spawn(async move { lease.cover(work).await.unwrap_or_default() });
        };
        self.rollouts.into_iter().for_each(|writer| lead(Box::pin(writer.run())));
        self.statuses.into_iter().for_each(|statuses| lead(Box::pin(statuses.run())));
        self.reviewers.into_iter().for_each(|reviewer| lead(Box::pin(reviewer.run())));
        self.senders.into_iter().for_each(|sender| lead(Box::pin(sender.run())));
    }

    /// One round of each, with no retry.
    pub async fn once(mut self) {
        RolloutWriter::once(&mut self.rollouts).await;
        let rounds = join4(
            join_all(self.statuses.iter_mut().map(Statuses::round)),
            join_all(self.reviewers.iter_mut().map(Reviewer::round)),
            join_all(self.proposers.iter_mut().map(Proposer::round)),
            join_all(self.senders.iter().map(NotificationSender::round)),
        );
        if tokio::time::timeout(ONCE_WITHIN, rounds).await.is_err() {
            tracing::warn!("a forge or a receiver is slow; the next run tells the rest");
        }
    }
}

/// The first wait after a failure of the forge.
fn first_retry(targets: &[Arc<ResolvedTarget>]) -> Duration {
    targets.iter().map(|target| target.config.retry()).min().unwrap_or_default()
}
