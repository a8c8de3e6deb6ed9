//! What the scenarios stand on: servers, repositories, the program, and waiting.

mod agent;
mod lab;
mod postgres;
mod program;
mod prometheus;
mod proxy;
mod repository;
mod server;
mod service;
mod tests;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub use agent::{Agent, Site};
pub use lab::{free_port, run, script};
pub use noust_simulator::{Effect, Fault, TokenKind, Verdict};
pub use postgres::Postgres;
pub use program::{Manifest, Output, program};
pub use prometheus::{Alertmanager, Prometheus, RULES};
pub use proxy::{Mischief, Proxy};
pub use repository::Repository;
pub use serde_json::{Value, json};
pub use server::{Backend, Server};
pub use service::Service;

/// Stands for a secret. Every output, log, metric and state file of every scenario is searched for it.
pub const MARKER: &str = "marker-5ecret-0f-the-test";
pub const HELLO: &str = "source: 'git://127.0.0.1/hello.git', ssl: false";
pub const SITE: &str = "source: 'git://127.0.0.1/site.git', ssl: false";

/// Only a failing scenario waits this long.
const PATIENCE: Duration = Duration::from_secs(150);

/// Looks until what it sees is as wanted, and gives that.
#[track_caller]
pub fn until<T: Debug>(mut look: impl FnMut() -> T, wanted: impl Fn(&T) -> bool) -> T {
    let started = Instant::now();
    let patience =
        std::env::var("NOUST_TEST_PATIENCE").map_or(PATIENCE, |seconds| Duration::from_secs(seconds.parse().unwrap()));
    loop {
        let seen = look();
        if wanted(&seen) {
            return seen;
        }
        assert!(started.elapsed() < patience, "gave up waiting; last seen: {seen:?}");
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(250)));
    }
}

/// How many seeded rounds to play. A thorough run plays the same ones first, and then more.
pub fn rounds_of<T>(quick: T, thorough: T) -> T {
    if std::env::var_os("NOUST_TEST_THOROUGH").is_some_and(|value| !value.is_empty()) { thorough } else { quick }
}

/// A manifest whose one application is `hello.test`, with these fields.
pub fn hello(fields: &str) -> String {
    format!("applications:\n  - {{domain: hello.test, ssl: false, {fields}}}\n")
}

pub fn greeting(text: &str) -> String {
    hello(&format!("env: {{GREETING: {text}}}"))
}

pub fn http() -> reqwest::blocking::Client {
    reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .timeout(PATIENCE)
        .pool_max_idle_per_host(0)
        .build()
        .unwrap()
}

#[track_caller]
pub fn assert_no_leak(text: &str, tokens: &[String]) {
    for secret in tokens.iter().map(String::as_str).chain([MARKER]) {
        assert!(!text.contains(secret), "a secret has leaked into: {text}");
    }
}

/// Asserts that `actual` has all that `expected` has.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    assert!(has(actual, &expected), "expected {expected:#}\nwithin {actual:#}");
}

/// Whether `actual` has all that `expected` has. A key that is missing is not `null`, and a list is matched whole.
pub fn has(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => {
            expected.iter().all(|(key, value)| actual.get(key).is_some_and(|found| has(found, value)))
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| has(a, b))
        }
        _ => actual == expected,
    }
}

/// One field of each item. It must be a list, and each item must have that field as text.
#[track_caller]
pub fn each(list: &Value, field: &str) -> Vec<String> {
    let Some(items) = list.as_array() else { panic!("expected a list, found {list:#}") };
    let Some(texts) = items.iter().map(|item| item[field].as_str().map(String::from)).collect() else {
        panic!("an item has no text as `{field}`: {list:#}")
    };
    texts
}
