//! Keeps other sites from reading the page as their own, and from making a browser act.

use std::net::IpAddr;

use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};

use super::Refusal;
use crate::config::StatusPage;

/// A request with one of these came through a proxy, and so from anywhere.
const PROXY_HEADERS: [&str; 6] =
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

/// Says whether the request is from this host.
pub(super) fn check(
    Parts { headers, method, .. }: &Parts,
    bound: IpAddr,
    settings: &StatusPage,
) -> Result<bool, Refusal> {
    let host = host(headers).ok_or(Refusal::UnknownHost)?;
    // Another site can point a name of its own at us. It cannot with an address.
    let names_loopback = match host.parse::<IpAddr>() {
        Ok(address) => is_loopback(address),
        Err(_) if host == "localhost" => true,
        Err(_) if settings.hosts.iter().any(|allowed| **allowed == host) => false,
        Err(_) => return Err(Refusal::UnknownHost),
    };
    if !method.is_safe() && is_from_another_site(headers) {
        return Err(Refusal::OtherSite);
    }
    Ok(is_loopback(bound) && names_loopback && !PROXY_HEADERS.iter().any(|name| headers.contains_key(*name)))
}

/// A browser always sends one of the two headers with a POST, and a page can set neither. Another port or subdomain is
/// another site.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => site != "same-origin",
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, authority)| Some(authority) != text("host")),
        (None, None) => false,
    }
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// In lower case, without its port, brackets or final dot.
fn host(headers: &HeaderMap) -> Option<String> {
    let authority: Authority = headers.get(header::HOST)?.to_str().ok()?.parse().ok()?;
    Some(authority.host().trim_start_matches('[').trim_end_matches([']', '.']).to_ascii_lowercase())
}
