//! Fetches one repository, and tells its targets where their references are.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tokio_cron_scheduler::JobScheduler;

use super::Daemon;
use super::inbox::Inbox;
use super::setup::Repository;
use super::ticker::{Ticker, sleep_until};
use super::worker::Worker;
use crate::adapters::git::Mirror;
use crate::model::names::{ConfigName, Reference};
use crate::policy::gates::backoff;
use crate::policy::target::Trigger;
use crate::reconcile::{Head, ManifestSource};

/// The rest after a webhook's fetch. It doubles while more keep coming, so a storm costs a few fetches.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Poller {
    inbox: Inbox<BTreeSet<Trigger>, ()>,
    polled: Notify,
}

impl Poller {
    pub fn ask(&self, trigger: Trigger) {
        self.inbox.post(|triggers| triggers.extend([trigger]));
    }

    /// Ends when the targets have been told of a fetch that began after this call.
    pub async fn fetch_now(&self, trigger: Trigger) {
        while self.inbox.ask(|triggers| triggers.extend([trigger])).await.is_none() {}
    }

    /// Ends when there has been a fetch since it last ended: whatever caused that may have been about a pull request.
    pub async fn polled(&self) {
        self.polled.notified().await;
    }

    pub async fn run(
        self: Arc<Self>,
        name: ConfigName,
        repository: Arc<Repository>,
        daemon: Arc<Daemon>,
        scheduler: JobScheduler,
    ) {
        let mut ticker = Ticker::new(repository.poll.clone(), &scheduler).await;
        let (mut failures, mut retry_at, mut rest) = (0, None, SHORTEST_REST);
        loop {
            let round = tokio::select! {
                biased;
                round = self.inbox.next() => round,
                () = sleep_until(retry_at) => { self.ask(Trigger::Timer); continue }
                // After a failure the backoff sets the pace, however short the schedule.
                () = ticker.tick(), if retry_at.is_none() => { self.ask(Trigger::Poll); continue }
            };
            let workers: Vec<_> =
                daemon.workers().into_iter().filter(|worker| worker.target().identity.repository == name).collect();
            let succeeded = match &repository.source {
                ManifestSource::Git(mirror) if !workers.is_empty() => {
                    fetch(&name, mirror, &workers, &round.request, &daemon).await
                }
                _ => {
                    workers.iter().for_each(|worker| worker.tell(None, &round.request));
                    true
                }
            };
            failures = if succeeded { 0 } else { failures + 1 };
            let first_wait = workers.iter().map(|worker| worker.target().config.retry()).min();
            retry_at = first_wait
                .filter(|_| !succeeded)
                .map(|first| Instant::now() + backoff(first, failures).mul_f64(1.0 + fastrand::f64() / 4.0));

            let was_webhook = round.request.contains(&Trigger::Webhook);
            round.answer(&());
            self.polled.notify_one();
            if was_webhook {
                sleep(rest).await;
                rest = if self.inbox.is_empty() { SHORTEST_REST } else { LONGEST_REST.min(rest * 4) };
            }
        }
    }
}

async fn fetch(
    name: &ConfigName,
    mirror: &Mirror,
    workers: &[Arc<Worker>],
    triggers: &BTreeSet<Trigger>,
    daemon: &Daemon,
) -> bool {
    let targets: Vec<_> = workers.iter().map(|worker| worker.target()).collect();
    // The cache keeps only the history of what is wanted, and a pinned commit may have left its branch.
    let pins = targets.iter().filter_map(|target| daemon.services.registry.get(&target.identity.name)?.controls.pin);
    let mut wanted = Vec::new();
    for reference in
        targets.iter().map(|target| target.config.reference()).chain(pins.map(|pin| Reference::Commit(pin.commit.id)))
    {
        if !wanted.contains(&reference) {
            wanted.push(reference);
        }
    }
    let started = Instant::now();
    let fetched = mirror.fetch(&wanted).await;
    daemon.services.metrics.fetched(name, fetched.is_ok(), started.elapsed());
    if let Err(error) = &fetched {
        tracing::warn!(repository = %name, %error, "fetch failed");
    }
    for (worker, target) in workers.iter().zip(&targets) {
        let found = fetched
            .as_ref()
            .map(|commits| wanted.iter().zip(commits).find(|(reference, _)| **reference == target.config.reference()));
        let commit = match found {
            Ok(Some((_, commit))) => commit.clone().map_err(|error| error.to_string()),
            Ok(None) => Err("the fetch did not name the reference".into()),
            Err(error) => Err(error.to_string()),
        };
        worker.tell(Some(Head { origin: target.origin.clone(), commit }), triggers);
    }
    fetched.is_ok()
}
