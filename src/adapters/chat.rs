//! Posts notices to Slack and its like, Discord, Teams, ntfy, or any address that takes signed JSON.

mod format;
mod teams;

use std::time::Duration;

use chrono::Utc;
use format::Format;
use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};
use url::Url;

use crate::adapters::http_client;
use crate::model::secret::Secret;
use crate::policy::messages::{Notice, ReceiverKind, WebUrl};

/// Has no `Debug`: its URL is a secret.
pub struct Channel {
    to: Url,
    format: Format,
    http: reqwest::Client,
    next_post: Mutex<Instant>,
}

pub struct Credentials {
    pub url: Secret,
    pub token: Option<Secret>,
    pub signing_secret: Option<Secret>,
    pub authorities: Option<Vec<u8>>,
}

/// None holds the receiver's own words, which may quote its URL.
#[derive(Debug, thiserror::Error)]
pub enum DeliveryError {
    #[error("cannot reach the receiver: {0}")]
    Unreachable(String),
    #[error("the receiver answered {0}")]
    Unavailable(StatusCode, Option<Duration>),
    /// The same request would be refused again.
    #[error("the receiver answered {0}; check its `kind`, `url` and `token`")]
    Refused(StatusCode),
}

impl DeliveryError {
    /// How long the receiver wants to be left alone.
    pub fn pause(&self) -> Duration {
        if let Self::Unavailable(_, Some(pause)) = self { *pause } else { Duration::ZERO }
    }
}

impl Channel {
    pub fn new(kind: ReceiverKind, credentials: &Credentials) -> Result<Self, String> {
        let to: WebUrl =
            credentials.url.expose().parse().map_err(|reason| format!("its `url` is unusable: {reason}"))?;
        let bearer = credentials.token.as_ref().map(http_client::bearer).transpose()?;
        let headers = HeaderMap::from_iter(bearer.map(|bearer| (AUTHORIZATION, bearer)));
        let http =
            http_client::client(&to, credentials.authorities.as_deref(), |builder| builder.default_headers(headers))?;
        let format = Format::new(kind, credentials.signing_secret.as_ref())?;
        Ok(Self { to: format.address(to.url)?, format, http, next_post: Mutex::new(Instant::now()) })
    }

    /// Tries once. `id` is the same in each try of one notice.
    pub async fn send(&self, id: &str, notice: &Notice) -> Result<(), DeliveryError> {
        let mut next_post = self.next_post.lock().await;
        sleep_until(*next_post).await;
        let reply = self.format.fill(self.http.post(self.to.clone()), id, notice, Utc::now()).send().await;
        *next_post = Instant::now() + self.format.between_posts();
        let reply = reply.map_err(|error| DeliveryError::Unreachable(http_client::cause(error)))?;
        let status = reply.status();
        if status.is_success() {
            Ok(())
        } else if status.is_server_error()
            || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
        {
            Err(DeliveryError::Unavailable(status, http_client::pause(reply.headers(), Utc::now())))
        } else {
            Err(DeliveryError::Refused(status))
        }
    }
}
