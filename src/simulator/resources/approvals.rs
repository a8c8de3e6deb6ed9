//! Calls that wait for a second person.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Value, json};
use url::form_urlencoded;

use crate::simulator::clock::Instant;
use crate::simulator::rules::secrecy::{self, MASK};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /approvals", "self", list),
    Route::new("GET /approvals/policy", "self", policy),
    Route::new("GET /approvals/{id}", "self", show),
];

const MOST_PENDING: usize = 20;
const TIME_TO_EXECUTE: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Requested,
    Approved,
    Rejected,
    Executed,
}

struct Approval {
    id: u64,
    call: Call,
    state: State,
    created_at: Instant,
    execute_by: Option<Instant>,
}

impl Approval {
    fn belongs_to(&self, call: &Call) -> bool {
        self.call.caller.name == call.caller.name
    }

    /// The order of the body's keys and the reason are no part of a call's identity.
    fn covers(&self, call: &Call) -> bool {
        let held = &self.call;
        self.belongs_to(call)
            && (&held.method, &held.path, &held.query, &held.body)
                == (&call.method, &call.path, &call.query, &call.body)
    }

    fn describe(&self, asker: &Call) -> Value {
        let Call { method, path, query, body, caller, .. } = &self.call;
        let query: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
        json!({
            "id": self.id,
            "action": "root_equivalent",
            "method": method.as_str(),
            "path": path,
            "parameters": { "method": method.as_str(), "path": path, "query": query, "body": redact(body) },
            "reason": self.call.header("x-noust-reason").map(|text| percent_decode_str(text).decode_utf8_lossy()),
            "state": self.state,
            "requester": { "kind": "token", "id": caller.name, "name": caller.actor() },
            "created_at": self.created_at.epoch_secs(),
            "decision_comment": null,
            "execute_by": self.execute_by.map(Instant::epoch_secs),
            "mine": self.belongs_to(asker),
            "can_decide": false,
        })
    }

    fn waiting(&self) -> Refusal {
        Refusal::new(202, "approval_required", format!("Nothing was done: request {} needs a second person", self.id))
            .field("approval", self.id)
            .field("state", if self.state == State::Approved { "approved" } else { "requested" })
            .header("location", format!("/api/approvals/{}", self.id))
            .header("x-noust-approval-request", self.id)
    }
}

#[derive(Default)]
pub struct Approvals {
    pub enabled: bool,
    requests: Vec<Approval>,
}

impl Approvals {
    /// Lets the call through only if it presents its approval, which is then spent. The body is not validated first.
    pub fn admit(&mut self, call: &Call) -> Result<(), Refusal> {
        if call.caller.is_approved {
            return Ok(());
        }
        let Some(id) = call.header("x-noust-approval") else { return Err(self.hold(call)) };
        let approval = self.find(id)?;
        let code = match approval.state {
            _ if !approval.covers(call) => "approval_mismatch",
            State::Requested => "approval_pending",
            State::Rejected => "approval_rejected",
            State::Executed => "approval_used",
            State::Approved => {
                approval.state = State::Executed;
                return Ok(());
            }
        };
        Err(Refusal::new(409, code, format!("Request {id} does not allow this call now")))
    }

    /// Whether there was such a request to decide.
    pub fn decide(&mut self, id: u64, approved: bool) -> bool {
        let mut waiting = self.requests.iter_mut().filter(|approval| approval.state == State::Requested);
        let Some(approval) = waiting.find(|approval| approval.id == id) else { return false };
        approval.state = if approved { State::Approved } else { State::Rejected };
        approval.execute_by = approved.then(|| Instant::now().plus(TIME_TO_EXECUTE));
        true
    }

    /// The same call finds its open request again. After a rejection it opens a new one.
    fn hold(&mut self, call: &Call) -> Refusal {
        let mut open = self.requests.iter().filter(|held| matches!(held.state, State::Requested | State::Approved));
        if let Some(approval) = open.find(|approval| approval.covers(call)) {
            return approval.waiting();
        }
        if self.pending().filter(|approval| approval.belongs_to(call)).count() >= MOST_PENDING {
            return Refusal::new(429, "approval_limit", "Too many of this token's requests are waiting");
        }
        let (id, created_at) = (self.requests.len() as u64 + 1, Instant::now());
        let approval = Approval { id, call: call.clone(), state: State::Requested, created_at, execute_by: None };
        self.requests.push_mut(approval).waiting()
    }

    fn pending(&self) -> impl Iterator<Item = &Approval> {
        self.requests.iter().filter(|approval| approval.state == State::Requested)
    }

    fn find(&mut self, id: &str) -> Result<&mut Approval, Refusal> {
        let found = self.requests.iter_mut().find(|approval| id.parse() == Ok(approval.id));
        found.ok_or_else(|| Refusal::new(404, "approval_not_found", format!("There is no request {id}")))
    }
}

/// Hides values by their key alone, so a password inside a command stays readable.
fn redact(value: &Value) -> Value {
    let is_hidden = |key: &str, value: &Value| secrecy::is_secret_name(key) && !value.is_null() && value != "";
    match value {
        Value::Object(fields) => (fields.iter())
            .map(|(key, value)| (key.clone(), if is_hidden(key, value) { MASK.into() } else { redact(value) }))
            .collect(),
        Value::Array(items) => items.iter().map(redact).collect(),
        scalar => scalar.clone(),
    }
}

fn list(server: &mut Server, call: &Call) -> Outcome {
    let (only_mine, state) = (call.flag("mine")?, call.query::<String>("state")?);
    let approvals: Vec<_> = (server.approvals.requests.iter().rev())
        .filter(|approval| !only_mine || approval.belongs_to(call))
        .map(|approval| approval.describe(call))
        .filter(|approval| state.as_ref().is_none_or(|state| approval["state"] == *state))
        .collect();
    Reply::ok(json!({ "approvals": approvals, "pending": server.approvals.pending().count() }))
}

fn policy(server: &mut Server, _: &Call) -> Outcome {
    let enabled = server.approvals.enabled;
    Reply::ok(json!({ "enabled": enabled, "request_hours": 24.0, "execute_minutes": 30.0, "reason_required": false }))
}

fn show(server: &mut Server, call: &Call) -> Outcome {
    Reply::ok(server.approvals.find(call.parameter("id"))?.describe(call))
}
