//! Whose the token is, and what it may do.

use chrono::DateTime;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Answer;
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, ApiError, Cause, NoustVersion};
use crate::model::names::Site;
use crate::plan::facts::{Names, Token};

#[derive(Deserialize)]
struct Session {
    authenticated: bool,
    permissions: Option<Vec<String>>,
    version: Option<String>,
}

/// What a site's session says of how to call it.
#[derive(Clone, Copy, Default)]
pub struct Introduction {
    version: Option<NoustVersion>,
    pub shows_settings: bool,
}

impl Introduction {
    /// A server that does not tell is taken to be new.
    pub fn is_at_least(self, wanted: NoustVersion) -> bool {
        self.version.is_none_or(|version| version >= wanted)
    }
}

impl Api {
    pub(in crate::adapters::noust) async fn permissions(&self, site: &Site) -> Answer<Names> {
        let session = self.session(site).await?;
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
        Ok(self.session(&Site::HERE).await?.version.map(|version| self.clean(&version)))
    }

    pub(in crate::adapters::noust) async fn is_at_least(&self, site: &Site, wanted: NoustVersion) -> Answer<bool> {
        Ok(self.introduction(site).await?.is_at_least(wanted))
    }

    /// Every plan reads the session, so this seldom has to.
    pub(super) async fn introduction(&self, site: &Site) -> Answer<Introduction> {
        if !self.client.introductions.lock().contains_key(site) {
            self.permissions(site).await?;
        }
        Ok(self.client.introductions.lock().get(site).copied().unwrap_or_default())
    }

    async fn session(&self, site: &Site) -> Answer<Session> {
        let session: Session = self.get(site, "/auth/session").await?;
        if session.authenticated {
            let version = session.version.as_deref().and_then(NoustVersion::parse);
            let shows_settings = session.permissions.iter().flatten().any(|held| held == "settings.read");
            self.client.introductions.lock().insert(site.clone(), Introduction { version, shows_settings });
        }
        Ok(session)
    }
}

/// `None` for a credential that is no API token.
pub async fn token_name(api: &Api, site: &Site) -> Answer<Option<String>> {
    #[derive(Deserialize)]
    struct Reply {
        session_id: Option<String>,
    }
    let Reply { session_id } = api.get(site, "/auth/verify").await?;
    Ok(session_id.and_then(|id| Some(id.strip_prefix("token:")?.to_owned())))
}

pub async fn token(api: &Api, site: &Site) -> Answer<Token> {
    #[derive(Deserialize)]
    struct Reply {
        tokens: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        expires_at: Option<f64>,
        revoked_at: Option<f64>,
        allow_elevated: Option<bool>,
    }
    let name = token_name(api, site).await?;
    let Reply { tokens } = api.get(site, "/auth/tokens").await?;
    let own = tokens.into_iter().find(|token| Some(&token.name) == name.as_ref() && token.revoked_at.is_none());
    Ok(own.map_or_else(Token::default, |token| Token {
        sudo: Some(token.allow_elevated != Some(false)),
        expires_at: token.expires_at.and_then(|seconds| DateTime::from_timestamp(seconds as i64, 0)),
    }))
}

/// The server checks sudo mode before it looks for the application, and `.invalid` can name none.
pub async fn has_sudo(api: &Api, site: &Site) -> Answer<bool> {
    let (route, body) = ("/apps/sudo-check.invalid/env", json!({ "set": {}, "dry_run": true }));
    match api.call::<IgnoredAny>(&Call::dry_run("apps.manage", Method::PATCH, site, route, body)).await {
        Err(error) if error.code == "elevation_required" => Ok(false),
        // The call that needs it will tell.
        Err(error) if error.was_not_asked() => Ok(true),
        Err(error) if error.cause != Cause::NotFound => Err(error),
        _ => Ok(true),
    }
}

pub async fn sees_all(api: &Api, site: &Site) -> Answer<bool> {
    #[derive(Deserialize)]
    struct Reply {
        sees_all: bool,
    }
    Ok(api.get::<Reply>(site, "/teams/mine").await?.sees_all)
}

pub async fn has_host_access(api: &Api, site: &Site) -> Answer<bool> {
    #[derive(Deserialize)]
    struct Reply {
        host_access: bool,
    }
    Ok(api.get::<Reply>(site, "/auth/fleet/self").await?.host_access)
}
