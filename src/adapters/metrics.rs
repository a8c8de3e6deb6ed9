//! Prometheus metrics. Every label is a configured name or one of a fixed set of words, so the series are bounded.

mod cluster;
mod counters;
mod gauges;
mod groups;
mod reporting;

use std::fmt;

pub use counters::{Metrics, WebhookResult};
use prometheus::TextEncoder;
pub use reporting::DeliveryResult;

use crate::policy::cluster::{ClusterView, Role};
use crate::policy::rollout::GroupStatus;
use crate::policy::target::Status;

impl Metrics {
    /// The gauges are made anew from the statuses, so a target that was removed leaves none behind.
    /// In a `cluster`, each agent tells of the targets that it holds, and the leader of the groups, so that an alert
    /// fires once.
    pub fn render(
        &self,
        mut statuses: Vec<Status>,
        mut groups: Vec<GroupStatus>,
        cluster: Option<&ClusterView>,
    ) -> prometheus::Result<impl Iterator<Item = Result<String, fmt::Error>> + Send + use<>> {
        let (mut text, unwritten) = (String::new(), |error: fmt::Error| prometheus::Error::Msg(error.to_string()));
        if let Some(view) = cluster {
            cluster::write(&mut text, view, &statuses).map_err(unwritten)?;
            statuses.retain(|status| status.agent.as_ref() == Some(&view.agent));
            groups.retain(|_| view.own().is_some_and(|own| own.role == Role::Leader));
        }
        gauges::write_version(&mut text).and_then(|()| groups::write(&mut text, &groups)).map_err(unwritten)?;
        TextEncoder::new().encode_utf8(&self.gather(), &mut text)?;
        Ok(gauges::in_pieces(statuses).chain([Ok(text)]))
    }
}

fn options(name: &str, help: &str) -> prometheus::Opts {
    prometheus::Opts::new(name, help).namespace("noust_agent")
}
