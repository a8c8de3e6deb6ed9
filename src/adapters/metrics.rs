//! Prometheus metrics. Every label is a configured name or one of a fixed set of words, so the series are bounded.

mod cluster;
mod counters;
mod gauges;
mod reporting;

use std::fmt;

pub use counters::{Metrics, WebhookResult};
use prometheus::TextEncoder;
pub use reporting::DeliveryResult;

use crate::policy::cluster::ClusterView;
use crate::policy::target::Status;

impl Metrics {
    /// The gauges are made anew from the statuses, so a target that was removed leaves none behind.
    /// In a `cluster`, each agent tells of the targets that it holds, so that an alert fires once.
    pub fn render(&self, mut statuses: Vec<Status>, cluster: Option<&ClusterView>) -> prometheus::Result<String> {
        let (mut text, unwritten) = (String::new(), |error: fmt::Error| prometheus::Error::Msg(error.to_string()));
        if let Some(view) = cluster {
            cluster::write(&mut text, view, &statuses).map_err(unwritten)?;
            statuses.retain(|status| status.agent.as_ref() == Some(&view.agent));
        }
        gauges::write(&mut text, &statuses).map_err(unwritten)?;
        TextEncoder::new().encode_utf8(&self.gather(), &mut text)?;
        Ok(text)
    }
}

fn options(name: &str, help: &str) -> prometheus::Opts {
    prometheus::Opts::new(name, help).namespace("noust_agent")
}
