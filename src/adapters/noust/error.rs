use std::time::Duration;

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value};

/// Already scrubbed, so it may be shown and stored.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub cause: Cause,
    /// The server's `error` field, if it sent one.
    pub code: String,
    pub message: String,
    pub retry_after: Option<Duration>,
}

/// Errors by what they call for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    /// No connection was made, so nothing was done.
    Unreachable,
    /// No sound answer came. A write may or may not have happened.
    Interrupted,
    /// Turned away for now, with nothing done.
    Busy,
    /// A few more calls with this token would lock the whole host out.
    TokenRefused,
    Forbidden,
    NotFound,
    /// Understood and refused: the same call would be refused again.
    Refused,
    /// Nothing was done: a person has to approve this request first, and the call must then present it.
    Held {
        request: u64,
        is_approved: bool,
    },
    /// Nothing was done, and nobody was asked again.
    Rejected {
        request: u64,
    },
}

const NOT_ASKED: &str = "not_asked";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    error: String,
    detail: Option<String>,
    hint: Option<String>,
    fields: Option<Map<String, Value>>,
    output: Option<String>,
}

impl ApiError {
    pub(super) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, code: String::new(), message: message.into(), retry_after: None }
    }

    /// The server says that it holds a call with the status of one that it has accepted.
    pub(super) fn in_success(status: StatusCode, body: &[u8]) -> Option<Self> {
        let reply: Value = (status == StatusCode::ACCEPTED).then(|| serde_json::from_slice(body).ok())??;
        let Value::String(_) = reply["error"] else { return None };
        let (id, state) = (&reply["fields"]["approval"], &reply["fields"]["state"]);
        Some(match id.as_u64().or_else(|| id.as_str()?.parse().ok()) {
            Some(request) => Self::held(request, state == "approved"),
            None => Self::from_reply(status, body, None),
        })
    }

    pub(super) fn held(request: u64, is_approved: bool) -> Self {
        let message = format!("a second person has to approve request {request}: `noust approval approve {request}`");
        Self::new(Cause::Held { request, is_approved }, message)
    }

    pub(super) fn rejected(request: u64, comment: Option<String>) -> Self {
        let comment = comment.map(|comment| format!(" ({comment})")).unwrap_or_default();
        let remedy = "change the manifest, or do it in Noust";
        let message = format!("request {request} was rejected{comment}, and is not made again: {remedy}");
        Self::new(Cause::Rejected { request }, message)
    }

    /// Of a question that would have become a request for approval.
    pub(super) fn not_asked(permission: &str) -> Self {
        let message = format!("the server's approval policy does not let a token use {permission} alone, even to ask");
        Self { code: NOT_ASKED.into(), ..Self::new(Cause::Forbidden, message) }
    }

    pub(super) fn was_not_asked(&self) -> bool {
        self.code == NOT_ASKED
    }

    /// For a call that follows others of the same change, which have been made: a hold no longer means that nothing was.
    pub(super) fn after_a_part(self) -> Self {
        match self.cause {
            Cause::Held { .. } | Cause::Rejected { .. } => {
                Self::new(Cause::Interrupted, format!("a part was written, and for the rest {self}"))
            }
            _ => self,
        }
    }

    pub(super) fn from_reply(status: StatusCode, body: &[u8], retry_after: Option<Duration>) -> Self {
        let Reply { error: code, detail, hint, fields, output } = serde_json::from_slice(body).unwrap_or_default();
        let cause = match (status.as_u16(), code.as_str()) {
            (401, _) => Cause::TokenRefused,
            (403, _) => Cause::Forbidden,
            (404, _) => Cause::NotFound,
            (429, _) | (409, "app_busy" | "deploys_frozen" | "deploys_paused") => Cause::Busy,
            (_, "node_refused") => Cause::Refused,
            // The server answers much bad input with a 500, but then names the kind of error.
            (500, named) if named.ends_with("error") && !named.starts_with("internal") => Cause::Refused,
            (408 | 500.., _) => Cause::Interrupted,
            _ => Cause::Refused,
        };
        let fields = fields
            .into_iter()
            .flatten()
            .map(|(field, fault)| format!("{field}: {}", fault.as_str().unwrap_or("not valid")));
        let words: Vec<_> =
            detail.into_iter().chain(fields).chain(hint).chain(output).map(|part| part.trim().to_owned()).collect();
        let message = match cause {
            Cause::TokenRefused => format!(
                "the server refused the token ({status}): it is wrong, revoked, expired, or not for this address"
            ),
            _ if status.is_redirection() => format!(
                "the server answered with a redirect ({status}), which is never followed: give its final address"
            ),
            _ if words.is_empty() => format!("the server answered {status}"),
            _ => words.join("\n"),
        };
        Self { cause, code, message, retry_after }
    }

    /// Whether trying later may help.
    pub fn is_transient(&self) -> bool {
        matches!(self.cause, Cause::Unreachable | Cause::Interrupted | Cause::Busy)
    }

    /// Whether a write that ended so may have been made all the same.
    pub fn may_have_happened(&self) -> bool {
        self.cause == Cause::Interrupted
    }

    /// Whether every other call to the same site would end the same way.
    pub fn is_about_the_site(&self) -> bool {
        matches!(self.cause, Cause::Unreachable | Cause::TokenRefused)
            || matches!(
                self.code.as_str(),
                "timeout" | "locked_out" | "rate_limited" | "node_unreachable" | "node_refused"
            )
    }
}
