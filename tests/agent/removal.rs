//! What git stops naming goes, and nothing else does.

mod destroying;
mod previous;
mod properties;
mod retiring;
pub mod reverting;
mod safety;
mod teams;

use crate::rig::*;

const PRUNES: &str = "apply: auto, prune: auto";
/// So that a manifest without `hello.test` still names something.
const ANCHOR: &str = "cron: [{name: anchor, command: /bin/true}]\n";

/// Each job, with whether it is on.
fn jobs(server: &Server) -> Value {
    let listed = server.get("/cron")["jobs"].take();
    each(&listed, "name").into_iter().zip(listed.as_array().unwrap().iter().map(|job| job["enabled"].clone())).collect()
}

/// The notes of a status that say what is orphaned.
fn orphans(status: &Value) -> Vec<String> {
    let notes = status["plan"]["notes"].as_array().into_iter().flatten().filter(|note| note["type"] == "orphaned");
    notes.map(|note| format!("{}: {}", note["target"].as_str().unwrap(), note["message"].as_str().unwrap())).collect()
}

/// Waits until the commit's plan waits for approval for this reason, and gives the digest.
#[track_caller]
fn await_doubt(agent: &Agent, target: &str, commit: &str, reason: &str) -> String {
    let expected = json!({ "state": "waiting", "planned": { "id": commit }, "approval": {} });
    let status =
        until(|| agent.await_target(target, expected.clone()), |status| status["waiting"].to_string().contains(reason));
    status["approval"]["digest"].as_str().unwrap().into()
}
