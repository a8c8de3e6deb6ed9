//! The health check that a deployment must pass.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Application;
use super::unit::Program;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /apps/{domain}/health", "apps.read", show),
    Route::new("PATCH /apps/{domain}/health", "apps.manage", replace).sudo(),
];

const DEFAULT_TIMEOUT: i64 = 30;

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Probe {
    #[default]
    Http,
    Tcp,
    Command,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Health {
    pub path: Option<String>,
    pub expect: Option<String>,
    pub timeout: Option<i64>,
    pub kind: Probe,
    pub method: Option<String>,
    pub scheme: Option<String>,
    pub host: Option<String>,
    pub port: Option<u16>,
    pub command: Option<String>,
    pub service: Option<String>,
    pub interval: Option<i64>,
    pub retries: Option<i64>,
    pub start_period: Option<i64>,
}

impl Health {
    /// The check as it is stored, with `expect` in its normal form.
    pub fn checked(self) -> Result<Self, Refusal> {
        if self.path.as_ref().is_some_and(|path| !path.starts_with('/') || path.contains(char::is_whitespace)) {
            return Err(Refusal::invalid("A path starts with a slash and has no spaces").blaming("path"));
        }
        if self.timeout.is_some_and(|seconds| !(5..=600).contains(&seconds)) {
            return Err(Refusal::invalid("A timeout is 5 to 600 seconds").blaming("timeout"));
        }
        if self.interval.is_some_and(|seconds| !(1..=60).contains(&seconds)) {
            return Err(Refusal::invalid("An interval is 1 to 60 seconds").blaming("interval"));
        }
        let malformed = || Refusal::invalid("Expected statuses are codes and ranges, 100 to 599").blaming("expect");
        let expect = self.expect.as_deref().map(|text| normalise(text).ok_or_else(malformed)).transpose()?;
        Ok(Self { expect, method: self.method.map(|method| method.to_uppercase()), ..self })
    }

    /// The first good answer is enough, whatever follows. `hello` answers any method but GET with 501.
    pub fn passes(&self, program: &Program) -> bool {
        let in_time = program.listens_after.as_secs() < self.timeout.unwrap_or(DEFAULT_TIMEOUT).unsigned_abs();
        let status = if self.method.as_ref().is_none_or(|method| method == "GET") { program.status } else { 501 };
        in_time && !program.has_exited(program.listens_after) && self.expects(status)
    }

    pub fn expects(&self, status: u16) -> bool {
        let expected = self.expect.as_deref().and_then(ranges);
        expected.map_or(status < 500, |ranges| ranges.iter().any(|range| range.contains(&status)))
    }
}

fn ranges(expect: &str) -> Option<Vec<RangeInclusive<u16>>> {
    let code = |text: &str| text.trim().parse().ok().filter(|code| (100..600).contains(code));
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(code(first)?..=code(last)?).filter(|range| !range.is_empty())
    };
    expect.split(',').map(range).collect()
}

fn normalise(expect: &str) -> Option<String> {
    let items = ranges(expect)?.into_iter().map(|range| match range.into_inner() {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    });
    Some(items.collect::<Vec<_>>().join(","))
}

fn describe(application: &Application) -> Value {
    let health = &application.health;
    let mut description = json!(health);
    description["domain"] = json!(application.domain);
    description["effective_path"] = health.path.as_deref().unwrap_or("/").into();
    description["effective_timeout"] = health.timeout.unwrap_or(DEFAULT_TIMEOUT).into();
    description
}

fn show(server: &mut Server, call: &Call) -> Outcome {
    Reply::ok(describe(server.application(call.parameter("domain"))?))
}

/// Despite the method, every field that is omitted is cleared.
fn replace(server: &mut Server, call: &Call) -> Outcome {
    let health: Health = call.read()?;
    let application = server.idle_application(call.parameter("domain"))?;
    application.require_process()?;
    application.health = health.checked()?;
    Reply::ok(describe(application))
}
