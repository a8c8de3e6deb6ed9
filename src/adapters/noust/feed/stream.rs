//! The event stream: prompt, open to any token, and silent about all but applications.

use std::time::Duration;

use reqwest::{Method, Response};
use serde::Deserialize;
use tokio::time::timeout;

use super::Follower;
use crate::adapters::noust::event_stream::{Event, EventParser, TooLong};
use crate::adapters::noust::{ApiError, Cause};
use crate::model::names::Domain;
use crate::plan::Invalidation;

/// The server sends a heartbeat every 25 seconds.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// Events of the machine's figures in a row: about two minutes of them.
const QUIET_AFTER: usize = 80;

#[derive(Deserialize)]
struct ApplicationEvent {
    domain: String,
    status: Option<String>,
}

impl Follower {
    pub(super) async fn open_stream(&self) -> Result<Response, ApiError> {
        let client = &self.api.client;
        let opening = client.attempt(client.request(Method::GET, "/events"), true, async |response| Ok(response));
        let opened = timeout(LONGEST_SILENCE, opening).await;
        opened.unwrap_or_else(|_| Err(ApiError::new(Cause::Unreachable, "the event stream did not open")))
    }

    pub(super) async fn follow_stream_until_quiet(&self, response: &mut Response) -> Result<(), ApiError> {
        let broken = |reason: &str| ApiError::new(Cause::Interrupted, format!("the event stream {reason}"));
        let (mut parser, mut figures_in_a_row) = (EventParser::default(), 0);
        while figures_in_a_row < QUIET_AFTER || !parser.is_between_events() {
            let chunk = timeout(LONGEST_SILENCE, response.chunk()).await.map_err(|_| broken("fell silent"))?;
            let (chunk, mut events) = (chunk.ok().flatten().ok_or_else(|| broken("ended"))?, Vec::new());
            parser.push(&chunk, &mut events).map_err(|TooLong| broken("sent too long an event"))?;
            for Event { name, data } in events {
                let figures_before = std::mem::take(&mut figures_in_a_row);
                match name.as_str() {
                    "metrics" | "machine" => figures_in_a_row = figures_before + 1,
                    // The end of a job or an operation is also told as an event of its application.
                    "job" | "operation" | "state" | "notice" => {}
                    "app" => self.take_application(&data),
                    other => self.tell_puzzle(other),
                }
            }
        }
        Ok(())
    }

    fn take_application(&self, data: &[u8]) {
        let event = serde_json::from_slice::<ApplicationEvent>(data).ok();
        match event.and_then(|event| Some((event.domain.parse::<Domain>().ok()?, event.status))) {
            Some((_, Some(status))) if status == "deploying" => {}
            Some((domain, _)) if self.api.client.own_events.take_echo(&domain) => {}
            Some((domain, _)) => self.tell([Invalidation::Application(self.site.clone(), domain)]),
            None => self.tell_puzzle("an event of no application"),
        }
    }
}
