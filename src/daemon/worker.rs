//! Runs one target's passes, one at a time, whenever something asks for one.

use std::sync::Arc;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Daemon;
use super::reporting::{ActorSearch, NotificationProducer};
use super::ticker::{Scheduler, sleep_until};
use crate::adapters::store::StoredTarget;
use crate::plan::Invalidation;
use crate::policy::target::Trigger;
use crate::reconcile::{PassReport, Reconciler, TargetCell, Tenure};

/// What every worker needs.
#[derive(Clone)]
pub struct Crew {
    pub daemon: Arc<Daemon>,
    pub scheduler: Scheduler,
}

/// Takes the target up from what is stored. Its first pass comes with the next fetch.
pub fn start(
    cell: Arc<TargetCell>,
    StoredTarget { state, controls, open_drifts }: StoredTarget,
    tenure: Tenure,
    crew: Crew,
) -> impl Future<Output = ()> {
    cell.take(tenure.clone(), controls);
    let reconciler = Box::new(Reconciler::new(cell.clone(), crew.daemon.services.clone(), state, open_drifts));
    async move {
        tenure.lease.cover(Box::pin(run(cell, reconciler, &tenure.winding_down, crew))).await;
    }
}

async fn run(cell: Arc<TargetCell>, mut reconciler: Box<Reconciler>, stop: &CancellationToken, crew: Crew) {
    let Crew { daemon, scheduler } = crew;
    let mut check = scheduler.ticker(cell.target().config.check()).await;
    let (mut timer, mut notifications) = (None, NotificationProducer::default());
    let mut actors = ActorSearch::new(cell.clone(), daemon.services.clone());
    loop {
        actors.take_up(&mut reconciler);
        let mut round = tokio::select! {
            biased;
            () = stop.cancelled() => return Box::pin(actors.finish(&mut reconciler)).await,
            found = actors.found() => { Box::pin(reconciler.record_actors(found)).await; continue }
            round = cell.inbox.next() => round,
            () = sleep_until(timer) => { cell.wake(Trigger::Timer, [Invalidation::Activity]); continue }
            () = check.tick() => { reconciler.begin_sweep(); continue }
            (trigger, stale) = reconciler.idle() => { cell.wake(trigger, stale); continue }
        };
        if round.request.triggers.is_empty() {
            round.answer(&PassReport::default());
            continue;
        }
        if check.schedule != cell.target().config.check() {
            check = scheduler.ticker(cell.target().config.check()).await;
        }

        let (before, files) = (cell.state(), cell.files());
        let span = tracing::info_span!("pass", target = %cell.name);
        // On the heap, so that an idle target does not hold the room of a pass.
        let report = Box::pin(reconciler.pass(std::mem::take(&mut round.request)).instrument(span)).await;
        timer = reconciler.next_wake().map(|wait| Instant::now() + wait);
        if cell.files() != files {
            daemon.files_may_have_changed.notify_one();
        }
        notifications.after_pass(&cell, &before, &report, &daemon).await;
        round.answer(&report);
    }
}
