//! Version 2 of the key-value store of Vault and OpenBao. Every call blocks.

mod client;
mod lockout;
mod token;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use client::{Client, VaultError, encoded};
use serde_json::Value;
pub use token::Expiry;
use token::TokenKeeper;

use super::cache::Cache;
use super::document::Keys;
use super::host::{setting, text_at};
use super::outage::OutageGuard;
use super::{SecretError, read_file, with_home};
use crate::model::names::{ServerUrl, VaultPath};
use crate::model::secret::Secret;

/// Long enough for all the targets of one poll to have their turn.
const READS_KEPT_FOR: Duration = Duration::from_secs(300);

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
    AppRole(AppRole),
}

#[derive(Debug, Clone, PartialEq)]
pub struct AppRole {
    pub mount: Option<VaultPath>,
    pub role_id: Secret,
    pub secret_id: Secret,
}

pub struct Vault {
    client: Client,
    token: TokenKeeper,
    outage: OutageGuard<VaultError>,
    /// By route.
    reads: Cache<String, Result<Arc<Keys>, VaultError>>,
}

impl Vault {
    pub fn new(address: VaultAddress) -> Self {
        Self {
            client: Client::new(address),
            token: TokenKeeper::default(),
            outage: OutageGuard::new(|error| matches!(error, VaultError::Down(_))),
            reads: Cache::new(READS_KEPT_FOR),
        }
    }

    pub(super) fn by_environment() -> Result<Self, SecretError> {
        let setting = |name: &str| setting(&format!("BAO_{name}")).or_else(|| setting(&format!("VAULT_{name}")));
        let missing = |what: &str| SecretError::Missing(format!("cannot be read: {what}"));
        let invalid = |what: String| SecretError::Invalid(format!("cannot be read: {what}"));
        let url = setting("ADDR").ok_or_else(|| missing("VAULT_ADDR is not set"))?;
        let role = setting("ROLE_ID").zip(setting("SECRET_ID")).map(|(role, secret)| {
            Login::AppRole(AppRole { mount: None, role_id: Secret::new(role), secret_id: Secret::new(secret) })
        });
        let token = || setting("TOKEN").map(Secret::new).or_else(|| text_at(&with_home("~/.vault-token")));
        let login = role.or_else(|| token().map(Login::Token));
        Ok(Self::new(VaultAddress {
            login: login.ok_or_else(|| missing("set VAULT_TOKEN, or VAULT_ROLE_ID and VAULT_SECRET_ID"))?,
            url: url.parse().map_err(|reason| invalid(format!("VAULT_ADDR {reason}")))?,
            namespace: setting("NAMESPACE"),
            authorities: setting("CACERT").map(|path| read_file(path.as_ref())).transpose().map_err(invalid)?,
        }))
    }

    pub fn address(&self) -> &VaultAddress {
        &self.client.address
    }

    pub(super) fn read(
        &self,
        mount: &VaultPath,
        path: &VaultPath,
        asked_at: Instant,
    ) -> Result<Arc<Keys>, SecretError> {
        let route = format!("{}/data/{}", encoded(mount), encoded(path));
        let shared = || self.reads.get(route.clone(), |last| last.began_at >= asked_at, || self.fetch(&route));
        self.outage.call(asked_at, shared).map_err(|error| match error {
            VaultError::Denied => SecretError::Denied(format!(
                "is denied: the token has ended, or its policy lacks `read` on {mount}/data/{path}"
            )),
            VaultError::Missing => SecretError::Missing(
                "is not there: check the path, and that the mount is a kv store of version 2".into(),
            ),
            VaultError::LoginRefused => SecretError::Denied(format!("cannot be read: {error}")),
            VaultError::Unusable(reason) => SecretError::Invalid(format!("cannot be read: {reason}")),
            VaultError::Failed(reason) | VaultError::Down(reason) => SecretError::Unavailable(reason),
        })
    }

    pub fn is_renewal_due(&self) -> bool {
        self.token.is_due()
    }

    /// Logs in or renews if that is due, which keeps the token alive while no secret is read.
    pub fn renew(&self) -> Result<(), String> {
        self.token.current(&self.client).map(drop).map_err(|error| error.to_string())
    }

    /// As of the last renewal. `None` before the first, and during one.
    pub fn expiry(&self) -> Option<Expiry> {
        self.token.expiry()
    }

    fn fetch(&self, route: &str) -> Result<Arc<Keys>, VaultError> {
        let token = self.token.current(&self.client)?;
        let mut reply = match self.client.get(route, &token) {
            Err(VaultError::Denied) => self.client.get(route, &self.token.in_place_of(&token, &self.client)?),
            reply => reply,
        }?;
        match reply.pointer_mut("/data/data").map(Value::take) {
            Some(Value::Object(keys)) => Ok(Arc::new(keys.into())),
            _ => Err(VaultError::Missing),
        }
    }
}

impl fmt::Debug for Vault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address().fmt(f)
    }
}
