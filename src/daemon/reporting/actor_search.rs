//! Looks up who caused a target's drifts, beside its passes.
//!
//! The task only reads. Its answer goes back to the target's worker, which stores it under its lease.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::actors::{Inquiry, actors_of};
use crate::adapters::tasks::TaskGroup;
use crate::policy::target::HistoryFilter;
use crate::reconcile::{Reconciler, Services, Sighting, TargetCell};

/// How long a stop waits for it. Without that, `run --once` would never name anybody.
const FINISHED_WITHIN: Duration = Duration::from_secs(4);

pub struct ActorSearch {
    searcher: Searcher,
    /// One search at a time, which ends when it is dropped.
    running: Option<(TaskGroup, oneshot::Receiver<Vec<Sighting>>)>,
}

#[derive(Clone)]
struct Searcher {
    cell: Arc<TargetCell>,
    services: Arc<Services>,
    /// When this agent took the target up.
    held_since: DateTime<Utc>,
}

impl ActorSearch {
    pub fn new(cell: Arc<TargetCell>, services: Arc<Services>) -> Self {
        Self { searcher: Searcher { cell, services, held_since: Utc::now() }, running: None }
    }

    /// Starts on what the passes have seen, unless it is busy.
    pub fn take_up(&mut self, reconciler: &mut Reconciler) {
        let sightings = if self.running.is_none() { reconciler.take_sightings() } else { Vec::new() };
        if sightings.is_empty() {
            return;
        }
        let (searcher, mut task, (answer, found)) =
            (self.searcher.clone(), TaskGroup::new("actors"), oneshot::channel());
        task.spawn(async move { drop(answer.send(searcher.search(sightings).await)) });
        self.running = Some((task, found));
    }

    /// Never ends while no search runs. It may be dropped at any point, and loses nothing.
    pub async fn found(&mut self) -> Vec<Sighting> {
        let Some((_, found)) = &mut self.running else { return std::future::pending().await };
        let found = found.await.unwrap_or_default();
        self.running = None;
        found
    }

    pub async fn finish(mut self, reconciler: &mut Reconciler) {
        let rest = async {
            while self.running.is_some() && !self.searcher.cell.is_retired() {
                reconciler.record_actors(self.found().await).await;
                self.take_up(reconciler);
            }
        };
        timeout(FINISHED_WITHIN, rest).await.ok();
    }
}

impl Searcher {
    async fn search(self, mut sightings: Vec<Sighting>) -> Vec<Sighting> {
        let earliest = self.last_entry_of_an_earlier_run().await;
        let inquiries: Vec<_> = (sightings.iter())
            .map(|Sighting { kind, resource, since, at, .. }| Inquiry {
                kind: *kind,
                site: resource.site().clone(),
                resource: resource.name(),
                since: earliest.max(*since).unwrap_or(self.held_since),
                seen_at: *at,
            })
            .collect();
        let client = self.cell.target().client.clone();
        for (actors, sighting) in actors_of(&client, &inquiries).await.into_iter().zip(&mut sightings) {
            sighting.actors = actors;
        }
        sightings
    }

    /// What the agent wrote until then, this run cannot tell from someone else's doing.
    async fn last_entry_of_an_earlier_run(&self) -> Option<DateTime<Utc>> {
        let filter = HistoryFilter { until: Some(self.held_since), ..HistoryFilter::default() };
        let page = self.services.store.history(Some([self.cell.name.clone()].into()), filter, None, 1).await.ok()?;
        page.entries().flatten().next().map(|entry| entry.at)
    }
}
