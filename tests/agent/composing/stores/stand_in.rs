//! A stand-in for Vault, in which every path holds the same `value`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::response::Response;

use super::add_to_configuration;
use crate::reporting::listener::{Listener, Request, reply, with_headers};
use crate::rig::*;

#[derive(Default)]
pub struct State {
    pub value: String,
    /// The status of every answer.
    pub trouble: Option<u16>,
    /// Those of the next reads.
    pub hiccups: VecDeque<u16>,
    /// The path of each request.
    pub requests: Vec<String>,
}

pub struct StandIn {
    pub listener: Listener,
    state: Arc<Mutex<State>>,
}

impl StandIn {
    pub fn holding(value: &str) -> Self {
        let state = Arc::new(Mutex::new(State { value: value.into(), ..State::default() }));
        let shared = state.clone();
        Self { listener: Listener::start(move |request| shared.lock().unwrap().answer(&request)), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn count(&self, path: &str) -> usize {
        self.state().requests.iter().filter(|requested| requested.contains(path)).count()
    }

    pub fn add_to(&self, site: &Site) {
        site.write("vault-token", "the-token-for-vault");
        add_to_configuration(
            site,
            &format!("vault: {{url: '{}', token: {{from_file: vault-token}}}}\n", self.listener.url),
        );
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        let path = request.uri.path();
        self.requests.push(path.into());
        let trouble = self.trouble.or_else(|| path.contains("/data/").then(|| self.hiccups.pop_front())?);
        match trouble {
            Some(status) => with_headers(reply(status, json!({ "errors": [] })), &[("location", "/active")]),
            None if path.ends_with("/login") => reply(400, json!({ "errors": ["invalid role or secret ID"] })),
            None => reply(200, json!({ "data": { "ttl": 0, "data": { "value": self.value } } })),
        }
    }
}
