//! The event stream: prompt, open to any token, and silent about all but applications.

use std::time::Duration;

use reqwest::{Method, Response};
use serde::Deserialize;
use tokio::time::timeout;

use super::Follower;
use crate::adapters::noust::{ApiError, Cause};
use crate::model::names::Domain;
use crate::plan::Invalidation;

/// The server sends a heartbeat every 25 seconds.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const MAX_LINE_BYTES: usize = 1024 * 1024;
/// Events of the machine's figures in a row: about two minutes of them.
const QUIET_AFTER: usize = 80;

#[derive(Default)]
struct Heard {
    /// The name of the event whose data comes next.
    event: String,
    figures_in_a_row: usize,
}

#[derive(Deserialize)]
struct ApplicationEvent {
    domain: String,
    status: Option<String>,
}

impl Follower {
    pub(super) async fn open_stream(&self) -> Result<Response, ApiError> {
        let client = &self.api.client;
        client.attempt(client.request(Method::GET, "/events"), true, async |response| Ok(response)).await
    }

    pub(super) async fn follow_stream_until_quiet(&self, response: &mut Response) -> Result<(), ApiError> {
        let broken = |reason: &str| ApiError::new(Cause::Interrupted, format!("the event stream {reason}"));
        let (mut line, mut heard) = (Vec::new(), Heard::default());
        // Only between two events, so that a later call can go on from there.
        while heard.figures_in_a_row < QUIET_AFTER || !line.is_empty() || !heard.event.is_empty() {
            let chunk = timeout(LONGEST_SILENCE, response.chunk()).await.map_err(|_| broken("fell silent"))?;
            let chunk = chunk.ok().flatten().ok_or_else(|| broken("ended"))?;
            for part in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(part);
                if line.len() > MAX_LINE_BYTES {
                    return Err(broken("sent too long a line"));
                }
                if line.ends_with(b"\n") {
                    self.take_line(line.trim_ascii_end(), &mut heard);
                    line.clear();
                }
            }
        }
        Ok(())
    }

    fn take_line(&self, line: &[u8], heard: &mut Heard) {
        if let Some(name) = line.strip_prefix(b"event:") {
            heard.event = String::from_utf8_lossy(name.trim_ascii()).into_owned();
        } else if let Some(data) = line.strip_prefix(b"data:") {
            let figures_before = std::mem::take(&mut heard.figures_in_a_row);
            match std::mem::take(&mut heard.event).as_str() {
                "metrics" | "machine" => heard.figures_in_a_row = figures_before + 1,
                // The end of a job is also told as an event of its application.
                "job" | "state" | "notice" => {}
                "app" => self.take_application(data),
                other => self.tell_puzzle(other),
            }
        }
    }

    fn take_application(&self, data: &[u8]) {
        let event = serde_json::from_slice::<ApplicationEvent>(data).ok();
        match event.and_then(|event| Some((event.domain.parse::<Domain>().ok()?, event.status))) {
            Some((_, Some(status))) if status == "deploying" => {}
            Some((domain, _)) if self.api.client.own_events.take(&domain) => {}
            Some((domain, _)) => self.tell([Invalidation::Application(self.site.clone(), domain)]),
            None => self.tell_puzzle("an event of no application"),
        }
    }
}
