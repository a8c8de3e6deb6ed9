//! Starting and stopping an application.

use serde_json::json;

use super::{Application, Kind, Site};
use crate::server::Server;
use crate::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("POST /apps/{domain}/restart", "apps.operate", |server, call| {
        operate(server, call, Application::restart)
    }),
    Route::new("POST /apps/{domain}/start", "apps.operate", |server, call| operate(server, call, start)),
    Route::new("POST /apps/{domain}/stop", "apps.operate", |server, call| operate(server, call, stop)),
];

/// Noust looks for the unit, so an application without one is reported as missing.
fn operate(server: &mut Server, call: &Call, operation: fn(&mut Application)) -> Outcome {
    let domain = call.parameter("domain");
    let application = server.application_mut(domain)?;
    if application.kind == Kind::Static || application.site == Site::Absent {
        return Err(Refusal::missing("application", domain));
    }
    operation(application);
    Reply::ok(json!({ "success": true, "message": "Done", "domain": domain }))
}

fn start(application: &mut Application) {
    if !application.running {
        application.restart();
    }
}

fn stop(application: &mut Application) {
    application.running = false;
}
