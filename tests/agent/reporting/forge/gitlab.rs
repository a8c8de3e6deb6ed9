//! Pipelines and protected branches, as GitLab's source has them.

use crate::rig::*;

#[derive(Default)]
pub struct GitLab {
    /// Oldest first. A pipeline's id is its index.
    pub pipelines: Vec<Pipeline>,
    /// Against the token's account, which is a Developer.
    pub protected: Option<&'static str>,
    pub pipelines_must_succeed: bool,
}

pub struct Pipeline {
    commit: String,
    pub reference: String,
    /// The state of each status that was sent to it.
    pub states: Vec<String>,
}

impl GitLab {
    /// Gives its id.
    pub fn run_pipeline(&mut self, commit: &str, reference: &str) -> usize {
        self.pipelines.push(Pipeline { commit: commit.into(), reference: reference.into(), states: Vec::new() });
        self.pipelines.len() - 1
    }

    pub(super) fn project(&self) -> Value {
        json!({
            "default_branch": "main",
            "permissions": { "project_access": { "access_level": 30 }, "group_access": null },
            "only_allow_merge_if_pipeline_succeeds": self.pipelines_must_succeed,
        })
    }

    pub(super) fn branch(&self, name: &str, head: Value) -> Value {
        let is_protected = self.protected == Some(name);
        json!({ "commit": head, "protected": is_protected, "can_push": !is_protected, "developers_can_merge": false })
    }

    pub(super) fn pipelines_of(&self, merge_request: &str) -> Value {
        let references = ["topic".into(), format!("refs/merge-requests/{merge_request}/head")];
        let own =
            self.pipelines.iter().enumerate().rev().filter(|(_, pipeline)| references.contains(&pipeline.reference));
        own.map(|(id, pipeline)| json!({ "id": id, "sha": pipeline.commit })).collect()
    }

    /// The newest pipeline that fits takes the status, or else a new one.
    pub(super) fn place(&mut self, commit: &str, status: &Value) -> Result<usize, u16> {
        let (reference, wanted) = (status["ref"].as_str(), status["pipeline_id"].as_u64());
        let fits = |(id, pipeline): &(usize, &Pipeline)| {
            pipeline.commit == commit
                && reference.is_none_or(|reference| reference == pipeline.reference)
                && wanted.is_none_or(|wanted| wanted == *id as u64)
        };
        let id = match self.pipelines.iter().enumerate().rfind(fits).map(|(id, _)| id) {
            Some(id) => id,
            None if wanted.is_some() => return Err(404),
            None => self.run_pipeline(commit, reference.unwrap_or("some-branch")),
        };
        if self.protected == Some(&self.pipelines[id].reference) {
            return Err(403);
        }
        self.pipelines[id].states.push(status["state"].as_str().unwrap().into());
        Ok(id)
    }
}
