//! Whose the token is, and what is known of its rights.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::{Credential, Forge, ForgeError};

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
    login: Option<String>,
    /// On GitHub.
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Account {
    User(i64),
    /// The login of a GitHub App's bot, which no person can have.
    App(String),
    /// A token that something else has got for a GitHub App may not ask who it is.
    UnknownApp,
}

impl Account {
    pub fn is(&self, user: &User) -> bool {
        match self {
            Self::User(id) => user.id == *id,
            Self::App(login) => user.login.as_ref() == Some(login),
            Self::UnknownApp => user.kind.as_deref() == Some("Bot"),
        }
    }
}

impl Forge {
    pub(super) async fn account(&self) -> Result<Account, ForgeError> {
        if let Credential::App(sign_in) = &self.client.credential {
            return Ok(Account::App(sign_in.account().await?));
        }
        if let Some(account) = self.account.get() {
            return Ok(account.clone());
        }
        let account = match self.client.get::<User>("/user").await {
            Ok(user) => Account::User(user.id),
            Err(ForgeError::Forbidden { .. }) if self.client.dialect.has_apps => Account::UnknownApp,
            Err(error) => return Err(error),
        };
        Ok(self.account.get_or_init(|| account).clone())
    }
}
