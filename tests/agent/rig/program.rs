//! Running the program once, in an environment of its own.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{MARKER, Server, assert_no_leak};

pub fn program(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_noust-agent"));
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", home)
        .env("SECRET", MARKER)
        .env("USER", "operator");
    command.current_dir(home).stdin(Stdio::null());
    command
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn of(command: &mut Command, tokens: &[String]) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_no_leak(&format!("{stdout}{stderr}"), tokens);
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "{text:?} is not in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }
}

/// A manifest on disk, and the server and token that it is used with.
pub struct Manifest<'a> {
    pub folder: TempDir,
    server: &'a Server,
    token: String,
}

impl<'a> Manifest<'a> {
    /// `body` is all but the version.
    pub fn new(server: &'a Server, body: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("m.yaml"), format!("version: 1\n{body}")).unwrap();
        Self { folder, server, token: server.token.clone() }
    }

    pub fn with_token(self, token: &str) -> Self {
        Self { token: token.into(), ..self }
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = program(self.folder.path());
        command.env("NOUST_REMOTE", &self.server.url).env("NOUST_TOKEN", &self.token).args(line.split_whitespace());
        command
    }

    #[track_caller]
    pub fn output(&self, command: &mut Command) -> Output {
        Output::of(command, &self.server.issued.borrow())
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        self.output(&mut self.command(line))
    }

    #[track_caller]
    pub fn plan(&self, flags: &str) -> Output {
        self.run(&format!("plan m.yaml {flags}"))
    }

    #[track_caller]
    pub fn apply(&self, flags: &str) -> Output {
        self.run(&format!("apply m.yaml --yes {flags}"))
    }

    /// Applies, and finds nothing left to do.
    #[track_caller]
    pub fn converges(&self, flags: &str) -> Value {
        let report = self.apply(&format!("--json {flags}")).exits(0).json();
        self.plan("--check").exits(0);
        report
    }

    /// Nothing can be applied, and the plan says why.
    #[track_caller]
    pub fn is_blocked(&self, reason: &str) {
        let plan = self.plan("--check --json").exits(2).says(reason).json();
        assert!(
            plan["actions"] == serde_json::json!([]) && super::each(&plan["notes"], "type").contains(&"blocked".into()),
            "{plan:#}"
        );
    }
}
