//! The daemon, on a host of its own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;

use hmac::{Hmac, KeyInit, Mac};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Output, Repository, Server, assert_no_leak, has, http, program, until};
use crate::project::{files, root};

const HOOK_SECRET: &str = "the-secret-of-the-webhook";

static SOURCES: LazyLock<String> =
    LazyLock::new(|| files(&root().join("src")).iter().filter_map(|file| fs::read_to_string(file).ok()).collect());

/// A folder with a repository, a token and a configuration. Its target is `main`.
pub struct Site<'a> {
    pub folder: TempDir,
    pub repository: Repository,
    pub server: &'a Server,
    /// Where the agent finds the server.
    pub url: String,
    /// The repository's keys.
    pub source: String,
}

impl<'a> Site<'a> {
    pub fn new(server: &'a Server) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let repository = Repository::create(folder.path().join("infra"));
        let site = Self { folder, repository, server, url: server.url.clone(), source: "url: infra, poll: 1h".into() };
        site.write("token", &server.token);
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces the file in one step, as a careful tool does.
    pub fn write(&self, name: &str, content: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path("next"), content).unwrap();
        fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    pub fn configure(&self, target: &str) {
        self.configure_targets(&[("main", target)], "");
    }

    /// A target follows `main` on the server `prod` unless its keys say otherwise. `servers` are further ones.
    pub fn configure_targets(&self, targets: &[(&str, &str)], servers: &str) {
        let target = |(name, keys): &(&str, &str)| {
            let branch = if ["tag:", "semver:", "commit:"].iter().any(|key| keys.contains(key))
                || self.source.contains("directory")
            {
                ""
            } else {
                "branch: main, "
            };
            format!(
                "  {name}: {{<<: {{{branch}repository: infra, server: prod, retry: 20ms, verify: {{for: 10ms}}, secrets: {{env: [SECRET]}}}}, {keys}}}\n"
            )
        };
        let repositories =
            format!("repositories:\n  infra: {{{}, webhook_secret: {{from_env: HOOK_SECRET}}}}\n", self.source);
        let servers = format!("servers:\n  prod: {{url: '{}', token: {{from_file: token}}}}\n  {servers}\n", self.url);
        let targets: String = targets.iter().map(target).collect();
        self.write(
            "config.yaml",
            &format!("version: 1\nlisten: 127.0.0.1:0\nstate_dir: state\n{repositories}{servers}targets:\n{targets}"),
        );
    }

    /// To the configuration as it has been written.
    pub fn add_repository(&self, name: &str, keys: &str) {
        let entry = format!("repositories:\n  {name}: {{{keys}, webhook_secret: {{from_env: HOOK_SECRET}}}}\n");
        self.write(
            "config.yaml",
            &fs::read_to_string(self.path("config.yaml")).unwrap().replace("repositories:\n", &entry),
        );
    }

    /// Adds a top-level key to the configuration as it has been written.
    pub fn add_section(&self, yaml: &str) {
        self.write("config.yaml", &format!("{}{yaml}\n", fs::read_to_string(self.path("config.yaml")).unwrap()));
    }

    /// The entry of the server `second`, for [`Self::configure_targets`].
    pub fn second_server(&self, server: &Server) -> String {
        self.write("second-token", &server.token);
        format!("second: {{url: '{}', token: {{from_file: second-token}}}}", server.url)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = program(self.folder.path());
        command.env("HOOK_SECRET", HOOK_SECRET).args(line.split_whitespace());
        command
    }

    /// A command that takes the configuration.
    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        Output::of(&mut self.command(&format!("{line} --config config.yaml")), &self.server.issued.borrow())
    }

    pub fn start(&self) -> Agent<'_> {
        let mut command = self.command("run --config config.yaml");
        if self.path("clock").exists() {
            let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
            assert!(Path::new(&library).exists(), "install libfaketime");
            command.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", self.path("clock"));
            command.envs(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"].map(|name| (name, "1")));
        }
        self.spawn(&mut command)
    }

    /// Sets the clock of this host, which takes libfaketime. The first call must come before the agent starts.
    pub fn set_clock(&self, hours_off: i32) {
        self.write("clock", &format!("{hours_off:+}h\n"));
    }

    /// Commits the manifest, starts an agent with these keys, and waits until it is in sync.
    #[track_caller]
    pub fn settled(&self, manifest: &str, target: &str) -> Agent<'_> {
        let commit = self.repository.commit(manifest);
        self.configure(target);
        let agent = self.start();
        agent.await_live(&commit);
        agent
    }

    pub fn spawn(&self, command: &mut Command) -> Agent<'_> {
        let log = self.path("agent.log");
        let child = command
            .args(["--log-format", "json", "--log-level", "debug"])
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut agent = Agent { site: self, child, log, url: String::new(), client: http() };
        let address = until(
            || (agent.events("listening"), agent.child.try_wait().unwrap()),
            |(found, ended)| !found.is_empty() || ended.is_some(),
        )
        .0;
        agent.url = format!(
            "http://{}",
            address.first().unwrap_or_else(|| panic!("{}", agent.log()))["address"].as_str().unwrap()
        );
        agent
    }
}

pub struct Agent<'a> {
    site: &'a Site<'a>,
    pub child: Child,
    log: PathBuf,
    pub url: String,
    pub client: reqwest::blocking::Client,
}

impl Agent<'_> {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The log's records with this message, which must be one that the program can write.
    #[track_caller]
    pub fn events(&self, message: &str) -> Vec<Value> {
        assert!(SOURCES.contains(&format!("{message:?}")), "the program never logs {message:?}");
        self.log()
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|event| event["message"] == message)
            .collect()
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> String {
        let text =
            self.client.get(format!("{}{route}", self.url)).send().unwrap().error_for_status().unwrap().text().unwrap();
        assert_no_leak(&text, &self.site.server.issued.borrow());
        text
    }

    #[track_caller]
    pub fn status_of(&self, target: &str) -> Value {
        let Some(status) = self.find_status(target) else { panic!("the agent has no target {target}") };
        status
    }

    fn find_status(&self, target: &str) -> Option<Value> {
        let all: Value = serde_json::from_str(&self.get("/api/status")).unwrap();
        all["targets"].as_array().unwrap().iter().find(|status| status["name"] == target).cloned()
    }

    /// The target need not exist yet.
    #[track_caller]
    pub fn await_target(&self, target: &str, expected: Value) -> Value {
        until(|| self.find_status(target), |status| status.as_ref().is_some_and(|status| has(status, &expected)))
            .unwrap()
    }

    #[track_caller]
    pub fn await_status(&self, expected: Value) -> Value {
        self.await_target("main", expected)
    }

    #[track_caller]
    pub fn await_live(&self, commit: &str) -> Value {
        self.await_status(json!({ "state": "in_sync", "applied": { "id": commit } }))
    }

    #[track_caller]
    pub fn await_waiting(&self, reason: &str) -> Value {
        self.await_status(json!({ "state": "waiting", "waiting": [{ "reason": reason }] }))
    }

    /// `series` is without the prefix, and has its labels in alphabetical order.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let (text, name) = (self.get("/metrics"), format!("noust_agent_{} ", series.replace('\'', "\"")));
        text.lines()
            .find_map(|line| line.strip_prefix(&name)?.parse().ok())
            .unwrap_or_else(|| panic!("no {name} in {text}"))
    }

    pub fn passes(&self) -> f64 {
        self.metric("pass_duration_seconds_count{target='main'}")
    }

    /// For showing that something does not happen. The target must check or poll often.
    pub fn await_more_passes(&self, count: u8) {
        let enough = self.passes() + f64::from(count);
        until(|| self.passes(), |passes| *passes >= enough);
    }

    pub fn webhook(&self, body: &str) -> u16 {
        self.webhook_of("infra", body)
    }

    /// As GitHub signs it.
    fn webhook_of(&self, repository: &str, body: &str) -> u16 {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(HOOK_SECRET.as_bytes())
            .unwrap()
            .chain_update(body)
            .finalize()
            .into_bytes();
        let request = self
            .client
            .post(format!("{}/hooks/{repository}", self.url))
            .header("x-hub-signature-256", format!("sha256={}", hex::encode(mac)));
        request.body(body.to_owned()).send().unwrap().status().as_u16()
    }

    pub fn announce(&self) {
        self.announce_to("infra");
    }

    pub fn announce_to(&self, repository: &str) {
        assert_eq!(self.webhook_of(repository, "{}"), 202);
    }

    /// Ends when a fetch that began after this call has, however busy the targets are.
    pub fn await_fetch(&self) {
        let fetches = || self.metric("fetches_total{repository='infra',result='success'}");
        // The first to end may have begun earlier.
        for _ in 0..2 {
            let earlier = fetches();
            self.announce();
            until(fetches, |count| *count > earlier);
        }
    }

    /// Commits the manifest and sends a webhook.
    pub fn push(&self, manifest: &str) -> String {
        let commit = self.site.repository.commit(manifest);
        self.announce();
        commit
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub const fn hook_secret() -> &'static str {
        HOOK_SECRET
    }
}

/// As by SIGKILL.
impl Drop for Agent<'_> {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        self.child.wait().unwrap();
        if std::thread::panicking() {
            return eprintln!(
                "{}",
                self.log().lines().rev().take(25).collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join("\n")
            );
        }
        let mut tokens = self.site.server.issued.borrow().clone();
        tokens.push(HOOK_SECRET.into());
        assert_no_leak(&self.log(), &tokens);
        assert!(!self.log().contains("panicked"), "{}", self.log());
        assert!(self.site.path("state").is_dir(), "there is no state to search for secrets");
        search(&self.site.path("state"), &tokens);
    }
}

fn search(folder: &Path, tokens: &[String]) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        search(&path, tokens);
        if let Some(bytes) = path.is_file().then(|| fs::read(&path).ok()).flatten() {
            assert_no_leak(&String::from_utf8_lossy(&bytes), tokens);
        }
    }
}
