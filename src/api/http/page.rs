//! The status page. It only reads: where a person must act, it shows the command.
//!
//! Its markup is in `templates/`, which escapes all text. It is made from the board and the history alone, and no
//! secret, variable value or command gets into either.

mod advice;
mod applications;
mod assets;
mod group;
mod overview;
mod ownership;
mod parts;
mod plan;
mod summary;
mod target;
mod timeline;

use std::sync::Arc;

use askama::Template;
pub use assets::routes as assets;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use chrono::{DateTime, Utc};
use parts::{Prose, Tone};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use crate::daemon::Daemon;
use crate::policy::cluster::ClusterView;

pub fn routes() -> Router<Arc<Daemon>> {
    Router::new().route("/", get(all_targets)).route("/targets/{name}", get(one_target))
}

async fn all_targets(State(daemon): State<Arc<Daemon>>, headers: HeaderMap) -> Response {
    in_turn(move || fresh(overview::render(&daemon, Utc::now()), &headers)).await
}

async fn one_target(
    State(daemon): State<Arc<Daemon>>,
    Path(name): Path<String>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    if let Some(view) = daemon.services.registry.rollout(&name).and_then(|group| group.status().view()) {
        return in_turn(move || fresh(group::render(&daemon, &view, Utc::now()), &headers)).await;
    }
    let Some(status) = name.parse().ok().and_then(|name| daemon.services.registry.status(&name)) else {
        let remedy = "The agent's configuration has no target of this name. It may have been renamed or removed.";
        return error(StatusCode::NOT_FOUND, uri.path(), "No such target", remedy);
    };
    in_turn(move || fresh(target::render(&daemon, &status, Utc::now()), &headers)).await
}

/// Off the listener's thread, so that no scrape waits for the store. One at a time, so that memory does not grow
/// with the number of viewers.
async fn in_turn(render: impl FnOnce() -> Response + Send + 'static) -> Response {
    static TURN: Semaphore = Semaphore::const_new(1);
    let turn = TURN.acquire().await;
    let rendering = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        render()
    });
    rendering.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// An open page asks every few seconds, and mostly learns that nothing has changed.
fn fresh(rendered: askama::Result<String>, headers: &HeaderMap) -> Response {
    let Ok(html) = rendered else { return StatusCode::INTERNAL_SERVER_ERROR.into_response() };
    let tag = format!("\"{}\"", hex::encode(&Sha256::digest(&html)[..16]));
    if headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        return (StatusCode::NOT_MODIFIED, [(header::ETAG, tag)]).into_response();
    }
    // These reorder what follows them, so a commit could use them to make a value read as another.
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    ([(header::ETAG, tag)], Html(html.replace(reorders, "\u{fffd}"))).into_response()
}

/// What every page has around its content.
struct Frame {
    /// The way back to `/`. Links are relative, so that a proxy may serve the page under a path.
    root: &'static str,
    title: String,
    tone: Tone,
    /// `None` for a page that says nothing of the targets.
    as_of: Option<DateTime<Utc>>,
    is_configuration_refused: bool,
    cluster: Option<ClusterView>,
}

impl Frame {
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

#[derive(Template)]
#[template(path = "error.html", whitespace = "minimize")]
struct ErrorPage {
    frame: Frame,
    remedy: Prose,
}

pub fn error(status: StatusCode, path: &str, title: &'static str, remedy: &'static str) -> Response {
    let root = if path == "/" { "./" } else { "../" };
    let frame = Frame {
        root,
        title: title.into(),
        tone: Tone::Unknown,
        as_of: None,
        is_configuration_refused: false,
        cluster: None,
    };
    let html = ErrorPage { frame, remedy: remedy.into() }.render();
    (status, Html(html.unwrap_or_else(|_| title.into()))).into_response()
}
