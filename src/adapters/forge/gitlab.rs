//! GitLab. A status there is a job in a pipeline, and takes the right to run pipelines on that pipeline's branch.

mod access;
pub mod proposals;

use std::time::Duration;

pub use access::{check, check_proposing};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use super::dialect::{Dialect, segment};
use super::filings::FilingKeys;
use super::pulls::ListedPullRequest;
use super::{Forge, ForgeError, NewStatus, Occasion, PipelineId, PullRequest};
use crate::model::names::Reference;
use crate::policy::messages::Phase;

const PIPELINES_SEARCHED: u32 = 20;

pub const DIALECT: Dialect = Dialect {
    accept: "application/json",
    page_size_key: "per_page",
    between_writes: Duration::ZERO,
    needs: "the scope `api` and at least the role Developer, and on a protected branch the right to merge or push, \
        which by default takes the role Maintainer",
    has_apps: false,
    project: |name| format!("/projects/{}", segment(name)),
    open_pull_requests: "/merge_requests?state=opened&order_by=updated_at&sort=desc",
    comments: |pull| format!("/merge_requests/{pull}/notes"),
    oldest_first: "?sort=asc",
    edit_comment: |pull, id| (Method::PUT, format!("/merge_requests/{pull}/notes/{id}")),
    branch: |name| format!("/repository/branches/{}", segment(name)),
    filing: FilingKeys {
        route: "/merge_requests",
        head: "source_branch",
        base: "target_branch",
        body: "description",
        edit: Method::PUT,
        close: ("state_event", "close"),
    },
};

#[derive(Deserialize)]
pub struct MergeRequest {
    iid: u64,
    sha: Option<String>,
    source_branch: String,
    target_branch: String,
    source_project_id: Option<i64>,
    target_project_id: i64,
}

#[derive(Deserialize)]
struct Pipeline {
    id: PipelineId,
    sha: String,
}

#[derive(Deserialize)]
struct PostedStatus {
    pipeline_id: Option<PipelineId>,
}

impl ListedPullRequest for MergeRequest {
    fn into_common(self) -> Option<PullRequest> {
        Some(PullRequest {
            number: self.iid,
            is_from_fork: self.source_project_id != Some(self.target_project_id),
            branch: self.target_branch,
            source_branch: self.source_branch,
            head: self.sha?.parse().ok()?,
            reference: format!("refs/merge-requests/{}/head", self.iid),
        })
    }
}

/// Left to itself, GitLab takes the commit's newest pipeline, of whichever branch or tag.
pub async fn set_status(forge: &Forge, status: &NewStatus<'_>) -> Result<Option<PipelineId>, ForgeError> {
    let pipeline = match (status.unfinished_in, status.occasion) {
        (None, Occasion::PullRequest(pull)) => pipeline_of(forge, pull).await?,
        (pipeline, _) => pipeline,
    };
    if let Some(PipelineId(id)) = pipeline {
        match post(forge, status, Some(("pipeline_id", id.into()))).await {
            // It has been deleted, or is a fork's.
            Err(ForgeError::NotFound(_)) => {}
            result => return result.map(|_| pipeline),
        }
    }
    let branch = match status.occasion {
        Occasion::Target(reference) => branch_of(forge, reference).await?,
        // A fork's branch may be named as one of the repository's own.
        Occasion::PullRequest(pull) => (!pull.is_from_fork).then(|| pull.source_branch.clone()),
    };
    post(forge, status, branch.map(|branch| ("ref", branch.into()))).await
}

async fn post(
    forge: &Forge,
    status: &NewStatus<'_>,
    place: Option<(&str, Value)>,
) -> Result<Option<PipelineId>, ForgeError> {
    let state = match status.says.phase {
        Phase::Pending => "running",
        Phase::Waiting => "pending",
        Phase::Success | Phase::Superseded => "success",
        Phase::Failure => "failed",
    };
    let (route, mut body) = forge.status_request(status, state, "name");
    if let Some((key, value)) = place {
        body[key] = value;
    }
    match forge.client.write::<PostedStatus>(Method::POST, &route, &body).await {
        // An unfinished status can only go forwards, so it stays unfinished with its former words.
        Err(ForgeError::Rejected(words)) if words.contains("Cannot transition") => Ok(None),
        result => result.map(|posted| posted.pipeline_id),
    }
}

/// The one that decides whether it may be merged. A pipeline of the agent's own beside it could hide its failure.
async fn pipeline_of(forge: &Forge, pull: &PullRequest) -> Result<Option<PipelineId>, ForgeError> {
    let route = forge.route(&format!("/merge_requests/{}/pipelines", pull.number));
    let listed = if_shown(forge.client.page::<Pipeline>(&route, PIPELINES_SEARCHED, 1).await)?;
    let mut newest_first = listed.into_iter().flat_map(|page| page.items);
    Ok(newest_first.find(|pipeline| pipeline.sha == pull.head.to_string()).map(|pipeline| pipeline.id))
}

async fn branch_of(forge: &Forge, reference: &Reference) -> Result<Option<String>, ForgeError> {
    match reference {
        Reference::Branch(branch) => Ok(Some(branch.clone())),
        Reference::DefaultBranch => forge.default_branch().await,
        _ => Ok(None),
    }
}

/// `None` for what this version lacks, this project has switched off, or this kind of token may not ask.
fn if_shown<T>(reply: Result<T, ForgeError>) -> Result<Option<T>, ForgeError> {
    match reply {
        Err(ForgeError::NotFound(_) | ForgeError::Forbidden { .. } | ForgeError::Rejected(_)) => Ok(None),
        reply => reply.map(Some),
    }
}
