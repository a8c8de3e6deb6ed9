//! One server and one token: TLS, deadlines, the rate limit, and what may be sent again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{self, HeaderMap};
use reqwest::{ClientBuilder, RequestBuilder, Response};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::budget::Budget;
use super::feed::OwnEventFilter;
use super::resources::access::Introduction;
use super::silence::Silence;
use super::{ApiError, Cause};
use crate::adapters::http_client::{self, root_cause};
use crate::documents::yaml::keywords;
use crate::model::names::{ServerUrl, Site};
use crate::model::secret::{Scrubber, Secret};

/// More does not read faster, and five refusals of a revoked token would lock the host out.
const CALLS_AT_ONCE: usize = 3;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// One window of the rate limit. A longer wait is a lock-out, and is reported instead of sat out.
const LONGEST_PAUSE: Duration = Duration::from_secs(65);
const MAX_REPLY_BYTES: usize = 16 * 1024 * 1024;
const ATTEMPTS: u32 = 3;

#[derive(Debug, Clone, PartialEq)]
pub struct Endpoint {
    pub url: ServerUrl,
    pub token: Secret,
    /// Certificates in PEM that replace the system's authorities.
    pub authorities: Option<Vec<u8>>,
}

keywords! {
    pub enum RequestResult {
        Success = "success",
        Refused = "refused",
        Busy = "busy",
        Error = "error",
    }
}

pub struct Client {
    pub endpoint: Endpoint,
    pub(super) own_events: OwnEventFilter,
    /// Hides the passwords that the server has told us.
    pub(super) revealed: Mutex<Scrubber>,
    /// As each site last told it.
    pub(super) introductions: Mutex<BTreeMap<Site, Introduction>>,
    /// Those whose dry runs the server has held, which is all that a token without `settings.read` learns of its policy.
    pub(super) held_permissions: Mutex<BTreeSet<&'static str>>,
    http: reqwest::Client,
    slots: Semaphore,
    budget: Mutex<Budget>,
    token_refused: AtomicBool,
    silence: Option<Silence>,
    count: Box<dyn Fn(RequestResult, Duration) + Send + Sync>,
}

/// How a request is to be treated.
#[derive(Clone, Copy)]
pub(super) struct RequestPolicy {
    /// Sending it twice is the same as sending it once.
    pub repeatable: bool,
    pub background: bool,
    /// A pause that the server asks for is sat out here, and not by the caller.
    pub patient: bool,
}

impl ApiError {
    /// After how long the server would take the call that it has turned away, if that is a wait to sit out.
    pub fn pause(&self) -> Option<Duration> {
        self.retry_after.filter(|pause| self.cause == Cause::Busy && *pause <= LONGEST_PAUSE)
    }
}

impl Client {
    pub fn new(
        endpoint: Endpoint,
        count: impl Fn(RequestResult, Duration) + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let headers = HeaderMap::from_iter([(header::AUTHORIZATION, http_client::bearer(&endpoint.token)?)]);
        let adjust = |builder: ClientBuilder| builder.default_headers(headers).connect_timeout(CONNECT_TIMEOUT);
        let http = http_client::builder(&endpoint.url, endpoint.authorities.as_deref(), adjust)?
            .build()
            .map_err(http_client::unusable)?;
        let (slots, budget, token_refused) = (Semaphore::new(CALLS_AT_ONCE), Mutex::default(), AtomicBool::new(false));
        Ok(Self {
            endpoint,
            own_events: OwnEventFilter::default(),
            revealed: Mutex::default(),
            introductions: Mutex::default(),
            held_permissions: Mutex::default(),
            http,
            slots,
            budget,
            token_refused,
            silence: None,
            count: Box::new(count),
        })
    }

    /// For a daemon, whose status is asked for while a call is under way.
    pub fn noticing_silence(self, notices: bool) -> Self {
        Self { silence: notices.then(Silence::default), ..self }
    }

    /// Since when the server has taken requests and answered none.
    pub fn silent_since(&self) -> Option<chrono::DateTime<chrono::Utc>> {
        self.silence.as_ref()?.since()
    }

    pub fn is_token_refused(&self) -> bool {
        self.token_refused.load(Ordering::Relaxed)
    }

    /// While it is set, the server is not called.
    pub fn set_token_refused(&self, refused: bool) {
        self.token_refused.store(refused, Ordering::Relaxed);
    }

    /// How long a request would have to wait, if that is a wait to sit out.
    pub fn wait_for_allowance(&self) -> Option<Duration> {
        self.budget.lock().wait(Instant::now(), false).filter(|wait| *wait <= LONGEST_PAUSE)
    }

    pub(super) fn request(&self, method: reqwest::Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.endpoint.url))
    }

    /// The body of a successful reply. A call that is held for approval has none.
    pub(super) async fn send(
        &self,
        request: impl Fn() -> RequestBuilder,
        policy: RequestPolicy,
    ) -> Result<Vec<u8>, ApiError> {
        let mut attempt = 1;
        loop {
            let read = async |response: Response| {
                let (status, body) = (response.status(), self.body_of(response).await?);
                ApiError::in_success(status, &body).map_or(Ok(body), Err)
            };
            let error = match self.attempt(request().timeout(CALL_TIMEOUT), policy.background, read).await {
                Ok(body) => return Ok(body),
                Err(error) => error,
            };
            let may_repeat = match error.cause {
                Cause::Unreachable => true,
                Cause::Busy => policy.patient && error.pause().is_some(),
                Cause::Interrupted => policy.repeatable && error.code != "timeout",
                _ => false,
            };
            if !may_repeat || attempt == ATTEMPTS || error.retry_after.is_some_and(|pause| pause > LONGEST_PAUSE) {
                return Err(error);
            }
            sleep(error.retry_after.unwrap_or(Duration::from_millis(fastrand::u64(25..50) << attempt))).await;
            attempt += 1;
        }
    }

    /// Sends once. `read` gets a successful reply, while the call still counts as under way.
    pub(super) async fn attempt<T, F>(
        &self,
        request: RequestBuilder,
        background: bool,
        read: impl FnOnce(Response) -> F,
    ) -> Result<T, ApiError>
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        self.take_turn(background).await?;
        let _slot = self.slots.acquire().await;
        if self.is_token_refused() {
            return Err(refused_earlier());
        }
        let started = Instant::now();
        let sent = match &self.silence {
            Some(silence) => silence.watch(request.send(), || self.probe()).await,
            None => request.send().await,
        };
        let result = match sent {
            Ok(response) => self.judge(response, read).await,
            Err(error) => Err(self.transport_error(&error)),
        };
        let class = match result.as_ref().map_err(|error| error.cause) {
            Ok(_) | Err(Cause::Held { .. }) => RequestResult::Success,
            Err(Cause::Busy) => RequestResult::Busy,
            Err(Cause::Unreachable | Cause::Interrupted) => RequestResult::Error,
            Err(_) => RequestResult::Refused,
        };
        (self.count)(class, started.elapsed());
        result
    }

    /// It takes no slot, since calls that hang hold them all.
    async fn probe(&self) -> bool {
        if self.is_token_refused() {
            return true;
        }
        let Ok(response) = self.request(reqwest::Method::GET, "/api/auth/session").send().await else { return false };
        drop(self.judge(response, async |_| Ok(())).await);
        true
    }

    async fn take_turn(&self, background: bool) -> Result<(), ApiError> {
        loop {
            if self.is_token_refused() {
                return Err(refused_earlier());
            }
            let turn = self.budget.lock().take(Instant::now(), background);
            match turn {
                Ok(()) => return Ok(()),
                Err(wait) if wait <= LONGEST_PAUSE => sleep(wait).await,
                Err(wait) => {
                    let message = "the server has locked this address out, or asked for a long pause: it is called again when that ends";
                    return Err(ApiError {
                        code: "locked_out".into(),
                        retry_after: Some(wait),
                        ..ApiError::new(Cause::Busy, message)
                    });
                }
            }
        }
    }

    async fn judge<T, F>(&self, response: Response, read: impl FnOnce(Response) -> F) -> Result<T, ApiError>
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        let text = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
        if let Some(limit) = text("x-ratelimit-limit").and_then(|limit| limit.parse().ok()) {
            self.budget.lock().set_limit(limit);
        }
        let (status, retry_after) =
            (response.status(), http_client::retry_after(response.headers(), chrono::Utc::now()));
        if status.is_success() {
            return read(response).await;
        }
        if status == reqwest::StatusCode::UNAUTHORIZED {
            self.set_token_refused(true);
        }
        let error = ApiError::from_reply(status, &self.body_of(response).await.unwrap_or_default(), retry_after);
        // A full deploy queue holds only the call that met it.
        if let Some(pause) = retry_after.filter(|_| error.code != "queue_full") {
            self.budget.lock().pause_for(Instant::now(), pause);
        }
        Err(error)
    }

    async fn body_of(&self, mut response: Response) -> Result<Vec<u8>, ApiError> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.transport_error(&error))? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(ApiError::new(Cause::Refused, "the server's reply is larger than the limit of 16 MiB"));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    pub(super) fn transport_error(&self, error: &reqwest::Error) -> ApiError {
        let (url, reason) = (&self.endpoint.url, root_cause(error));
        if reason.contains("certificate") {
            let remedy = "for a private authority or a self-signed certificate, give it with --ca-file or `ca_file`";
            ApiError::new(Cause::Unreachable, format!("the certificate of {url} is not trusted ({reason}): {remedy}"))
        } else if error.is_connect() {
            ApiError::new(Cause::Unreachable, format!("cannot reach {url}: {reason}"))
        } else if error.is_timeout() {
            let message = format!("{url} did not answer within {} s", CALL_TIMEOUT.as_secs());
            ApiError { code: "timeout".into(), ..ApiError::new(Cause::Interrupted, message) }
        } else {
            ApiError::new(Cause::Interrupted, format!("the connection to {url} was lost: {reason}"))
        }
    }
}

fn refused_earlier() -> ApiError {
    ApiError::new(Cause::TokenRefused, "the server refused the token, and is not called again until the token changes")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_server_that_never_answers_is_given_up_on() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", silent.local_addr().unwrap()).parse().unwrap();
        let client = Client::new(Endpoint { url, token: Secret::new("token"), authorities: None }, |_, _| ()).unwrap();
        let policy = RequestPolicy { repeatable: true, background: false, patient: true };
        let error = client.send(|| client.request(reqwest::Method::GET, "/api/apps"), policy).await.unwrap_err();
        assert!(error.is_transient() && error.is_about_the_site(), "{error:?}");
    }
}
