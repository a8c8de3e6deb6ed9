//! Real servers, through the scripts in tests/lab.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};

pub struct Lab {
    pub name: String,
    pub port: u16,
}

impl Lab {
    pub fn boot(state: &str) -> Self {
        let port = free_port();
        let lab =
            Self { name: format!("{}-{port}", std::env::var("NOUST_LAB_PREFIX").expect("run by tests/real")), port };
        lab.verb("up", &[&port.to_string(), state]);
        lab
    }

    pub fn command(&self, verb: &str, arguments: &[&str]) -> Command {
        let mut command = script("noust");
        command.args([verb, &self.name]).args(arguments);
        command
    }

    pub fn verb(&self, verb: &str, arguments: &[&str]) -> String {
        run(&mut self.command(verb, arguments))
    }

    pub fn shell(&self, line: &str) -> String {
        self.verb("exec", &["sh", "-ec", line])
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        // tests/real stops whatever is left.
        let _ = self.command("down", &[]).status();
    }
}

pub fn script(name: &str) -> Command {
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab").join(name))
}

/// Its trimmed output. It must succeed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{command:?} failed: {stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout.trim().to_owned()
}

/// One whose successor is free too. It is below the ports that the kernel hands out, so nothing takes it meanwhile.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    // Two runs on one machine each need a range of their own.
    let first: u16 = std::env::var("NOUST_TEST_PORTS").map_or(21_000, |port| port.parse().unwrap());
    // Not by binding: a child that another thread is starting would keep the listener for a moment.
    let is_free = |port| TcpStream::connect(("127.0.0.1", port)).is_err();
    std::iter::repeat_with(|| first + TAKEN.fetch_add(2, Ordering::Relaxed))
        .find(|port| is_free(*port) && is_free(port + 1))
        .unwrap()
}
