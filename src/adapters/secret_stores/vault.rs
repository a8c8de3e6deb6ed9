//! Version 2 of the key-value store of Vault and OpenBao. Every call blocks.

use std::fmt;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::Client;
use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::document::Keys;
use super::read_bounded;
use crate::adapters::http_client;
use crate::documents::yaml;
use crate::model::names::{ServerUrl, VaultPath};
use crate::model::secret::Secret;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// How soon a renewal that failed is tried again.
const RETRY: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, PartialEq)]
pub struct VaultAddress {
    pub url: ServerUrl,
    pub namespace: Option<String>,
    pub authorities: Option<Vec<u8>>,
    pub login: Login,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Login {
    Token(Secret),
    AppRole { mount: Option<VaultPath>, role_id: Secret, secret_id: Secret },
}

pub struct Vault {
    pub address: VaultAddress,
    http: OnceLock<Result<Client, String>>,
    lease: Mutex<Option<Lease>>,
}

#[derive(Clone)]
struct Lease {
    token: Secret,
    /// Halfway to its end; `None` where there is nothing to renew.
    renew_at: Option<Instant>,
}

/// Shared by the reads of one round, so that a store that is down is waited for once.
pub type Outage = OnceLock<String>;

enum Trouble {
    /// The token has ended, or its policy does not allow the call: Vault does not say which.
    Denied,
    Missing,
    Down(String),
}

impl Vault {
    pub fn new(address: VaultAddress) -> Self {
        Self { address, http: OnceLock::new(), lease: Mutex::default() }
    }

    pub(super) fn read(&self, mount: &VaultPath, path: &VaultPath, outage: &Outage) -> Result<Keys, String> {
        let route = format!("{}/data/{}", encoded(mount), encoded(path));
        let read = || {
            if let Some(reason) = outage.get() {
                return Err(Trouble::Down(reason.clone()));
            }
            let token = self.token(None)?;
            match self.call(Method::GET, &route, Some(&token), None) {
                Err(Trouble::Denied) => self.call(Method::GET, &route, Some(&self.token(Some(&token))?), None),
                reply => reply,
            }
        };
        match read().map(|mut reply| reply.pointer_mut("/data/data").map(Value::take)) {
            Ok(Some(Value::Object(keys))) => Ok(Keys(keys)),
            Ok(_) | Err(Trouble::Missing) => {
                Err("is not there: check the path, and that the mount is a kv store of version 2".into())
            }
            Err(Trouble::Denied) => {
                Err(format!("is denied: the token has ended, or its policy lacks `read` on {mount}/data/{path}"))
            }
            Err(Trouble::Down(reason)) => Err(format!("cannot be read: {}", outage.get_or_init(|| reason))),
        }
    }

    pub fn is_renewal_due(&self) -> bool {
        let lease = self.lease.try_lock();
        lease.is_some_and(|lease| lease.as_ref().is_none_or(Lease::is_due))
    }

    /// Keeps the token alive while no secret is read.
    pub fn renew(&self) -> Result<(), String> {
        let renewed = match &self.address.login {
            Login::AppRole { .. } => self.token(None).map(drop),
            Login::Token(token) => self.prolong(token).and_then(|lease| {
                *self.lease.lock() =
                    Some(lease.ok_or(Trouble::Down("it has reached its longest life: give a new one".into()))?);
                Ok(())
            }),
        };
        renewed.map_err(|trouble| trouble.to_string())
    }

    /// `denied` is one that Vault has just turned away.
    fn token(&self, denied: Option<&Secret>) -> Result<Secret, Trouble> {
        let mut lease = self.lease.lock();
        let next = match (lease.clone(), &self.address.login) {
            (Some(held), Login::AppRole { .. }) if Some(&held.token) == denied && self.has_ended(&held.token) => {
                self.log_in()?
            }
            (Some(held), _) if !held.is_due() => held,
            // A new login also gets past the longest life of a token, which renewing cannot.
            (_, Login::AppRole { .. }) => lease
                .clone()
                .and_then(|held| self.prolong(&held.token).ok().flatten())
                .map_or_else(|| self.log_in(), Ok)?,
            (_, Login::Token(token)) => {
                let later = Some(Instant::now() + RETRY);
                self.prolong(token).ok().flatten().unwrap_or_else(|| Lease { token: token.clone(), renew_at: later })
            }
        };
        Ok(lease.insert(next).token.clone())
    }

    fn has_ended(&self, token: &Secret) -> bool {
        matches!(self.call(Method::GET, "auth/token/lookup-self", Some(token), None), Err(Trouble::Denied))
    }

    /// `None` if it has all but reached its longest life.
    fn prolong(&self, token: &Secret) -> Result<Option<Lease>, Trouble> {
        if self.call(Method::GET, "auth/token/lookup-self", Some(token), None)?["data"]["ttl"] == 0 {
            return Ok(Some(Lease { token: token.clone(), renew_at: None }));
        }
        let reply = self.call(Method::POST, "auth/token/renew-self", Some(token), Some(json!({})))?;
        Ok(Some(Lease::of(token.clone(), &reply)).filter(|_| reply["auth"]["lease_duration"].as_u64() > Some(1)))
    }

    fn log_in(&self) -> Result<Lease, Trouble> {
        let Login::AppRole { mount, role_id, secret_id } = &self.address.login else { return Err(Trouble::Denied) };
        let route = format!("auth/{}/login", mount.as_ref().map_or("approle".into(), encoded));
        let body = json!({ "role_id": role_id.expose(), "secret_id": secret_id.expose() });
        let refused = || Trouble::Down("Vault refuses the AppRole: check its mount, `role_id` and `secret_id`".into());
        let reply = match self.call(Method::POST, &route, None, Some(body)) {
            Err(Trouble::Denied | Trouble::Missing) => return Err(refused()),
            reply => reply?,
        };
        Ok(Lease::of(Secret::new(reply["auth"]["client_token"].as_str().ok_or_else(refused)?), &reply))
    }

    /// Nothing of a reply's text is passed on: it may quote the request.
    fn call(&self, method: Method, route: &str, token: Option<&Secret>, body: Option<Value>) -> Result<Value, Trouble> {
        let VaultAddress { url, namespace, .. } = &self.address;
        let http = self.http.get_or_init(|| self.connect()).as_ref().map_err(|reason| Trouble::Down(reason.clone()))?;
        let mut request = http.request(method, format!("{url}/v1/{route}"));
        if let Some(token) = token {
            let mut header = HeaderValue::try_from(token.expose()).map_err(|_| Trouble::Denied)?;
            header.set_sensitive(true);
            request = request.header("x-vault-token", header);
        }
        if let Some(namespace) = namespace {
            request = request.header("x-vault-namespace", namespace);
        }
        let request = if let Some(body) = body { request.json(&body) } else { request };
        let unreachable =
            |error| Trouble::Down(format!("cannot reach Vault at {url}: {}", http_client::root_cause(&error)));
        let response = request.timeout(CALL_TIMEOUT).send().map_err(unreachable)?;
        match response.status() {
            StatusCode::OK => {
                let reply =
                    read_bounded(response, yaml::MAX_BYTES).ok().and_then(|body| serde_json::from_slice(&body).ok());
                reply.ok_or_else(|| Trouble::Down(format!("{url} does not answer as Vault does, in at most 1 MiB")))
            }
            StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Trouble::Denied),
            StatusCode::NOT_FOUND => Err(Trouble::Missing),
            StatusCode::SERVICE_UNAVAILABLE => Err(Trouble::Down(format!("Vault at {url} is sealed, or down"))),
            status => Err(Trouble::Down(format!("Vault at {url} answered {status}"))),
        }
    }

    fn connect(&self) -> Result<Client, String> {
        let builder = http_client::builder(&self.address.url, self.address.authorities.as_deref(), |builder| builder)?;
        reqwest::blocking::ClientBuilder::from(builder).build().map_err(http_client::unusable)
    }
}

impl Lease {
    fn of(token: Secret, reply: &Value) -> Self {
        let life = reply["auth"]["lease_duration"].as_u64().filter(|seconds| *seconds > 0).map(Duration::from_secs);
        Self { token, renew_at: life.and_then(|life| Instant::now().checked_add(life / 2)) }
    }

    fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|at| at <= Instant::now())
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Denied | Self::Missing => "Vault refuses: the token has ended, or is not renewable",
            Self::Down(reason) => reason,
        })
    }
}

impl fmt::Debug for Vault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

fn encoded(path: &VaultPath) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(path, UNSAFE).to_string()
}
