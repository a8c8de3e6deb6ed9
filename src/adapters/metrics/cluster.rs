//! The gauges of an agent that shares its store.

use std::fmt::{self, Write};

use super::gauges::introduce;
use crate::policy::cluster::{ClusterView, Role};
use crate::policy::target::Status;

pub fn write(text: &mut String, view: &ClusterView, statuses: &[Status]) -> fmt::Result {
    let role = view.own().map_or(Role::Standby, |own| own.role);
    let gauges = [
        ("cluster_agents", "Agents that share the store, as this one sees them.", view.agents.len()),
        (
            "cluster_agents_differing",
            "Agents whose version or configuration is not this one's.",
            view.agents.iter().filter(|agent| agent.differs).count(),
        ),
        (
            "cluster_connected",
            "1 if this agent reaches the database. At 0 it writes nothing.",
            view.is_connected().into(),
        ),
        ("cluster_leader", "1 if this agent is the leader.", (role == Role::Leader).into()),
        ("cluster_servers_held", "Servers that this agent holds.", view.own().map_or(0, |own| own.servers)),
        ("cluster_standby", "1 if this agent takes no servers.", (role == Role::Standby).into()),
        (
            "cluster_targets_unheld",
            "Targets that no agent is known to hold.",
            statuses.iter().filter(|status| status.agent.is_none()).count(),
        ),
    ];
    gauges.into_iter().try_for_each(|(name, help, value)| {
        let name = introduce(text, name, help)?;
        writeln!(text, "{name} {value}")
    })
}
