//! Whose the token is, and what is known of its rights.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::{Forge, ForgeError};

/// Of a token that will do.
#[derive(Debug, Default)]
pub struct Access {
    pub expires_at: Option<DateTime<Utc>>,
    /// Merging takes a pipeline that has succeeded, and the status of a plan makes one where there is none.
    pub plan_passes_for_pipeline: bool,
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct User {
    id: i64,
    /// On GitHub.
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Account {
    User(i64),
    /// A GitHub App's token may not ask who it is.
    App,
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
    pub(super) async fn account(&self) -> Result<Account, ForgeError> {
        if let Some(account) = self.account.get() {
            return Ok(*account);
        }
        let account = match self.client.get::<User>("/user").await {
            Ok(user) => Account::User(user.id),
            Err(ForgeError::Forbidden { .. }) if self.client.dialect.has_apps => Account::App,
            Err(error) => return Err(error),
        };
        Ok(*self.account.get_or_init(|| account))
    }
}
