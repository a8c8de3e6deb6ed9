//! The notices that one receiver is still to get. The store has a copy, but a full disk stops nothing: it is news.
//!
//! Where agents share the store, it is the queue: any of them adds to it, and the leader reads it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::adapters::metrics::DeliveryResult;

use crate::model::names::ConfigName;
use crate::policy::messages::Notice;
use crate::reconcile::Services;

/// Beyond it the oldest go: after an outage, the newest say how things stand.
const CAPACITY: usize = 100;
/// For what other agents have added.
const LOOK_AGAIN: Duration = Duration::from_secs(2);

pub struct Queue {
    pub receiver: ConfigName,
    services: Arc<Services>,
    series: String,
    /// With their ids, oldest first.
    notices: Mutex<VecDeque<(String, Notice)>>,
    bell: Notify,
}

impl Queue {
    /// With what an earlier process left in it. It blocks.
    pub fn open(receiver: ConfigName, services: Arc<Services>) -> Self {
        let series = format!("queue of {receiver}");
        let left = if services.store.is_shared() { Ok(Vec::new()) } else { services.store.posts(&series).wait() };
        let left = left
            .inspect_err(|error| tracing::warn!(%error, "could not read the unsent notifications"))
            .unwrap_or_default();
        services.metrics.reporting.queued(&receiver, left.len());
        Self { receiver, services, series, notices: Mutex::new(left.into()), bell: Notify::new() }
    }

    pub fn push(&self, notice: Notice) {
        let id = format!("msg_{:032x}", fastrand::u128(..));
        self.services.store.save_post(&self.series, &id, &notice);
        if !self.services.store.is_shared() {
            self.edit(|notices| notices.push_back((id, notice)));
        }
        self.bell.notify_one();
    }

    /// For the sender, before it takes the oldest.
    pub async fn refresh(&self) {
        if self.services.store.is_shared() {
            let stored = self.services.store.posts(&self.series).await.unwrap_or_default();
            self.edit(|notices| {
                let revised =
                    notices.pop_front().filter(|(id, _)| stored.first().is_some_and(|(first, _)| first == id));
                *notices = stored.into();
                revised.into_iter().for_each(|revised| notices[0] = revised);
            });
        }
    }

    fn edit(&self, edit: impl FnOnce(&mut VecDeque<(String, Notice)>)) {
        let surplus: Vec<_> = {
            let mut notices = self.notices.lock();
            edit(&mut notices);
            self.services.metrics.reporting.queued(&self.receiver, notices.len());
            notices.iter().rev().skip(CAPACITY).map(|(id, _)| id.clone()).collect()
        };
        for id in surplus {
            tracing::warn!(receiver = %self.receiver, "the queue of notifications is full; dropping the oldest");
            self.settle(&id, DeliveryResult::Dropped);
        }
    }

    pub fn oldest(&self) -> Option<(String, Notice)> {
        self.notices.lock().front().cloned()
    }

    /// So that the next try sends the same.
    pub fn revise(&self, id: &str, revised: &Notice) {
        if let Some((_, notice)) = self.notices.lock().iter_mut().find(|(other, _)| other == id) {
            notice.clone_from(revised);
        }
    }

    /// May end early.
    pub async fn pushed(&self) {
        if self.services.store.is_shared() {
            timeout(LOOK_AGAIN, self.bell.notified()).await.ok();
        } else {
            self.bell.notified().await;
        }
    }

    /// Counts what became of a try, and removes the notice unless it is to be tried again.
    pub fn settle(&self, id: &str, result: DeliveryResult) {
        let metrics = &self.services.metrics.reporting;
        if result != DeliveryResult::Retried {
            self.services.store.delete_post(&self.series, id);
            let mut notices = self.notices.lock();
            notices.retain(|(other, _)| other != id);
            metrics.queued(&self.receiver, notices.len());
        }
        metrics.delivered(&self.receiver, result);
    }
}
