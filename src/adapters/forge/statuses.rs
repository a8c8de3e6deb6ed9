//! Commit statuses.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Forge, PullRequest};
use crate::model::names::{CommitId, Reference};
use crate::policy::messages::{CommitStatus, inert};

/// GitHub takes the least.
const MAX_DESCRIPTION_CHARS: usize = 140;

pub struct NewStatus<'a> {
    pub commit: &'a CommitId,
    /// Tells this status from the agent's others on the commit.
    pub subject: &'a str,
    pub says: &'a CommitStatus,
    pub occasion: Occasion<'a>,
    /// The pipeline that holds an earlier form of it, and would wait for ever if it were finished in another.
    pub unfinished_in: Option<PipelineId>,
}

/// How the agent came by the commit.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Target(&'a Reference),
    PullRequest(&'a PullRequest),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PipelineId(pub(super) u64);

impl Forge {
    /// The route and the body, as far as all forges agree on them.
    pub(super) fn status_request(&self, status: &NewStatus, state: &str, name_key: &str) -> (String, Value) {
        // GitHub refuses characters of four bytes.
        let description =
            inert(&status.says.description, MAX_DESCRIPTION_CHARS).replace(|c: char| c.len_utf8() == 4, "\u{fffd}");
        let name = format!("{}/{}", self.settings.name(), status.subject);
        let mut body = json!({ "state": state, "description": description, name_key: name });
        if let Some(link) = &self.settings.link {
            body["target_url"] = link.url.as_str().into();
        }
        (self.route(&format!("/statuses/{}", status.commit)), body)
    }
}
