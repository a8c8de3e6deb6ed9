//! A central's nodes, and the placements of applications on them.

use std::collections::BTreeMap;

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, Items};
use crate::adapters::noust::Api;
use crate::adapters::noust::api::Call;
use crate::documents::manifest::Serial;
use crate::model::names::{ResourceId, Site, Slug};
use crate::plan::facts::{ByName, Node, Placement};

pub async fn nodes(api: &Api, site: &Site) -> Answer<ByName<Node>> {
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        team: Option<String>,
        labels: Option<BTreeMap<String, String>>,
    }
    let Items { items } = api.get(site, "/nodes").await?;
    let node = |node: Entry| (node.name, Node { team: node.team, labels: node.labels.unwrap_or_default() });
    Ok(items.into_iter().map(node).collect())
}

pub async fn placements(api: &Api, site: &Site) -> Answer<ByName<Placement>> {
    #[derive(Deserialize)]
    struct Reply {
        placements: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        domain: String,
        nodes: Vec<String>,
        labels: BTreeMap<String, String>,
        serial: Option<Serial>,
        max_failures: Option<u32>,
        canary: Option<String>,
        rollback_on_failure: bool,
    }
    let Reply { placements } = api.get(site, "/fleet/placements").await?;
    let placement = |Entry { domain, nodes, labels, serial, max_failures, canary, rollback_on_failure }| {
        (domain, Placement { nodes, labels, serial, max_failures, canary, rollback_on_failure })
    };
    Ok(placements.into_iter().map(placement).collect())
}

pub fn set_team(node: &ResourceId, team: &Slug) -> Call {
    Call::write(Method::PUT, node.site(), &format!("/nodes/{}/team", node.name()), json!({ "team": team }))
}

pub fn set_labels(node: &ResourceId, labels: &ByName<String>) -> Call {
    let route = format!("/fleet/servers/{}/labels", node.name());
    Call::write(Method::PUT, node.site(), &route, json!({ "labels": labels }))
}

pub fn set_placement(resource: &ResourceId, placement: &Placement) -> Call {
    let body = json!({
        "nodes": placement.nodes,
        "labels": placement.labels,
        "serial": placement.serial,
        "max_failures": placement.max_failures,
        "canary": placement.canary,
        "rollback_on_failure": placement.rollback_on_failure,
    });
    Call::write(Method::PUT, resource.site(), &format!("/fleet/placements/{}", resource.name()), body)
}

/// No node is touched.
pub fn remove_placement(resource: &ResourceId) -> Call {
    Call::write(Method::DELETE, resource.site(), &format!("/fleet/placements/{}", resource.name()), json!({}))
}
