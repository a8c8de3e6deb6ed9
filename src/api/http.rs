//! The HTTP listeners. Only an operator can change anything here: the most that another caller can cause is a fetch.

mod access;
mod commands;
mod listener;
mod page;
mod signature;
mod webhook;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router, middleware};
use futures_util::stream;
pub use listener::Listeners;
use serde_json::json;
#[cfg(any(test, fuzzing))]
pub use signature::Verifier;

use super::Viewer;
use crate::daemon::Daemon;
use crate::policy::target::Status;

/// `bound` is where they are served, which a reload does not change.
fn monitoring(daemon: &Arc<Daemon>, bound: SocketAddr) -> Router<Arc<Daemon>> {
    let gate = Arc::new(access::Gate::new(daemon.clone(), bound.ip()));
    let for_viewers = page::routes()
        .route("/api/status", get(status))
        .route(access::COMMANDS, post(commands::receive))
        .route("/api/openapi.json", get(commands::description))
        .route_layer(middleware::from_fn_with_state(gate.clone(), access::guard))
        .merge(access::session_routes(gate))
        .merge(page::assets())
        .route_layer(middleware::map_response(access::confine));
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .merge(for_viewers)
}

fn hooks() -> Router<Arc<Daemon>> {
    Router::new().route("/hooks/{repository}", post(webhook::receive))
}

/// Ready means that it can answer for the targets, and is not stopping. How the targets are is for the metrics to say.
async fn readiness(State(daemon): State<Arc<Daemon>>) -> impl IntoResponse {
    if daemon.stop.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else if daemon.cluster_view().is_some_and(|view| !view.is_connected()) {
        (StatusCode::SERVICE_UNAVAILABLE, "cannot reach the database\n")
    } else {
        (StatusCode::OK, "ready\n")
    }
}

async fn metrics(State(daemon): State<Arc<Daemon>>) -> Response {
    let registry = &daemon.services.registry;
    match daemon.services.metrics.render(registry.statuses(), registry.group_statuses(), daemon.cluster_view().as_ref())
    {
        Ok(pieces) => (
            [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            Body::from_stream(stream::iter(pieces)),
        )
            .into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

async fn status(State(daemon): State<Arc<Daemon>>, Extension(viewer): Extension<Viewer>) -> impl IntoResponse {
    let registry = &daemon.services.registry;
    let (statuses, mut groups) = (registry.statuses(), registry.group_views());
    groups.retain(|group| viewer.sees(&group.name));
    let targets: Vec<_> =
        statuses.iter().filter(|status| viewer.sees(&status.identity.name)).map(Status::view).collect();
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "targets": targets,
        "groups": groups,
        "refused_configuration": daemon.refused_configuration().filter(|_| viewer.sees_all()),
        "cluster": daemon.cluster_view(),
    }))
}
