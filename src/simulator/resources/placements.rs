//! Which nodes an application is rolled out to.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fleet::{self, Fleet, Labels, Node};
use crate::simulator::rules::names;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /fleet/placements", "fleet.read", list).whole_server(),
    Route::new("PUT /fleet/placements/{domain}", "fleet.manage", save).whole_server(),
    Route::new("DELETE /fleet/placements/{domain}", "fleet.manage", delete).whole_server(),
];

#[derive(Serialize)]
pub struct Placement {
    nodes: Vec<String>,
    labels: Labels,
    serial: Option<Serial>,
    max_failures: Option<u32>,
    canary: Option<String>,
    rollback_on_failure: bool,
}

impl Placement {
    fn includes(&self, name: &String, node: &Node) -> bool {
        let has_labels = self.labels.iter().all(|(key, value)| node.labels.get(key) == Some(value));
        self.nodes.contains(name) || (!self.labels.is_empty() && has_labels)
    }

    fn describe(&self, domain: &str, fleet: &Fleet) -> Value {
        let members = fleet.nodes.iter().filter(|(name, node)| self.includes(name, node));
        let mut description = json!(self);
        description["domain"] = domain.into();
        description["members"] = members.map(|(name, _)| name.as_str()).collect();
        description
    }
}

/// Kept as it was sent: `2` and `"2"` read back differently.
#[derive(Deserialize, Serialize)]
#[serde(untagged)]
enum Serial {
    Number(i64),
    Text(String),
}

impl Serial {
    fn is_valid(&self) -> bool {
        match self {
            Self::Number(count) => *count > 0,
            Self::Text(text) => text.trim_end_matches('%').parse::<u32>().is_ok_and(|count| count > 0),
        }
    }
}

#[derive(Deserialize)]
struct Write {
    nodes: Option<Vec<String>>,
    labels: Option<Labels>,
    serial: Option<Serial>,
    max_failures: Option<u32>,
    canary: Option<String>,
    rollback_on_failure: Option<bool>,
}

fn list(server: &mut Server, _: &Call) -> Outcome {
    let placements = server.placements.iter().map(|(domain, placement)| placement.describe(domain, &server.fleet));
    Reply::ok(json!({ "placements": placements.collect::<Value>() }))
}

/// Omitted nodes and labels are kept. Everything else that is omitted is reset.
fn save(server: &mut Server, call: &Call) -> Outcome {
    let (domain, write) = (names::domain(call.parameter("domain"))?, call.read::<Write>()?);
    let former = server.placements.get(&domain);
    let placement = Placement {
        nodes: write.nodes.or_else(|| Some(former?.nodes.clone())).unwrap_or_default(),
        labels: write.labels.or_else(|| Some(former?.labels.clone())).unwrap_or_default(),
        serial: write.serial,
        max_failures: write.max_failures,
        canary: write.canary,
        rollback_on_failure: write.rollback_on_failure.unwrap_or(true),
    };
    if let Some(name) = placement.nodes.iter().find(|name| !server.fleet.nodes.contains_key(*name)) {
        return Err(Refusal::new(400, "nodeerror", format!("There is no node {name}")));
    }
    if placement.nodes.is_empty() && placement.labels.is_empty() {
        return Err(Refusal::invalid("A placement needs nodes or labels"));
    }
    if !placement.serial.as_ref().is_none_or(Serial::is_valid) {
        return Err(Refusal::invalid("A batch is a positive number or a percentage"));
    }
    fleet::check_labels(&placement.labels)?;
    let description = placement.describe(&domain, &server.fleet);
    server.placements.insert(domain, placement);
    Reply::ok(description)
}

fn delete(server: &mut Server, call: &Call) -> Outcome {
    let domain = call.parameter("domain");
    let placement = server.placements.remove(domain).ok_or_else(|| Refusal::missing("placement of", domain))?;
    Reply::ok(placement.describe(domain, &server.fleet))
}
