//! Whether an application is well.

use serde_json::json;

use super::{Kind, deployments};
use crate::server::Server;
use crate::wire::{Call, Outcome, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /apps/{domain}/diagnose", "apps.read", diagnose),
    Route::new("GET /apps/{domain}/zero-downtime", "apps.read", zero_downtime),
];

/// A failed update makes the verdict `down` while the old release serves. A missing site link goes unnoticed,
/// because nginx's default page answers instead.
fn diagnose(server: &mut Server, call: &Call) -> Outcome {
    let application = server.application(call.parameter("domain"))?;
    let (unit, process, nginx) = match application.kind {
        Kind::Static => ("skip", "skip", "ok"),
        Kind::Python if application.running => ("ok", "ok", "ok"),
        Kind::Python => ("warn", "fail", "fail"),
    };
    let error = deployments::last(server, &application.domain).and_then(|deployment| deployment.error());
    let checks = [
        ("unit", unit),
        ("port", process),
        ("http_direct", process),
        ("http_nginx", nginx),
        ("certificate", "skip"),
        ("last_deployment", if error.is_some() { "fail" } else { "ok" }),
    ];
    let is_down = checks.iter().any(|(_, status)| *status == "fail");
    Reply::ok(json!({
        "domain": application.domain,
        "verdict": if is_down { "down" } else { "healthy" },
        "probable_cause": (process == "fail").then_some("The application is stopped"),
        "checks": checks.map(|(name, status)| json!({ "name": name, "status": status, "summary": name })),
    }))
}

/// The first release listens one above the application's `port`, and each later one takes the other of the two.
fn zero_downtime(server: &mut Server, call: &Call) -> Outcome {
    let application = server.application(call.parameter("domain"))?;
    let is_green = application.releases.iter().filter(|release| release.went_live).count() % 2 == 1;
    Reply::ok(json!({
        "domain": application.domain,
        "enabled": application.port.is_some(),
        "active_color": application.port.map(|_| if is_green { "green" } else { "blue" }),
        "upstream_port": application.port.map(|base| u32::from(base) + u32::from(is_green)),
    }))
}
