//! A webhook is only a hint to fetch, so its payload is authenticated and never parsed.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use futures_util::StreamExt;

use super::signature::Verifier;
use crate::adapters::metrics::WebhookResult;
use crate::daemon::Daemon;
use crate::model::secret::Secret;

/// The most that GitHub and GitLab send. It is hashed as it arrives, and never held.
const MAX_BODY_BYTES: u64 = 25 * 1024 * 1024;
/// No forge waits longer for the answer.
const BODY_WITHIN: Duration = Duration::from_secs(10);

type Answer = (StatusCode, &'static str);

pub async fn receive(
    State(daemon): State<Arc<Daemon>>,
    Path(repository): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    let Some(secret) = daemon.webhook_secret(&repository) else {
        return (StatusCode::NOT_FOUND, "no such repository\n");
    };
    let verdict = match secret {
        Some(secret) => tokio::time::timeout(BODY_WITHIN, authenticate(&secret, &headers, body))
            .await
            .unwrap_or(Err((StatusCode::REQUEST_TIMEOUT, "too slow\n"))),
        None => Err((StatusCode::FORBIDDEN, "this repository has no `webhook_secret`, so it takes no webhooks\n")),
    };
    daemon
        .services
        .metrics
        .webhook(&repository, if verdict.is_ok() { WebhookResult::Accepted } else { WebhookResult::Refused });
    match verdict {
        Ok(()) => {
            daemon.webhook(&repository);
            (StatusCode::ACCEPTED, "the repository will be fetched\n")
        }
        Err(refusal) => {
            tracing::debug!(repository, reason = refusal.1.trim(), "webhook refused");
            refusal
        }
    }
}

async fn authenticate(secret: &Secret, headers: &HeaderMap, body: Body) -> Result<(), Answer> {
    const TOO_LARGE: Answer = (StatusCode::PAYLOAD_TOO_LARGE, "the limit is 25 MiB\n");
    const UNSIGNED: Answer = (StatusCode::UNAUTHORIZED, "the signature or token is missing or wrong\n");
    if body.size_hint().lower() > MAX_BODY_BYTES {
        return Err(TOO_LARGE);
    }
    let mut verifier = Verifier::new(secret, headers, chrono::Utc::now()).ok_or(UNSIGNED)?;
    let (mut chunks, mut length) = (body.into_data_stream(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| (StatusCode::BAD_REQUEST, "the body broke off\n"))?;
        length += chunk.len() as u64;
        if length > MAX_BODY_BYTES {
            return Err(TOO_LARGE);
        }
        verifier.update(&chunk);
    }
    if verifier.is_authentic() { Ok(()) } else { Err(UNSIGNED) }
}
