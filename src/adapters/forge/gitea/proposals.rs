//! Commits and pull requests of the agent's own on Gitea and Forgejo.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Repository;
use crate::adapters::forge::branches::{encoded, operation};
use crate::adapters::forge::dialect::segment;
use crate::adapters::forge::github::proposals::{Commit, Filed};
use crate::adapters::forge::{Filing, Forge, ForgeError, NewCommit, Stage, github};
use crate::adapters::git::FileEdit;
use crate::model::names::CommitId;

/// Its header, no objects, and its checksum.
const EMPTY_PACK: &[u8] =
    b"PACK\0\0\0\x02\0\0\0\0\x02\x9d\x08\x82\x3b\xd8\xa8\xea\xb5\x10\xad\x6a\xc7\x5c\x82\x3c\xfd\x3e\xd3\x1e";

/// The list cannot be narrowed to a branch, and the closed ones of all people may be thousands.
pub async fn filings(forge: &Forge, branch: &str, stage: Stage) -> Result<Vec<Filing>, ForgeError> {
    #[derive(Deserialize)]
    struct User {
        login: String,
    }
    let query = match stage {
        Stage::Open => "state=open".into(),
        Stage::Closed => format!("state=closed&poster={}", segment(&forge.client.get::<User>("/user").await?.login)),
    };
    forge.list_filings::<Filed>(&query, branch, stage).await
}

/// The API only adds to a branch, and deleting one closes its pull request. So the commit that is to replace another
/// is made on a spare branch.
pub async fn commit(forge: &Forge, new: &NewCommit<'_>) -> Result<CommitId, ForgeError> {
    let Some(replaced) = new.replaces else { return branch_off(forge, new, new.branch).await };
    let spare = format!("{}+next", new.branch);
    let spare_route = forge.route(&(forge.client.dialect.branch)(&spare));
    if forge.branch(&spare).await?.is_some() {
        forge.client.delete(&spare_route).await?;
    }
    let commit = branch_off(forge, new, &spare).await?;
    let moved = move_branch(forge, new.branch, replaced, &commit).await;
    moved.and(forge.client.delete(&spare_route).await).map(|()| commit)
}

async fn branch_off(forge: &Forge, new: &NewCommit<'_>, branch: &str) -> Result<CommitId, ForgeError> {
    #[derive(Deserialize)]
    struct Made {
        commit: Commit,
    }
    let file = |edit: &FileEdit| {
        let content = edit.content.as_deref().map(encoded);
        json!({ "operation": operation(edit), "path": edit.path, "sha": edit.replaces, "content": content })
    };
    let files: Vec<_> = new.edits.iter().map(file).collect();
    let body = json!({ "branch": new.base, "new_branch": branch, "message": new.message, "files": files });
    Ok(forge.client.write::<Made>(Method::POST, &forge.route("/contents"), &body).await?.commit.sha)
}

/// A push of no objects, which git refuses unless the branch is still at `from`.
async fn move_branch(forge: &Forge, branch: &str, from: &CommitId, to: &CommitId) -> Result<(), ForgeError> {
    let command = format!("{from} {to} refs/heads/{branch}\0report-status\n");
    let push = [format!("{:04x}{command}0000", command.len() + 4).as_bytes(), EMPTY_PACK].concat();
    let site = forge.client.url("");
    let url = format!("{}/{}.git/git-receive-pack", site.trim_end_matches("/api/v1"), forge.name);
    let report = forge.client.post_bytes(&url, "application/x-git-receive-pack-request", push).await?;
    match String::from_utf8_lossy(&report).contains(&format!("ok refs/heads/{branch}\n")) {
        true => Ok(()),
        false => Err(ForgeError::Rejected(format!("{branch} has just been pushed to, or is protected"))),
    }
}

pub async fn check(forge: &Forge) -> Result<(), ForgeError> {
    let repository: Repository = forge.client.get(&forge.project).await?;
    if repository.mirror || !repository.has_pull_requests {
        return Err(ForgeError::NoPullRequests);
    }
    github::check_may_push(forge).await?;
    github::probe(forge, "/contents").await
}
