//! Calls that the server holds for a person. It keeps the requests, so nothing about them is stored here.
//!
//! A held call is an error of [`Api::call`], which no caller can take for a reply.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use super::api::Call;
use super::{Api, ApiError, Cause, NoustVersion};
use crate::model::names::Site;

/// This token's requests for approval, newest first.
#[derive(Clone, Default, Deserialize)]
pub(super) struct Requests {
    approvals: Arc<[Request]>,
}

#[derive(Deserialize)]
struct Request {
    id: u64,
    method: String,
    path: String,
    parameters: Value,
    reason: Option<String>,
    state: State,
    decision_comment: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Requested,
    Approved,
    Rejected,
    Executed,
    #[serde(other)]
    Over,
}

impl Api {
    /// For writes. Sending a rejected call again would open a new request, so the earlier ones are read first.
    ///
    /// Before Noust had an approval policy, it held only the writes that `is_as_root` tells of.
    pub async fn minding_requests(self, is_as_root: bool) -> Result<Self, ApiError> {
        if !is_as_root && !self.is_at_least(&Site::HERE, NoustVersion::WITH_APPROVAL_POLICY).await? {
            return Ok(self);
        }
        match self.get(&Site::HERE, "/approvals?mine=true").await {
            Ok(requests) => Ok(self.knowing(requests)),
            Err(error) if matches!(error.cause, Cause::Forbidden | Cause::NotFound) => Ok(self),
            Err(error) => Err(error),
        }
    }

    /// Sends the call unless that would trouble a person for nothing, and presents its approval if it has one.
    pub(super) async fn send_if_cleared(&self, call: &Call) -> Result<Vec<u8>, ApiError> {
        if let Some(permission) = call.judged_by {
            return self.ask_unless_held(call, permission).await;
        }
        match self.request_for(call) {
            Some(&Request { id, state: State::Requested, .. }) => return Err(ApiError::held(id, false)),
            Some(Request { id, state: State::Rejected, decision_comment, .. }) => {
                return Err(ApiError::rejected(*id, decision_comment.as_ref().map(|text| self.clean(text))));
            }
            _ => {}
        }
        // Only the server can tell which request is this very call, since its copies are masked.
        match self.exchange(call, None).await {
            Err(ApiError { cause: Cause::Held { request, is_approved: true }, .. }) => {
                self.exchange(call, Some(request)).await
            }
            outcome => outcome,
        }
    }

    /// An approval serves once. To make `preparation` again would keep `main` waiting behind it for ever.
    pub(super) fn has_prepared(&self, preparation: &Call, main: &Call) -> bool {
        let last_made = self
            .requests
            .approvals
            .iter()
            .find(|request| request.state == State::Executed && request.goes_to(preparation));
        last_made.zip(self.request_for(main)).is_some_and(|(earlier, later)| {
            earlier.is_for(preparation, &self.mark)
                && earlier.id < later.id
                && matches!(later.state, State::Requested | State::Approved | State::Rejected)
        })
    }

    fn request_for(&self, call: &Call) -> Option<&Request> {
        self.requests.approvals.iter().find(|request| request.is_for(call, &self.mark))
    }
}

impl Request {
    fn goes_to(&self, call: &Call) -> bool {
        self.method == call.method.as_str() && percent_decode_str(&self.path).eq(percent_decode_str(call.route()))
    }

    /// What the copy cannot tell apart, such as two restarts or two secrets, is the same only under the same `mark`.
    fn is_for(&self, call: &Call, mark: &str) -> bool {
        let has_mark = self.reason.as_ref().is_some_and(|reason| reason.ends_with(&format!("({mark})")));
        self.goes_to(call)
            && (has_mark || !call.recurs)
            && same_query(&self.parameters["query"], call)
            && call.body.as_ref().is_some_and(|body| same_body(&self.parameters["body"], body, has_mark))
    }
}

fn same_query(stored: &Value, call: &Call) -> bool {
    let mut stored: Vec<(String, String)> = Vec::deserialize(stored).unwrap_or_default();
    let mut ours: Vec<_> = url::form_urlencoded::parse(call.query().as_bytes()).into_owned().collect();
    stored.sort();
    ours.sort();
    stored == ours
}

/// The server masks the values of secret-looking keys in its copy.
fn same_body(stored: &Value, ours: &Value, trusts_masks: bool) -> bool {
    let same = |stored, ours| same_body(stored, ours, trusts_masks);
    match (stored, ours) {
        (Value::Object(stored), Value::Object(ours)) => {
            stored.len() == ours.len()
                && stored.iter().all(|(key, value)| ours.get(key).is_some_and(|other| same(value, other)))
        }
        (Value::Array(stored), Value::Array(ours)) => {
            stored.len() == ours.len() && stored.iter().zip(ours).all(|(a, b)| same(a, b))
        }
        _ => stored == ours || (trusts_masks && stored == "***"),
    }
}
