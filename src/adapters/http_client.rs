//! What all calls that carry a secret have in common: deadlines, trust, and errors that never name a URL.

mod tls_faults;
mod trust;

#[cfg(test)]
mod certificate_tests;

use std::error::Error;
use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{ClientBuilder, redirect};
pub use tls_faults::{certificate_fault, handshake_fault};
pub use trust::{nobody, the_system, trusting};

use crate::model::names::ServerUrl;
use crate::model::secret::Secret;
use crate::policy::messages::WebUrl;

const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// Noust closes a connection after five idle seconds, unannounced.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// So that no reply can silence the agent for long, or make it spin.
const PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(3600));

/// It follows no redirect, which would carry a secret elsewhere. `authorities`, in PEM, replace the system's.
pub fn builder(
    to: &ServerUrl,
    authorities: Option<&[u8]>,
    adjust: impl FnOnce(ClientBuilder) -> ClientBuilder,
) -> Result<ClientBuilder, String> {
    let builder = ClientBuilder::new()
        .user_agent(concat!("noust-agent/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .retry(reqwest::retry::never())
        .pool_idle_timeout(IDLE_TIMEOUT);
    let builder = adjust(match authorities {
        Some(pem) => builder.tls_backend_preconfigured(trusting(pem)?),
        None if to.is_tls() => builder.tls_backend_preconfigured(trust::the_system()?),
        None => builder.tls_backend_preconfigured(trust::nobody()?),
    });
    // Without TLS a proxy would read the secret, and its loopback is not ours.
    Ok(if to.is_loopback() { builder.no_proxy() } else { builder })
}

/// For a forge or a receiver.
pub fn client(
    to: &WebUrl,
    authorities: Option<&[u8]>,
    adjust: impl FnOnce(ClientBuilder) -> ClientBuilder,
) -> Result<reqwest::Client, String> {
    builder(&to.origin, authorities, adjust)?.timeout(CALL_TIMEOUT).build().map_err(unusable)
}

pub fn unusable(error: reqwest::Error) -> String {
    cannot_set_up_tls(&root_cause(&error.without_url()))
}

fn cannot_set_up_tls(cause: &str) -> String {
    format!("cannot set up TLS: {cause}; install the system's certificates (ca-certificates), or give a `ca_file`")
}

/// The outer errors only repeat the URL. A fault of TLS comes with its remedy.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string();
    certificate_fault(&cause).or_else(|| handshake_fault(&cause).map(str::to_owned)).unwrap_or(cause)
}

pub fn bearer(token: &Secret) -> Result<HeaderValue, String> {
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.expose()))
        .map_err(|_| "the token holds a line end or another character that no token has")?;
    header.set_sensitive(true);
    Ok(header)
}

pub fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("no answer within {} s", CALL_TIMEOUT.as_secs());
    }
    root_cause(&error.without_url())
}

/// How long a refusal asks its caller to stay away.
pub fn pause(headers: &HeaderMap, now: DateTime<Utc>) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    // GitHub's names, then GitLab's.
    let reset = ["x-ratelimit", "ratelimit"].into_iter().find_map(|prefix| {
        text(&format!("{prefix}-remaining")).filter(|remaining| *remaining == "0")?;
        DateTime::from_timestamp(text(&format!("{prefix}-reset"))?.parse().ok()?, 0).map(|moment| until(moment, now))
    });
    retry_after(headers, now).or(reset).map(|pause| pause.clamp(PAUSES.0, PAUSES.1))
}

/// In seconds, or as a date.
pub fn retry_after(headers: &HeaderMap, now: DateTime<Utc>) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let pause = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => until(DateTime::parse_from_rfc2822(text).ok()?.to_utc(), now),
    };
    Some(pause.min(PAUSES.1))
}

fn until(moment: DateTime<Utc>, now: DateTime<Utc>) -> Duration {
    (moment - now).to_std().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(headers: &[(&'static str, &str)]) -> Option<u64> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        pause(&headers, DateTime::UNIX_EPOCH).map(|pause| pause.as_secs())
    }

    #[test]
    fn a_pause_is_read_in_each_form_and_bounded() {
        for (text, expected) in
            [("2.5", Some(2)), ("0", Some(1)), ("99999", Some(3600)), ("NaN", None), ("-1", None), ("soon", None)]
        {
            assert_eq!(seconds(&[("retry-after", text)]), expected, "{text}");
        }
        assert_eq!(seconds(&[("retry-after", "Thu, 01 Jan 1970 00:01:00 GMT")]), Some(60));
        assert_eq!(seconds(&[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "90")]), Some(90));
        assert_eq!(seconds(&[("x-ratelimit-remaining", "7"), ("x-ratelimit-reset", "90")]), None);
    }
}
