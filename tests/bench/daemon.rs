//! The daemon as an operator runs it: at its default level of logging, with nothing but a reader on its log.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use tempfile::TempDir;

use crate::api::{Api, HTTP};
use crate::process::{self, Process, output};

const HOOK_SECRET: &str = "the-secret-of-the-webhook";
const LONGEST_SILENCE: Duration = Duration::from_secs(300);

/// A folder with a repository and a configuration. Its targets are `t0`, `t1` and so on.
pub struct Host {
    folder: TempDir,
}

impl Host {
    /// Each target is a server and the keys that differ from the defaults.
    pub fn new(manifest: &str, poll: &str, targets: &[(Api, String)]) -> Self {
        let host = Self { folder: tempfile::tempdir().unwrap() };
        fs::create_dir(host.path("infra")).unwrap();
        host.git("init -q -b main");
        host.commit(manifest);
        let (mut servers, mut entries) = (String::new(), String::new());
        for (index, (Api { url, token }, keys)) in targets.iter().enumerate() {
            fs::write(host.path(&format!("token{index}")), token).unwrap();
            servers += &format!("  s{index}: {{url: '{url}', token: {{from_file: token{index}}}}}\n");
            entries += &format!("  t{index}: {{repository: infra, branch: main, server: s{index}, {keys}}}\n");
        }
        let repository = format!("infra: {{url: infra, poll: {poll}, webhook_secret: {{from_env: HOOK_SECRET}}}}");
        let configuration = format!(
            "version: 1\nlisten: 127.0.0.1:0\nstate_dir: state\nrepositories:\n  {repository}\n\
             servers:\n{servers}targets:\n{entries}"
        );
        fs::write(host.path("config.yaml"), configuration).unwrap();
        host
    }

    pub fn commit(&self, manifest: &str) {
        fs::write(self.path("infra/noust-manifest.yaml"), manifest).unwrap();
        self.git("add -A");
        self.git("-c user.name=Benchmark -c user.email=benchmark@example.com commit -q -m change");
    }

    /// With no state and no git cache.
    pub fn start(&self) -> Daemon {
        if self.path("state").exists() {
            fs::remove_dir_all(self.path("state")).unwrap();
        }
        self.run("config.yaml")
    }

    /// At the same time, each with a state folder of its own and this `store`.
    pub fn start_several(&self, count: usize, store: &str) -> Vec<Daemon> {
        let shared = fs::read_to_string(self.path("config.yaml")).unwrap() + store;
        let start = |index| {
            let file = format!("config{index}.yaml");
            fs::write(self.path(&file), shared.replace("state_dir: state", &format!("state_dir: state{index}")))
                .unwrap();
            self.run(&file)
        };
        std::thread::scope(|threads| {
            let starting: Vec<_> = (0..count).map(|index| threads.spawn(move || start(index))).collect();
            starting.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }

    fn run(&self, configuration: &str) -> Daemon {
        let mut command = process::agent(self.folder.path());
        command.env("HOOK_SECRET", HOOK_SECRET).args(["run", "--config", configuration, "--log-format", "json"]);
        let (started, mut child) = (Instant::now(), command.stderr(Stdio::piped()).spawn().unwrap());
        let (lines, (sender, log)) = (BufReader::new(child.stderr.take().unwrap()).lines(), mpsc::channel());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send((Instant::now(), line)))
        });
        let log = Log(log);
        let url = format!("http://{}", log.next("listening").fields["address"].as_str().unwrap());
        Daemon { started, log, web: Web { url }, child }
    }

    pub fn state_bytes(&self) -> u64 {
        bytes_below(&self.path("state"))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn git(&self, line: &str) {
        output(process::isolated("git", &self.path("infra")).args(line.split(' ')));
    }
}

fn bytes_below(path: &Path) -> u64 {
    let below = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| bytes_below(&entry.path()));
    below.sum::<u64>() + path.metadata().ok().filter(fs::Metadata::is_file).map_or(0, |file| file.len())
}

pub struct Daemon {
    pub started: Instant,
    pub log: Log,
    pub web: Web,
    child: Child,
}

impl Daemon {
    pub fn process(&self) -> Process {
        Process(self.child.id())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Each line is read once, and has the time at which it was written.
pub struct Log(Receiver<(Instant, String)>);

pub struct Event {
    pub at: Instant,
    pub fields: Value,
}

impl Log {
    /// Waits for an event with this message, and passes over the others.
    pub fn next(&self, message: &str) -> Event {
        let mut last = String::new();
        loop {
            let Ok((at, line)) = self.0.recv_timeout(LONGEST_SILENCE) else {
                panic!("the daemon did not log {message:?}; its last line: {last}")
            };
            let fields: Value = serde_json::from_str(&line).unwrap_or_default();
            if fields["message"] == message {
                return Event { at, fields };
            }
            last = line;
        }
    }

    /// Waits for a pass that leaves a target in this state.
    pub fn reaches(&self, state: &str) -> Event {
        loop {
            let pass = self.next("pass ended");
            if pass.fields["state"] == state {
                return pass;
            }
            assert!(pass.fields["level"] != "WARN", "a pass went wrong: {}", pass.fields);
        }
    }
}

/// The daemon's HTTP listener.
pub struct Web {
    url: String,
}

impl Web {
    pub fn scrape(&self) -> String {
        HTTP.get(format!("{}/metrics", self.url)).send().unwrap().error_for_status().unwrap().text().unwrap()
    }

    /// `series` is without the prefix, and has its labels in alphabetical order and in single quotes.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let name = format!("noust_agent_{} ", series.replace('\'', "\""));
        let value = self.scrape().lines().find_map(|line| line.strip_prefix(&name)?.parse().ok());
        value.unwrap_or_else(|| panic!("there is no metric {name}"))
    }

    /// Gives what sends this webhook, signed as Gitea does it.
    pub fn webhook(&self, body: String) -> impl Fn() + Sync {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(HOOK_SECRET.as_bytes()).unwrap().chain_update(&body);
        let (url, signature) = (format!("{}/hooks/infra", self.url), hex::encode(mac.finalize().into_bytes()));
        move || {
            let request = HTTP.post(&url).header("x-gitea-signature", &signature).body(body.clone());
            assert_eq!(request.send().unwrap().status(), 202);
        }
    }
}
