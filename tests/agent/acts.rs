//! What a person can do about a plan or an application, beside approving.

mod rejecting;
mod restarting;
mod values;

use crate::rig::*;

/// Waits until a plan waits for approval, and gives its digest.
#[track_caller]
fn await_plan(agent: &Agent, commit: &str) -> String {
    let waiting = json!({ "planned": { "id": commit }, "state": "waiting", "waiting": [{ "reason": "approval" }] });
    agent.await_status(waiting)["approval"]["digest"].as_str().unwrap().into()
}

/// Those that are in the history, oldest first.
fn commands(site: &Site, name: &str) -> Vec<Value> {
    let history = site.run("history main --json --limit 500").exits(0).json()["history"].take();
    history.as_array().unwrap().iter().rev().filter(|entry| entry["command"] == name).cloned().collect()
}
