//! Requests to Vault. Nothing of a reply's text is passed on: it may quote the request.

use std::sync::OnceLock;
use std::thread::sleep;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::{self, Response};
use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode};
use serde_json::Value;

use super::VaultAddress;
use crate::adapters::http_client;
use crate::adapters::secret_stores::read_bounded;
use crate::documents::yaml;
use crate::model::names::VaultPath;
use crate::model::secret::Secret;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// For a replica that lags behind a write, or a node that is taking over.
const READ_AGAIN_AFTER: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum VaultError {
    /// Vault does not always say which of the two it is.
    #[error("Vault refuses: the token has ended, or its policy does not allow the call")]
    Denied,
    #[error("Vault does not know the path: check `url` and `namespace`")]
    Missing,
    #[error(
        "Vault refuses the AppRole: check its `mount` and `role_id`, and give a new `secret_id`; \
         this one rests for 20 minutes, because five refusals lock a role out for 15"
    )]
    LoginRefused,
    /// No request can be made as it is set up.
    #[error("{0}")]
    Unusable(String),
    /// This request failed, and others may not.
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Down(String),
}

pub struct Client {
    pub address: VaultAddress,
    /// It has a thread, so it is made when it is needed.
    http: OnceLock<Result<blocking::Client, String>>,
}

impl Client {
    pub fn new(address: VaultAddress) -> Self {
        Self { address, http: OnceLock::new() }
    }

    pub fn get(&self, route: &str, token: &Secret) -> Result<Value, VaultError> {
        let mut response = self.send(Method::GET, route, Some(token), None)?;
        for pause in READ_AGAIN_AFTER {
            if !response.status().is_server_error() && response.status() != StatusCode::PRECONDITION_FAILED {
                break;
            }
            sleep(pause);
            response = self.send(Method::GET, route, Some(token), None)?;
        }
        self.read(response)
    }

    /// Tries once: a login may use up a `secret_id`.
    pub fn post(&self, route: &str, token: Option<&Secret>, body: &Value) -> Result<Value, VaultError> {
        self.read(self.send(Method::POST, route, token, Some(body))?)
    }

    fn send(
        &self,
        method: Method,
        route: &str,
        token: Option<&Secret>,
        body: Option<&Value>,
    ) -> Result<Response, VaultError> {
        let VaultAddress { url, namespace, .. } = &self.address;
        let http = self.http.get_or_init(|| self.connect()).clone().map_err(VaultError::Unusable)?;
        let mut request = http.request(method, format!("{url}/v1/{route}")).timeout(CALL_TIMEOUT);
        if let Some(token) = token {
            let mut header = HeaderValue::try_from(token.expose()).map_err(|_| VaultError::Denied)?;
            header.set_sensitive(true);
            request = request.header("x-vault-token", header);
        }
        if let Some(namespace) = namespace {
            request = request.header("x-vault-namespace", namespace);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        request.send().map_err(|error| {
            let cause = match error.is_timeout() {
                true => format!("no answer within {} s", CALL_TIMEOUT.as_secs()),
                false => http_client::cause(error),
            };
            VaultError::Down(format!("cannot reach Vault at {url}: {cause}"))
        })
    }

    fn read(&self, response: Response) -> Result<Value, VaultError> {
        let vault = |says: &str| format!("Vault at {} {says}", self.address.url);
        let status = response.status();
        Err(match status {
            StatusCode::OK => {
                let body = read_bounded(response, yaml::MAX_BYTES).ok();
                let reply = body.and_then(|body| serde_json::from_slice(&body).ok());
                return reply
                    .ok_or_else(|| VaultError::Failed(vault("does not answer as Vault does, in at most 1 MiB")));
            }
            StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => VaultError::Denied,
            StatusCode::NOT_FOUND => VaultError::Missing,
            StatusCode::SERVICE_UNAVAILABLE => VaultError::Down(vault("is sealed, or down")),
            StatusCode::TOO_MANY_REQUESTS => {
                VaultError::Down(vault("limits the rate: raise its quota, or poll less often"))
            }
            StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT => {
                VaultError::Down(vault(&format!("answered {status}")))
            }
            StatusCode::PRECONDITION_FAILED => {
                VaultError::Failed(vault("is a replica that lags behind the active node"))
            }
            _ if status.is_redirection() => VaultError::Down(vault(
                "redirects, as a standby does that cannot forward, and the token follows no redirect: \
                 give the address of the active node, or of a load balancer that leads to it",
            )),
            _ => VaultError::Failed(vault(&format!("answered {status}: its log says why"))),
        })
    }

    fn connect(&self) -> Result<blocking::Client, String> {
        let builder = http_client::builder(&self.address.url, self.address.authorities.as_deref(), |builder| builder)?;
        blocking::ClientBuilder::from(builder).build().map_err(http_client::unusable)
    }
}

pub fn encoded(path: &VaultPath) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(path, UNSAFE).to_string()
}
