//! Gitea and Forgejo. Their API follows GitHub's, and their tokens never expire.

pub mod proposals;

use std::time::Duration;

use serde::Deserialize;

use super::dialect::Dialect;
pub use super::github::set_status;
use super::{Access, Forge, ForgeError, PullRequest, github};

pub const DIALECT: Dialect = Dialect {
    accept: "application/json",
    page_size_key: "limit",
    between_writes: Duration::ZERO,
    needs: "the scopes `write:repository`, `write:issue` and `read:user`, and write access to the repository",
    has_apps: false,
    open_pull_requests: "/pulls?state=open&sort=recentupdate",
    ..github::DIALECT
};

#[derive(Deserialize)]
struct Repository {
    empty: bool,
    mirror: bool,
    has_pull_requests: bool,
}

/// A repository that cannot have pull requests has no list of them either.
pub async fn pull_requests(
    forge: &Forge,
    limit: usize,
    is_wanted: impl Fn(&PullRequest) -> bool,
) -> Result<Vec<PullRequest>, ForgeError> {
    let unknown = match forge.list_pull_requests::<github::Pull>(limit, is_wanted).await {
        Err(unknown @ ForgeError::NotFound(_)) => unknown,
        listed => return listed,
    };
    match forge.client.get(&forge.project).await? {
        Repository { mirror: true, .. } | Repository { has_pull_requests: false, .. } => {
            Err(ForgeError::NoPullRequests)
        }
        Repository { empty: true, .. } => {
            forge.client.forget(&unknown).await;
            Ok(Vec::new())
        }
        _ => Err(unknown),
    }
}

pub async fn check(forge: &Forge) -> Result<Access, ForgeError> {
    let access = github::check(forge).await?;
    if forge.settings.plans() {
        github::probe(forge, &(DIALECT.comments)(0)).await?;
    }
    Ok(access)
}
