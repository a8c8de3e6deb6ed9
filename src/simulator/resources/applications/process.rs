//! Starting and stopping an application, and its journal.

use serde_json::json;

use super::{Application, Kind, Site};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("POST /apps/{domain}/restart", "apps.operate", |server, call| {
        operate(server, call, Application::restart)
    }),
    Route::new("POST /apps/{domain}/start", "apps.operate", |server, call| operate(server, call, start)),
    Route::new("POST /apps/{domain}/stop", "apps.operate", |server, call| operate(server, call, stop)),
    Route::new("GET /apps/{domain}/logs", "apps.read", logs),
];

/// Noust looks for the unit, so an application without one is reported as missing.
fn operate(server: &mut Server, call: &Call, operation: fn(&mut Application)) -> Outcome {
    let domain = call.parameter("domain");
    let application = server.application_mut(domain)?;
    if application.kind == Kind::Static || application.site == Site::Absent {
        return Err(Refusal::missing("application", domain));
    }
    operation(application);
    if server.machine.is_newer {
        server.events.emit("operation", server.team_of(domain), json!({ "domain": domain, "target": domain }));
    }
    Reply::ok(json!({ "success": true, "message": "Done", "domain": domain }))
}

/// The process reads what is saved, but Noust goes on saying that a restart is needed.
fn start(application: &mut Application) {
    if !application.unit.is_active() {
        application.unit.start(&application.program());
    }
}

fn stop(application: &mut Application) {
    application.unit.stop();
}

fn logs(server: &mut Server, call: &Call) -> Outcome {
    let application = server.application(call.parameter("domain"))?;
    let (journal, lines) = (&application.unit.journal, call.query("lines")?.unwrap_or(100));
    let logs: String = journal[journal.len().saturating_sub(lines)..].iter().flat_map(|line| [line, "\n"]).collect();
    Reply::ok(json!({ "domain": application.domain, "logs": logs, "lines": lines }))
}
