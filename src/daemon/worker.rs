//! Runs one target's passes, one at a time, whenever something asks for one.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_cron_scheduler::JobScheduler;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Daemon;
use super::inbox::Inbox;
use super::reporting::NotificationProducer;
use super::ticker::{Ticker, sleep_until};
use crate::plan::Invalidation;
use crate::policy::gates::Reason;
use crate::policy::target::{TargetState, Trigger};
use crate::reconcile::{Head, PassReport, Reconciler, ResolvedTarget, Wake};

pub struct Worker {
    pub inbox: Inbox<Wake, PassReport>,
    pub stop: CancellationToken,
    /// An approval is on its way to a pass.
    pub approving: AtomicBool,
    target: Mutex<Arc<ResolvedTarget>>,
    head: Mutex<Option<Head>>,
    files: Mutex<Vec<PathBuf>>,
}

impl Worker {
    pub fn new(target: Arc<ResolvedTarget>, stop: CancellationToken) -> Self {
        Self {
            inbox: Inbox::default(),
            stop,
            approving: AtomicBool::new(false),
            target: Mutex::new(target),
            head: Mutex::default(),
            files: Mutex::default(),
        }
    }

    pub fn target(&self) -> Arc<ResolvedTarget> {
        self.target.lock().clone()
    }

    /// A pass that is under way ends as it began.
    pub fn reconfigure(&self, target: Arc<ResolvedTarget>) {
        *self.target.lock() = target;
    }

    /// The files of this host that its manifest reads.
    pub fn files(&self) -> Vec<PathBuf> {
        self.files.lock().clone()
    }

    pub fn wake(&self, trigger: Trigger, stale: impl IntoIterator<Item = Invalidation>) {
        self.inbox.post(|wake| {
            wake.triggers.insert(trigger);
            wake.stale.extend(stale);
        });
    }

    /// Of a fetch. One that found nothing new wakes the target only where that was its purpose.
    pub fn tell(&self, head: Option<Head>, triggers: &BTreeSet<Trigger>) {
        let moved = head.is_none() || std::mem::replace(&mut *self.head.lock(), head.clone()) != head;
        if moved || triggers.contains(&Trigger::Poll) || triggers.contains(&Trigger::Reload) {
            self.inbox.post(|wake| {
                wake.triggers.extend(triggers);
                wake.stale.extend(triggers.contains(&Trigger::Poll).then_some(Invalidation::Activity));
                wake.head = head;
            });
        }
    }

    /// Ends when all that has been asked for so far is done, without asking for more.
    pub async fn settle(&self) {
        self.inbox.ask(|_| ()).await;
    }

    pub async fn run(self: Arc<Self>, mut reconciler: Reconciler, daemon: Arc<Daemon>, scheduler: JobScheduler) {
        let mut check = Ticker::new(self.target().config.check(), &scheduler).await;
        let (mut timer, mut notification_producer) = (None, NotificationProducer::default());
        loop {
            let mut round = tokio::select! {
                biased;
                () = self.stop.cancelled() => return,
                round = self.inbox.next() => round,
                () = sleep_until(timer) => { self.wake(Trigger::Timer, [Invalidation::Activity]); continue }
                () = check.tick() => { reconciler.begin_sweep(&self.target()); continue }
                (trigger, stale) = reconciler.idle() => { self.wake(trigger, stale); continue }
            };
            if round.request.triggers.is_empty() {
                round.answer(&PassReport::default());
                continue;
            }
            let target = self.target();
            if check.schedule != target.config.check() {
                check = Ticker::new(target.config.check(), &scheduler).await;
            }
            let before =
                daemon.services.registry.get(&target.identity.name).map(|status| status.record).unwrap_or_default();
            let span = tracing::info_span!("pass", target = %target.identity.name);
            let report = reconciler.pass(&target, std::mem::take(&mut round.request)).instrument(span).await;
            timer = reconciler.next_wake(&target).map(|wait| Instant::now() + wait);
            if std::mem::replace(&mut *self.files.lock(), reconciler.files.clone()) != reconciler.files {
                daemon.files_may_have_changed.notify_one();
            }
            self.wake_peers(&target, &before, &daemon);
            notification_producer.after_pass(&target, &before, &report, &daemon);
            round.answer(&report);
        }
    }

    /// Those that share a resource with this target, or wait for it to prove a commit.
    fn wake_peers(&self, target: &ResolvedTarget, before: &TargetState, daemon: &Daemon) {
        let registry = &daemon.services.registry;
        let Some(now) = registry.get(&target.identity.name).map(|status| status.record) else { return };
        if now.claims == before.claims && now.soaks == before.soaks {
            return;
        }
        for peer in daemon.workers().iter().filter(|peer| !std::ptr::eq(&***peer, self)) {
            let theirs = peer.target();
            let Some(record) = registry.get(&theirs.identity.name).map(|status| status.record) else { continue };
            let shares = record.server == now.server
                && now.claims.symmetric_difference(&before.claims).any(|resource| record.claims.contains(resource));
            let follows = theirs.config.after.as_ref().is_some_and(|after| after.target == target.identity.name);
            if shares || (follows && record.holds.iter().any(|hold| hold.reason == Reason::After)) {
                peer.wake(Trigger::Peer, []);
            }
        }
    }
}
