//! A central's nodes, and the proxy that leads to them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::find_route;
use crate::simulator::rules::names;
use crate::simulator::server::{Server, SharedServer};
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};
use crate::simulator::{Request, dispatch};

pub const ROUTES: &[Route] = &[
    Route::new("GET /nodes", "fleet.read", list),
    Route::new("PUT /nodes/{node}/team", "fleet.manage", set_team).sudo(),
    Route::new("PUT /fleet/servers/{node}/labels", "fleet.manage", replace_labels),
    Route::new("GET /auth/fleet/self", "self", ceiling),
    Route::new("POST /fleet/sources/leases", "fleet.manage", lease).newer(),
];

pub type Labels = BTreeMap<String, String>;

/// How a node answers its central.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeLink {
    /// It serves the call.
    Up,
    /// The machine is off: 502 `node_unreachable`.
    Down,
    /// It has revoked the central's token: 502 `node_refused`.
    Refusing,
}

pub struct Node {
    server: SharedServer,
    pub link: NodeLink,
    pub team: Option<String>,
    pub labels: Labels,
}

impl Node {
    /// The status is the last one known, so it stays `reachable` when the node is down.
    fn describe(&self, name: &str) -> Value {
        json!({ "name": name, "team": self.team, "labels": self.labels, "status": "reachable", "version": self.server.lock().machine.version() })
    }
}

#[derive(Default)]
pub struct Fleet {
    pub nodes: BTreeMap<String, Node>,
    /// This server's setting as a node.
    pub denies_host_access: bool,
}

impl Fleet {
    pub fn join(&mut self, name: &str, server: SharedServer) {
        self.nodes.insert(name.to_owned(), Node { server, link: NodeLink::Up, team: None, labels: Labels::new() });
    }
}

/// The node and the node's own path, if the call is for one.
pub fn split_node_path(call: &Call) -> Option<(String, String)> {
    let (node, rest) = call.api_path()?.strip_prefix("/nodes/")?.split_once('/')?;
    (rest.starts_with("api/") || rest == "events").then(|| (node.to_owned(), format!("/{rest}")))
}

pub fn forward(central: &mut Server, call: &Call, name: &str, path: String) -> Outcome {
    call.caller.require("fleet.read")?;
    let node = central.fleet.nodes.get(name).filter(|node| call.caller.sees(node.team.as_deref()));
    let node = node.ok_or_else(|| Refusal::missing("node", name))?;
    let mut forwarded = Call { path, ..call.clone() };
    forwarded.headers.clear();

    let mut is_approved = false;
    if let Ok((route, _)) = find_route(&call.method, forwarded.api_path().unwrap_or_default()) {
        if route.needs_whole_server {
            call.caller.require_whole_server()?;
        }
        call.caller.require(route.permission)?;
        if route.needs_sudo {
            call.caller.require_sudo()?;
        }
        is_approved = route.needs_approval && central.approvals.enabled;
        if central.approval_policy.holds(route, call, true)? || is_approved {
            central.approvals.admit(call)?;
        }
    }
    forwarded.caller = call.caller.on_a_node(is_approved);

    match node.link {
        NodeLink::Up => deliver(&mut node.server.lock(), forwarded),
        NodeLink::Down => Err(Refusal::new(502, "node_unreachable", format!("{name} does not answer"))),
        NodeLink::Refusing => Err(Refusal::new(502, "node_refused", format!("{name} refuses this central's token"))),
    }
}

fn deliver(node: &mut Server, call: Call) -> Outcome {
    let request = Request::unanswered(&call);
    let outcome = dispatch::serve_authenticated(node, call);
    let status = outcome.as_ref().map_or_else(|refusal| refusal.status, |reply| reply.status);
    node.requests.push(Request { status, ..request });
    outcome
}

pub fn check_labels(labels: &Labels) -> Result<(), Refusal> {
    match labels.keys().find(|key| !names::is_label_key(key)) {
        Some(key) => Err(Refusal::invalid(format!("'{key}' cannot be a label's key"))),
        None => Ok(()),
    }
}

fn list(server: &mut Server, call: &Call) -> Outcome {
    let visible = server.fleet.nodes.iter().filter(|(_, node)| call.caller.sees(node.team.as_deref()));
    Reply::ok(json!({ "items": visible.map(|(name, node)| node.describe(name)).collect::<Value>() }))
}

fn set_team(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        team: Option<String>,
    }
    let (name, Body { team }) = (call.parameter("node"), call.read()?);
    let node = server.fleet.nodes.get_mut(name).ok_or_else(|| Refusal::missing("node", name))?;
    if let Some(team) = &team {
        server.teams.check(team, None, None)?;
    }
    node.team = team;
    Reply::ok(node.describe(name))
}

fn replace_labels(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        #[serde(default)]
        labels: Labels,
    }
    let (name, Body { labels }) = (call.parameter("node"), call.read()?);
    let node = server.fleet.nodes.get_mut(name).ok_or_else(|| Refusal::invalid(format!("There is no node {name}")))?;
    check_labels(&labels)?;
    node.labels = labels;
    Reply::ok(json!({ "node": name, "labels": node.labels }))
}

fn ceiling(server: &mut Server, call: &Call) -> Outcome {
    let host_access = call.caller.is_central && !server.fleet.denies_host_access;
    Reply::ok(json!({ "level": "admin", "host_access": host_access, "fleet": call.caller.is_central }))
}

/// Lends nodes the access that the central's GitHub App has to repositories.
fn lease(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        nodes: Vec<String>,
        repositories: Vec<String>,
    }
    let Body { nodes, repositories } = call.read()?;
    for node in nodes.iter().filter_map(|name| server.fleet.nodes.get(name)) {
        node.server.lock().repositories.leased.extend(repositories.iter().cloned());
    }
    Reply::ok(json!({ "nodes": nodes.iter().map(|name| json!({ "node": name })).collect::<Value>() }))
}
