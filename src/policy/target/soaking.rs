//! Both ends of `after`: what a target proves for those that follow it, and what it waits for itself.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{Cause, Liveness, SyncState, TargetState};
use crate::model::names::CommitId;
use crate::plan::{Health, NoteKind};
use crate::policy::gates::{Hold, Reason, Sighting, Soaks};

impl TargetState {
    /// All that anything waits for: its plan, and then its newest commit if that is another.
    pub fn waits(&self) -> impl Iterator<Item = &Hold> {
        self.holds.iter().chain(self.deferral.as_ref().map(|deferral| &deferral.hold))
    }

    pub fn waits_for(&self, reason: Reason) -> bool {
        self.waits().any(|hold| hold.reason == reason)
    }

    /// Whether the server has been given the commit, or a part of it.
    pub fn has_taken(&self, commit: &CommitId) -> bool {
        self.promoted.as_ref() == Some(commit) || self.applied.as_ref().is_some_and(|applied| applied.id == *commit)
    }

    /// The last commit of which that is so.
    pub fn last_taken(&self) -> Option<&CommitId> {
        self.promoted.as_ref().or(self.applied.as_ref().map(|applied| &applied.id))
    }

    /// At the end of a pass. `longest` is the most that any later target asks for.
    pub(super) fn soak(&mut self, longest: Option<Duration>, now: DateTime<Utc>) {
        match (&self.planned, longest) {
            (Some(commit), Some(longest)) => {
                let sighting = self.sighting(&commit.id);
                self.soaks.observe(&commit.id, &self.inputs.content, sighting, longest, now);
            }
            // Only its turn asked for the time, and the next turn starts from nothing.
            (_, None) if self.rollout.is_some() => self.soaks = Soaks::default(),
            _ => self.soaks.stop(),
        }
    }

    fn sighting(&self, commit: &CommitId) -> Sighting {
        let Some(plan) = self.plan().filter(|_| self.problem.is_none() && self.sync_state().0 != SyncState::Unknown)
        else {
            return Sighting::Blind;
        };
        let is_new = self.soaks.commits().next() != Some(commit);
        let is_busy = plan.empty && plan.count(NoteKind::Busy) > 0;
        if (is_busy || self.verifying().is_some()) && self.broken().is_none() {
            return if is_new { Sighting::Changing } else { Sighting::Blind };
        }
        let is_well = || {
            self.broken().is_none()
                && plan.actions.iter().flat_map(|action| &action.fields).all(|field| !field.drift)
                && self.standings().all(|(_, standing)| !matches!(standing.health, Health::Unhealthy(_)))
        };
        match self.liveness() {
            Liveness::Live => Sighting::Live,
            // Among many servers with `heal: false`, one has always drifted.
            Liveness::LiveWithDrift if self.rollout.is_some() => Sighting::Live,
            Liveness::NotLive(obstacle)
                if is_new && matches!(obstacle.cause, Cause::Held | Cause::UnderWay) && is_well() =>
            {
                Sighting::Behind
            }
            _ => Sighting::Troubled,
        }
    }
}
