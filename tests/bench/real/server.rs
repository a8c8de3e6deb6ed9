//! The real server of 200 applications, and the two clients that are compared on it.

use std::cell::RefCell;
use std::fs;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::lab::Lab;
use crate::api::{Api, Call};
use crate::process::{self, Usage, measure, output, wait_until};
use crate::statistics::Sample;
use crate::workload::Workload;

const SAVED_AS: &str = "scale-200";

#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    Agent,
    /// `noust manifest`.
    Peer,
}

pub struct Server {
    pub workload: Workload,
    pub admin: Api,
    lab: Lab,
    /// Holds the manifest.
    folder: TempDir,
    peer: String,
    /// The seconds of each plan that the peer has made.
    peer_plans: RefCell<Vec<f64>>,
}

impl Server {
    pub fn boot() -> Self {
        if !Lab::has(SAVED_AS) {
            eprintln!("Building the server, once. This takes about ten minutes.");
            let server = Self::from_state("");
            output(&mut server.command(Program::Agent, "apply m.yaml --yes", Some(&server.admin)));
            server.lab.verb("save", &[SAVED_AS]);
        }
        let server = Self::from_state(SAVED_AS);
        // Timers that were missed while it was saved all run at boot.
        wait_until(|| {
            server.shell("sleep 1; systemctl list-jobs --no-legend; pgrep -f 'noust[ ]backup' || true").is_empty()
        });
        // The first run of each program fills the server's caches and the kernel's.
        for program in [Program::Peer, Program::Agent] {
            server.plan(program, &server.new_token());
        }
        server.peer_plans.take();
        server
    }

    fn from_state(state: &str) -> Self {
        let lab = Lab::boot(state);
        let (workload, folder) = (Workload::of(200), tempfile::tempdir().unwrap());
        fs::write(folder.path().join("m.yaml"), workload.manifest()).unwrap();
        let (admin, peer) = (lab.admin.clone(), lab.verb("peer", &[]));
        Self { workload, admin, lab, folder, peer, peer_plans: RefCell::default() }
    }

    pub fn shell(&self, line: &str) -> String {
        self.lab.verb("exec", &["sh", "-ec", line])
    }

    /// Each run has one, so that the rate limit plays no part.
    pub fn new_token(&self) -> Api {
        let request = json!({ "name": format!("benchmark-{}", fastrand::u64(..)), "scope": "admin" });
        let issued = self.admin.call(&Call("POST /auth/tokens".into(), request));
        Api { token: issued["token"].as_str().unwrap().to_owned(), ..self.admin.clone() }
    }

    pub fn validate(&self, program: Program) -> Usage {
        measure(&mut self.command(program, "validate m.yaml", None))
    }

    /// It must find nothing to change.
    pub fn plan(&self, program: Program, api: &Api) -> Usage {
        let usage = measure(&mut self.command(program, "plan m.yaml --check", Some(api)));
        self.peer_plans.borrow_mut().extend((program == Program::Peer).then_some(usage.seconds));
        usage
    }

    /// The seconds of the peer's latest plans. It makes as many more as that needs.
    pub fn peer_plans(&self, count: usize) -> Sample {
        while self.peer_plans.borrow().len() < count {
            self.plan(Program::Peer, &self.new_token());
        }
        Sample::of(self.peer_plans.borrow().iter().rev().take(count), |seconds| *seconds)
    }

    fn command(&self, program: Program, line: &str, api: Option<&Api>) -> Command {
        let mut command = match program {
            Program::Agent => process::agent(self.folder.path()),
            Program::Peer => process::isolated(&self.peer, self.folder.path()),
        };
        if let Some(Api { url, token }) = api {
            command.env("NOUST_TOKEN", token).args(["--remote", url, "--token", "env:NOUST_TOKEN"]);
        }
        command.arg("manifest").args(line.split(' '));
        command
    }
}
