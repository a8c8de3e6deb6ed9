//! One repository's API on a forge. Each kind has a file, and all that depends on the kind is chosen here.

mod access;
mod branches;
mod client;
mod comments;
mod dialect;
mod endpoint;
mod error;
mod filings;
mod gitea;
mod github;
mod gitlab;
mod pulls;
mod refusals;
mod statuses;
mod web;

use std::sync::OnceLock;

pub use access::Access;
use access::Account;
pub use branches::{BranchHead, NewCommit};
use client::Client;
pub use client::Credential;
use endpoint::Endpoint;
pub use error::ForgeError;
pub use filings::{Filing, Stage, Wording};
pub use github::app::{App, AppKey};
pub use pulls::PullRequest;
use serde::Deserialize;
pub use statuses::{NewStatus, Occasion, PipelineId};
pub use web::commit_page;

use crate::adapters::http_client;
use crate::config::Repository;
use crate::model::names::{CommitId, Reference};
use crate::policy::messages::{ForgeKind, ForgeSettings};

pub struct Forge {
    pub settings: ForgeSettings,
    /// Held from reading how a proposal stands until it is written, so that a command and the daemon open only one.
    pub proposing: tokio::sync::Mutex<()>,
    client: Client,
    /// The repository's, such as acme/infra.
    name: String,
    /// The repository's route below the root of the API.
    project: String,
    account: OnceLock<Account>,
}

impl Forge {
    /// `authorities` is what `ca_file` holds. `count` is told of each request whether it succeeded.
    pub fn new(
        repository: &Repository,
        credential: Credential,
        authorities: Option<&[u8]>,
        count: impl Fn(bool) + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let (Some(settings), Some(url)) = (repository.forge.as_deref(), &repository.url) else {
            return Err("the repository is on no forge".into());
        };
        let (api, project) = settings.locate(url)?;
        let dialect = match (settings.kind, &credential) {
            (ForgeKind::GitHub, Credential::App(_)) => &github::app::DIALECT,
            (ForgeKind::GitHub, Credential::Token(_)) => &github::DIALECT,
            (ForgeKind::GitLab, _) => &gitlab::DIALECT,
            (ForgeKind::Gitea | ForgeKind::Forgejo, _) => &gitea::DIALECT,
        };
        // One that no header can hold is refused now, rather than at each request.
        if let Credential::Token(token) = &credential {
            http_client::bearer(token)?;
        }
        let endpoint = Endpoint::new(dialect, &api, authorities, repository.proxy.as_deref())?;
        Ok(Self {
            settings: settings.clone(),
            proposing: Default::default(),
            client: Client::new(endpoint, credential, Box::new(count)),
            project: (dialect.project)(&project),
            name: project,
            account: OnceLock::new(),
        })
    }

    /// Tells this repository on this forge from any other.
    pub fn address(&self) -> String {
        self.client.url(&self.project)
    }

    pub fn is_called_as_app(&self) -> bool {
        matches!(self.client.credential, Credential::App(_))
    }

    /// `None` for an empty repository.
    pub async fn default_branch(&self) -> Result<Option<String>, ForgeError> {
        #[derive(Deserialize)]
        struct Project {
            default_branch: Option<String>,
        }
        Ok(self.client.get::<Project>(&self.project).await?.default_branch)
    }

    /// At most `limit` of those that are wanted, the most recently updated first.
    pub async fn pull_requests(
        &self,
        limit: usize,
        is_wanted: impl Fn(&PullRequest) -> bool,
    ) -> Result<Vec<PullRequest>, ForgeError> {
        match self.settings.kind {
            ForgeKind::GitHub => self.list_pull_requests::<github::Pull>(limit, is_wanted).await,
            ForgeKind::GitLab => self.list_pull_requests::<gitlab::MergeRequest>(limit, is_wanted).await,
            ForgeKind::Gitea | ForgeKind::Forgejo => gitea::pull_requests(self, limit, is_wanted).await,
        }
    }

    /// Gives the pipeline that holds it, where the forge has such.
    pub async fn set_status(&self, status: &NewStatus<'_>) -> Result<Option<PipelineId>, ForgeError> {
        match self.settings.kind {
            ForgeKind::GitHub => github::set_status(self, status).await.map(|()| None),
            ForgeKind::GitLab => gitlab::set_status(self, status).await,
            ForgeKind::Gitea | ForgeKind::Forgejo => gitea::set_status(self, status).await.map(|()| None),
        }
    }

    /// The pull requests from a branch of the repository itself, the newest first.
    pub async fn filings(&self, branch: &str, stage: Stage) -> Result<Vec<Filing>, ForgeError> {
        match self.settings.kind {
            ForgeKind::GitHub => github::proposals::filings(self, branch, stage).await,
            ForgeKind::GitLab => gitlab::proposals::filings(self, branch, stage).await,
            ForgeKind::Gitea | ForgeKind::Forgejo => gitea::proposals::filings(self, branch, stage).await,
        }
    }

    /// Makes the commit, and puts the branch there whatever it held.
    pub async fn commit(&self, new: &NewCommit<'_>) -> Result<CommitId, ForgeError> {
        match self.settings.kind {
            ForgeKind::GitHub => github::proposals::commit(self, new).await,
            ForgeKind::GitLab => gitlab::proposals::commit(self, new).await,
            ForgeKind::Gitea | ForgeKind::Forgejo => gitea::proposals::commit(self, new).await,
        }
    }

    /// Whether the token may make branches and open pull requests. It changes nothing.
    pub async fn check_proposing(&self) -> Result<(), ForgeError> {
        match self.settings.kind {
            ForgeKind::GitHub => github::proposals::check(self).await,
            ForgeKind::GitLab => gitlab::check_proposing(self).await,
            ForgeKind::Gitea | ForgeKind::Forgejo => gitea::proposals::check(self).await,
        }
    }

    /// Whether the token will do for targets that follow `references`. It changes nothing.
    pub async fn check(&self, references: &[Reference]) -> Result<Access, ForgeError> {
        let access = match self.settings.kind {
            ForgeKind::GitHub => github::check(self).await?,
            ForgeKind::GitLab => gitlab::check(self, references).await?,
            ForgeKind::Gitea | ForgeKind::Forgejo => gitea::check(self).await?,
        };
        if self.settings.plans() {
            self.pull_requests(1, |_| true).await?;
        }
        Ok(access)
    }

    fn route(&self, below_project: &str) -> String {
        format!("{}{below_project}", self.project)
    }
}
