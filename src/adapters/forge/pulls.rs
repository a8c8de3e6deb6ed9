//! The open pull requests.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Forge, ForgeError};
use crate::model::names::CommitId;
use crate::policy::messages::ForgeKind;

/// GitHub describes each in about 20 KB.
const PAGE_SIZE: u32 = 30;
const MAX_PAGES: u32 = 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    /// The branch that it would be merged into.
    pub branch: String,
    pub head: CommitId,
    /// Where the forge keeps its head in the repository itself, even for a fork.
    pub reference: String,
    pub is_from_fork: bool,
}

/// As GitHub, Gitea and Forgejo have it.
#[derive(Deserialize)]
struct Pull {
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
struct MergeRequest {
    iid: u64,
    sha: Option<String>,
    target_branch: String,
    source_project_id: Option<i64>,
    target_project_id: i64,
}

impl Forge {
    /// At most `limit` of those that are wanted, the most recently updated first.
    pub async fn pull_requests(
        &self,
        limit: usize,
        is_wanted: impl Fn(&PullRequest) -> bool,
    ) -> Result<Vec<PullRequest>, ForgeError> {
        let route = match self.settings.kind {
            ForgeKind::GitHub => "pulls?state=open&sort=updated&direction=desc",
            ForgeKind::GitLab => "merge_requests?state=opened&order_by=updated_at&sort=desc",
            ForgeKind::Gitea | ForgeKind::Forgejo => "pulls?state=open&sort=recentupdate",
        };
        let route = format!("{}/{route}", self.project);
        if self.is_gitlab() {
            self.list(&route, limit, |found: MergeRequest| found.into_common().filter(&is_wanted)).await
        } else {
            self.list(&route, limit, |found: Pull| found.into_common().filter(&is_wanted)).await
        }
    }

    async fn list<T: DeserializeOwned>(
        &self,
        route: &str,
        limit: usize,
        select: impl Fn(T) -> Option<PullRequest>,
    ) -> Result<Vec<PullRequest>, ForgeError> {
        let mut pulls = Vec::new();
        for number in 1..=MAX_PAGES {
            let page = self.client.page(route, PAGE_SIZE, number).await?;
            pulls.extend(page.items.into_iter().filter_map(&select));
            if page.is_last || pulls.len() >= limit {
                break;
            }
        }
        pulls.truncate(limit);
        Ok(pulls)
    }
}

impl Pull {
    /// `None` while it has no commit.
    fn into_common(self) -> Option<PullRequest> {
        // On Gitea, any reader can push a pull request that has no branch (AGit), and names this ref in its place.
        let has_branch = !self.head.r#ref.is_empty() && !self.head.r#ref.starts_with("refs/pull/");
        Some(PullRequest {
            number: self.number,
            is_from_fork: !has_branch || self.head.repo.is_none() || self.head.repo != self.base.repo,
            branch: self.base.r#ref,
            head: self.head.sha?.parse().ok()?,
            reference: format!("refs/pull/{}/head", self.number),
        })
    }
}

impl MergeRequest {
    fn into_common(self) -> Option<PullRequest> {
        Some(PullRequest {
            number: self.iid,
            is_from_fork: self.source_project_id != Some(self.target_project_id),
            branch: self.target_branch,
            head: self.sha?.parse().ok()?,
            reference: format!("refs/merge-requests/{}/head", self.iid),
        })
    }
}
