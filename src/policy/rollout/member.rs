//! What a member's status says of a rollout. Nothing that it says of another commit counts.

use std::time::Duration;

use super::state::Place;
use super::{Part, Progress};
use crate::model::names::{Commit, CommitId};
use crate::policy::gates::{Proof, Reason};
use crate::policy::target::{Cause, Liveness, ProblemKind, Status, SyncState};
use crate::policy::verification::Recovery;

/// Of a reason, so that a rollout of many members stays small.
const MAX_REASON_CHARS: usize = 300;

#[derive(Clone, Copy)]
pub(super) struct Member<'a>(pub &'a Status);

/// With its reason.
type Finding = (Progress, Option<String>);

impl<'a> Member<'a> {
    /// Nobody has looked at the server since the agent started.
    pub fn is_unseen(self) -> bool {
        self.0.state.awaits_first_pass() && self.0.silent_since.is_none()
    }

    /// What it has found out while the rollout was of this commit.
    pub fn part_in(self, commit: Option<&CommitId>) -> Option<&'a Part> {
        self.0.state.rollout.as_ref().filter(|part| !self.is_unseen() && part.seen.as_ref() == commit)
    }

    pub fn head(self) -> Option<&'a Commit> {
        self.0.head.as_ref()?.as_ref().ok()
    }

    /// Its head, once a pass has gone by that.
    pub fn judged_head(self) -> Option<&'a Commit> {
        self.head().filter(|head| self.0.state.fetched.as_ref() == Some(head))
    }

    pub fn is_in_sight(self) -> bool {
        self.0.sync_state().0 != SyncState::Unknown
    }

    pub fn has_failed(self) -> bool {
        self.0.state.trials.breakages().next().is_some() || !self.0.state.failures.is_empty()
    }

    /// Why it cannot take the commit now, whatever that says.
    pub fn absence(self, commit: &CommitId) -> Option<String> {
        if self.0.controls.suspension.is_some() {
            Some("it is suspended".into())
        } else if self.is_down() {
            Some("the agent cannot read the server".into())
        } else if self.part_in(Some(commit)).is_some_and(|part| part.is_ahead) {
            Some("it has a later commit".into())
        } else {
            self.pinned_elsewhere(commit)
        }
    }

    fn is_down(self) -> bool {
        let kinds = [ProblemKind::Server, ProblemKind::TokenRefused];
        self.0.silent_since.is_some() || kinds.into_iter().any(|kind| self.0.state.has_problem(kind))
    }

    fn pinned_elsewhere(self, commit: &CommitId) -> Option<String> {
        let pin = self.0.controls.pin.as_ref().filter(|pin| pin.commit.id != *commit)?;
        Some(format!("it is pinned to {}", pin.commit.id.short()))
    }

    /// Of a member that has its turn. `soak` is for how long it has to be live, if at all.
    pub fn progress(self, commit: &CommitId, place: &Place, soak: Option<Duration>) -> Finding {
        let (progress, reason) = self.judge(commit, place, soak);
        let line = reason.as_deref().and_then(|reason| reason.lines().next());
        (progress, line.map(|line| line.chars().take(MAX_REASON_CHARS).collect()))
    }

    fn judge(self, commit: &CommitId, place: &Place, soak: Option<Duration>) -> Finding {
        let (state, under_way) = (&self.0.state, (Progress::UnderWay, None));
        if let Some(pinned) = self.pinned_elsewhere(commit) {
            return (Progress::Failed, Some(pinned));
        }
        let has_heeded = |part: &Part| part.has_turn && (place.retry.is_none() || part.retried_at == place.retry);
        let is_at_it = self.part_in(Some(commit)).is_some_and(has_heeded);
        if let Some(breakage) = state.trials.breakages().find(|breakage| is_at_it && breakage.commit == *commit) {
            return (Progress::Failed, Some(breakage.to_string()));
        }
        if self.is_down() {
            return (Progress::Troubled, Some("the agent cannot read the server".into()));
        }
        // The repository's trouble says nothing of this commit or this server.
        let of_the_head = [ProblemKind::Repository, ProblemKind::Signature];
        if let Some(problem) = state.problem.as_ref().filter(|problem| of_the_head.contains(&problem.kind)) {
            return (Progress::Held, Some(problem.in_public().into()));
        }
        if let Some(hold) = state.hold(Reason::Rewritten) {
            return (Progress::Held, Some(hold.message.clone()));
        }
        if !is_at_it {
            return under_way;
        }
        let Liveness::NotLive(obstacle) = self.0.liveness() else {
            return match soak.map(|span| state.soaks.proof(commit, span)) {
                _ if state.planned.as_ref().is_none_or(|planned| planned.id != *commit) => under_way,
                None | Some(Proof::Given) => (Progress::Verified, None),
                Some(_) => (Progress::Soaking, None),
            };
        };
        let progress = match obstacle.cause {
            Cause::UnderWay => return under_way,
            Cause::Failed if let Some(finding) = self.mending() => return finding,
            Cause::Failed if obstacle.is_final => Progress::Failed,
            Cause::Held if !obstacle.is_final && state.hold(Reason::Conflict).is_none() => Progress::Held,
            Cause::Failed | Cause::Held | Cause::Unknown | Cause::Unwell | Cause::Unverified => Progress::Troubled,
        };
        (progress, Some(obstacle.reason))
    }

    /// What an earlier commit broke is not this one's failure, until this one has had its chance to mend it.
    fn mending(self) -> Option<Finding> {
        let state = &self.0.state;
        if state.problem.is_some() || !state.failures.is_empty() || state.hold(Reason::NotConverging).is_some() {
            return None;
        }
        let is_returning = |recovery| matches!(recovery, Recovery::GoingBack | Recovery::Verifying);
        let has_more = state.trials.breakages().any(|breakage| is_returning(breakage.recovery))
            || state.current_plan().is_some_and(|plan| plan.findings.has_work);
        has_more.then(|| match state.holds.first() {
            Some(hold) => (Progress::Held, Some(hold.message.clone())),
            None => (Progress::UnderWay, None),
        })
    }
}
