//! The pull requests from one branch of the repository: finding, opening, rewording and closing them.

use reqwest::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::access::User;
use super::{Forge, ForgeError};
use crate::model::names::CommitId;

const PAGE_SIZE: u32 = 30;
const MAX_PAGES: u32 = 10;

#[derive(Debug, Clone)]
pub struct Filing {
    pub number: u64,
    pub url: String,
    pub body: String,
    pub head: Option<CommitId>,
    pub is_merged: bool,
    /// The token's account opened it.
    pub is_own: bool,
}

pub struct Wording<'a> {
    /// The branch that it is to be merged into.
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Open,
    /// Merged or not.
    Closed,
}

/// As one kind of forge lists it.
pub(super) trait ListedFiling: DeserializeOwned {
    /// Not if it is from a fork's branch of that name.
    fn is_from(&self, branch: &str, stage: Stage) -> bool;

    fn into_filing(self, is_own: impl Fn(&User) -> bool) -> Filing;
}

/// The names of a pull request's parts in a request.
pub struct FilingKeys {
    pub route: &'static str,
    pub head: &'static str,
    pub base: &'static str,
    pub body: &'static str,
    pub edit: Method,
    /// The key and the value that close it.
    pub close: (&'static str, &'static str),
}

impl Forge {
    /// Gives its address.
    pub async fn open_pull_request(&self, branch: &str, wording: &Wording<'_>) -> Result<String, ForgeError> {
        #[derive(Deserialize)]
        struct Opened {
            #[serde(alias = "web_url")]
            html_url: String,
        }
        let keys = &self.client.dialect.filing;
        let mut body = self.worded(wording);
        body[keys.head] = branch.into();
        Ok(self.client.write::<Opened>(Method::POST, &self.route(keys.route), &body).await?.html_url)
    }

    pub async fn reword_pull_request(&self, number: u64, wording: &Wording<'_>) -> Result<(), ForgeError> {
        self.edit_pull_request(number, &self.worded(wording)).await
    }

    /// In one request, so that its text always tells who closed it.
    pub async fn close_pull_request(&self, number: u64, body: &str) -> Result<(), ForgeError> {
        let keys = &self.client.dialect.filing;
        self.edit_pull_request(number, &json!({ keys.close.0: keys.close.1, keys.body: body })).await
    }

    /// `query` narrows the list as far as the forge can, and keeps the newest first.
    pub(super) async fn list_filings<T: ListedFiling>(
        &self,
        query: &str,
        branch: &str,
        stage: Stage,
    ) -> Result<Vec<Filing>, ForgeError> {
        let (route, account) = (self.route(self.client.dialect.filing.route) + "?" + query, self.account().await?);
        let mut filings = Vec::new();
        for number in 1..=MAX_PAGES {
            let page = self.client.page::<T>(&route, PAGE_SIZE, number).await?;
            let wanted = page.items.into_iter().filter(|listed| listed.is_from(branch, stage));
            filings.extend(wanted.map(|listed| listed.into_filing(|user| account.is(user))));
            if page.is_last {
                break;
            }
        }
        Ok(filings)
    }

    fn worded(&self, wording: &Wording) -> Value {
        let keys = &self.client.dialect.filing;
        json!({ "title": wording.title, keys.base: wording.base, keys.body: wording.body })
    }

    async fn edit_pull_request(&self, number: u64, change: &Value) -> Result<(), ForgeError> {
        let keys = &self.client.dialect.filing;
        let route = self.route(&format!("{}/{number}", keys.route));
        self.client.write::<IgnoredAny>(keys.edit.clone(), &route, change).await.map(drop)
    }
}
