//! Requests to a forge: one at a time, within its rate limit, with replies of bounded size.

use std::time::Duration;

use chrono::Utc;
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, Proxy, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::ForgeError;
use crate::adapters::http_client;
use crate::model::secret::{Scrubber, Secret};
use crate::policy::messages::{ForgeKind, WebUrl, inert};

const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_COMPLAINT_CHARS: usize = 300;
/// What GitHub asks for between two writes, and after a refusal that names no time.
const BETWEEN_WRITES: Duration = Duration::from_secs(1);
const UNNAMED_PAUSE: Duration = Duration::from_secs(60);

pub struct Client {
    kind: ForgeKind,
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
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub is_last: bool,
}

impl Client {
    pub fn new(
        kind: ForgeKind,
        api: &WebUrl,
        token: &Secret,
        authorities: Option<&[u8]>,
        proxy: Option<&str>,
        count: Box<dyn Fn(bool) + Send + Sync>,
    ) -> Result<Self, String> {
        let accepted = if kind == ForgeKind::GitHub { "application/vnd.github+json" } else { "application/json" };
        let headers = HeaderMap::from_iter([
            (header::AUTHORIZATION, http_client::bearer(token)?),
            (header::ACCEPT, HeaderValue::from_static(accepted)),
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
        let pace = Mutex::new(Pace { paused_until: Instant::now(), next_write: Instant::now() });
        Ok(Self { kind, root, http, scrubber, pace, count })
    }

    pub fn url(&self, route: &str) -> String {
        format!("{}{route}", self.root)
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, ForgeError> {
        Ok(self.call(Method::GET, route, None).await?.0)
    }

    /// The address in `Link` is never followed, so the token goes to no other place.
    pub async fn page<T: DeserializeOwned>(&self, route: &str, size: u32, page: u32) -> Result<Page<T>, ForgeError> {
        let size_key = if matches!(self.kind, ForgeKind::Gitea | ForgeKind::Forgejo) { "limit" } else { "per_page" };
        let separator = if route.contains('?') { '&' } else { '?' };
        let route = format!("{route}{separator}{size_key}={size}&page={page}");
        let (items, headers) = self.call(Method::GET, &route, None).await?;
        let mut links = headers.get_all(header::LINK).into_iter().filter_map(|links| links.to_str().ok());
        Ok(Page { items, is_last: !links.any(|links| links.contains("rel=\"next\"")) })
    }

    pub async fn write<T: DeserializeOwned>(&self, method: Method, route: &str, body: &Value) -> Result<T, ForgeError> {
        Ok(self.call(method, route, Some(body)).await?.0)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Option<&Value>,
    ) -> Result<(T, HeaderMap), ForgeError> {
        let mut pace = self.pace.lock().await;
        if let Some(left) = pace.paused_until.checked_duration_since(Instant::now()) {
            return Err(ForgeError::Limited(left));
        }
        let mut request = self.http.request(method, self.url(route));
        if let Some(body) = body {
            sleep_until(pace.next_write).await;
            request = request.json(body);
        }
        let result = match request.send().await {
            Ok(response) => self.read(route, response).await,
            Err(error) => Err(ForgeError::Unreachable(http_client::cause(error))),
        };
        if body.is_some() && self.kind == ForgeKind::GitHub {
            pace.next_write = Instant::now() + BETWEEN_WRITES;
        }
        if let Err(ForgeError::Limited(pause)) = result {
            pace.paused_until = Instant::now() + pause;
        }
        (self.count)(result.is_ok());
        result
    }

    async fn read<T: DeserializeOwned>(&self, route: &str, mut reply: Response) -> Result<(T, HeaderMap), ForgeError> {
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
            return Err(self.refusal(route, &reply, &body));
        }
        // The decoder's own message would quote what it choked on.
        let value =
            serde_json::from_slice(&body).map_err(|_| ForgeError::Garbled(format!("{route} has another form")))?;
        Ok((value, std::mem::take(reply.headers_mut())))
    }

    fn refusal(&self, route: &str, reply: &Response, body: &[u8]) -> ForgeError {
        let status = reply.status();
        let words = format!("{} {}", status.as_u16(), self.scrubber.scrub(&complaint(body)));
        let words = inert(&words, MAX_COMPLAINT_CHARS);
        let pause = http_client::pause(reply.headers(), Utc::now());
        let is_limit = pause.is_some() || words.contains("rate limit");
        match status {
            StatusCode::TOO_MANY_REQUESTS => ForgeError::Limited(pause.unwrap_or(UNNAMED_PAUSE)),
            StatusCode::FORBIDDEN if is_limit => ForgeError::Limited(pause.unwrap_or(UNNAMED_PAUSE)),
            StatusCode::FORBIDDEN => ForgeError::Forbidden { kind: self.kind, words },
            StatusCode::UNAUTHORIZED => ForgeError::Unauthenticated(words),
            StatusCode::NOT_FOUND => ForgeError::NotFound(self.url(route.split('?').next().unwrap_or(route))),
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
    #[derive(serde::Deserialize)]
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
