//! Prometheus metrics. Every label is a configured name or one of a fixed set of words, so the series are bounded.

mod counters;
mod gauges;
mod groups;
mod reporting;

pub use counters::{Metrics, WebhookResult};
use prometheus::TextEncoder;
pub use reporting::DeliveryResult;

use crate::policy::rollout::GroupStatus;
use crate::policy::target::Status;

impl Metrics {
    /// The gauges are made anew from the statuses, so a target that was removed leaves none behind.
    pub fn render(&self, statuses: &[Status], groups: &[GroupStatus]) -> prometheus::Result<String> {
        let mut text = String::new();
        gauges::write(&mut text, statuses)
            .and_then(|()| groups::write(&mut text, groups))
            .map_err(|error| prometheus::Error::Msg(error.to_string()))?;
        TextEncoder::new().encode_utf8(&self.gather(), &mut text)?;
        Ok(text)
    }
}

fn options(name: &str, help: &str) -> prometheus::Opts {
    prometheus::Opts::new(name, help).namespace("noust_agent")
}
