//! A daemon on another host, as an operator reaches it.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap};
use serde_json::Value;

use super::{Reply, Request};
use crate::adapters::http_client;
use crate::daemon::Refusal;
use crate::model::secret::Secret;
use crate::policy::messages::WebUrl;

const CONNECT_WITHIN: Duration = Duration::from_secs(10);

pub struct Remote {
    route: String,
    client: reqwest::blocking::Client,
}

impl Remote {
    /// `address` is that of its page. `authorities`, in PEM, replace the system's.
    pub fn new(address: &WebUrl, token: &Secret, authorities: Option<&[u8]>) -> Result<Self, String> {
        let headers = HeaderMap::from_iter([(AUTHORIZATION, http_client::bearer(token)?)]);
        let builder = http_client::builder(&address.origin, authorities, |builder| builder.default_headers(headers))?;
        let client = reqwest::blocking::ClientBuilder::from(builder).connect_timeout(CONNECT_WITHIN).build();
        let route = format!("{}{}/api/commands", address.origin, address.url.path().trim_end_matches('/'));
        Ok(Self { route, client: client.map_err(http_client::unusable)? })
    }

    pub(super) fn send(&self, request: &Request, patience: Duration) -> Result<Reply, Refusal> {
        let lost = |error: reqwest::Error| {
            let (is_unsent, cause) = (error.is_connect(), http_client::root_cause(&error.without_url()));
            let message = match is_unsent {
                true => format!("cannot reach the agent at {}: {cause}", self.route),
                false => format!("the agent did not answer ({cause}): see `status` for what came of it"),
            };
            Refusal::new("not_running", message)
        };
        let response = self.client.post(&self.route).json(request).timeout(patience).send().map_err(lost)?;
        let status = response.status();
        let body: Value = serde_json::from_slice(&response.bytes().map_err(lost)?).unwrap_or_default();
        let foreign = || {
            let remedy = "give the address of the page of an agent that has `operators`, with no sign-in before it";
            Refusal::new("not_running", format!("{} answered {status}, and not as an agent does: {remedy}", self.route))
        };
        match (body["ok"].as_bool(), body["error"].as_str(), body["message"].as_str()) {
            (Some(true), ..) => serde_json::from_value(body).map_err(|_| foreign()),
            (_, Some(code), Some(message)) => Err(Refusal::new(code, message)),
            _ => Err(foreign()),
        }
    }
}
