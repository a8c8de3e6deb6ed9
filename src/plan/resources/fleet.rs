//! What a central says of its servers, and where it places applications.

use crate::documents::manifest::{Placement, Server};
use crate::model::names::{NodeName, ResourceId, Site};
use crate::plan::change::Value;
use crate::plan::facts::{self, ByName};
use crate::plan::planner::{Comparison, Planner};
use crate::plan::{NoteKind, Write};

const HERE: &Site = &Site::HERE;

impl<'a> Planner<'a> {
    /// A node that is not managed is only a warning, so that one manifest serves a central and a lone server alike.
    pub fn managed_node(&mut self, name: &NodeName) -> Option<&'a facts::Node> {
        let node = self.reach(HERE).then(|| self.need(HERE, |facts| facts.nodes(HERE))).flatten()?.get(&**name);
        if node.is_none()
            && self.absence_is_certain(
                HERE,
                name,
                "the token does not see this server, which may belong to another team",
            )
        {
            self.lacks_a_node = true;
            self.note(
                NoteKind::Warning,
                name,
                "is not managed by this server, so what the manifest puts on it waits: see `noust node add`",
            );
        }
        node
    }

    pub fn server(&mut self, wanted: &Server) {
        let Some(found) = self.managed_node(&wanted.name) else { return };
        let resource = &ResourceId::Node(wanted.name.clone());

        let mut comparison = Comparison::of(resource, false);
        if let Some(team) = &wanted.team
            && self.manage(
                &mut comparison,
                "team",
                Value::of(found.team.as_ref()),
                Value::shown(team),
                found.team.as_deref() == Some(team),
            )
            && self.team_exists(HERE, team, resource)
        {
            self.change(comparison, Write::NodeTeam(team.clone()), Vec::new());
        }

        let (mut comparison, mut labels) = (Comparison::of(resource, false), found.labels.clone());
        for (key, value) in wanted.labels.iter() {
            let mut label = labels.remove(&**key);
            self.overlay(&mut comparison, &format!("labels.{key}"), &mut label, Some(Some(value.to_string())));
            labels.extend(label.map(|value| (key.to_string(), value)));
        }
        if labels.len() > 16 && !comparison.differences.is_empty() {
            return self.block(resource, "would have more than 16 labels with those that it has: remove some in Noust");
        }
        self.change(comparison, Write::NodeLabels(labels), Vec::new());
    }

    pub fn placement(&mut self, wanted: &Placement) {
        let resource = &ResourceId::Placement(wanted.domain.clone());
        let Some(placements) = self.reach(HERE).then(|| self.need(HERE, |facts| facts.placements(HERE))).flatten()
        else {
            return;
        };
        let Some(nodes) = self.need(HERE, |facts| facts.nodes(HERE)) else { return };
        if nodes.is_empty() {
            return self.note(NoteKind::Warning, resource, "this server manages no others, so the placement waits");
        }
        if wanted.servers.iter().filter(|name| self.managed_node(name).is_none()).count() > 0 {
            return;
        }
        let found = placements.get(&*wanted.domain);
        if found.is_none() && wanted.servers.is_empty() && wanted.labels.is_empty() {
            return self.block(resource, "does not exist, and a new placement needs `servers` or `labels`");
        }
        let (mut comparison, placement) = self.overlay_placement(resource, wanted, found);
        if found.is_none() {
            comparison.forget_defaults();
        }
        if !placement.nodes.is_empty() || !placement.labels.is_empty() {
            self.change(comparison, Write::Placement(placement), Vec::new());
        }
    }

    fn overlay_placement<'r>(
        &mut self,
        resource: &'r ResourceId,
        wanted: &Placement,
        found: Option<&facts::Placement>,
    ) -> (Comparison<'r>, facts::Placement) {
        let mut placement = found.cloned().unwrap_or_else(facts::Placement::fresh);
        let mut comparison = Comparison::of(resource, false);
        self.manage(&mut comparison, "domain", Value::Unset, Value::shown(&wanted.domain), found.is_some());
        let mut nodes: Vec<String> = Vec::new();
        for name in wanted.servers.iter().map(ToString::to_string) {
            if !nodes.contains(&name) {
                nodes.push(name);
            }
        }
        let fulfilled = nodes.len() == placement.nodes.len() && nodes.iter().all(|name| placement.nodes.contains(name));
        if !nodes.is_empty()
            && self.manage(
                &mut comparison,
                "servers",
                listed(placement.nodes.clone()),
                listed(nodes.clone()),
                fulfilled,
            )
        {
            placement.nodes = nodes;
        }
        // A selector is one value: merging two would select other servers than either.
        let labels: ByName<_> = wanted.labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let selector =
            |labels: &ByName<String>| listed(labels.iter().map(|(key, value)| format!("{key}={value}")).collect());
        if !labels.is_empty()
            && self.manage(
                &mut comparison,
                "labels",
                selector(&placement.labels),
                selector(&labels),
                labels == placement.labels,
            )
        {
            placement.labels = labels;
        }
        self.overlay(&mut comparison, "serial", &mut placement.serial, wanted.serial.clone().map(Some));
        self.overlay(
            &mut comparison,
            "max_failures",
            &mut placement.max_failures,
            wanted.max_failures.map(|count| Some(count.get())),
        );
        self.overlay(
            &mut comparison,
            "canary",
            &mut placement.canary,
            wanted.canary.as_ref().map(|name| Some(name.to_string())),
        );
        self.replace(
            &mut comparison,
            "rollback_on_failure",
            &mut placement.rollback_on_failure,
            wanted.rollback_on_failure,
        );
        (comparison, placement)
    }
}

fn listed(items: Vec<String>) -> Value {
    Value::of((!items.is_empty()).then(|| items.join(", ")))
}
