//! Whom a token or a trusted proxy's header stands for.

use std::net::{IpAddr, Ipv4Addr};

use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::peer_of;
use crate::api::Viewer;
use crate::config::TrustedProxy;
use crate::daemon::{Admission, Operator};
use crate::model::secret::{Secret, printable};

const LONGEST_NAME: usize = 100;

/// One who has a token.
#[derive(Clone, Copy)]
pub(super) struct Bearer<'a> {
    pub token: &'a Secret,
    /// `None` for the viewers.
    operator: Option<&'a Operator>,
}

impl<'a> Bearer<'a> {
    pub fn all(admission: &'a Admission) -> impl Iterator<Item = Self> {
        let operators = admission.operators.iter();
        let operators = operators.filter_map(|one| Some(Self { token: one.token.as_ref()?, operator: Some(one) }));
        operators.chain(admission.viewer_token.iter().map(|token| Self { token, operator: None }))
    }

    /// Each token is hashed and compared, so that the timing shows neither a length nor which it was.
    pub fn of(presented: &[u8], admission: &'a Admission) -> Option<Self> {
        let presented = Sha256::digest(presented);
        let is_it = |bearer: &Self| bool::from(presented[..].ct_eq(&Sha256::digest(bearer.token.expose())[..]));
        Self::all(admission).filter(is_it).last()
    }

    pub fn viewer(self) -> Viewer {
        self.operator
            .map_or_else(Viewer::onlooker, |one| Viewer::operator(one.name.to_string(), vec![one.role.clone()]))
    }
}

/// A bearer token, or the password that a browser has asked its user for.
pub(super) fn presented(headers: &HeaderMap) -> Option<Vec<u8>> {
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

/// `Some(None)` for a user who has no role.
pub(super) fn named_by_proxy(head: &Parts, admission: &Admission) -> Option<Option<Viewer>> {
    let proxy = proxy_of(head, admission)?;
    let user = only(&head.headers, &proxy.user_header.0)?;
    let groups = proxy.groups_header.as_ref().and_then(|name| only(&head.headers, &name.0));
    let groups: Vec<_> = groups.into_iter().flat_map(|list| list.split(',')).map(str::trim).collect();
    let is_theirs = |Operator { settings, .. }: &&Operator| {
        settings.users.iter().any(|listed| **listed == *user)
            || settings.groups.iter().any(|listed| groups.contains(&&**listed))
    };
    let roles: Vec<_> = admission.operators.iter().filter(is_theirs).map(|operator| operator.role.clone()).collect();
    Some((!roles.is_empty()).then(|| Viewer::operator(printable(user).chars().take(LONGEST_NAME).collect(), roles)))
}

/// Behind the trusted proxy, that is the last one that it has added.
pub(super) fn client_address(head: &Parts, admission: &Admission) -> IpAddr {
    let forwarded = proxy_of(head, admission).and_then(|_| {
        head.headers
            .get_all("x-forwarded-for")
            .iter()
            .next_back()?
            .to_str()
            .ok()?
            .rsplit(',')
            .next()?
            .trim()
            .parse()
            .ok()
    });
    forwarded.or(peer_of(head)).unwrap_or(Ipv4Addr::UNSPECIFIED.into())
}

fn proxy_of<'a>(head: &Parts, admission: &'a Admission) -> Option<&'a TrustedProxy> {
    admission.proxy.as_ref().filter(|proxy| peer_of(head).is_some_and(|address| proxy.is_at(address)))
}

/// If there are two, the proxy has let one of the client's through.
fn only<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    let value = values.next().filter(|_| values.next().is_none())?;
    Some(str::from_utf8(value.as_bytes()).ok()?.trim()).filter(|text| !text.is_empty())
}
