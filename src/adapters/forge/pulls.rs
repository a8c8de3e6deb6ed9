//! The open pull requests.

use serde::de::DeserializeOwned;

use super::{Forge, ForgeError};
use crate::model::names::CommitId;

/// GitHub describes each in about 20 KB.
const PAGE_SIZE: u32 = 30;
const MAX_PAGES: u32 = 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    /// The branch that it would be merged into.
    pub branch: String,
    pub source_branch: String,
    pub head: CommitId,
    /// Where the forge keeps its head in the repository itself, even for a fork.
    pub reference: String,
    pub is_from_fork: bool,
}

/// As one kind of forge lists it.
pub(super) trait ListedPullRequest: DeserializeOwned {
    /// `None` while it has no commit.
    fn into_common(self) -> Option<PullRequest>;
}

impl Forge {
    pub(super) async fn list_pull_requests<T: ListedPullRequest>(
        &self,
        limit: usize,
        is_wanted: impl Fn(&PullRequest) -> bool,
    ) -> Result<Vec<PullRequest>, ForgeError> {
        let (route, mut pulls) = (self.route(self.client.dialect.open_pull_requests), Vec::new());
        for number in 1..=MAX_PAGES {
            let page = self.client.page::<T>(&route, PAGE_SIZE, number).await?;
            pulls.extend(page.items.into_iter().filter_map(T::into_common).filter(&is_wanted));
            if page.is_last || pulls.len() >= limit {
                break;
            }
        }
        pulls.truncate(limit);
        Ok(pulls)
    }
}
