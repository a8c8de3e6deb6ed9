//! A real server, through tests/lab/noust.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use crate::api::Api;
use crate::process::output;

pub struct Lab {
    pub admin: Api,
    /// Where its nginx listens.
    pub web_url: String,
    name: String,
}

impl Lab {
    pub fn has(state: &str) -> bool {
        script().args(["has", state]).status().unwrap().success()
    }

    /// From a saved state, or fresh if that is empty. There is one at a time.
    pub fn boot(state: &str) -> Self {
        let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
        let port = (24_000..25_000).find(|port| is_free(*port) && is_free(port + 1)).unwrap();
        let name = std::env::var("NOUST_BENCH_SERVER").expect("run by tests/benchmark");
        output(script().args(["up", &name, &port.to_string(), state]));
        let token = output(script().args(["env", &name])).rsplit('=').next().unwrap().to_owned();
        let admin = Api { url: format!("http://127.0.0.1:{port}"), token };
        Self { admin, web_url: format!("http://127.0.0.1:{}", port + 1), name }
    }

    pub fn verb(&self, verb: &str, arguments: &[&str]) -> String {
        output(script().args([verb, &self.name]).args(arguments))
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        // tests/benchmark tries again.
        let _ = script().args(["down", &self.name]).status();
    }
}

fn script() -> Command {
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../lab/noust"))
}
