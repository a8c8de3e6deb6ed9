//! Requests to a forge: one at a time, within its rate limit, and with the repository's credential.

use std::sync::Arc;

use reqwest::Method;
use reqwest::header::{self, HeaderMap};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::ForgeError;
use super::dialect::Dialect;
use super::endpoint::{Body, Endpoint, Reply};
use super::refusals::{Refusals, Refused};
use crate::adapters::sign_in::SignIn;
use crate::model::secret::Secret;

pub enum Credential {
    Token(Secret),
    App(Arc<SignIn>),
}

pub struct Client {
    pub dialect: &'static Dialect,
    pub credential: Credential,
    endpoint: Endpoint,
    /// Held for the length of a request.
    pace: Mutex<Pace>,
    count: Box<dyn Fn(bool) + Send + Sync>,
}

struct Pace {
    paused_until: Instant,
    next_write: Instant,
    refusals: Refusals,
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub is_last: bool,
}

/// Gitea lists `null` for a pull request that it cannot load, and one such must not hide the others.
#[derive(Deserialize)]
#[serde(untagged)]
enum Listed<T> {
    Readable(T),
    Unreadable(IgnoredAny),
}

impl Client {
    pub fn new(endpoint: Endpoint, credential: Credential, count: Box<dyn Fn(bool) + Send + Sync>) -> Self {
        let pace = Mutex::new(Pace {
            paused_until: Instant::now(),
            next_write: Instant::now(),
            refusals: Refusals::default(),
        });
        Self { dialect: endpoint.dialect, credential, endpoint, pace, count }
    }

    pub fn url(&self, route: &str) -> String {
        self.endpoint.url(route)
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, ForgeError> {
        Ok(self.call(Method::GET, route, None).await?.0)
    }

    pub async fn get_with_headers<T: DeserializeOwned>(&self, route: &str) -> Result<(T, HeaderMap), ForgeError> {
        self.call(Method::GET, route, None).await
    }

    /// For a refusal that has turned out to be one that passes by itself.
    pub async fn forget(&self, refusal: &ForgeError) {
        self.pace.lock().await.refusals.forget(refusal);
    }

    pub fn forbidden(&self, words: impl Into<String>) -> ForgeError {
        self.endpoint.forbidden(words)
    }

    /// The address in `Link` is never followed, so the token goes to no other place.
    pub async fn page<T: DeserializeOwned>(&self, route: &str, size: u32, page: u32) -> Result<Page<T>, ForgeError> {
        let size_key = self.dialect.page_size_key;
        let separator = if route.contains('?') { '&' } else { '?' };
        let route = format!("{route}{separator}{size_key}={size}&page={page}");
        let (listed, headers) = self.get_with_headers::<Option<Vec<Listed<T>>>>(&route).await?;
        let mut items = Vec::new();
        for entry in listed.into_iter().flatten() {
            match entry {
                Listed::Readable(item) => items.push(item),
                Listed::Unreadable(_) => {
                    tracing::warn!(route, "the forge lists an entry that cannot be read; skipping it")
                }
            }
        }
        let mut links = headers.get_all(header::LINK).into_iter().filter_map(|links| links.to_str().ok());
        Ok(Page { items, is_last: !links.any(|links| links.contains("rel=\"next\"")) })
    }

    pub async fn write<T: DeserializeOwned>(&self, method: Method, route: &str, body: &Value) -> Result<T, ForgeError> {
        Ok(self.call(method, route, Some(body)).await?.0)
    }

    /// `None` if there is no such thing, which is then no refusal.
    pub async fn find<T: DeserializeOwned>(&self, route: &str) -> Result<Option<T>, ForgeError> {
        let interpret = |reply: Result<Reply, _>| match reply {
            Err(ForgeError::NotFound(_)) => Ok(None),
            reply => reply?.decode(route).map(Some),
        };
        self.exchange(Method::GET, &self.url(route), None, interpret).await
    }

    pub async fn delete(&self, route: &str) -> Result<(), ForgeError> {
        self.exchange(Method::DELETE, &self.url(route), None, |reply| reply.map(drop)).await
    }

    /// For what lies beside the API, on the same host.
    pub async fn post_bytes(
        &self,
        url: &str,
        content_type: &'static str,
        bytes: Vec<u8>,
    ) -> Result<Vec<u8>, ForgeError> {
        self.exchange(Method::POST, url, Some(Body { content_type, bytes }), |reply| Ok(reply?.body)).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Option<&Value>,
    ) -> Result<(T, HeaderMap), ForgeError> {
        let interpret = |reply: Result<Reply, _>| reply.and_then(|reply| Ok((reply.decode(route)?, reply.headers)));
        self.exchange(method, &self.url(route), body.map(Body::json), interpret).await
    }

    async fn exchange<T>(
        &self,
        method: Method,
        url: &str,
        body: Option<Body>,
        interpret: impl FnOnce(Result<Reply, ForgeError>) -> Result<T, ForgeError>,
    ) -> Result<T, ForgeError> {
        let mut pace = self.pace.lock().await;
        if let Some(left) = pace.paused_until.checked_duration_since(Instant::now()) {
            return Err(ForgeError::Limited(left));
        }
        let (identity, is_write) = (Refused::request((&method, url, &body)), method != Method::GET);
        pace.refusals.check(identity, Instant::now())?;
        if is_write {
            sleep_until(pace.next_write).await;
        }
        let result = interpret(self.send(method, url, body.as_ref()).await);
        if is_write {
            pace.next_write = Instant::now() + self.dialect.between_writes;
        }
        if let Err(ForgeError::Limited(pause)) = result {
            pace.paused_until = Instant::now() + pause;
        }
        pace.refusals.note(identity, result.as_ref().err(), Instant::now());
        (self.count)(result.is_ok());
        result
    }

    async fn send(&self, method: Method, url: &str, body: Option<&Body>) -> Result<Reply, ForgeError> {
        let sign_in = match &self.credential {
            Credential::Token(token) => return self.endpoint.send(method, url, body, token).await,
            Credential::App(sign_in) => sign_in,
        };
        let method = &method;
        let send = |token| async move { self.endpoint.send(method.clone(), url, body, &token).await };
        // A token lacks the permissions that were granted after it was issued.
        let is_refusal = |error: &_| matches!(error, ForgeError::Unauthenticated(_) | ForgeError::Forbidden { .. });
        sign_in.with_token(send, is_refusal).await.map_err(|error| match error {
            // Nobody has to issue another, so it is no reason to fall silent.
            ForgeError::Unauthenticated(words) => {
                ForgeError::Unreachable(format!("it does not know a token that it has just issued ({words})"))
            }
            error => error,
        })
    }
}
