//! Who is asking, and what a browser may do with the answer.

mod identity;
mod origin;
mod session;
mod throttle;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use identity::Bearer;
use parking_lot::Mutex;
use serde_json::json;
pub use session::routes as session_routes;
use throttle::Throttle;

use super::listener::Peer;
use super::{commands, page};
use crate::api::Viewer;
use crate::daemon::{Admission, Daemon};

pub const COMMANDS: &str = "/api/commands";

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

pub struct Gate {
    daemon: Arc<Daemon>,
    /// Where it listens, which a reload does not change.
    bound: IpAddr,
    throttle: Mutex<Throttle>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Refusal {
    UnknownHost,
    OtherSite,
    NeedsViewerToken,
    NeedsSignIn,
    WrongToken,
    TooManyFailures,
    HasNoRole,
    BeyondLoopback,
    OnlyReads,
}

pub async fn guard(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    match gate.admit(&head) {
        Ok(viewer) => {
            head.extensions.insert(viewer);
            next.run(Request::from_parts(head, body)).await
        }
        Err(refusal) => refusal.answer(head.uri.path()),
    }
}

/// Adds the headers that keep a page from being framed, stored, or made to load anything else.
pub async fn confine(response: Response) -> impl IntoResponse {
    let headers = [
        ("content-security-policy", POLICY),
        ("cache-control", "no-store"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        // With `no-referrer`, a browser would hide the origin of our own forms too.
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ];
    (headers, response)
}

impl Gate {
    pub fn new(daemon: Arc<Daemon>, bound: IpAddr) -> Self {
        Self { daemon, bound, throttle: Mutex::default() }
    }

    fn admit(&self, head: &Parts) -> Result<Viewer, Refusal> {
        let admission = self.daemon.admission();
        let is_local = origin::check(head, self.bound, &admission.page)?;
        let viewer = self.identify(head, &admission, is_local)?;
        match (head.uri.path(), viewer.name()) {
            (COMMANDS, None) if admission.operators.is_empty() => Err(Refusal::OnlyReads),
            (COMMANDS, None) => Err(Refusal::WrongToken),
            _ => Ok(viewer),
        }
    }

    fn identify(&self, head: &Parts, admission: &Admission, is_local: bool) -> Result<Viewer, Refusal> {
        let has_tokens = admission.operators.iter().any(|operator| operator.token.is_some());
        let onlooker = Viewer::onlooker().offered(has_tokens, false);
        let signed_in = identity::named_by_proxy(head, admission);
        if let Some(viewer) = signed_in.as_ref().and_then(Option::clone) {
            return Ok(viewer);
        }
        let presented = identity::presented(&head.headers);
        if let Some(token) = &presented
            && let Some(bearer) = self.bearer_of(token, head, admission)?
        {
            return Ok(bearer.viewer());
        }
        if let Some(bearer) = session::bearer(&head.headers, admission, &self.daemon.services.store.key) {
            return Ok(bearer.viewer().offered(false, true));
        }
        // With a viewer token or with operators, loopback is no exception: a proxy on this host need not show that it is one.
        match &admission.viewer_token {
            None if admission.page.public || (is_local && admission.operators.is_empty()) => Ok(onlooker),
            _ if signed_in.is_some() => Err(Refusal::HasNoRole),
            _ if has_tokens && presented.is_some() => Err(Refusal::WrongToken),
            _ if has_tokens => Err(Refusal::NeedsSignIn),
            Some(_) => Err(Refusal::NeedsViewerToken),
            None if !admission.operators.is_empty() => Err(Refusal::HasNoRole),
            None => Err(Refusal::BeyondLoopback),
        }
    }

    /// Where a token can change something, an address that keeps guessing is not told whether it has guessed right.
    fn bearer_of<'a>(
        &self,
        token: &[u8],
        head: &Parts,
        admission: &'a Admission,
    ) -> Result<Option<Bearer<'a>>, Refusal> {
        let bearer = Bearer::of(token, admission);
        if admission.operators.is_empty() {
            return Ok(bearer);
        }
        let (address, now) = (identity::client_address(head, admission), Instant::now());
        let mut throttle = self.throttle.lock();
        if throttle.is_locked(address, now) {
            return Err(Refusal::TooManyFailures);
        }
        if bearer.is_none() {
            tracing::warn!(%address, "a wrong token was presented");
            throttle.count_failure(address, now);
        }
        Ok(bearer)
    }
}

fn peer_of(head: &Parts) -> Option<IpAddr> {
    head.extensions.get::<Peer>().map(|peer| peer.address)
}

impl Refusal {
    fn answer(self, path: &str) -> Response {
        let (status, title, remedy) = self.words();
        let mut response = match self {
            _ if path == COMMANDS => commands::refuse(status, "forbidden", &format!("{title}. {remedy}")),
            _ if path.starts_with("/api/") => {
                (status, Json(json!({ "error": format!("{title}. {remedy}") }))).into_response()
            }
            Self::NeedsSignIn => page::sign_in(status, path, None),
            Self::WrongToken | Self::TooManyFailures => page::sign_in(status, path, Some(remedy)),
            _ => page::error(status, path, title, remedy),
        };
        let advice = match self {
            Self::NeedsViewerToken => (header::WWW_AUTHENTICATE, "Basic realm=\"noust-agent\", charset=\"UTF-8\""),
            Self::NeedsSignIn | Self::WrongToken => (header::WWW_AUTHENTICATE, "Bearer realm=\"noust-agent\""),
            Self::TooManyFailures => (header::RETRY_AFTER, "60"),
            _ => return response,
        };
        response.headers_mut().insert(advice.0, HeaderValue::from_static(advice.1));
        response
    }

    fn words(self) -> (StatusCode, &'static str, &'static str) {
        match self {
            Self::UnknownHost => (
                StatusCode::MISDIRECTED_REQUEST,
                "The agent does not go by this name",
                "Add the name to `status_page.hosts` in the agent's configuration, or use the IP address.",
            ),
            Self::OtherSite => (
                StatusCode::FORBIDDEN,
                "Another site sent this",
                "Nothing was done. Use the agent's own page. A proxy before it must pass the `Host` header on.",
            ),
            Self::NeedsViewerToken => (
                StatusCode::UNAUTHORIZED,
                "The viewer token is needed",
                "Reload, and give it as the password, with any user name. A program sends `Authorization: Bearer TOKEN`.",
            ),
            Self::NeedsSignIn => {
                (StatusCode::UNAUTHORIZED, "A token is needed", "A program sends `Authorization: Bearer TOKEN`.")
            }
            Self::WrongToken => (StatusCode::UNAUTHORIZED, "Not signed in", "That is not the token of an operator."),
            Self::TooManyFailures => (
                StatusCode::TOO_MANY_REQUESTS,
                "Not signed in",
                "Too many wrong tokens came from this address. Try again in a minute.",
            ),
            Self::HasNoRole => (
                StatusCode::FORBIDDEN,
                "You have no role here",
                "Ask for your user or one of your groups to be added to `operators` in the agent's configuration.",
            ),
            Self::BeyondLoopback => (
                StatusCode::FORBIDDEN,
                "Closed beyond loopback",
                "The agent can be reached from other hosts, or through a proxy. Set `status_page.token` in its \
                 configuration, or `status_page.public: true` to show this to anyone who can connect.",
            ),
            Self::OnlyReads => (
                StatusCode::FORBIDDEN,
                "This agent takes no commands over HTTP",
                "Add `operators` to its configuration, or run the command on its host.",
            ),
        }
    }
}
