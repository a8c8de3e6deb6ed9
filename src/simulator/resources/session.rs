//! What a token can learn about itself.

use serde_json::json;

use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /auth/session", "self", session),
    Route::new("GET /auth/verify", "self", verify),
    Route::new("GET /auth/tokens", "self", tokens),
];

/// A bad token gets 200 here, and counts towards the lock-out all the same.
pub fn anonymous() -> Outcome {
    Reply::ok(json!({ "authenticated": false, "scope": null, "expires_at": null, "version": "", "permissions": [] }))
}

/// It tells neither the token's expiry nor whether it has sudo mode.
fn session(server: &mut Server, call: &Call) -> Outcome {
    Reply::ok(json!({
        "authenticated": true,
        "scope": call.caller.scope,
        "expires_at": null,
        "elevated_until": null,
        "hostname": "simulator",
        "version": server.machine.version(),
        "permissions": call.caller.permissions,
    }))
}

fn verify(_: &mut Server, call: &Call) -> Outcome {
    Reply::ok(json!({ "valid": true, "expires_at": null, "session_id": call.caller.actor() }))
}

fn tokens(server: &mut Server, call: &Call) -> Outcome {
    if !call.caller.is_owned {
        call.caller.require_admin_scope()?;
    }
    Reply::ok(json!({ "tokens": server.tokens.visible_to(&call.caller) }))
}
