//! Deploy freezes. They stop updates and nothing else: creations, settings and restarts all go through.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::simulator::clock::Instant;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /deploy-freezes", "apps.read", list),
    Route::new("POST /deploy-freezes", "apps.deploy", create),
    Route::new("DELETE /deploy-freezes/{id}", "apps.deploy", lift),
];

pub struct Freeze {
    id: usize,
    /// None for the whole server.
    domain: Option<String>,
    reason: String,
    starts_at: Instant,
    ends_at: Option<Instant>,
    lifted_at: Option<Instant>,
}

impl Freeze {
    pub fn stops(&self, domain: &str) -> bool {
        self.starts_at.has_passed() && !self.is_over() && self.domain.as_ref().is_none_or(|frozen| frozen == domain)
    }

    fn is_over(&self) -> bool {
        self.lifted_at.is_some() || self.ends_at.is_some_and(Instant::has_passed)
    }

    fn describe(&self) -> Value {
        let state = match self.lifted_at {
            Some(_) => "lifted",
            None if self.is_over() => "ended",
            None if self.starts_at.has_passed() => "active",
            None => "scheduled",
        };
        json!({
            "id": self.id,
            "scope": self.domain.as_deref().unwrap_or("server"),
            "domain": self.domain,
            "reason": self.reason,
            "starts_at": self.starts_at,
            "ends_at": self.ends_at,
            "lifted_at": self.lifted_at,
            "state": state,
        })
    }
}

fn list(server: &mut Server, call: &Call) -> Outcome {
    let include_past = call.flag("include_past")?;
    let freezes = server.freezes.iter().rev().filter(|freeze| include_past || !freeze.is_over());
    Reply::ok(json!({ "freezes": freezes.map(Freeze::describe).collect::<Value>() }))
}

fn create(server: &mut Server, call: &Call) -> Outcome {
    #[derive(Deserialize)]
    struct Body {
        reason: String,
        domain: Option<String>,
        starts_at: Option<String>,
        ends_at: Option<String>,
        hours: Option<f64>,
    }
    let Body { reason, domain, starts_at, ends_at, hours } = call.read()?;
    if let Some(domain) = &domain {
        server.application(domain)?;
    }
    let moment = |text: String| Instant::parse(&text).ok_or_else(|| Refusal::invalid("That is not a time in UTC"));
    let starts_at = starts_at.map(moment).transpose()?.unwrap_or_else(Instant::now);
    let length = hours.and_then(|hours| Duration::try_from_secs_f64(hours * 3600.0).ok());
    let ends_at = ends_at.map(moment).transpose()?.or(length.map(|length| starts_at.plus(length)));
    let freeze = Freeze { id: server.freezes.len() + 1, domain, reason, starts_at, ends_at, lifted_at: None };
    Reply::created(server.freezes.push_mut(freeze).describe())
}

fn lift(server: &mut Server, call: &Call) -> Outcome {
    let id = call.parameter("id");
    let freeze = server.freezes.iter_mut().find(|freeze| id.parse() == Ok(freeze.id) && !freeze.is_over());
    let freeze = freeze.ok_or_else(|| Refusal::missing("freeze", id))?;
    let before = freeze.describe();
    freeze.lifted_at = Some(Instant::now());
    Reply::ok(json!({ "lifted": [before] }))
}
