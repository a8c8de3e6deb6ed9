//! Commands over HTTP.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::stream;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::listener::Peer;
use crate::api::Viewer;
use crate::api::control::{self, MAX_REQUEST_BYTES, Reply, Request};
use crate::daemon::{Daemon, Refusal};

const BODY_WITHIN: Duration = Duration::from_secs(10);
/// A proxy gives up on a silent answer, so one that takes longer begins with a line end this often.
const SILENCE: Duration = Duration::from_secs(10);
const JSON: (header::HeaderName, &str) = (header::CONTENT_TYPE, "application/json");

pub async fn description() -> impl IntoResponse {
    ([JSON], include_str!("../../../packaging/openapi.json"))
}

pub async fn receive(
    State(daemon): State<Arc<Daemon>>,
    Extension(viewer): Extension<Viewer>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let request = match read(&headers, body).await {
        Ok(request) => request,
        Err(reason) => return refuse(StatusCode::BAD_REQUEST, "usage", &reason),
    };
    let mut answer = Box::pin(control::execute(&daemon, &viewer, request));
    if let Ok(answer) = timeout(SILENCE, &mut answer).await {
        return (answer.as_ref().map_or_else(status_of, |_| StatusCode::OK), Json(as_json(answer))).into_response();
    }
    peer.awaits_a_command();
    let chunks = stream::unfold(Some(answer), async |answer| {
        let mut answer = answer?;
        Some(match timeout(SILENCE, &mut answer).await {
            Ok(done) => (Ok::<_, Infallible>(as_json(done).to_string()), None),
            Err(_) => (Ok("\n".into()), Some(answer)),
        })
    });
    ([JSON, (header::CONNECTION, "close")], [("x-accel-buffering", "no")], Body::from_stream(chunks)).into_response()
}

pub fn refuse(status: StatusCode, code: &str, message: &str) -> Response {
    (status, Json(as_json(Err(Refusal::new(code, message))))).into_response()
}

/// No form can have this type, so no other site can send it without asking first.
async fn read(headers: &HeaderMap, body: Body) -> Result<Request, String> {
    if !headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(JSON.1.as_bytes())) {
        return Err("send `Content-Type: application/json`".into());
    }
    let bytes =
        timeout(BODY_WITHIN, to_bytes(body, MAX_REQUEST_BYTES)).await.map_err(|_| "the body came too slowly")?;
    let bytes = bytes.map_err(|_| format!("the body broke off, or is past the limit of {MAX_REQUEST_BYTES} bytes"))?;
    serde_json::from_slice(&bytes).map_err(|error| format!("that is no command ({error}): see /api/openapi.json"))
}

fn as_json(answer: Result<Reply, Refusal>) -> Value {
    let (is_ok, mut body) = match answer {
        Ok(reply) => (true, json!(reply)),
        Err(Refusal { code, message }) => (false, json!({ "error": code, "message": message })),
    };
    body["ok"] = is_ok.into();
    body
}

fn status_of(refusal: &Refusal) -> StatusCode {
    match refusal.code.as_str() {
        "usage" => StatusCode::BAD_REQUEST,
        "forbidden" => StatusCode::FORBIDDEN,
        code if code.starts_with("unknown_") => StatusCode::NOT_FOUND,
        "plan_changed" | "apply_running" | "not_allowed" => StatusCode::CONFLICT,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}
