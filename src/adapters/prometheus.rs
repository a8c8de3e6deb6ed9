//! Instant queries to Prometheus, or to whatever has its API.

use chrono::{DateTime, Utc};
use reqwest::header::{AUTHORIZATION, HeaderMap};
use serde::Deserialize;
use serde::de::IgnoredAny;
use url::Url;

use super::http_client;
use crate::model::secret::{Scrubber, Secret};
use crate::policy::messages::WebUrl;

/// Servers that do not know `limit` send every series.
const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_ERROR_CHARS: usize = 300;

pub struct Prometheus {
    http: reqwest::Client,
    route: Url,
    scrubber: Scrubber,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Reply {
    Success { data: Data },
    Error { error: String },
}

#[derive(Deserialize)]
struct Data {
    #[serde(rename = "resultType")]
    kind: String,
    result: Vec<IgnoredAny>,
}

impl Prometheus {
    pub fn new(address: &WebUrl, token: Option<&Secret>, authorities: Option<&[u8]>) -> Result<Self, String> {
        let (mut headers, mut scrubber) = (HeaderMap::new(), Scrubber::default());
        if let Some(token) = token {
            headers.insert(AUTHORIZATION, http_client::bearer(token)?);
            scrubber.hide(token);
        }
        let http = http_client::client(address, authorities, |builder| builder.default_headers(headers))?;
        let mut route = address.url.clone();
        route.set_path(&format!("{}/api/v1/query", address.url.path().trim_end_matches('/')));
        Ok(Self { http, route, scrubber })
    }

    /// Whether the query returns any series, now or `at` an earlier time. An error says why that is not known.
    pub async fn finds(&self, query: &str, at: Option<DateTime<Utc>>) -> Result<bool, String> {
        let mut url = self.route.clone();
        let time = at.map(|at| ("time", at.to_rfc3339()));
        url.query_pairs_mut().append_pair("query", query).append_pair("limit", "1").extend_pairs(time);
        let unreachable = |error| format!("Prometheus cannot be reached: {}", http_client::cause(error));
        let (mut response, mut body) = (self.http.get(url).send().await.map_err(unreachable)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend(chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(format!("the reply to `{query}` is over 4 MiB: aggregate it"));
            }
        }
        match serde_json::from_slice(&body) {
            Ok(Reply::Success { data }) if matches!(&*data.kind, "vector" | "matrix") => Ok(!data.result.is_empty()),
            Ok(Reply::Success { .. }) => Err(format!("`{query}` gives a plain value: make it return series")),
            Ok(Reply::Error { error }) => {
                let error: String = self.scrubber.scrub(&error).chars().take(MAX_ERROR_CHARS).collect();
                Err(format!("Prometheus refuses `{query}`: {error}"))
            }
            Err(_) => {
                Err(format!("Prometheus answers {}, and no result: check its `url` and `token`", response.status()))
            }
        }
    }
}
