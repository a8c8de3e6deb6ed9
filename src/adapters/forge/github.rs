//! GitHub, and what Gitea has copied of its API.

pub mod app;
pub mod proposals;

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::access::Account;
use super::dialect::{Dialect, path};
use super::filings::FilingKeys;
use super::pulls::ListedPullRequest;
use super::{Access, Forge, ForgeError, NewStatus, PullRequest};
use crate::policy::messages::Phase;

pub const DIALECT: Dialect = Dialect {
    accept: "application/vnd.github+json",
    page_size_key: "per_page",
    between_writes: Duration::from_secs(1),
    needs: "write access to the repository's pull requests and commit statuses, and to its contents for proposals",
    has_apps: true,
    project: |name| format!("/repos/{name}"),
    open_pull_requests: "/pulls?state=open&sort=updated&direction=desc",
    comments: |pull| format!("/issues/{pull}/comments"),
    oldest_first: "",
    edit_comment: |_, id| (Method::PATCH, format!("/issues/comments/{id}")),
    branch: |name| format!("/branches/{}", path(name)),
    filing: FilingKeys {
        route: "/pulls",
        head: "head",
        base: "base",
        body: "body",
        edit: Method::PATCH,
        close: ("state", "closed"),
    },
};

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct Side {
    r#ref: String,
    sha: Option<String>,
    /// `None` for a fork that was deleted.
    repo: Option<Repo>,
}

#[derive(Deserialize, PartialEq)]
struct Repo {
    id: i64,
}

#[derive(Deserialize)]
struct Repository {
    permissions: Option<Permissions>,
}

#[derive(Deserialize)]
struct Permissions {
    push: Option<bool>,
}

impl ListedPullRequest for Pull {
    fn into_common(self) -> Option<PullRequest> {
        // On Gitea, any reader can push a pull request that has no branch (AGit), and names this ref in its place.
        let has_branch = !self.head.r#ref.is_empty() && !self.head.r#ref.starts_with("refs/pull/");
        Some(PullRequest {
            number: self.number,
            is_from_fork: !has_branch || self.head.repo.is_none() || self.head.repo != self.base.repo,
            branch: self.base.r#ref,
            source_branch: self.head.r#ref,
            head: self.head.sha?.parse().ok()?,
            reference: format!("refs/pull/{}/head", self.number),
        })
    }
}

pub async fn set_status(forge: &Forge, status: &NewStatus<'_>) -> Result<(), ForgeError> {
    let state = match status.says.phase {
        Phase::Pending | Phase::Waiting => "pending",
        Phase::Success | Phase::Superseded => "success",
        Phase::Failure => "failure",
    };
    let (route, body) = forge.status_request(status, state, "context");
    forge.client.write::<IgnoredAny>(Method::POST, &route, &body).await.map(drop)
}

pub async fn check(forge: &Forge) -> Result<Access, ForgeError> {
    let (_, headers) = forge.client.get_with_headers::<Repository>(&forge.project).await?;
    forge.account().await?;
    if forge.settings.statuses() {
        check_may_push(forge).await?;
        probe(forge, &format!("/statuses/{}", "0".repeat(40))).await?;
    }
    if forge.is_called_as_app() {
        // For an app, one permission covers opening a pull request and commenting on it.
        if forge.settings.plans() {
            probe(forge, "/pulls").await?;
        }
        // Its token is renewed, so the expiry is nobody's concern.
        return Ok(Access::default());
    }
    let expiry = headers.get("github-authentication-token-expiration").and_then(|text| text.to_str().ok());
    Ok(Access { expires_at: expiry.and_then(moment), ..Access::default() })
}

pub async fn check_may_push(forge: &Forge) -> Result<(), ForgeError> {
    let repository: Repository = forge.client.get(&forge.project).await?;
    match (forge.account().await?, repository.permissions.and_then(|may| may.push)) {
        (Account::User(_), Some(false)) => {
            Err(forge.client.forbidden("the token's account may only read the repository"))
        }
        _ => Ok(()),
    }
}

/// A token may be allowed less than its account, and only a write tells. This one is malformed and names nothing that
/// exists, so it makes nothing; the right is judged first.
pub async fn probe(forge: &Forge, route: &str) -> Result<(), ForgeError> {
    match forge.client.write::<IgnoredAny>(Method::POST, &forge.route(route), &json!([])).await {
        Err(error @ ForgeError::Forbidden { .. }) => Err(error),
        _ => Ok(()),
    }
}

fn moment(text: &str) -> Option<DateTime<Utc>> {
    Some(DateTime::parse_from_str(&text.replace("UTC", "+0000"), "%F %T %z").ok()?.to_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expiry_is_read_in_both_of_its_forms() {
        for text in ["2030-01-01 12:00:00 UTC", "2030-01-01 07:00:00 -0500"] {
            assert_eq!(moment(text).unwrap().to_rfc3339(), "2030-01-01T12:00:00+00:00");
        }
    }
}
