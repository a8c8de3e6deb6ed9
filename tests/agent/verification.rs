//! A bad commit cannot stay live.

mod faults;
mod going_back;
mod guesses;
mod quarantine;
mod queries;
mod telling;
mod watching;

use crate::rig::*;

pub const ROLLS_BACK: &str = "apply: auto, rollback: true";
/// The same, with the folder `secrets` granted.
const WITH_SECRETS: &str = "apply: auto, rollback: true, secrets: {files: [secrets]}";

/// `hello.test` with these variables, and the shortest health timeout that there is.
pub fn with(variables: &str) -> String {
    hello(&format!("health: {{timeout: 5}}, env: {{{variables}}}"))
}

pub fn good() -> String {
    with("GREETING: good")
}

/// Fails at once.
fn crashing() -> String {
    with("GREETING: bad, EXIT_AFTER: '0'")
}

fn password_of(site: &Site) -> String {
    format!("PASSWORD: {{from_file: '{}'}}", site.path("secrets/password").display())
}

/// Waits until the target has failed because of this commit, and gives what it says of that.
#[track_caller]
fn await_broken(agent: &Agent, commit: &str, recovery: &str) -> Value {
    let expected = json!({ "state": "failed", "live": false, "broken": [{ "commit": commit, "recovery": recovery }] });
    agent.await_status(expected)["broken"][0].take()
}

#[track_caller]
fn assert_says(text: &Value, words: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(words)), "{words:?} is not in {text}");
}

fn restarts(writes: &[String]) -> usize {
    writes.iter().filter(|write| write.ends_with("/restart")).count()
}
