//! The stream of server-sent events at `/events`.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::broadcast::{self};
use tokio::time::timeout;

use crate::simulator::access::Caller;

const METRICS_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct Announcement {
    name: &'static str,
    team: Option<String>,
    data: Value,
}

pub struct Events(broadcast::Sender<Announcement>);

impl Default for Events {
    fn default() -> Self {
        Self(broadcast::Sender::new(1024))
    }
}

impl Events {
    pub fn emit(&self, name: &'static str, team: Option<&str>, data: Value) {
        // It fails only when nobody listens.
        let _ = self.0.send(Announcement { name, team: team.map(str::to_owned), data });
    }

    pub fn listeners(&self) -> usize {
        self.0.receiver_count()
    }

    pub fn subscribe(&self, caller: &Caller) -> Subscription {
        Subscription { receiver: self.0.subscribe(), caller: caller.clone() }
    }
}

pub fn figures() -> Value {
    json!({ "cpu.percent": 1.0, "load.1m": 0.1 })
}

pub struct Subscription {
    receiver: broadcast::Receiver<Announcement>,
    caller: Caller,
}

impl Subscription {
    async fn next(&mut self) -> Option<Event> {
        loop {
            let (name, data) = match timeout(METRICS_INTERVAL, self.receiver.recv()).await {
                Ok(Ok(event)) if self.caller.sees(event.team.as_deref()) => (event.name, event.data),
                Ok(Ok(_) | Err(RecvError::Lagged(_))) => continue,
                Ok(Err(RecvError::Closed)) => return None,
                Err(_quiet) => ("metrics", figures()),
            };
            return Some(Event::default().event(name).data(data.to_string()));
        }
    }
}

impl IntoResponse for Subscription {
    fn into_response(self) -> Response {
        let greeting = stream::iter([Event::default().comment("connected")]);
        let events =
            stream::unfold(self, |mut subscription| async { Some((subscription.next().await?, subscription)) });
        Sse::new(greeting.chain(events).map(Ok::<_, Infallible>)).into_response()
    }
}
