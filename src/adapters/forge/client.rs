//! Requests to a forge: one at a time, within its rate limit, with replies of bounded size.

use std::time::Duration;

use chrono::Utc;
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, Proxy, Response, StatusCode};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::ForgeError;
use super::dialect::Dialect;
use super::refusals::{Refusals, Refused};
use crate::adapters::http_client;
use crate::model::secret::{Scrubber, Secret};
use crate::policy::messages::{WebUrl, inert};

const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_COMPLAINT_CHARS: usize = 300;
/// What GitHub asks for after a refusal that names no time.
const UNNAMED_PAUSE: Duration = Duration::from_secs(60);

pub struct Client {
    pub dialect: &'static Dialect,
    root: String,
    http: reqwest::Client,
    scrubber: Scrubber,
    /// Held for the length of a request.
    pace: Mutex<Pace>,
    count: Box<dyn Fn(bool) + Send + Sync>,
}

struct Pace {
    paused_until: Instant,
    next_write: Instant,
    refusals: Refusals,
}

/// To a request that succeeded.
struct Reply {
    body: Vec<u8>,
    headers: HeaderMap,
}

impl Reply {
    fn decode<T: DeserializeOwned>(&self, route: &str) -> Result<T, ForgeError> {
        // The decoder's own message would quote what it choked on.
        serde_json::from_slice(&self.body).map_err(|_| ForgeError::Garbled(format!("{route} has another form")))
    }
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
    pub fn new(
        dialect: &'static Dialect,
        api: &WebUrl,
        token: &Secret,
        authorities: Option<&[u8]>,
        proxy: Option<&str>,
        count: Box<dyn Fn(bool) + Send + Sync>,
    ) -> Result<Self, String> {
        let headers = HeaderMap::from_iter([
            (header::AUTHORIZATION, http_client::bearer(token)?),
            (header::ACCEPT, HeaderValue::from_static(dialect.accept)),
        ]);
        let proxy = proxy.map(Proxy::all).transpose().map_err(|_| "`proxy` is not a valid URL")?;
        // The same way as the repository is fetched.
        let http = http_client::client(api, authorities, |builder| match proxy {
            Some(proxy) => builder.default_headers(headers).proxy(proxy),
            None => builder.default_headers(headers).no_proxy(),
        })?;
        let mut scrubber = Scrubber::default();
        scrubber.hide(token);
        let root = format!("{}{}", api.origin, api.url.path().trim_end_matches('/'));
        let pace = Mutex::new(Pace {
            paused_until: Instant::now(),
            next_write: Instant::now(),
            refusals: Refusals::default(),
        });
        Ok(Self { dialect, root, http, scrubber, pace, count })
    }

    pub fn url(&self, route: &str) -> String {
        format!("{}{route}", self.root)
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
        ForgeError::Forbidden { words: words.into(), needs: self.dialect.needs }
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
    pub async fn post_bytes(&self, url: &str, kind: &'static str, body: Vec<u8>) -> Result<Vec<u8>, ForgeError> {
        self.exchange(Method::POST, url, Some((kind, body)), |reply| Ok(reply?.body)).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Option<&Value>,
    ) -> Result<(T, HeaderMap), ForgeError> {
        let body = body.map(|body| ("application/json", body.to_string().into_bytes()));
        let interpret = |reply: Result<Reply, _>| reply.and_then(|reply| Ok((reply.decode(route)?, reply.headers)));
        self.exchange(method, &self.url(route), body, interpret).await
    }

    /// `body` comes with its content type.
    async fn exchange<T>(
        &self,
        method: Method,
        url: &str,
        body: Option<(&'static str, Vec<u8>)>,
        interpret: impl FnOnce(Result<Reply, ForgeError>) -> Result<T, ForgeError>,
    ) -> Result<T, ForgeError> {
        let mut pace = self.pace.lock().await;
        if let Some(left) = pace.paused_until.checked_duration_since(Instant::now()) {
            return Err(ForgeError::Limited(left));
        }
        let (identity, is_write) = (Refused::request((&method, url, &body)), method != Method::GET);
        pace.refusals.check(identity, Instant::now())?;
        let mut request = self.http.request(method, url);
        if let Some((kind, body)) = body {
            request = request.header(header::CONTENT_TYPE, kind).body(body);
        }
        if is_write {
            sleep_until(pace.next_write).await;
        }
        let result = interpret(match request.send().await {
            Ok(response) => self.read(url, response).await,
            Err(error) => Err(ForgeError::Unreachable(http_client::cause(error))),
        });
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

    async fn read(&self, url: &str, mut reply: Response) -> Result<Reply, ForgeError> {
        let mut body = Vec::new();
        while let Some(chunk) =
            reply.chunk().await.map_err(|error| ForgeError::Unreachable(http_client::cause(error)))?
        {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(ForgeError::Garbled(format!("it is larger than {} MiB", MAX_REPLY_BYTES >> 20)));
            }
            body.extend_from_slice(&chunk);
        }
        if !reply.status().is_success() {
            return Err(self.refusal(url, &reply, &body));
        }
        Ok(Reply { body, headers: std::mem::take(reply.headers_mut()) })
    }

    fn refusal(&self, url: &str, reply: &Response, body: &[u8]) -> ForgeError {
        let status = reply.status();
        let words = format!("{} {}", status.as_u16(), self.scrubber.scrub(&complaint(body)));
        let words = inert(&words, MAX_COMPLAINT_CHARS);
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
