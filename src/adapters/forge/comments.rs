//! The agent's one comment on a pull request.

use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::access::User;
use super::{Forge, ForgeError};

const PAGE_SIZE: u32 = 50;
const MAX_PAGES: u32 = 20;

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
    #[serde(alias = "author")]
    user: Option<User>,
}

impl Forge {
    /// Edits the comment, or makes it if there is none. Gives its id, which as `known` saves the search for it.
    pub async fn put_comment(&self, pull: u64, known: Option<u64>, text: &str) -> Result<u64, ForgeError> {
        let body = json!({ "body": format!("{}\n\n{text}", self.marker()) });
        if let Some(id) = known {
            match self.edit_comment(pull, id, &body).await {
                Err(ForgeError::NotFound(_)) => {}
                result => return result,
            }
        }
        // It may exist although its reply was lost, or the store was.
        match self.find_comment(pull).await? {
            Some(id) => self.edit_comment(pull, id, &body).await,
            None => Ok(self.client.write::<Comment>(Method::POST, &self.comments_of(pull), &body).await?.id),
        }
    }

    async fn edit_comment(&self, pull: u64, id: u64, body: &Value) -> Result<u64, ForgeError> {
        let (method, route) = (self.client.dialect.edit_comment)(pull, id);
        self.client.write::<IgnoredAny>(method, &self.route(&route), body).await.map(|_| id)
    }

    /// Anyone can write the marker, and could change a comment of theirs after we had filled it.
    async fn find_comment(&self, pull: u64) -> Result<Option<u64>, ForgeError> {
        let (account, marker) = (self.account().await?, self.marker());
        let is_ours = |comment: &&Comment| {
            comment.body.as_ref().is_some_and(|body| body.starts_with(&marker))
                && comment.user.as_ref().is_some_and(|user| account.is(user))
        };
        let route = self.comments_of(pull) + self.client.dialect.oldest_first;
        for number in 1..=MAX_PAGES {
            let page = self.client.page(&route, PAGE_SIZE, number).await?;
            let found = page.items.iter().find(is_ours);
            if found.is_some() || page.is_last {
                return Ok(found.map(|comment| comment.id));
            }
        }
        Ok(None)
    }

    fn comments_of(&self, pull: u64) -> String {
        self.route(&(self.client.dialect.comments)(pull))
    }

    fn marker(&self) -> String {
        format!("<!-- plan of {} -->", self.settings.name())
    }
}
