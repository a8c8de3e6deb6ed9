//! The checks that stand between a request and its handler, in the order in which Noust makes them.

use axum::http::{HeaderValue, Method};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::simulator::access::Caller;
use crate::simulator::resources::{self, applications, fleet, session};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

/// Serves a request that came over the network.
pub fn serve(server: &mut Server, call: Call) -> Response {
    let mut response = authenticate(server, call).into_response();
    response.headers_mut().insert("x-noust-api-version", HeaderValue::from_static("1"));
    response
}

fn authenticate(server: &mut Server, mut call: Call) -> Outcome {
    server.throttle.check_lock_out()?;
    if call.path == "/health" {
        return Reply::ok(json!({ "status": "healthy", "service": "noust-web" }));
    }
    let Some(caller) = call.bearer().and_then(|token| server.tokens.authenticate(token)) else {
        if call.bearer().is_some() {
            server.throttle.count_refusal();
        }
        return match call.api_path() {
            Some("/auth/session") => session::anonymous(),
            _ => Err(Refusal::new(401, "unauthorized", "The token is missing, unknown, expired or revoked")),
        };
    };
    let budget = server.throttle.spend(&caller.name)?;
    call.caller = caller;
    let reply = serve_authenticated(server, call)?;
    Ok(budget.into_iter().fold(reply, |reply, (name, value)| reply.header(name, value)))
}

/// Serves a call whose caller is known, be it a token of this server or a central.
pub fn serve_authenticated(server: &mut Server, mut call: Call) -> Outcome {
    if call.path == "/events" && call.method == Method::GET {
        call.caller.require("apps.read")?;
        return Ok(Reply::stream(server.events.subscribe(&call.caller)));
    }
    let outcome = match fleet::split_node_path(&call) {
        Some((node, path)) => fleet::forward(server, &call, &node, path),
        None => route(server, &mut call),
    };
    if call.method != Method::GET {
        let action = format!("api.{}", call.method.as_str().to_lowercase());
        server.audit.record_outcome(&call, &action, &outcome);
    }
    outcome
}

fn route(server: &mut Server, call: &mut Call) -> Outcome {
    let (route, parameters) = resources::find_route(&call.method, call.api_path().unwrap_or_default())?;
    if route.is_newer && !server.machine.is_newer {
        return Err(Refusal::missing("route", &call.path));
    }
    call.parameters = parameters;

    // What belongs to another team looks exactly like what does not exist.
    let domain = route.is_about_an_application().then(|| call.parameter("domain"));
    if let Some(domain) = domain.filter(|domain| !call.caller.sees(server.team_of(domain))) {
        return Err(Refusal::missing("application", domain));
    }
    if let Some(team) = call.optional_parameter("team").filter(|team| !call.caller.sees(Some(team))) {
        return Err(Refusal::missing("team", team));
    }
    authorise(server, route, &call.caller)?;
    let application = domain.and_then(|domain| server.applications.get(domain));
    let is_in_production = application.is_none_or(|application| application.place.environment == "production");
    if server.approval_policy.holds(route, call, is_in_production)?
        || (route.needs_approval && server.approvals.enabled)
    {
        server.approvals.admit(call)?;
    }
    let reply = (route.handler)(server, call)?;
    // Noust announces by method and path, so a dry run is announced like a change. A job is announced when it ends.
    if let Some(domain) = domain.filter(|_| call.method != Method::GET && reply.status != 202) {
        applications::announce(server, domain);
    }
    Ok(reply)
}

fn authorise(server: &Server, route: &Route, caller: &Caller) -> Result<(), Refusal> {
    caller.require(route.permission)?;
    if caller.is_central && route.permission == "root_equivalent" && server.fleet.denies_host_access {
        return Err(Refusal::new(403, "permission_denied", "This node gives its central no access to the host"));
    }
    if route.needs_whole_server {
        caller.require_whole_server()?;
    }
    if route.needs_sudo {
        caller.require_sudo()?;
    }
    if route.needs_approval && caller.is_central && server.approvals.enabled && !caller.is_approved {
        return Err(Refusal::new(403, "approval_required", "This node wants an approval that the central did not ask"));
    }
    Ok(())
}
