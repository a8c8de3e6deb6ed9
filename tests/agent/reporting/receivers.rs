//! Stand-ins for the receivers of notifications.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::listener::{Listener, Request, reply, with_headers};
use crate::rig::*;

/// In each URL, where a chat has its password.
const PASSWORD: &str = "the-password-in-the-url";
pub const SIGNING_KEY: &str = "the-key-of-the-signature";

#[derive(Default)]
struct State {
    requests: BTreeMap<String, Vec<Request>>,
    statuses: BTreeMap<String, u16>,
}

pub struct Receivers {
    listener: Listener,
    state: Arc<Mutex<State>>,
}

impl Receivers {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let listener = Listener::start(move |request| {
            let (mut state, path) = (shared.lock().unwrap(), request.uri.path().to_owned());
            let name = path.rsplit('/').next().unwrap().to_owned();
            let status = state.statuses.get(&name).copied().unwrap_or(200);
            state.requests.entry(name).or_default().push(request);
            with_headers(reply(status, json!({ "path": path })), &[("location", "/redirected")])
        });
        Self { listener, state }
    }

    /// Each receiver is its name and its keys. One that has no `kind` takes JSON.
    pub fn configure(&self, site: &Site, targets: &[(&str, &str)], receivers: &[(&str, &str)]) {
        site.configure_targets(targets, &self.section(site, receivers));
    }

    /// For the end of the `servers` of [`Site::configure_targets`].
    pub fn section(&self, site: &Site, receivers: &[(&str, &str)]) -> String {
        site.server.issued.borrow_mut().extend([PASSWORD.into(), SIGNING_KEY.into()]);
        site.write("signing-key", SIGNING_KEY);
        let mut section = "\nnotifications:".to_owned();
        for (name, keys) in receivers {
            site.write(&format!("{name}.url"), &format!("{}/{PASSWORD}/{name}", self.listener.url));
            let kind = if keys.contains("kind:") { "" } else { "kind: json, secret: {from_file: signing-key}, " };
            section += &format!("\n  {name}: {{url: {{from_file: {name}.url}}, {kind}{keys}}}");
        }
        section
    }

    pub fn answer(&self, name: &str, status: u16) {
        self.state.lock().unwrap().statuses.insert(name.into(), status);
    }

    pub fn requests(&self, name: &str) -> Vec<Request> {
        let requests = self.state.lock().unwrap().requests.get(name).cloned().unwrap_or_default();
        requests.iter().for_each(|request| assert_no_leak(request.text(), &[]));
        requests
    }

    #[track_caller]
    pub fn await_requests(&self, name: &str, count: usize) -> Vec<Request> {
        until(|| self.requests(name), |requests| requests.len() >= count)
    }

    /// All that a JSON receiver has got must be these. Gives the last.
    #[track_caller]
    pub fn await_events(&self, name: &str, events: &str) -> Value {
        let distinct = || {
            let mut requests = self.requests(name);
            // An agent that is killed before it has the answer sends the same again.
            requests.dedup_by(|one, other| one.header("webhook-id") == other.header("webhook-id"));
            requests.iter().map(Request::json).collect::<Vec<_>>()
        };
        let notices = until(distinct, |notices| notices.len() >= events.split(' ').count());
        assert_eq!(each(&json!(notices), "event").join(" "), events, "{notices:#?}");
        notices.last().unwrap().clone()
    }
}
