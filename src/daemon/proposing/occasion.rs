//! Whether there is something to propose, told from memory alone.

use crate::adapters::git::Tip;
use crate::model::names::{CommitId, ResourceId};
use crate::plan::{ChangeView, NoteKind};
use crate::policy::gates::ApplyMode;
use crate::policy::target::Status;
use crate::policy::verification::Recovery;

/// All that a proposal is made from. While it stays the same, neither the server nor the forge is asked.
#[derive(Debug, Clone, PartialEq)]
pub enum Occasion {
    Moot,
    Drift { head: CommitId, plan: String },
    Revert { head: CommitId, failed: Vec<(ResourceId, CommitId)> },
    Updates { head: CommitId, tips: Vec<(ResourceId, Tip)> },
}

/// Each gives `None` while it cannot be told, and then a pull request stays as it is.
impl Occasion {
    pub fn of_drift(status: &Status) -> Option<Self> {
        let (state, head) = (&status.state, head(status).filter(|_| !status.is_overtaken())?);
        let plan = &state.current_plan().filter(|_| state.has_compared_all())?.view;
        if !plan.actions.iter().any(ChangeView::has_drift) {
            return (plan.count(NoteKind::Busy) == 0).then_some(Self::Moot);
        }
        let heals = status.identity.apply != ApplyMode::Never && status.identity.heal;
        (!heals || state.keeps_drift()).then(|| Self::Drift { head, plan: plan.digest.clone() })
    }

    pub fn of_revert(status: &Status) -> Option<Self> {
        let (state, head) = (&status.state, head(status).filter(|_| !status.is_overtaken())?);
        state.current_plan()?;
        let quarantined: Vec<_> = state.trials.iter().filter(|(_, trial)| trial.is_quarantined()).collect();
        if quarantined.is_empty() {
            // `sync --retry` has lifted a quarantine, and the same version may fail again.
            return (!state.trials.iter().any(|(_, trial)| trial.is_due)).then_some(Self::Moot);
        }
        let is_back = quarantined.iter().all(|(_, trial)| trial.recovery() != Some(Recovery::GoingBack));
        let failed =
            quarantined.into_iter().map(|(application, trial)| (application.clone(), trial.version.commit.clone()));
        is_back.then(|| Self::Revert { head, failed: failed.collect() })
    }

    pub fn of_updates(status: &Status, tips: Option<Vec<(ResourceId, Tip)>>) -> Option<Self> {
        Some(Self::Updates { head: head(status)?, tips: tips? })
    }
}

fn head(status: &Status) -> Option<CommitId> {
    Some(status.head.as_ref()?.as_ref().ok()?.id.clone())
}
