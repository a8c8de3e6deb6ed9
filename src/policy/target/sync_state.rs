use super::TargetState;
use crate::documents::yaml::keywords;
use crate::plan::{NoteKind, PlanView};
use crate::policy::gates::Reason;

keywords! {
    /// A target's state is the first of these that holds.
    pub enum SyncState {
        Applying = "applying",
        Unknown = "unknown",
        Failed = "failed",
        Waiting = "waiting",
        Pending = "pending",
        Drifted = "drifted",
        Blocked = "blocked",
        Unverified = "unverified",
        InSync = "in_sync",
    }
}

impl TargetState {
    /// The state between applies, and its reason.
    pub fn sync_state(&self) -> (SyncState, Option<String>) {
        match (self.state_of_plan(), &self.deferral) {
            ((state, _), Some(deferral)) if state > SyncState::Waiting => {
                (SyncState::Waiting, Some(deferral.hold.message.clone()))
            }
            (of_plan, _) => of_plan,
        }
    }

    /// As if no later commit were waiting.
    pub fn state_of_plan(&self) -> (SyncState, Option<String>) {
        let first_note = |kind| {
            self.plan().into_iter().flat_map(|plan| &plan.notes).find(|note| note.kind == kind).map(ToString::to_string)
        };
        let problem = |blinds| {
            self.problem
                .as_ref()
                .filter(|problem| problem.kind.blinds() == blinds)
                .map(|problem| problem.message.clone())
        };
        let failure = || self.failures.iter().next().map(|(step, failure)| format!("{step}: {}", failure.message));
        let hold = |fruitless| {
            self.holds
                .iter()
                .find(|hold| (hold.reason == Reason::NotConverging) == fruitless)
                .map(|hold| hold.message.clone())
        };
        let changes = |drift: bool| {
            let plan = self.plan().filter(|plan| !plan.empty && self.is_drift(plan) == drift)?;
            Some(format!("{} change{} to make", plan.actions.len(), if plan.actions.len() == 1 { "" } else { "s" }))
        };
        // An unread part of an older plan says nothing of a commit that was never planned.
        let unread = || first_note(NoteKind::Unread).filter(|_| self.problem.is_none());
        let unverifiable =
            || self.unverifiable().map(|(application, why)| format!("cannot verify {application}: {why}"));
        let unplanned =
            || (self.plan().is_none() && self.problem.is_none()).then(|| "nothing has been planned yet".to_owned());
        [
            (SyncState::Applying, self.verifying()),
            (SyncState::Unknown, problem(true).or_else(unread).or_else(unplanned).or_else(unverifiable)),
            (SyncState::Failed, problem(false).or_else(failure).or_else(|| self.broken()).or_else(|| hold(true))),
            (SyncState::Waiting, hold(false).or_else(|| first_note(NoteKind::Busy))),
            (SyncState::Pending, changes(false).or_else(|| self.due().first().map(|due| format!("{due} is due")))),
            (SyncState::Drifted, changes(true)),
            (SyncState::Blocked, first_note(NoteKind::Blocked)),
            (SyncState::Unverified, first_note(NoteKind::Unverified)),
        ]
        .into_iter()
        .find(|(_, reason)| reason.is_some())
        .unwrap_or((SyncState::InSync, None))
    }

    /// Whether the last pass read and compared all that the manifest names.
    pub fn has_compared_all(&self) -> bool {
        self.current_plan().is_some_and(|plan| self.problem.is_some() || plan.view.count(NoteKind::Unread) == 0)
    }

    /// Whether drift stays on a target that heals: its own repair is held, or has failed.
    pub fn keeps_drift(&self) -> bool {
        let mut repairs = self.plan().into_iter().flat_map(|plan| &plan.actions).filter(|action| action.has_drift());
        // While a second person is awaited, nothing else is written.
        self.volatile.holds_drift
            || self.waits_for(Reason::FourEyes)
            || repairs.any(|repair| self.failures.keys().any(|failed| repair.is_of(failed)))
    }

    fn is_drift(&self, plan: &PlanView) -> bool {
        self.applied.is_some() && plan.actions.iter().all(|action| action.drift)
    }

    /// Whether the server is known to differ from git. `None` while that cannot be told.
    pub fn differs(&self) -> Option<bool> {
        let found =
            self.plan().is_some_and(|plan| !plan.empty || plan.count(NoteKind::Blocked) > 0) || !self.due().is_empty();
        let is_busy = self.plan().is_some_and(|plan| plan.count(NoteKind::Busy) > 0);
        match self.sync_state().0 {
            SyncState::Failed => Some(true),
            _ if found || self.trials.breakages().next().is_some() => Some(true),
            SyncState::Unknown => None,
            _ => (!is_busy).then_some(false),
        }
    }
}
