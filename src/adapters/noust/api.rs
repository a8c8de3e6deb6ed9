//! Calls on behalf of one pass: JSON both ways, marked for the audit trail, with errors scrubbed.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::approvals::Requests;
use super::client::RequestPolicy;
use super::{ApiError, Cause, Client};
use crate::model::names::Site;
use crate::model::secret::Scrubber;
use crate::plan::Desired;

/// Marks our reads in the audit log, where a person would otherwise take them for changes.
pub(super) const READ_MARK: &str = "noust-agent-read";

/// Longer than any explanation; a job's error can hold a whole journal.
const MAX_MESSAGE_CHARS: usize = 4000;

#[derive(Clone)]
pub struct Api {
    pub client: Arc<Client>,
    /// Whose values the server may quote.
    desired: Option<Arc<Desired>>,
    /// Built at the first message: most passes have none.
    scrubber: OnceLock<Arc<Scrubber>>,
    /// What the writes come from, such as `git-<commit>`.
    pub(super) mark: String,
    /// For whoever is asked to approve a write.
    reason: Option<String>,
    pub(super) background: bool,
    patient: bool,
    pub(super) requests: Requests,
}

pub(super) struct Call {
    pub method: Method,
    pub path: String,
    pub body: Option<Value>,
    /// Sent as it is, in place of JSON.
    pub bytes: Option<Vec<u8>>,
    pub writes: bool,
    pub repeatable: bool,
    /// Of a question: the permission by which the server's approval policy would hold it.
    pub judged_by: Option<&'static str>,
    /// The very same call serves one change after another, as a restart does.
    pub recurs: bool,
    /// The reply grows with the server. A connection keeps a buffer of that size, so it is not used again.
    pub is_bulky: bool,
}

impl Call {
    pub fn get(site: &Site, route: &str) -> Self {
        let path = match site.node() {
            Some(node) => format!("/api/nodes/{node}/api{route}"),
            None => format!("/api{route}"),
        };
        Self {
            method: Method::GET,
            path,
            body: None,
            bytes: None,
            writes: false,
            repeatable: true,
            judged_by: None,
            recurs: false,
            is_bulky: false,
        }
    }

    /// Has a body, and changes nothing.
    pub fn question(method: Method, site: &Site, route: &str, body: Value) -> Self {
        Self { method, body: Some(body), ..Self::get(site, route) }
    }

    /// A question on a route that can also change something, and takes `permission` for that.
    pub fn dry_run(permission: &'static str, method: Method, site: &Site, route: &str, body: Value) -> Self {
        Self { judged_by: Some(permission), ..Self::question(method, site, route, body) }
    }

    pub fn write(method: Method, site: &Site, route: &str, body: Value) -> Self {
        Self {
            writes: true,
            repeatable: false,
            recurs: body == serde_json::json!({}),
            ..Self::question(method, site, route, body)
        }
    }

    /// Without its query, as the audit log has it.
    pub fn route(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }

    pub fn query(&self) -> &str {
        self.path.split_once('?').map_or("", |(_, query)| query)
    }

    fn decode<T: DeserializeOwned>(&self, reply: &[u8]) -> Result<T, ApiError> {
        // The decoder's own message would quote the value that it choked on.
        serde_json::from_slice(reply).map_err(|error| {
            let (method, path, column) = (&self.method, &self.path, error.column());
            let message = format!("the reply to {method} {path} is not what Noust 4 sends (at character {column}): is this a Noust console?");
            ApiError::new(Cause::Interrupted, message)
        })
    }

    /// The application of which the event stream will tell because of this call.
    pub fn echoing_application(&self) -> Option<&str> {
        let words: Vec<_> =
            self.route().strip_prefix("/api/").filter(|_| self.method != Method::GET)?.split('/').collect();
        match words.as_slice() {
            ["apps"] => self.body.as_ref()?["domain"].as_str(),
            // A database job is the one kind whose end is not told.
            ["apps", _, "databases"] | ["apps", _, "databases", "link"] | ["apps", _, "databases", _, _] => None,
            ["apps", domain, ..] => Some(domain),
            _ => None,
        }
    }
}

impl Api {
    pub fn new(client: Arc<Client>, desired: Arc<Desired>, mark: String) -> Self {
        Self { desired: Some(desired), mark, ..Self::reading(client) }
    }

    /// For calls that send no value of a manifest.
    pub fn reading(client: Arc<Client>) -> Self {
        Self {
            client,
            desired: None,
            scrubber: OnceLock::new(),
            mark: READ_MARK.into(),
            reason: None,
            background: false,
            patient: true,
            requests: Requests::default(),
        }
    }

    /// For writes that send no value of a manifest.
    pub fn marked(client: Arc<Client>, mark: String) -> Self {
        Self { mark, ..Self::reading(client) }
    }

    pub fn because(self, reason: Option<String>) -> Self {
        Self { reason, ..self }
    }

    /// For reads that nobody is waiting for.
    pub fn in_background(self, background: bool) -> Self {
        Self { background, ..self }
    }

    /// An impatient one hands a pause to its caller, who may no longer want the call after it.
    pub fn patient(self, patient: bool) -> Self {
        Self { patient, ..self }
    }

    pub(super) fn knowing(self, requests: Requests) -> Self {
        Self { requests, ..self }
    }

    /// Makes text from the server fit to show.
    pub(super) fn clean(&self, text: &str) -> String {
        self.scrub(text.trim()).chars().take(MAX_MESSAGE_CHARS).collect()
    }

    pub(super) fn scrub(&self, text: &str) -> String {
        let build = || {
            let mut scrubber = self.desired.as_ref().map(|desired| desired.scrubber()).unwrap_or_default();
            scrubber.hide(&self.client.endpoint.token);
            Arc::new(scrubber)
        };
        self.client.revealed.lock().scrub(&self.scrubber.get_or_init(build).scrub(text))
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, site: &Site, route: &str) -> Result<T, ApiError> {
        self.fetch(Call::get(site, route)).await
    }

    /// For a list with an entry for each application.
    pub(super) async fn get_all<T: DeserializeOwned>(&self, site: &Site, route: &str) -> Result<T, ApiError> {
        self.fetch(Call { is_bulky: true, ..Call::get(site, route) }).await
    }

    /// No GET needs approval.
    async fn fetch<T: DeserializeOwned>(&self, call: Call) -> Result<T, ApiError> {
        call.decode(&self.exchange(&call, None).await?)
    }

    pub(super) async fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T, ApiError> {
        call.decode(&self.send_if_cleared(call).await?)
    }

    /// `approval` is the request that was approved for this very call.
    pub(super) async fn exchange(&self, call: &Call, approval: Option<u64>) -> Result<Vec<u8>, ApiError> {
        let mark = if call.writes { &self.mark } else { READ_MARK };
        let attempt = Mutex::new(None);
        let request = || {
            // A GET leaves no event and no record of a change. A request that is built again has failed before.
            *attempt.lock() = (call.method != Method::GET).then(|| self.client.own_events.begin(call, mark));
            let mut request = self.client.request(call.method.clone(), &call.path);
            request = request.header("x-noust-request-id", mark);
            if call.writes {
                request = request.header(
                    "x-noust-reason",
                    segment(&format!(
                        "{} ({})",
                        self.reason.as_deref().unwrap_or("noust-agent applies a manifest"),
                        self.mark
                    )),
                );
            }
            if call.is_bulky {
                request = request.header(reqwest::header::CONNECTION, "close");
            }
            if let Some(id) = approval {
                request = request.header("x-noust-approval", id);
            }
            if let Some(bytes) = &call.bytes {
                request = request.header(reqwest::header::CONTENT_TYPE, "application/octet-stream").body(bytes.clone());
            }
            if let Some(body) = &call.body { request.json(body) } else { request }
        };
        let policy = RequestPolicy { repeatable: call.repeatable, background: self.background, patient: self.patient };
        let reply = self.client.send(request, policy).await;
        let is_held = matches!(reply, Err(ApiError { cause: Cause::Held { .. }, .. }));
        // The audit log has a held call as a success, and no event tells of it.
        if let Some(attempt) = attempt.into_inner().filter(|_| reply.is_ok() || is_held) {
            attempt.succeed();
        }
        if let Some(domain) = call.echoing_application().filter(|_| is_held) {
            self.client.own_events.take_echo(domain);
        }
        reply.map_err(|error| ApiError { message: self.clean(&error.message), ..error })
    }
}

/// Text as one segment of a URL, or as a header.
pub(super) fn segment(text: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, UNSAFE).to_string()
}
