use std::collections::BTreeSet;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec};

use super::options;
use super::reporting::ReportingMetrics;
use crate::adapters::noust::RequestResult;
use crate::config::Config;
use crate::documents::yaml::keywords;
use crate::model::names::ConfigName;

keywords! {
    pub enum WebhookResult {
        Accepted = "accepted",
        Refused = "refused",
    }
}

pub(super) const RESULTS: [&str; 2] = ["failure", "success"];

pub struct Metrics {
    pub reporting: ReportingMetrics,
    applies: IntCounterVec,
    drifts: IntCounterVec,
    fetches: IntCounterVec,
    webhooks: IntCounterVec,
    requests: IntCounterVec,
    pass_duration: HistogramVec,
    fetch_duration: HistogramVec,
    request_duration: HistogramVec,
    reloads: IntCounterVec,
    /// The label and the name of all that is configured now.
    configured: Mutex<BTreeSet<(&'static str, ConfigName)>>,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let counter = |name, help, labels: &[&str]| IntCounterVec::new(options(name, help), labels);
        let histogram = |name, help, label, buckets: &[f64]| {
            HistogramVec::new(HistogramOpts::from(options(name, help)).buckets(buckets.into()), &[label])
        };
        let metrics = Self {
            reporting: ReportingMetrics::new()?,
            applies: counter("applies_total", "Passes that wrote to the server.", &["target", "result"])?,
            drifts: counter(
                "drifts_total",
                "Changes found to have been made on the server, healed or not.",
                &["target"],
            )?,
            fetches: counter("fetches_total", "Fetches of a repository.", &["repository", "result"])?,
            webhooks: counter("webhooks_total", "Webhooks for a repository.", &["repository", "result"])?,
            requests: counter("api_requests_total", "Requests to a Noust server.", &["server", "result"])?,
            pass_duration: histogram(
                "pass_duration_seconds",
                "Time of a pass, with its apply.",
                "target",
                &[0.1, 1.0, 10.0, 60.0, 600.0],
            )?,
            fetch_duration: histogram(
                "fetch_duration_seconds",
                "Time of a fetch.",
                "repository",
                &[0.1, 1.0, 10.0, 60.0],
            )?,
            request_duration: histogram(
                "api_request_duration_seconds",
                "Time of a request to a Noust server.",
                "server",
                &[0.025, 0.1, 1.0, 10.0],
            )?,
            reloads: counter("reloads_total", "Readings of a changed configuration.", &["result"])?,
            configured: Mutex::default(),
        };
        RESULTS.iter().for_each(|result| metrics.reloads.with_label_values(&[result]).inc_by(0));
        Ok(metrics)
    }

    /// Starts each series at 0, so that its first event is seen as an increase, and hides those of other names.
    pub fn configure(&self, config: &Config) {
        let start = |counter: &IntCounterVec, name: &str, results: &[&str]| {
            results.iter().for_each(|result| counter.with_label_values(&[name, result]).inc_by(0))
        };
        let mut configured = BTreeSet::new();
        for name in config.placed().keys() {
            start(&self.applies, name, &RESULTS);
            self.drifted(name, 0);
            configured.insert(("target", name.clone()));
        }
        for (name, repository) in config.repositories.iter() {
            if repository.forge.is_some() {
                self.reporting.start_forge(name);
            }
            start(&self.fetches, name, &RESULTS);
            start(&self.webhooks, name, &WebhookResult::ALL.iter().map(|result| result.as_str()).collect::<Vec<_>>());
            configured.insert(("repository", name.clone()));
        }
        for name in config.servers.keys() {
            start(&self.requests, name, &RequestResult::ALL.iter().map(|result| result.as_str()).collect::<Vec<_>>());
            configured.insert(("server", name.clone()));
        }
        for name in config.notifications.keys() {
            self.reporting.start_receiver(name);
            configured.insert(("receiver", name.clone()));
        }
        *self.configured.lock() = configured;
    }

    pub fn applied(&self, target: &str, succeeded: bool) {
        self.applies.with_label_values(&[target, result(succeeded)]).inc();
    }

    pub fn drifted(&self, target: &str, changes: usize) {
        self.drifts.with_label_values(&[target]).inc_by(changes as u64);
    }

    pub fn passed(&self, target: &str, took: Duration) {
        self.pass_duration.with_label_values(&[target]).observe(took.as_secs_f64());
    }

    pub fn fetched(&self, repository: &str, succeeded: bool, took: Duration) {
        self.fetches.with_label_values(&[repository, result(succeeded)]).inc();
        self.fetch_duration.with_label_values(&[repository]).observe(took.as_secs_f64());
    }

    pub fn webhook(&self, repository: &str, result: WebhookResult) {
        self.webhooks.with_label_values(&[repository, result.as_str()]).inc();
    }

    pub fn requested(&self, server: &str, result: RequestResult, took: Duration) {
        self.requests.with_label_values(&[server, result.as_str()]).inc();
        self.request_duration.with_label_values(&[server]).observe(took.as_secs_f64());
    }

    pub fn reloaded(&self, succeeded: bool) {
        self.reloads.with_label_values(&[result(succeeded)]).inc();
    }

    pub(super) fn gather(&self) -> Vec<MetricFamily> {
        let counters = [&self.applies, &self.drifts, &self.fetches, &self.webhooks, &self.requests, &self.reloads]
            .map(Collector::collect);
        let histograms = [&self.pass_duration, &self.fetch_duration, &self.request_duration].map(Collector::collect);
        let mut families: Vec<_> =
            counters.into_iter().chain(histograms).flatten().chain(self.reporting.collect()).collect();
        let configured = self.configured.lock();
        let current: BTreeSet<_> = configured.iter().map(|(label, name)| (*label, &**name)).collect();
        for family in &mut families {
            family.mut_metric().retain(|series| {
                series
                    .get_label()
                    .iter()
                    .all(|label| label.name() == "result" || current.contains(&(label.name(), label.value())))
            });
        }
        families.retain(|family| !family.get_metric().is_empty());
        families
    }
}

pub(super) fn result(succeeded: bool) -> &'static str {
    RESULTS[usize::from(succeeded)]
}
