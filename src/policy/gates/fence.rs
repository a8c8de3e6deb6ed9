//! How far `apply: auto` may go by itself.

use crate::documents::yaml::{Int, NonEmpty, Text, record};
use crate::model::names::{ResourceId, matches_any};
use crate::plan::{Change, Kind, Write};

/// No node can have this name.
const THE_SERVER_ITSELF: &str = ".";

record! {
    pub struct Fence {
        /// Only these applications, their cron jobs and new aliases; * stands for any text.
        domains: Option<NonEmpty<Text>>,
        /// Only these servers of the fleet; "." is the server itself.
        nodes: Option<NonEmpty<Text>>,
        /// Only these kinds of change.
        kinds: Option<NonEmpty<Kind>>,
        /// A plan with more changes waits whole.
        max_changes: Option<Int<0, 100_000>>,
        /// false: nothing that runs commands, which is new applications, branches, revisions, cron jobs and a declaration's.
        commands: Option<bool>,
    }
}

impl Fence {
    /// Why the change is outside, if it is.
    pub(super) fn breach(&self, change: &Change, planned: usize) -> Option<String> {
        if let Some(most) = self.max_changes.filter(|most| planned > most.get() as usize) {
            return Some(format!("the plan has {planned} changes, and the fence allows {}", most.get()));
        }
        let by = if !self.allows_domains(change) {
            "domains"
        } else if !self.allows_nodes(change) {
            "nodes"
        } else if self.kinds.as_ref().is_some_and(|kinds| !kinds.contains(&change.kind())) {
            "kinds"
        } else if self.commands == Some(false) && change.runs_commands() {
            "commands"
        } else {
            return None;
        };
        Some(format!("{} is outside the fence's `{by}`", change.step()))
    }

    fn allows_domains(&self, change: &Change) -> bool {
        let Some(patterns) = &self.domains else { return true };
        let inside = |domain: &str| matches_any(patterns, domain);
        let declared_names = || change.differences.iter().filter_map(|made| made.field.key_in("domains"));
        match (&change.resource, &change.write) {
            // Empty places serve nothing.
            (ResourceId::Project(..) | ResourceId::Environment(..), _) => true,
            (_, Write::AddAlias(name) | Write::RemoveAlias(name) | Write::RemoveDomain(name)) if !inside(name) => false,
            (_, Write::Declare(..)) if !declared_names().all(inside) => false,
            _ => change.applications.iter().all(|domain| domain.as_deref().is_some_and(inside)),
        }
    }

    fn allows_nodes(&self, change: &Change) -> bool {
        let Some(patterns) = &self.nodes else { return true };
        match (&change.resource, &change.write) {
            (ResourceId::Node(node), _) => matches_any(patterns, node),
            // A selector can reach any node.
            (_, Write::Placement(placement)) => {
                placement.labels.is_empty() && placement.nodes.iter().all(|node| matches_any(patterns, node))
            }
            (resource, _) => matches_any(patterns, resource.site().node().map_or(THE_SERVER_ITSELF, |node| node)),
        }
    }
}
