//! What is kept of a plan once the pass that made it has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Standing;
use crate::model::names::ResourceId;
use crate::plan::{Activation, Desired, Kind, NoteKind, Plan, PlanView, StepId};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LastPlan {
    /// All that differs.
    pub view: PlanView,
    /// The view's, but never lowered by a plan that could not see all of the server.
    pub counts: BTreeMap<Kind, usize>,
    /// Restarts and deployments.
    pub due: Vec<StepId>,
    pub token_expires_at: Option<DateTime<Utc>>,
    /// Not stored: after a restart, nothing vouches for an application until it has been looked at.
    #[serde(skip)]
    pub findings: Findings,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    /// There is something to write, beyond the drift that `heal: false` leaves.
    pub has_work: bool,
    /// Something is unread because the token may not read it.
    pub lacks_a_right: bool,
    /// The applications that git no longer names, and that are still on the server.
    pub unnamed: BTreeSet<ResourceId>,
    /// Something that git no longer names was looked for.
    pub has_leftovers: bool,
    /// Of each application for which git names a revision or a branch.
    pub(super) revisions: BTreeMap<ResourceId, String>,
    described: Arc<[ResourceId]>,
    /// One for each of `described`.
    standings: Box<[Standing]>,
}

impl LastPlan {
    /// `whole` is all that differs, and `work` what is to be done about it.
    pub fn of(
        whole: &Plan,
        work: &Plan,
        digest: String,
        described: &Arc<[ResourceId]>,
        token_expires_at: Option<DateTime<Utc>>,
    ) -> Self {
        let view = whole.view(digest);
        Self {
            counts: view.counts.clone(),
            view,
            due: work.activations.iter().map(Activation::step).collect(),
            token_expires_at,
            findings: Findings {
                has_work: work.steps().next().is_some(),
                lacks_a_right: whole.lacks_a_right,
                unnamed: whole.unnamed.clone(),
                has_leftovers: !whole.watched.is_empty(),
                revisions: BTreeMap::new(),
                standings: Standing::of_all(described, whole, work),
                described: described.clone(),
            },
        }
    }

    /// `git` is the manifest as git has it, whatever is quarantined.
    pub fn with_revisions_of(mut self, git: Option<&Desired>) -> Self {
        let named = git.into_iter().flat_map(|git| git.manifest.applications.iter()).filter_map(|application| {
            let revision = application.revision.as_ref().map(|revision| revision.value.to_string());
            Some((application.resource(), revision.or_else(|| Some(application.branch.as_ref()?.to_string()))?))
        });
        self.findings.revisions = named.collect();
        self
    }

    pub(super) fn following(mut self, earlier: Option<&Self>) -> Self {
        for (kind, count) in
            earlier.iter().filter(|_| self.view.count(NoteKind::Unread) > 0).flat_map(|plan| &plan.counts)
        {
            let kept = self.counts.entry(*kind).or_default();
            *kept = (*kept).max(*count);
        }
        self
    }

    pub fn standing_of(&self, application: &ResourceId) -> Option<&Standing> {
        self.findings.standings.get(self.findings.described.binary_search(application).ok()?)
    }
}
