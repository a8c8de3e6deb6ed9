//! Whether an application is well.

use serde_json::json;

use super::unit::{Phase, Unit};
use super::{Kind, deployments};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /apps/{domain}/diagnose", "apps.read", diagnose),
    Route::new("GET /apps/{domain}/zero-downtime", "apps.read", zero_downtime),
];

/// A failed update makes the verdict `down` while the old release serves. A missing site link goes unnoticed,
/// because nginx's default page answers instead.
fn diagnose(server: &mut Server, call: &Call) -> Outcome {
    let application = server.application(call.parameter("domain"))?;
    let unit = &application.unit;
    let grade = |is_well| if is_well { "ok" } else { "fail" };
    let (state, cause) = match unit.phase {
        _ if application.kind == Kind::Static => ("skip", None),
        Phase::Listening => ("ok", None),
        Phase::Starting => ("ok", Some("Nothing listens on the port")),
        Phase::Stopped => ("warn", Some("Nothing listens on the port")),
        Phase::Restarting | Phase::Failed => ("fail", Some("The process exits with status 1")),
    };
    let [port, direct, nginx] = match unit.answer() {
        _ if application.kind == Kind::Static => ["skip", "skip", "ok"],
        Some(status) => [true, application.health.expects(status), status < 500].map(grade),
        None => ["fail"; 3],
    };
    let error = deployments::last(server, &application.domain).and_then(|deployment| deployment.error());
    let checks = [
        ("unit", state),
        ("port", port),
        ("http_direct", direct),
        ("http_nginx", nginx),
        ("certificate", "skip"),
        ("last_deployment", grade(error.is_none())),
    ];
    let is_down = checks.iter().any(|(_, status)| *status == "fail");
    let describe = |(name, status)| {
        let summary = match unit.answer() {
            Some(code) if name == "http_direct" => format!("HTTP {code} from 127.0.0.1"),
            _ => format!("{name} is {status}"),
        };
        let evidence = if name == "unit" { properties(unit) } else { String::new() };
        json!({ "name": name, "status": status, "summary": summary, "evidence": evidence })
    };
    Reply::ok(json!({
        "domain": application.domain,
        "verdict": if is_down { "down" } else { "healthy" },
        "probable_cause": cause,
        "checks": checks.map(describe),
    }))
}

/// As `systemctl show` gives them.
fn properties(unit: &Unit) -> String {
    let state = match unit.phase {
        Phase::Starting | Phase::Listening => "running",
        Phase::Stopped => "dead",
        Phase::Restarting => "auto-restart",
        Phase::Failed => "failed",
    };
    let (result, status) = match unit.phase {
        Phase::Restarting | Phase::Failed if unit.program.is_killed => ("signal", 9),
        Phase::Restarting | Phase::Failed => ("exit-code", 1),
        _ => ("success", 0),
    };
    format!("Result={result}\nNRestarts={}\nExecMainStatus={status}\nSubState={state}", unit.restarts)
}

/// The first release listens one above the application's `port`, and each later one takes the other of the two.
fn zero_downtime(server: &mut Server, call: &Call) -> Outcome {
    let application = server.application(call.parameter("domain"))?;
    let is_green = application.releases.iter().filter(|release| release.went_live).count() % 2 == 1;
    Reply::ok(json!({
        "domain": application.domain,
        "enabled": application.standby.is_blue_green,
        "active_color": application.port.map(|_| if is_green { "green" } else { "blue" }),
        "upstream_port": application.port.map(|base| u32::from(base) + u32::from(is_green)),
    }))
}
