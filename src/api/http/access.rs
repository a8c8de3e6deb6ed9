//! Who is shown the page and `/api/status`, and what a browser may do with them.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::page;
use crate::config::StatusPage;
use crate::daemon::Daemon;
use crate::model::secret::Secret;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// A request with one of these came through a proxy, and so from anywhere.
const PROXY_HEADERS: [&str; 6] =
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Refusal {
    UnknownHost,
    NeedsToken,
    BeyondLoopback,
}

pub async fn guard(State((daemon, bound)): State<(Arc<Daemon>, SocketAddr)>, request: Request, next: Next) -> Response {
    let (settings, token) = daemon.viewers();
    match admit(request.headers(), bound.ip(), &settings, token.as_ref()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.answer(request.uri().path()),
    }
}

/// Adds the headers that keep a page from being framed, stored, or made to load anything else.
pub async fn confine(response: Response) -> impl IntoResponse {
    let headers = [
        ("content-security-policy", POLICY),
        ("cache-control", "no-store"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
    ];
    (headers, response)
}

fn admit(headers: &HeaderMap, bound: IpAddr, settings: &StatusPage, token: Option<&Secret>) -> Result<(), Refusal> {
    let host = host(headers).ok_or(Refusal::UnknownHost)?;
    // Another site can point a name of its own at us and then read the page as its own. It cannot with an address.
    let names_loopback = match host.parse::<IpAddr>() {
        Ok(address) => is_loopback(address),
        Err(_) if host == "localhost" => true,
        Err(_) if settings.hosts.iter().any(|allowed| **allowed == host) => false,
        Err(_) => return Err(Refusal::UnknownHost),
    };
    // Asked of loopback too: a proxy on this host need not show that it is one.
    if let Some(token) = token {
        return if presents(headers, token) { Ok(()) } else { Err(Refusal::NeedsToken) };
    }
    let is_proxied = PROXY_HEADERS.iter().any(|name| headers.contains_key(*name));
    let is_local = is_loopback(bound) && names_loopback && !is_proxied;
    if is_local || settings.public { Ok(()) } else { Err(Refusal::BeyondLoopback) }
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// In lower case, without its port, brackets or final dot.
fn host(headers: &HeaderMap) -> Option<String> {
    let authority: Authority = headers.get(header::HOST)?.to_str().ok()?.parse().ok()?;
    Some(authority.host().trim_start_matches('[').trim_end_matches([']', '.']).to_ascii_lowercase())
}

fn presents(headers: &HeaderMap, token: &Secret) -> bool {
    // Hashed first, so that not even the length shows in the timing.
    credential(headers).is_some_and(|given| Sha256::digest(given)[..].ct_eq(&Sha256::digest(token.expose())[..]).into())
}

/// A bearer token, or the password that a browser has asked its user for.
fn credential(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            let user_and_password = BASE64_STANDARD.decode(value.trim()).ok()?;
            user_and_password.splitn(2, |byte| *byte == b':').nth(1).map(Vec::from)
        }
        _ => None,
    }
}

impl Refusal {
    fn answer(self, path: &str) -> Response {
        let (status, title, remedy) = match self {
            Self::UnknownHost => (
                StatusCode::MISDIRECTED_REQUEST,
                "The agent does not go by this name",
                "Add the name to `status_page.hosts` in the agent's configuration, or use the IP address.",
            ),
            Self::NeedsToken => (
                StatusCode::UNAUTHORIZED,
                "The viewer token is needed",
                "Reload, and give it as the password, with any user name. A program sends `Authorization: Bearer TOKEN`.",
            ),
            Self::BeyondLoopback => (
                StatusCode::FORBIDDEN,
                "Closed beyond loopback",
                "The agent can be reached from other hosts, or through a proxy. Set `status_page.token` in its \
                 configuration, or `status_page.public: true` to show this to anyone who can connect.",
            ),
        };
        let mut response = if path.starts_with("/api/") {
            (status, Json(json!({ "error": format!("{title}. {remedy}") }))).into_response()
        } else {
            page::error(status, path, title, remedy)
        };
        if self == Self::NeedsToken {
            let challenge = HeaderValue::from_static("Basic realm=\"noust-agent\", charset=\"UTF-8\"");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
