//! One request to a forge's API, and what its reply means.

use std::time::Duration;

use chrono::Utc;
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, Proxy, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::ForgeError;
use super::dialect::Dialect;
use crate::adapters::http_client;
use crate::model::secret::{Scrubber, Secret};
use crate::policy::messages::{WebUrl, inert};

const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_COMPLAINT_CHARS: usize = 300;
/// What GitHub asks for after a refusal that names no time.
const UNNAMED_PAUSE: Duration = Duration::from_secs(60);

pub struct Endpoint {
    pub dialect: &'static Dialect,
    root: String,
    http: reqwest::Client,
}

#[derive(Hash)]
pub struct Body {
    pub content_type: &'static str,
    pub bytes: Vec<u8>,
}

/// To a request that succeeded.
pub struct Reply {
    pub body: Vec<u8>,
    pub headers: HeaderMap,
}

impl Body {
    pub fn json(value: &Value) -> Self {
        Self { content_type: "application/json", bytes: value.to_string().into_bytes() }
    }
}

impl Reply {
    pub fn decode<T: DeserializeOwned>(&self, route: &str) -> Result<T, ForgeError> {
        // The decoder's own message would quote what it choked on.
        serde_json::from_slice(&self.body).map_err(|_| ForgeError::Garbled(format!("{route} has another form")))
    }
}

impl Endpoint {
    pub fn new(
        dialect: &'static Dialect,
        api: &WebUrl,
        authorities: Option<&[u8]>,
        proxy: Option<&str>,
    ) -> Result<Self, String> {
        let headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static(dialect.accept))]);
        let proxy = proxy.map(Proxy::all).transpose().map_err(|_| "`proxy` is not a valid URL")?;
        // The same way as the repository is fetched.
        let http = http_client::client(api, authorities, |builder| match proxy {
            Some(proxy) => builder.default_headers(headers).proxy(proxy),
            None => builder.default_headers(headers).no_proxy(),
        })?;
        Ok(Self { dialect, root: format!("{}{}", api.origin, api.url.path().trim_end_matches('/')), http })
    }

    pub fn url(&self, route: &str) -> String {
        format!("{}{route}", self.root)
    }

    pub fn forbidden(&self, words: impl Into<String>) -> ForgeError {
        ForgeError::Forbidden { words: words.into(), needs: self.dialect.needs }
    }

    /// No error holds the token, even if the forge quotes it.
    pub async fn send(
        &self,
        method: Method,
        url: &str,
        body: Option<&Body>,
        token: &Secret,
    ) -> Result<Reply, ForgeError> {
        let unreachable = |error| ForgeError::Unreachable(http_client::cause(error));
        let mut request = self.http.request(method, url).bearer_auth(token.expose());
        if let Some(body) = body {
            request = request.header(header::CONTENT_TYPE, body.content_type).body(body.bytes.clone());
        }
        let mut reply = request.send().await.map_err(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(unreachable)? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(ForgeError::Garbled(format!("it is larger than {} MiB", MAX_REPLY_BYTES >> 20)));
            }
            body.extend_from_slice(&chunk);
        }
        if !reply.status().is_success() {
            return Err(self.refusal(url, &reply, words(&reply, &body, token)));
        }
        Ok(Reply { body, headers: std::mem::take(reply.headers_mut()) })
    }

    fn refusal(&self, url: &str, reply: &Response, words: String) -> ForgeError {
        let status = reply.status();
        let pause = http_client::pause(reply.headers(), Utc::now());
        let is_limit = pause.is_some() || words.contains("rate limit");
        match status {
            StatusCode::TOO_MANY_REQUESTS => ForgeError::Limited(pause.unwrap_or(UNNAMED_PAUSE)),
            StatusCode::FORBIDDEN if is_limit => ForgeError::Limited(pause.unwrap_or(UNNAMED_PAUSE)),
            StatusCode::FORBIDDEN => self.forbidden(words),
            StatusCode::UNAUTHORIZED => ForgeError::Unauthenticated(words),
            StatusCode::NOT_FOUND => ForgeError::NotFound(url.split('?').next().unwrap_or(url).to_owned()),
            // GitLab's answer to two statuses of one commit at the same time.
            StatusCode::CONFLICT | StatusCode::REQUEST_TIMEOUT => ForgeError::Unreachable(words),
            _ if status.is_redirection() => ForgeError::Moved,
            _ if status.is_client_error() => ForgeError::Rejected(words),
            _ => ForgeError::Unreachable(words),
        }
    }
}

/// What the forge says against a request, fit to be shown.
fn words(reply: &Response, body: &[u8], token: &Secret) -> String {
    let mut words = format!("{} {}", reply.status().as_u16(), complaint(body));
    let permissions = reply.headers().get("x-accepted-github-permissions").and_then(|names| names.to_str().ok());
    if let Some(permissions) = permissions.filter(|_| reply.status() == StatusCode::FORBIDDEN) {
        words += &format!("; the request takes {permissions}");
    }
    let mut scrubber = Scrubber::default();
    scrubber.hide(token);
    inert(&scrubber.scrub(&words), MAX_COMPLAINT_CHARS)
}

/// Nothing, for the page of a proxy.
fn complaint(body: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Complaint {
        #[serde(alias = "error")]
        message: Value,
    }
    match serde_json::from_slice(body) {
        Ok(Complaint { message: Value::String(text) }) => text,
        Ok(Complaint { message }) => message.to_string(),
        Err(_) => String::new(),
    }
}
