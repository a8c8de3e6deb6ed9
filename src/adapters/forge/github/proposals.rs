//! Commits and pull requests of the agent's own on GitHub.

use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Repo, check_may_push, probe};
use crate::adapters::forge::access::User;
use crate::adapters::forge::branches::encoded;
use crate::adapters::forge::dialect::{path, segment};
use crate::adapters::forge::filings::ListedFiling;
use crate::adapters::forge::{Filing, Forge, ForgeError, NewCommit, Stage};
use crate::model::names::CommitId;

#[derive(Deserialize)]
pub struct Filed {
    number: u64,
    html_url: String,
    body: Option<String>,
    merged_at: Option<String>,
    user: Option<User>,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct Side {
    /// `owner:branch`, and on Gitea the branch alone. Unlike `ref`, it outlasts the branch there.
    label: String,
    sha: Option<String>,
    repo: Option<Repo>,
}

#[derive(Deserialize)]
struct Object {
    sha: String,
}

#[derive(Deserialize)]
pub struct Commit {
    pub sha: CommitId,
}

impl ListedFiling for Filed {
    fn is_from(&self, branch: &str, _: Stage) -> bool {
        self.head.label.rsplit(':').next() == Some(branch) && self.head.repo == self.base.repo
    }

    fn into_filing(self, is_own: impl Fn(&User) -> bool) -> Filing {
        Filing {
            number: self.number,
            url: self.html_url,
            body: self.body.unwrap_or_default(),
            head: self.head.sha.and_then(|sha| sha.parse().ok()),
            is_merged: self.merged_at.is_some(),
            is_own: self.user.as_ref().is_some_and(is_own),
        }
    }
}

pub async fn filings(forge: &Forge, branch: &str, stage: Stage) -> Result<Vec<Filing>, ForgeError> {
    let state = if stage == Stage::Open { "open" } else { "closed" };
    let owner = forge.name.split('/').next().unwrap_or_default();
    let query = format!("state={state}&head={}", segment(&format!("{owner}:{branch}")));
    forge.list_filings::<Filed>(&query, branch, stage).await
}

/// It names no author, so that GitHub signs the commit of an app.
pub async fn commit(forge: &Forge, new: &NewCommit<'_>) -> Result<CommitId, ForgeError> {
    #[derive(Deserialize)]
    struct Parent {
        tree: Object,
    }
    let parent: Parent = forge.client.get(&forge.route(&format!("/git/commits/{}", new.parent))).await?;
    let mut entries = Vec::new();
    for edit in new.edits {
        let blob = match &edit.content {
            Some(content) => {
                let blob = json!({ "content": encoded(content), "encoding": "base64" });
                Some(create::<Object>(forge, "blobs", blob).await?.sha)
            }
            None => None,
        };
        let mode = if edit.is_executable { "100755" } else { "100644" };
        entries.push(json!({ "path": edit.path, "mode": mode, "type": "blob", "sha": blob }));
    }
    let tree: Object = create(forge, "trees", json!({ "base_tree": parent.tree.sha, "tree": entries })).await?;
    let commit = json!({ "message": new.message, "tree": tree.sha, "parents": [new.parent] });
    let Commit { sha } = create(forge, "commits", commit).await?;
    let _: IgnoredAny = match new.replaces {
        None => create(forge, "refs", json!({ "ref": format!("refs/heads/{}", new.branch), "sha": sha })).await?,
        Some(_) => {
            let route = forge.route(&format!("/git/refs/heads/{}", path(new.branch)));
            forge.client.write(Method::PATCH, &route, &json!({ "sha": sha, "force": true })).await?
        }
    };
    Ok(sha)
}

async fn create<T: serde::de::DeserializeOwned>(forge: &Forge, kind: &str, object: Value) -> Result<T, ForgeError> {
    forge.client.write(Method::POST, &forge.route(&format!("/git/{kind}")), &object).await
}

pub async fn check(forge: &Forge) -> Result<(), ForgeError> {
    check_may_push(forge).await?;
    probe(forge, "/git/blobs").await?;
    probe(forge, "/pulls").await
}
