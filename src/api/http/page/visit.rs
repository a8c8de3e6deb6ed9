//! One request for a page: who asks, from where, and for which part.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::frame::{Failure, html, root_of};
use super::listing::Filter;
use super::parts::CommitLine;
use super::receipts::Receipts;
use crate::adapters::store::Cursor;
use crate::api::Viewer;
use crate::daemon::Daemon;
use crate::model::names::{Commit, ConfigName};
use crate::policy::rollout::GroupStatus;
use crate::policy::target::Status;

#[derive(Clone)]
pub struct Visit {
    pub daemon: Arc<Daemon>,
    pub viewer: Viewer,
    pub receipts: Arc<Receipts>,
    /// The way back to `/`. Links are relative, so that a proxy may serve the page under a path.
    pub root: String,
    pub now: DateTime<Utc>,
    pub wishes: Wishes,
    /// Where the timeline begins.
    pub before: Option<Cursor>,
    /// Of the page that the browser has already.
    known_tag: Option<HeaderValue>,
}

/// The parameters of a page's address.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Wishes {
    #[serde(rename = "q")]
    pub search: String,
    pub show: Option<Filter>,
    pub page: usize,
    /// Lifts the limits that keep a page small.
    pub all: bool,
    pub receipt: Option<u64>,
    before: Option<String>,
}

/// What a name in an address stands for.
pub enum Subject {
    Target(Box<Status>),
    Group(GroupStatus),
}

impl Subject {
    pub fn name(&self) -> &ConfigName {
        match self {
            Self::Target(status) => &status.identity.name,
            Self::Group(status) => &status.group.name,
        }
    }

    /// The target itself, or the members of the group.
    pub fn statuses(&self) -> &[Status] {
        match self {
            Self::Target(status) => std::slice::from_ref(&**status),
            Self::Group(status) => &status.members,
        }
    }
}

impl FromRequestParts<Arc<Daemon>> for Visit {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, daemon: &Arc<Daemon>) -> Result<Self, Response> {
        let root = root_of(request.uri.path());
        let Query(wishes) = Query::<Wishes>::try_from_uri(&request.uri).map_err(|_| Failure::BadAddress.page(&root))?;
        let before = wishes.before.as_deref().map(str::parse::<Cursor>).transpose();
        let (viewer, receipts) = (request.extensions.get::<Viewer>(), request.extensions.get::<Arc<Receipts>>());
        let (viewer, receipts) = viewer.zip(receipts).ok_or_else(|| Failure::Internal.page(&root))?;
        Ok(Self {
            daemon: daemon.clone(),
            viewer: viewer.clone(),
            receipts: receipts.clone(),
            now: Utc::now(),
            before: before.map_err(|_| Failure::BadAddress.page(&root))?,
            known_tag: request.headers.get(header::IF_NONE_MATCH).cloned(),
            root,
            wishes,
        })
    }
}

impl Visit {
    /// Off the listener's thread, so that no scrape waits for the store. One at a time, so that memory does not grow
    /// with the number of viewers.
    pub async fn answer(self, render: impl FnOnce(&Self) -> Result<String, Failure> + Send + 'static) -> Response {
        static TURN: Semaphore = Semaphore::const_new(1);
        let turn = TURN.acquire().await;
        let rendering = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            render(&self).map_or_else(|failure| failure.page(&self.root), |markup| self.unless_known(&markup))
        });
        rendering.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    }

    /// An open page asks every few seconds, and mostly learns that nothing has changed.
    fn unless_known(&self, markup: &str) -> Response {
        let tag = format!("\"{}\"", hex::encode(&Sha256::digest(markup)[..16]));
        if self.known_tag.as_ref().is_some_and(|known| *known == tag) {
            return (StatusCode::NOT_MODIFIED, [(header::ETAG, tag)]).into_response();
        }
        ([(header::ETAG, tag)], html(markup)).into_response()
    }

    /// One that the viewer may not see is not told from one that does not exist.
    pub fn subject(&self, name: &str) -> Result<Subject, Failure> {
        let name = name.parse::<ConfigName>().ok().filter(|name| self.viewer.sees(name)).ok_or(Failure::NoTarget)?;
        let registry = &self.daemon.services.registry;
        let target = || registry.status(&name).map(|status| Subject::Target(Box::new(status)));
        registry.rollout(&name).map(|group| Subject::Group(group.status())).or_else(target).ok_or(Failure::NoTarget)
    }

    pub fn link(&self, target: &ConfigName) -> String {
        format!("{}targets/{target}", self.root)
    }

    pub fn application_link(&self, target: &ConfigName, application: &str) -> String {
        format!("{}/applications/{application}", self.link(target))
    }

    pub fn commit(&self, repository: &ConfigName, commit: &Commit) -> CommitLine {
        CommitLine { url: self.daemon.commit_url(repository, &commit.id), commit: commit.clone() }
    }

    /// How many of a long list are shown.
    pub fn limit(&self, usual: usize) -> usize {
        if self.wishes.all { usize::MAX } else { usual }
    }
}

/// Such as `?a=b&c=d`, without the parameters that are empty.
pub fn query<'a>(parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    let encoded = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if encoded.is_empty() { encoded } else { format!("?{encoded}") }
}
