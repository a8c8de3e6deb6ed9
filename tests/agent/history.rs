//! The history says what happened to each application, and who did it.

mod actors;
mod deeds;
mod filters;

use crate::rig::*;

/// The entries of one event, newest first.
#[track_caller]
fn entries(site: &Site, event: &str, flags: &str) -> Value {
    let history = site.run(&format!("history --json --limit 200 {flags}")).exits(0).json();
    history["history"].as_array().unwrap().iter().filter(|entry| entry["event"] == event).cloned().collect()
}

#[track_caller]
fn await_drifts(site: &Site, expected: Value) -> Value {
    until(|| entries(site, "drift", ""), |drifts| has(drifts, &expected))
}

/// The passes that wrote or tried to, newest first.
#[track_caller]
fn deeds(site: &Site, flags: &str) -> Value {
    entries(site, "pass", flags).as_array().unwrap().iter().filter(|pass| pass["deed"] != "nothing").cloned().collect()
}
