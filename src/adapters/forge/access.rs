//! Whose the token is, and what it may do to the repository.

use serde::Deserialize;

use super::{Forge, ForgeError};
use crate::policy::messages::ForgeKind;

/// The lowest role on GitLab that may set a status.
const DEVELOPER: u8 = 30;

#[derive(Debug, Clone, Deserialize)]
pub(super) struct User {
    pub id: i64,
    /// On GitHub.
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Account {
    User(i64),
    /// A GitHub App's token may not ask who it is.
    App,
}

#[derive(Deserialize)]
struct Project {
    default_branch: Option<String>,
    permissions: Option<Permissions>,
}

#[derive(Deserialize)]
struct Permissions {
    push: Option<bool>,
    project_access: Option<Role>,
    group_access: Option<Role>,
}

#[derive(Deserialize)]
struct Role {
    access_level: u8,
}

impl Account {
    pub fn is(self, user: &User) -> bool {
        match self {
            Self::User(id) => user.id == id,
            Self::App => user.kind.as_deref() == Some("Bot"),
        }
    }
}

impl Forge {
    /// Whether the token and the repository will do, as far as reading can tell. Each error names its remedy.
    pub async fn check(&self) -> Result<(), ForgeError> {
        let project: Project = self.client.get(&self.project).await?;
        let account = self.account().await?;
        let may_write = project.permissions.and_then(Permissions::may_write);
        if self.settings.statuses() && may_write == Some(false) && matches!(account, Account::User(_)) {
            let words = "the token's account may only read the repository".into();
            return Err(ForgeError::Forbidden { kind: self.settings.kind, words });
        }
        if self.settings.plans() {
            self.pull_requests(1, |_| true).await?;
        }
        Ok(())
    }

    /// `None` for an empty repository.
    pub async fn default_branch(&self) -> Result<Option<String>, ForgeError> {
        Ok(self.client.get::<Project>(&self.project).await?.default_branch)
    }

    pub(super) async fn account(&self) -> Result<Account, ForgeError> {
        if let Some(account) = self.account.get() {
            return Ok(*account);
        }
        let account = match self.client.get::<User>("/user").await {
            Ok(user) => Account::User(user.id),
            Err(ForgeError::Forbidden { kind: ForgeKind::GitHub, .. }) => Account::App,
            Err(error) => return Err(error),
        };
        Ok(*self.account.get_or_init(|| account))
    }
}

impl Permissions {
    /// `None` where the forge does not say, as for an administrator who is no member.
    fn may_write(self) -> Option<bool> {
        let role = self.project_access.into_iter().chain(self.group_access).map(|role| role.access_level).max();
        self.push.or(role.map(|level| level >= DEVELOPER))
    }
}
