//! Four-eyes approvals. The server keeps the requests, so nothing about them is stored here.

use serde::Deserialize;
use serde_json::Value;

use super::write::Procedure;
use super::{Api, ApiError, Cause, Sent};
use crate::model::names::Site;
use crate::plan::Change;

#[derive(Deserialize)]
struct Reply {
    approvals: Vec<Request>,
}

#[derive(Deserialize)]
struct Request {
    id: u64,
    method: String,
    path: String,
    parameters: Value,
    state: String,
    decision_comment: Option<String>,
}

impl Api {
    /// `Ok` if the change is to be sent, with its approval if it has one; else what stands in its way.
    ///
    /// Sending a rejected call again would open a new request, so the earlier ones are read first.
    pub async fn clearance(&self, change: &Change) -> Result<Result<Option<u64>, Sent>, ApiError> {
        if !change.kind().spec().may_need_second_person {
            return Ok(Ok(None));
        }
        let Some(call) = Procedure::of(change).into_main() else { return Ok(Ok(None)) };
        let newest_first = match self.get::<Reply>(&Site::HERE, "/approvals?mine=true").await {
            Err(error) if matches!(error.cause, Cause::Forbidden | Cause::NotFound) => return Ok(Ok(None)),
            reply => reply?.approvals,
        };
        let same_call = |request: &Request| {
            request.method == call.method.as_str()
                && request.path == call.path
                && call.body.as_ref().is_some_and(|body| same_body(&request.parameters["body"], body))
        };
        let Some(request) = newest_first.into_iter().find(same_call) else { return Ok(Ok(None)) };
        Ok(match request.state.as_str() {
            "requested" => Err(Sent::Held(request.id)),
            "rejected" => Err(Sent::Rejected {
                request: request.id,
                comment: request.decision_comment.map(|text| self.clean(&text)),
            }),
            "approved" => Ok(Some(request.id)),
            _ => Ok(None),
        })
    }
}

/// The server masks the values of secret-looking keys in its copy.
fn same_body(stored: &Value, ours: &Value) -> bool {
    match (stored, ours) {
        (Value::Object(stored), Value::Object(ours)) => {
            stored.len() == ours.len()
                && stored.iter().all(|(key, value)| ours.get(key).is_some_and(|other| same_body(value, other)))
        }
        (Value::Array(stored), Value::Array(ours)) => {
            stored.len() == ours.len() && stored.iter().zip(ours).all(|(a, b)| same_body(a, b))
        }
        _ => stored == ours || stored == "***",
    }
}
