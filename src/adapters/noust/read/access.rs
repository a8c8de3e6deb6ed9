//! What the token may do, and what the server is in the middle of.

use chrono::{DateTime, NaiveDateTime};
use reqwest::{Method, StatusCode};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Answer, given};
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, ApiError, Cause, wire};
use crate::model::names::Site;
use crate::plan::facts::{ActiveJob, Freeze, Names, Token};

impl Api {
    pub(in crate::adapters::noust) async fn permissions(&self, site: &Site) -> Answer<Names> {
        let session: wire::Session = self.get(site, "/auth/session").await?;
        match (session.authenticated, site.node()) {
            (true, _) => Ok(session.permissions.into_iter().flatten().collect()),
            (false, Some(_)) => Err(ApiError::new(Cause::Refused, "the node refuses this central: join it again")),
            // This route answers a bad token with a 200, and counts it towards the lock-out all the same.
            (false, None) => {
                self.client.set_token_refused(true);
                Err(ApiError::from_reply(StatusCode::UNAUTHORIZED, b"", None))
            }
        }
    }

    /// Of Noust, where the server tells it.
    pub async fn version(&self) -> Answer<Option<String>> {
        let session: wire::Session = self.get(&Site::HERE, "/auth/session").await?;
        Ok(session.version.map(|version| self.clean(&version)))
    }

    pub(super) async fn token(&self, site: &Site) -> Answer<Token> {
        let verified: wire::Verification = self.get(site, "/auth/verify").await?;
        let name = verified.session_id.as_deref().and_then(|id| id.strip_prefix("token:"));
        let mut tokens = self.items::<wire::Token>(site, "/auth/tokens").await?;
        let own = tokens.find(|token| Some(token.name.as_str()) == name && token.revoked_at.is_none());
        Ok(own.map_or_else(Token::default, |token| Token {
            sudo: Some(token.allow_elevated != Some(false)),
            expires_at: token.expires_at.and_then(|seconds| DateTime::from_timestamp(seconds as i64, 0)),
        }))
    }

    /// The server checks sudo mode before it looks for the application, and `.invalid` can name none.
    pub(super) async fn sudo(&self, site: &Site) -> Answer<bool> {
        let probe =
            Call::question(Method::PATCH, site, "/apps/sudo-check.invalid/env", json!({ "set": {}, "dry_run": true }));
        match self.call::<IgnoredAny>(&probe).await {
            Err(error) if error.code == "elevation_required" => Ok(false),
            Err(error) if error.cause != Cause::NotFound => Err(error),
            _ => Ok(true),
        }
    }

    pub(super) async fn freezes(&self, site: &Site) -> Answer<Vec<Freeze>> {
        let time = |text: String| match DateTime::parse_from_rfc3339(&text) {
            Ok(zoned) => Some(zoned.to_utc()),
            Err(_) => text.parse::<NaiveDateTime>().ok().map(|naive| naive.and_utc()),
        };
        let active =
            self.items::<wire::Freeze>(site, "/deploy-freezes").await?.filter(|freeze| freeze.state == "active");
        let freeze = |freeze: wire::Freeze| Freeze {
            domain: given(freeze.domain),
            reason: self.clean(&freeze.reason.unwrap_or_default()),
            ends_at: freeze.ends_at.and_then(time),
        };
        Ok(active.map(freeze).collect())
    }

    pub(super) async fn active_jobs(&self, site: &Site) -> Answer<Vec<ActiveJob>> {
        let job = |job: wire::Job| ActiveJob {
            id: job.id,
            domain: job.metadata.and_then(|about| about.domain),
            creates: job.r#type == "deploy",
        };
        self.list(site, "/jobs/active", job).await
    }
}
