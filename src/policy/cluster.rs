//! The agents that share a store: who they are, which servers each should hold, and what is said of them.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::documents::yaml::keywords;
use crate::model::names::ServerId;

/// One stay of one agent in the cluster. An agent whose lease has lapsed comes back with another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct AgentId(pub i64);

/// What an agent tells the others when it joins.
#[derive(Debug, Clone, PartialEq)]
pub struct Introduction {
    /// Its host and process, for people.
    pub name: String,
    pub version: String,
    /// Of its version and its configuration. Only agents with the same one work at the same time.
    pub fingerprint: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    pub id: AgentId,
    pub introduction: Introduction,
    pub role: Role,
    /// How many it holds.
    pub servers: usize,
    /// The serial number of its newest bulletin.
    pub published: i64,
}

keywords! {
    pub enum Role {
        /// A worker that also runs the rollouts, and talks to forges and receivers.
        Leader = "leader",
        Worker = "worker",
        /// It holds nothing.
        Standby = "standby",
    }
}

/// Why this agent holds nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum Impediment {
    Database { error: String },
    Configuration,
    Version,
    Clock { seconds_ahead: i64 },
}

/// For `status`, the page and the metrics.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClusterView {
    /// The one that answers.
    pub agent: String,
    pub impediment: Option<Impediment>,
    /// Empty while the database cannot be reached.
    pub agents: Vec<AgentView>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentView {
    pub name: String,
    pub version: String,
    pub role: Role,
    pub servers: usize,
    /// Its version or configuration is not that of the agent that answers.
    pub differs: bool,
}

impl Member {
    pub fn works(&self) -> bool {
        self.role != Role::Standby
    }

    pub fn view(&self, seen_by: &Introduction) -> AgentView {
        let Introduction { name, version, fingerprint } = self.introduction.clone();
        AgentView { name, version, role: self.role, servers: self.servers, differs: fingerprint != seen_by.fingerprint }
    }
}

impl Introduction {
    /// What keeps it from working beside these members.
    pub fn quarrel_with(&self, members: &[Member]) -> Option<Impediment> {
        let theirs = &members.iter().find(|member| member.works())?.introduction;
        let difference = if theirs.version == self.version { Impediment::Configuration } else { Impediment::Version };
        (theirs.fingerprint != self.fingerprint).then_some(difference)
    }
}

impl ClusterView {
    pub fn is_connected(&self) -> bool {
        !matches!(self.impediment, Some(Impediment::Database { .. }))
    }

    pub fn own(&self) -> Option<&AgentView> {
        // The newest, since a stay that has lapsed is listed until it expires.
        self.agents.iter().rfind(|agent| agent.name == self.agent)
    }

    /// A sentence, if a person should know something. It names no database.
    pub fn warning(&self) -> Option<String> {
        if let Some(impediment) = &self.impediment {
            return Some(format!("This agent holds no server: {impediment}."));
        }
        let names: Vec<_> = self.agents.iter().filter(|agent| agent.differs).map(|agent| &*agent.name).collect();
        (!names.is_empty())
            .then(|| format!("Standing by, with another version or configuration: {}.", names.join(", ")))
    }
}

impl fmt::Display for Impediment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Database { .. } => f.write_str("it cannot reach the database"),
            Self::Configuration => f.write_str("its configuration is not that of the agents at work"),
            Self::Version => f.write_str("its version is not that of the agents at work"),
            Self::Clock { seconds_ahead } => {
                let way = if *seconds_ahead < 0 { "behind" } else { "ahead of" };
                write!(f, "its clock is {} s {way} the database's", seconds_ahead.abs())
            }
        }
    }
}

/// The servers that `agent` should hold. Each agent works out its own share, and gets the same division.
///
/// A server goes to the agent that it ranks highest among those with room. So no share is above an even one, and most
/// servers stay where they are when an agent comes or goes.
pub fn share_of(agent: AgentId, workers: &[AgentId], servers: &BTreeSet<ServerId>) -> BTreeSet<ServerId> {
    let room = servers.len().div_ceil(workers.len().max(1));
    let mut loads: Vec<_> = workers.iter().map(|worker| (*worker, 0)).collect();
    let mut falls_to_it = |server: &ServerId| {
        let rank = |worker: AgentId| Sha256::digest(format!("{} {}", worker.0, server.as_str()));
        let best = loads.iter_mut().filter(|(_, load)| *load < room).max_by_key(|(worker, _)| rank(*worker));
        best.is_some_and(|(worker, load)| {
            *load += 1;
            *worker == agent
        })
    };
    servers.iter().filter(|server| falls_to_it(server)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::names::ServerUrl;

    fn servers(count: usize) -> BTreeSet<ServerId> {
        (0..count).map(|number| ServerId::from(&format!("s{number}.test").parse::<ServerUrl>().unwrap())).collect()
    }

    #[test]
    fn each_server_falls_to_one_agent_and_no_agent_has_more_than_its_part() {
        let mut rng = fastrand::Rng::with_seed(16);
        for _ in 0..50 {
            let workers: Vec<_> = (0..rng.usize(1..6)).map(|_| AgentId(rng.i64(..))).collect();
            let all = servers(rng.usize(0..30));
            // Each has its own order of the others.
            let mut share = |worker: &AgentId| {
                let mut shuffled = workers.clone();
                rng.shuffle(&mut shuffled);
                share_of(*worker, &shuffled, &all)
            };
            let shares: Vec<_> = workers.iter().map(&mut share).collect();
            assert!(shares.iter().all(|share| share.len() <= all.len().div_ceil(workers.len())));
            assert_eq!(shares.iter().map(BTreeSet::len).sum::<usize>(), all.len());
            assert_eq!(shares.into_iter().flatten().collect::<BTreeSet<_>>(), all);
        }
    }

    #[test]
    fn an_agent_keeps_nearly_all_its_servers_when_another_leaves_and_a_standby_gets_none() {
        let (workers, all) = ([1, 2, 3].map(AgentId), servers(300));
        let (before, after) = (share_of(AgentId(1), &workers, &all), share_of(AgentId(1), &workers[..2], &all));
        assert!(before.difference(&after).count() <= 10);
        assert!(share_of(AgentId(4), &workers, &all).is_empty() && share_of(AgentId(4), &[], &all).is_empty());
    }
}
