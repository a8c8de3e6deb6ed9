//! Commits and merge requests of the agent's own on GitLab.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::adapters::forge::access::User;
use crate::adapters::forge::branches::{encoded, operation};
use crate::adapters::forge::dialect::segment;
use crate::adapters::forge::filings::ListedFiling;
use crate::adapters::forge::{Filing, Forge, ForgeError, NewCommit, Stage};
use crate::adapters::git::FileEdit;
use crate::model::names::CommitId;

#[derive(Deserialize)]
struct Filed {
    iid: u64,
    web_url: String,
    description: Option<String>,
    state: String,
    sha: Option<String>,
    author: Option<User>,
    source_branch: String,
    source_project_id: Option<i64>,
    target_project_id: i64,
}

impl ListedFiling for Filed {
    fn is_from(&self, branch: &str, stage: Stage) -> bool {
        self.source_branch == branch
            && self.source_project_id == Some(self.target_project_id)
            && (self.state == "opened") == (stage == Stage::Open)
    }

    fn into_filing(self, is_own: impl Fn(&User) -> bool) -> Filing {
        Filing {
            number: self.iid,
            url: self.web_url,
            body: self.description.unwrap_or_default(),
            head: self.sha.and_then(|sha| sha.parse().ok()),
            // It is locked while it is being merged.
            is_merged: matches!(&*self.state, "merged" | "locked"),
            is_own: self.author.as_ref().is_some_and(is_own),
        }
    }
}

pub async fn filings(forge: &Forge, branch: &str, stage: Stage) -> Result<Vec<Filing>, ForgeError> {
    // A merged one is not `closed` here.
    let state = if stage == Stage::Open { "opened" } else { "all" };
    forge.list_filings::<Filed>(&format!("state={state}&source_branch={}", segment(branch)), branch, stage).await
}

pub async fn commit(forge: &Forge, new: &NewCommit<'_>) -> Result<CommitId, ForgeError> {
    #[derive(Deserialize)]
    struct Made {
        id: CommitId,
    }
    let action = |edit: &FileEdit| {
        let mut action = json!({ "action": operation(edit), "file_path": edit.path });
        if let Some(content) = &edit.content {
            (action["content"], action["encoding"]) = (encoded(content).into(), "base64".into());
        }
        action
    };
    let body = json!({
        "branch": new.branch,
        "start_sha": new.parent,
        "force": new.replaces.is_some(),
        "commit_message": new.message,
        "actions": new.edits.iter().map(action).collect::<Vec<_>>(),
        "stats": false,
    });
    Ok(forge.client.write::<Made>(Method::POST, &forge.route("/repository/commits"), &body).await?.id)
}
