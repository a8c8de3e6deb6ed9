//! One repository's API on GitHub, GitLab, Gitea or Forgejo. What they call things on the wire stays in here.

mod access;
mod client;
mod comments;
mod error;
mod pulls;
mod statuses;

use std::sync::OnceLock;

use access::Account;
use client::Client;
pub use error::ForgeError;
pub use pulls::PullRequest;

use crate::config::Repository;
use crate::model::secret::Secret;
use crate::policy::messages::{ForgeKind, ForgeSettings};

pub struct Forge {
    pub settings: ForgeSettings,
    client: Client,
    /// The repository's route below the root of the API.
    project: String,
    account: OnceLock<Account>,
}

impl Forge {
    /// `token` is what [`Repository::forge_token`] names, and `authorities` what `ca_file` holds. `count` is told of
    /// each request whether it succeeded.
    pub fn new(
        repository: &Repository,
        token: &Secret,
        authorities: Option<&[u8]>,
        count: impl Fn(bool) + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let (Some(settings), Some(url)) = (repository.forge.as_deref(), &repository.url) else {
            return Err("the repository is on no forge".into());
        };
        let (api, project) = settings.locate(url)?;
        let project = match settings.kind {
            ForgeKind::GitLab => format!("/projects/{}", project.replace('/', "%2F").replace('+', "%2B")),
            ForgeKind::GitHub | ForgeKind::Gitea | ForgeKind::Forgejo => format!("/repos/{project}"),
        };
        let client =
            Client::new(settings.kind, &api, token, authorities, repository.proxy.as_deref(), Box::new(count))?;
        Ok(Self { settings: settings.clone(), client, project, account: OnceLock::new() })
    }

    /// Tells this repository on this forge from any other.
    pub fn address(&self) -> String {
        self.client.url(&self.project)
    }

    fn is_gitlab(&self) -> bool {
        self.settings.kind == ForgeKind::GitLab
    }
}
