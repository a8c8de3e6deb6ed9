//! The token for Vault: logging in, renewing, and knowing when that will no longer help.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Client, VaultError, encoded};
use super::lockout::{self, Refusals};
use super::{AppRole, Login};
use crate::model::secret::Secret;

const LOOK_UP: &str = "auth/token/lookup-self";
const RENEW: &str = "auth/token/renew-self";
/// After a renewal that failed, and after one that was refused.
const RETRY: Duration = Duration::from_secs(30);
const RETRY_REFUSED: Duration = Duration::from_secs(3600);
/// A token that may not look itself up seems revoked at each denied read, and each login leaves a token behind.
const BETWEEN_REPLACEMENTS: Duration = Duration::from_secs(300);

/// When the agent loses its access, although it renews.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expiry {
    Never,
    At(DateTime<Utc>),
    /// Vault tells when that is only once it is near.
    AtMaximumTtl,
    /// It has ended, or may not look itself up.
    Refused,
}

#[derive(Default)]
pub struct TokenKeeper(Mutex<State>);

#[derive(Default)]
struct State {
    lease: Option<Lease>,
    /// Of the last login or renewal.
    failure: Option<(Instant, VaultError)>,
    replaced_at: Option<Instant>,
}

struct Lease {
    token: Secret,
    /// `None` where there is nothing to renew.
    renew_at: Option<Instant>,
    expiry: Expiry,
}

/// Each time is in seconds, and 0 where there is none.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Lookup {
    ttl: u32,
    renewable: bool,
    period: u32,
    creation_time: i64,
    creation_ttl: u32,
    explicit_max_ttl: u32,
}

impl TokenKeeper {
    pub fn is_due(&self) -> bool {
        self.0.try_lock().is_some_and(|state| state.fresh_token().is_none() && state.retry_at() <= Instant::now())
    }

    pub fn expiry(&self) -> Option<Expiry> {
        Some(self.0.try_lock()?.lease.as_ref()?.expiry)
    }

    pub fn current(&self, client: &Client) -> Result<Secret, VaultError> {
        let (asked_at, mut state) = (Instant::now(), self.0.lock());
        if let Some(token) = state.fresh_token() {
            return Ok(token);
        }
        let held = state.lease.as_ref().map(|lease| lease.token.clone());
        let renewed = state.attempt(asked_at, || match &client.address.login {
            Login::Token(token) => renew_given(token, client),
            Login::AppRole(role) => renew_or_log_in(held, role, client),
        });
        match (renewed, &client.address.login) {
            // It may be good for a long time yet.
            (Err(VaultError::Failed(_) | VaultError::Missing), Login::Token(token)) => Ok(token.clone()),
            (renewed, _) => renewed,
        }
    }

    /// A new token, if `denied` was turned away because it has been revoked.
    pub fn in_place_of(&self, denied: &Secret, client: &Client) -> Result<Secret, VaultError> {
        let Login::AppRole(role) = &client.address.login else { return Err(VaultError::Denied) };
        let (asked_at, mut state) = (Instant::now(), self.0.lock());
        if let Some(newer) = state.fresh_token().filter(|token| token != denied) {
            return Ok(newer);
        }
        if state.replaced_at.is_some_and(|at| at.elapsed() < BETWEEN_REPLACEMENTS)
            || client.get(LOOK_UP, denied).err() != Some(VaultError::Denied)
        {
            return Err(VaultError::Denied);
        }
        (state.lease, state.replaced_at) = (None, Some(Instant::now()));
        state.attempt(asked_at, || log_in(role, client))
    }
}

impl State {
    fn fresh_token(&self) -> Option<Secret> {
        let lease = self.lease.as_ref().filter(|lease| lease.renew_at.is_none_or(|at| Instant::now() < at));
        lease.map(|lease| lease.token.clone())
    }

    fn retry_at(&self) -> Instant {
        match self.failure {
            Some((at, VaultError::LoginRefused)) => at + lockout::REST,
            Some((at, _)) => at + RETRY,
            None => Instant::now(),
        }
    }

    /// Those who waited for an attempt share its failure.
    fn attempt(
        &mut self,
        asked_at: Instant,
        obtain: impl FnOnce() -> Result<Lease, VaultError>,
    ) -> Result<Secret, VaultError> {
        match &self.failure {
            Some((_, VaultError::LoginRefused)) if Instant::now() < self.retry_at() => Err(VaultError::LoginRefused),
            Some((at, error)) if *at >= asked_at => Err(error.clone()),
            _ => {
                let lease = obtain();
                self.failure = lease.as_ref().err().map(|error| (Instant::now(), error.clone()));
                Ok(self.lease.insert(lease?).token.clone())
            }
        }
    }
}

fn renew_given(token: &Secret, client: &Client) -> Result<Lease, VaultError> {
    let lease = |renew_at, expiry| Ok(Lease { token: token.clone(), renew_at, expiry });
    let found = match client.get(LOOK_UP, token) {
        Err(VaultError::Denied) => return lease(Some(Instant::now() + RETRY_REFUSED), Expiry::Refused),
        reply => Lookup::deserialize(&reply?["data"]).map_err(|_| VaultError::Missing)?,
    };
    match found {
        Lookup { ttl: 0, .. } => lease(None, Expiry::Never),
        Lookup { renewable: false, ttl, .. } => lease(None, Expiry::after(ttl)),
        _ => match client.post(RENEW, Some(token), &json!({})).map(|reply| seconds_granted(&reply)) {
            Ok(granted) => lease(halfway(granted), found.expiry(granted)),
            Err(VaultError::Denied) => lease(Some(Instant::now() + RETRY_REFUSED), Expiry::after(found.ttl)),
            Err(error) => Err(error),
        },
    }
}

/// A new login gets past the maximum TTL, which renewing cannot.
fn renew_or_log_in(held: Option<Secret>, role: &AppRole, client: &Client) -> Result<Lease, VaultError> {
    let Some(token) = held else { return log_in(role, client) };
    match client.post(RENEW, Some(&token), &json!({})).map(|reply| seconds_granted(&reply)) {
        Ok(granted @ 2..) => Ok(Lease { token, renew_at: halfway(granted), expiry: Expiry::Never }),
        Err(down @ VaultError::Down(_)) => Err(down),
        _ => log_in(role, client),
    }
}

fn log_in(role: &AppRole, client: &Client) -> Result<Lease, VaultError> {
    let refusals = Refusals::of(role, &client.address.url);
    if refusals.are_too_many() {
        return Err(VaultError::LoginRefused);
    }
    let route = format!("auth/{}/login", role.mount.as_ref().map_or("approle".into(), encoded));
    let body = json!({ "role_id": role.role_id.expose(), "secret_id": role.secret_id.expose() });
    let reply = match client.post(&route, None, &body) {
        Err(VaultError::Denied | VaultError::Missing) => Value::Null,
        reply => reply?,
    };
    let Some(token) = reply["auth"]["client_token"].as_str() else {
        refusals.add_one();
        return Err(VaultError::LoginRefused);
    };
    Ok(Lease { token: Secret::new(token), renew_at: halfway(seconds_granted(&reply)), expiry: Expiry::Never })
}

fn seconds_granted(reply: &Value) -> u32 {
    u32::deserialize(&reply["auth"]["lease_duration"]).unwrap_or_default()
}

fn halfway(seconds: u32) -> Option<Instant> {
    (seconds > 0).then(|| Instant::now() + Duration::from_secs(seconds.into()) / 2)
}

impl Lookup {
    /// `granted` is what a renewal has just given.
    fn expiry(&self, granted: u32) -> Expiry {
        let usual = if self.period > 0 { self.period } else { self.creation_ttl };
        let limit = DateTime::from_timestamp(self.creation_time.saturating_add(self.explicit_max_ttl.into()), 0);
        match limit.filter(|_| self.explicit_max_ttl > 0) {
            _ if granted < usual => Expiry::after(granted),
            Some(limit) => Expiry::At(limit),
            None if self.period > 0 => Expiry::Never,
            None => Expiry::AtMaximumTtl,
        }
    }
}

impl Expiry {
    fn after(seconds: u32) -> Self {
        Self::At(Utc::now() + Duration::from_secs(seconds.into()))
    }

    pub const REMEDY: &str =
        "use `approle`, or a periodic token with the default policy: `vault token create -policy=NAME -period=24h`";

    /// `None` if there is nothing to fear.
    pub fn warning(self) -> Option<String> {
        match self {
            Self::Never => None,
            Self::At(end) => Some(format!(
                "the token expires at {}, and renewing cannot put that off",
                end.format("%Y-%m-%d %H:%M UTC")
            )),
            Self::AtMaximumTtl => Some(
                "the token is not periodic, so it expires at its maximum TTL: by default, 32 days after it was made"
                    .into(),
            ),
            Self::Refused => Some("the token has ended, or may not look itself up and so cannot be renewed".into()),
        }
    }
}
