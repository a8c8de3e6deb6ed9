//! The record of one request.

use serde_json::Value;

use crate::simulator::wire::Call;

/// A request that the simulator received.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// In capitals.
    pub method: String,
    /// As sent, with `/api` and without the query.
    pub path: String,
    /// As sent, without the `?`.
    pub query: String,
    /// Null when there was none.
    pub body: Value,
    /// The header `X-Noust-Request-Id`.
    pub request_id: Option<String>,
    /// The status of the reply, even of one that was then dropped; 0 when a fault left the request unserved.
    pub status: u16,
}

impl Request {
    pub(crate) fn unanswered(call: &Call) -> Self {
        Self {
            method: call.method.to_string(),
            path: call.path.clone(),
            query: call.query.clone(),
            body: call.body.clone(),
            request_id: call.request_id().map(str::to_owned),
            status: 0,
        }
    }

    /// Whether the request asks for a change. Dry runs, previews, inspections and reveals of a secret do not.
    pub fn is_write(&self) -> bool {
        const QUESTIONS: [&str; 5] = ["/cron/preview", "/apps/inspect", "/source/plan", "/url", "/password/reveal"];
        let is_question = self.method == "POST" && QUESTIONS.iter().any(|ending| self.path.ends_with(ending));
        let is_dry_run = self.path.ends_with("/env") && self.body["dry_run"] == true;
        self.method != "GET" && !is_question && !is_dry_run
    }
}
