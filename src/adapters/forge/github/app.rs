//! Signing in as a GitHub App: its key is exchanged for a token that is good for one repository and one hour.

mod key;

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::future::BoxFuture;
pub use key::AppKey;
use reqwest::Method;
use reqwest::header::{DATE, HeaderMap};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::adapters::forge::ForgeError;
use crate::adapters::forge::dialect::Dialect;
use crate::adapters::forge::endpoint::{Body, Endpoint};
use crate::adapters::sign_in::{Issued, Issuer, SignInError};
use crate::config::Repository;
use crate::model::secret::Secret;
use crate::policy::messages::inert;

pub const DIALECT: Dialect = Dialect {
    needs: "write access to Pull requests and Commit statuses, and to Contents for proposals: \
        add the permission to the app of `github_app`, and accept the change where it is installed",
    ..super::DIALECT
};

/// So that no reply can make the agent sign in for each request, or never again.
const LIFETIMES: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(3600));
const MAX_SLUG_CHARS: usize = 100;

pub struct App {
    endpoint: Endpoint,
    id: String,
    key: AppKey,
    installation: Option<u64>,
    /// Such as acme/infra.
    project: String,
    /// Its key in the configuration.
    place: String,
}

impl App {
    /// `authorities` is what `ca_file` holds.
    pub fn new(repository: &Repository, key: AppKey, authorities: Option<&[u8]>) -> Result<Self, String> {
        let settings = repository.github_app.as_ref().ok_or("the repository has no `github_app`")?;
        let (api, project) = repository.locate_on_github()?;
        Ok(Self {
            endpoint: Endpoint::new(&DIALECT, &api, authorities, repository.proxy.as_deref())?,
            id: settings.id.to_string(),
            key,
            installation: settings.installation.map(|id| id.get().into()),
            project,
            place: settings.origin.path.to_string(),
        })
    }

    /// Remembers nothing, so an app that was renamed or installed anew is no special case.
    async fn sign_in(&self) -> Result<Issued, SignInError> {
        let proof = self.key.proof(&self.id, Utc::now()).map_err(|reason| self.refused(reason))?;
        let slug = self.slug(&proof).await?;
        let name = inert(&slug, MAX_SLUG_CHARS);
        let installation = match self.installation {
            Some(given) => given,
            None => self.find_installation(&proof, &name).await?,
        };
        let (token, lifetime) = self.mint(&proof, &name, installation).await?;
        Ok(Issued { token, lifetime, account: format!("{slug}[bot]") })
    }

    /// It is asked first, since the other routes answer 404 both for an unknown app and for one that is not installed.
    async fn slug(&self, proof: &Secret) -> Result<String, SignInError> {
        #[derive(Deserialize)]
        struct Registration {
            slug: String,
        }
        match self.get("/app", proof).await {
            Ok(Registration { slug }) => Ok(slug),
            Err(ForgeError::Unauthenticated(words)) => Err(self.refused(format!(
                "GitHub does not take the `id` with this `private_key` ({words}); check both on the app's page of \
                 settings, and that this host's clock is right"
            ))),
            Err(ForgeError::NotFound(url)) => Err(self.refused(format!(
                "{url} knows no app with this `id`; give the App ID or the client ID from the app's page of settings"
            ))),
            Err(error) => Err(self.failure(error)),
        }
    }

    async fn find_installation(&self, proof: &Secret, name: &str) -> Result<u64, SignInError> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        let project = &self.project;
        match self.get(&format!("/repos/{project}/installation"), proof).await {
            Ok(Installation { id }) => Ok(id),
            Err(ForgeError::NotFound(_)) => Err(self.refused(format!(
                "the app {name} is not installed on {project}; install it, or add the repository to its installation"
            ))),
            Err(error) => Err(self.failure(error)),
        }
    }

    async fn mint(&self, proof: &Secret, name: &str, installation: u64) -> Result<(Secret, Duration), SignInError> {
        #[derive(Deserialize)]
        struct Minted {
            token: Secret,
            expires_at: DateTime<Utc>,
        }
        let (route, project) = (format!("/app/installations/{installation}/access_tokens"), &self.project);
        let body = Body::json(&json!({ "repositories": [project.rsplit('/').next()] }));
        let reply = self.endpoint.send(Method::POST, &self.endpoint.url(&route), Some(&body), proof).await;
        match reply.and_then(|reply| Ok((reply.decode(&route)?, reply.headers))) {
            Ok((Minted { token, expires_at }, headers)) => Ok((token, lifetime(expires_at, &headers, Utc::now()))),
            Err(ForgeError::NotFound(_)) => Err(self.refused(format!(
                "the app {name} has no installation {installation}; remove `installation`, and it is looked up"
            ))),
            Err(ForgeError::Rejected(words)) => Err(self.refused(format!(
                "installation {installation} of the app {name} gives no token for {project} ({words}); add the \
                 repository to it"
            ))),
            Err(error) => Err(self.failure(error)),
        }
    }

    async fn get<T: DeserializeOwned>(&self, route: &str, proof: &Secret) -> Result<T, ForgeError> {
        self.endpoint.send(Method::GET, &self.endpoint.url(route), None, proof).await?.decode(route)
    }

    /// For what any of the routes may answer.
    fn failure(&self, error: ForgeError) -> SignInError {
        match error {
            ForgeError::Unreachable(_) | ForgeError::Limited(_) => {
                SignInError::Unavailable { reason: format!("{}: {error}", self.place), pause: error.pause() }
            }
            ForgeError::Unauthenticated(words) | ForgeError::Forbidden { words, .. } => self.refused(format!(
                "GitHub refuses the app ({words}); check that its installation is not suspended, and that the \
                 organisation allows this host's address"
            )),
            error => self.refused(error),
        }
    }

    fn refused(&self, reason: impl std::fmt::Display) -> SignInError {
        SignInError::Refused(format!("{}: {reason}", self.place))
    }
}

impl Issuer for App {
    fn issue(&self) -> BoxFuture<'_, Result<Issued, SignInError>> {
        Box::pin(self.sign_in())
    }
}

/// By GitHub's own clock, where the reply tells it.
fn lifetime(expires_at: DateTime<Utc>, headers: &HeaderMap, now: DateTime<Utc>) -> Duration {
    let date = headers.get(DATE).and_then(|date| DateTime::parse_from_rfc2822(date.to_str().ok()?).ok());
    let left = expires_at - date.map_or(now, |date| date.to_utc());
    left.to_std().unwrap_or_default().clamp(LIFETIMES.0, LIFETIMES.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lifetime_goes_by_the_clock_of_github_and_is_bounded() {
        let at = |seconds| DateTime::from_timestamp(seconds, 0).unwrap();
        let dated = HeaderMap::from_iter([(DATE, "Thu, 01 Jan 1970 00:10:00 GMT".parse().unwrap())]);
        let seconds = |expires_at, headers| lifetime(at(expires_at), headers, at(1000)).as_secs();
        assert_eq!([4000, 0, 99_999].map(|expires_at| seconds(expires_at, &dated)), [3400, 2, 3600]);
        assert_eq!(seconds(4000, &HeaderMap::new()), 3000);
    }
}
