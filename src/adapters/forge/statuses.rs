//! Commit statuses.

use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Forge, ForgeError};
use crate::model::names::CommitId;
use crate::policy::messages::{CommitStatus, Phase, inert};

/// GitHub takes the least.
const MAX_DESCRIPTION_CHARS: usize = 140;

impl Forge {
    /// `subject` tells this status from the agent's others on the commit.
    pub async fn set_status(&self, commit: &CommitId, subject: &str, verdict: &CommitStatus) -> Result<(), ForgeError> {
        let state = match (verdict.phase, self.is_gitlab()) {
            (Phase::Pending, true) => "running",
            (Phase::Pending | Phase::Waiting, _) => "pending",
            (Phase::Success | Phase::Superseded, _) => "success",
            (Phase::Failure, true) => "failed",
            (Phase::Failure, false) => "failure",
        };
        // GitHub refuses characters of four bytes.
        let description =
            inert(&verdict.description, MAX_DESCRIPTION_CHARS).replace(|c: char| c.len_utf8() == 4, "\u{fffd}");
        let mut body = json!({ "state": state, "description": description });
        body[if self.is_gitlab() { "name" } else { "context" }] = format!("{}/{subject}", self.settings.name()).into();
        if let Some(link) = &self.settings.link {
            body["target_url"] = link.url.as_str().into();
        }
        let route = format!("{}/statuses/{commit}", self.project);
        match self.client.write::<IgnoredAny>(Method::POST, &route, &body).await {
            // GitLab lets an unfinished status only go forwards, so it stays unfinished with its former words.
            Err(ForgeError::Rejected(words)) if words.contains("Cannot transition") => Ok(()),
            result => result.map(drop),
        }
    }
}
