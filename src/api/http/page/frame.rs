//! What every page has around its content, and the pages that have little else.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use chrono::{DateTime, Utc};

use super::parts::{Link, Prose, Tone};
use super::visit::Visit;

#[derive(Default)]
pub struct Frame {
    pub root: String,
    pub title: String,
    pub tone: Tone,
    /// From the first page down to this one, without either.
    pub trail: Vec<Link>,
    /// `None` for a page that is not kept current.
    pub as_of: Option<DateTime<Utc>>,
    pub viewer: Option<String>,
    pub can_sign_in: bool,
    pub can_sign_out: bool,
    /// It is empty for a viewer of only some targets, since it may name the others.
    pub refused_configuration: Option<String>,
    pub cluster_warning: Option<String>,
    pub agents: Vec<String>,
}

impl Frame {
    pub const VERSION: &str = env!("CARGO_PKG_VERSION");

    pub fn new(visit: &Visit, title: String, tone: Tone, trail: Vec<Link>) -> Self {
        let (viewer, cluster) = (&visit.viewer, visit.daemon.cluster_view());
        let agents = cluster.iter().filter(|_| viewer.sees_all()).flat_map(|cluster| &cluster.agents);
        let refused_configuration = visit.daemon.refused_configuration();
        Self {
            root: visit.root.clone(),
            title,
            tone,
            trail,
            as_of: Some(visit.now),
            viewer: viewer.name().map(String::from),
            can_sign_in: viewer.can_sign_in(),
            can_sign_out: viewer.can_sign_out(),
            refused_configuration: refused_configuration.map(|why| if viewer.sees_all() { why } else { String::new() }),
            cluster_warning: cluster.as_ref().and_then(|cluster| cluster.warning()),
            agents: agents.map(|agent| format!("{} ({}, {} held)", agent.name, agent.role, agent.servers)).collect(),
        }
    }
}

/// Why there is no page.
#[derive(Debug, Clone, Copy)]
pub enum Failure {
    NoTarget,
    NoApplication,
    NoAct,
    NotAllowed,
    BadAddress,
    Internal,
}

impl From<askama::Error> for Failure {
    fn from(_: askama::Error) -> Self {
        Self::Internal
    }
}

impl Failure {
    pub fn page(self, root: &str) -> Response {
        let (status, title, remedy) = match self {
            Self::NoTarget => (
                StatusCode::NOT_FOUND,
                "No such target",
                "It may have been renamed or removed, or it is not among those that you may see.",
            ),
            Self::NoApplication => (
                StatusCode::NOT_FOUND,
                "No such application",
                "The target's manifest does not name it, and neither does its history.",
            ),
            Self::NoAct => (StatusCode::NOT_FOUND, "No such page", "Use a button on the target's page."),
            Self::NotAllowed => (
                StatusCode::FORBIDDEN,
                "You may not do that",
                "It takes an operator that has this target in `targets`, and the verb in `may`.",
            ),
            Self::BadAddress => (
                StatusCode::BAD_REQUEST,
                "The address is not understood",
                "Something after its `?` is missing or has the wrong form. Start again from the first page.",
            ),
            Self::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "The page could not be made", "Try again."),
        };
        explain(status, root.into(), title, remedy)
    }
}

#[derive(Template)]
#[template(path = "error.html", whitespace = "minimize")]
struct ErrorPage {
    frame: Frame,
    remedy: Prose,
}

#[derive(Template)]
#[template(path = "sign-in.html", whitespace = "minimize")]
struct SignInPage {
    frame: Frame,
    problem: Option<Prose>,
}

pub fn error(status: StatusCode, path: &str, title: &'static str, remedy: &'static str) -> Response {
    explain(status, root_of(path), title, remedy)
}

fn explain(status: StatusCode, root: String, title: &'static str, remedy: &'static str) -> Response {
    let page = ErrorPage { frame: Frame { root, title: title.into(), ..Frame::default() }, remedy: remedy.into() };
    (status, html(page.render().as_deref().unwrap_or(title))).into_response()
}

pub fn sign_in(status: StatusCode, path: &str, problem: Option<&'static str>) -> Response {
    let frame = Frame { root: root_of(path), title: "Sign in".into(), ..Frame::default() };
    let page = SignInPage { frame, problem: problem.map(Prose::from) };
    (status, html(page.render().as_deref().unwrap_or("Sign in"))).into_response()
}

pub fn root_of(path: &str) -> String {
    match path.matches('/').count() {
        0 | 1 => "./".into(),
        slashes => "../".repeat(slashes - 1),
    }
}

pub fn html(markup: &str) -> Html<String> {
    // These reorder what follows them, so a commit could use them to make a value read as another.
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    Html(markup.replace(reorders, "\u{fffd}"))
}
