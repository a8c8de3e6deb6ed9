//! The tasks that tell people: statuses and plans for each forge, and a courier for each receiver.
//!
//! They read what passes have left, and no pass ever waits for one of them.

mod courier;
mod herald;
mod ledger;
mod queue;
mod review;
mod reviewer;
mod statuses;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, join3};
use tokio::task::JoinSet;

use super::Daemon;
use crate::git::PullCache;
use crate::lock::Lock;
use crate::reconcile::{ManifestSource, Setup};
use courier::Courier;
use ledger::Ledger;
use reviewer::Reviewer;
use statuses::Statuses;

pub use courier::Recipient;
pub use herald::Herald;
pub use queue::Queue;

/// For all that `run --once` has to tell. The rest is told by the next run.
const ONCE_WITHIN: Duration = Duration::from_secs(120);

/// For the configuration in force. A reload ends them at any point and makes new ones.
#[derive(Default)]
pub struct Messengers {
    statuses: Vec<Statuses>,
    reviewers: Vec<Reviewer>,
    couriers: Vec<Courier>,
}

impl Messengers {
    pub fn new(daemon: &Daemon) -> Self {
        let (prepared, services) = (daemon.prepared(), &daemon.services);
        let mut messengers = Self::default();
        for (name, forge) in &prepared.outreach.forges {
            let targets: Vec<_> =
                prepared.targets.values().filter(|setup| setup.identity.repository == *name).cloned().collect();
            let Some(ManifestSource::Git(mirror)) = targets.first().map(|setup| &setup.source) else { continue };
            let ledger = Ledger { repository: name.clone(), forge: forge.clone(), services: services.clone() };
            if let Some(poller) = daemon.pollers.held().get(name).filter(|_| forge.settings.plans()) {
                let cache = PullCache::beside(mirror, daemon.state_dir.pull_cache(name));
                messengers.reviewers.extend(Reviewer::new(ledger.clone(), cache, &targets, poller.clone()));
            }
            if forge.settings.statuses() {
                messengers.statuses.push(Statuses::new(ledger, targets));
            }
        }
        for recipient in prepared.outreach.recipients.values() {
            messengers.couriers.push(Courier { recipient: recipient.clone(), prepared: prepared.clone() });
        }
        messengers
    }

    pub fn spawn(self, tasks: &mut JoinSet<()>) {
        self.statuses.into_iter().for_each(|statuses| drop(tasks.spawn(statuses.run())));
        self.reviewers.into_iter().for_each(|reviewer| drop(tasks.spawn(reviewer.run())));
        self.couriers.into_iter().for_each(|courier| drop(tasks.spawn(courier.run())));
    }

    /// One round of each, with no retry.
    pub async fn once(mut self) {
        let rounds = join3(
            join_all(self.statuses.iter_mut().map(Statuses::round)),
            join_all(self.reviewers.iter_mut().map(Reviewer::round)),
            join_all(self.couriers.iter().map(Courier::round)),
        );
        if tokio::time::timeout(ONCE_WITHIN, rounds).await.is_err() {
            tracing::warn!("a forge or a receiver is slow; the next run tells the rest");
        }
    }
}

/// The first wait after a failure of the forge.
fn first_retry(targets: &[Arc<Setup>]) -> Duration {
    targets.iter().map(|setup| setup.target.retry()).min().unwrap_or_default()
}
