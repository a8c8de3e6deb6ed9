//! Of forges and of the receivers of notifications.

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{IntCounterVec, IntGaugeVec};

use super::counters::{RESULTS, result};
use super::options;
use crate::documents::yaml::keywords;

keywords! {
    pub enum DeliveryResult {
        Sent = "sent",
        /// One try, after which it stays in the queue.
        Retried = "retried",
        /// Refused, too old, or pushed out of a full queue.
        Dropped = "dropped",
    }
}

pub struct ReportingMetrics {
    forge_requests: IntCounterVec,
    reviews: IntCounterVec,
    notifications: IntCounterVec,
    queued: IntGaugeVec,
}

impl ReportingMetrics {
    pub(super) fn new() -> prometheus::Result<Self> {
        let counter = |name, help, owner| IntCounterVec::new(options(name, help), &[owner, "result"]);
        Ok(Self {
            forge_requests: counter("forge_requests_total", "Requests to a repository's forge.", "repository")?,
            reviews: counter(
                "pull_request_plans_total",
                "Attempts to plan a pull request and to post what was found.",
                "repository",
            )?,
            notifications: counter("notifications_total", "Notifications, by what became of them.", "receiver")?,
            queued: IntGaugeVec::new(
                options("notifications_queued", "Notifications that wait to be sent."),
                &["receiver"],
            )?,
        })
    }

    pub(super) fn start_forge(&self, repository: &str) {
        for result in RESULTS {
            self.forge_requests.with_label_values(&[repository, result]).inc_by(0);
            self.reviews.with_label_values(&[repository, result]).inc_by(0);
        }
    }

    pub(super) fn start_receiver(&self, receiver: &str) {
        for result in DeliveryResult::ALL {
            self.notifications.with_label_values(&[receiver, result.as_str()]).inc_by(0);
        }
    }

    pub fn requested(&self, repository: &str, succeeded: bool) {
        self.forge_requests.with_label_values(&[repository, result(succeeded)]).inc();
    }

    pub fn reviewed(&self, repository: &str, succeeded: bool) {
        self.reviews.with_label_values(&[repository, result(succeeded)]).inc();
    }

    pub fn delivered(&self, receiver: &str, result: DeliveryResult) {
        self.notifications.with_label_values(&[receiver, result.as_str()]).inc();
    }

    pub fn queued(&self, receiver: &str, count: usize) {
        self.queued.with_label_values(&[receiver]).set(count as i64);
    }

    pub(super) fn collect(&self) -> impl Iterator<Item = MetricFamily> {
        let counters = [&self.forge_requests, &self.reviews, &self.notifications].map(Collector::collect);
        counters.into_iter().flatten().chain(self.queued.collect())
    }
}
