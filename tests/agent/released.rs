//! What releases have stored, and what an agent must remember of it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::project::root;
use crate::rig::*;

pub fn path(name: &str) -> PathBuf {
    root().join("tests/agent/released").join(name)
}

/// The state folder of each release and format.
pub fn states() -> Vec<PathBuf> {
    let entries = fs::read_dir(path("")).unwrap().map(|entry| entry.unwrap().path());
    let states: Vec<_> = entries.filter(|folder| folder.join("state.db").exists()).collect();
    assert!(states.len() >= 4);
    states
}

pub fn copy_state(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for name in ["state.db", "fingerprint.key"] {
        fs::copy(from.join(name), to.join(name)).unwrap();
    }
}

/// What the agent that left a store said of it.
pub struct Expectation(Value);

impl Expectation {
    pub fn keep(folder: &Path, site: &Site, status: &Value, history: &Value) {
        let kept = ["applied", "fetched", "pin", "suspensions", "out_of_sync_since"]
            .map(|key| (key.to_owned(), status[key].clone()));
        let expected = json!({ "server": site.url, "status": Value::from_iter(kept), "history": history["history"] });
        fs::write(folder.join("expected.json"), format!("{expected:#}\n")).unwrap();
    }

    pub fn of(folder: &Path) -> Self {
        Self(serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap())
    }

    /// Configured with the server's address of then, by which the store knows it.
    pub fn site<'s>(&self, server: &'s Server) -> Site<'s> {
        let site = Site { url: self.0["server"].as_str().unwrap().into(), ..Site::new(server) };
        site.configure("apply: auto");
        site
    }

    /// The repository has no commit, so the agent has only its memory to go by, and calls no server.
    #[track_caller]
    pub fn is_met_by(&self, site: &Site) {
        let agent = site.start();
        assert_has(&agent.await_status(json!({ "problem": "repository" })), self.0["status"].clone());
        let history = site.run("history --json --limit 100").json();
        for entry in self.0["history"].as_array().unwrap() {
            assert!(history["history"].as_array().unwrap().iter().any(|found| has(found, entry)), "{entry:#}");
        }
    }
}
