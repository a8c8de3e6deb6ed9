//! Where a target's trials meet the rest of its state: its plan, its pending activations and its failures.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::{Configured, TargetState};
use crate::model::names::ResourceId;
use crate::plan::{ActivationKind, Change, Health, NoteKind, Operation, Plan, REVISION, RunState, StepId, Symptom};
use crate::policy::gates::Reason;
use crate::policy::verification::{Recovery, Trial, TrialEvent};

impl TargetState {
    /// The trials that wait for a verdict, and whose application has been started as it is to be.
    pub fn watched(&self) -> impl Iterator<Item = (&ResourceId, &Trial)> {
        self.trials.iter().filter(|(application, trial)| trial.is_due && self.has_been_started(application, trial))
    }

    /// Why the server gave up on the application's deployment.
    pub fn failed_deployment(&self, application: &ResourceId) -> Option<&str> {
        let is_deployment = |step: &StepId| match step.operation {
            Operation::Activate(kind) => kind != ActivationKind::Restart,
            _ => step.entry.as_deref() == Some(REVISION),
        };
        self.lasting_failures()
            .find(|(step, _)| step.resource == *application && is_deployment(step))
            .map(|(_, why)| why)
    }

    /// Whether only a person can let a rollback go on.
    pub fn is_rollback_held(&self) -> bool {
        let holds = [Reason::Freeze, Reason::Suspended, Reason::FourEyes, Reason::Quarantined];
        self.trials.is_going_back() && holds.into_iter().any(|reason| self.hold(reason).is_some())
    }

    /// Why the target is still `applying`, once all is written.
    pub(super) fn verifying(&self) -> Option<String> {
        let mut watched = self.watched().filter(|_| self.problem.is_none());
        let (first, trial) = watched.next()?;
        let what = trial.breakage.as_ref().map_or_else(|| format!("verifying {first}"), ToString::to_string);
        let reason = match watched.count() {
            0 => what,
            more => format!("{what}; verifying {more} more"),
        };
        self.unverifiable().is_none().then_some(reason)
    }

    pub(super) fn unverifiable(&self) -> Option<(&ResourceId, &str)> {
        self.watched().find_map(|(application, trial)| Some((application, trial.blindness.as_deref()?)))
    }

    pub(super) fn broken(&self) -> Option<String> {
        let mut breakages = self.trials.breakages();
        let first = breakages.next()?;
        let held = self.holds.iter().find(|_| self.is_rollback_held() && first.recovery == Recovery::GoingBack);
        let held = held.map(|hold| format!(" is held: {}", hold.message)).unwrap_or_default();
        Some(match breakages.count() {
            0 => format!("{first}{held}"),
            more => format!("{first}{held}; {more} more failed"),
        })
    }

    pub(super) fn judge(&mut self, application: &ResourceId, event: TrialEvent, now: DateTime<Utc>) {
        let is_quarantined = |state: &Self| state.trials.get(application).is_some_and(Trial::is_quarantined);
        let before = is_quarantined(self);
        self.trials.apply(application, event, &mut self.pending, now);
        // They are of the version that has just been set aside.
        if is_quarantined(self) != before {
            self.failures.retain(|step, _| step.resource != *application);
        }
    }

    pub(super) fn retry_trials(&mut self, asked_at: DateTime<Utc>, lifts: bool, now: DateTime<Utc>) {
        let had_failed =
            |trial: &Trial| trial.breakage.as_ref().is_some_and(|breakage| breakage.at.min(now) <= asked_at);
        let failed =
            self.trials.iter().filter(|(_, trial)| had_failed(trial)).map(|(application, _)| application.clone());
        for application in Vec::from_iter(failed) {
            self.judge(&application, TrialEvent::Retry { lifts }, now);
        }
    }

    /// Ends each going back that the plan finds done, or that cannot be.
    pub(super) fn follow_rollbacks(&mut self, plan: &Plan, now: DateTime<Utc>) {
        let going_back = self.trials.iter().filter(|(_, trial)| trial.recovery() == Some(Recovery::GoingBack));
        let ended = going_back.filter_map(|(application, trial)| {
            let parts = BTreeSet::from_iter(trial.written.keys().chain([application]));
            let is_part = |change: &Change| parts.contains(&change.resource);
            let notes = |kind| plan.notes_of(kind).filter(|note| parts.iter().any(|part| note.about.is(part)));
            let failure = self.lasting_failures().find(|(step, _)| parts.contains(&step.resource));
            let failure = failure.map(|(step, why)| format!("{step}: {why}"));
            let is_seen = plan.conditions.contains_key(application) && notes(NoteKind::Unread).next().is_none();
            let is_written = !plan.changes.iter().any(is_part);
            let is_done = is_written && !self.pending.contains_key(application);
            let is_stopped = plan
                .conditions
                .get(application)
                .is_some_and(|condition| condition.health == Health::Unhealthy(Symptom::Process(RunState::Stopped)));
            let blocked = notes(NoteKind::Blocked).next().filter(|_| is_done).map(|note| note.message.clone());
            let event = match failure.or(blocked) {
                Some(why) => TrialEvent::CannotGoBack(why),
                None if is_seen && is_written && is_stopped => {
                    TrialEvent::CannotGoBack("it has been stopped: start it, then `noust-agent sync`".into())
                }
                None if is_seen && is_done => TrialEvent::WentBack(plan),
                None => return None,
            };
            Some((application.clone(), event))
        });
        for (application, event) in Vec::from_iter(ended) {
            self.judge(&application, event, now);
        }
    }

    fn lasting_failures(&self) -> impl Iterator<Item = (&StepId, &str)> {
        let lasting = self.failures.iter().filter(|(_, failure)| failure.retry_at.is_none());
        lasting.map(|(step, failure)| (step, &*failure.message))
    }

    fn has_been_started(&self, application: &ResourceId, trial: &Trial) -> bool {
        // The release before it still runs. That needs no verdict, but what was saved for the new one can be put back.
        if self.failed_deployment(application).is_some() {
            return trial.before.is_some();
        }
        let standing = self.current_plan().and_then(|plan| plan.standing_of(application));
        let is_absent = standing.is_some_and(|standing| {
            matches!(standing.configured, Configured::Missing | Configured::Busy | Configured::Blocked)
                && standing.health == Health::Unknown
        });
        let is_awaited = self.pending.get(application).is_some_and(|pending| {
            let has_failed = self.lasting_failures().any(|(step, _)| step.resource == *application);
            let is_due = self.due().iter().any(|step| step.resource == *application) && !has_failed;
            pending.asked_after.is_none() || standing.is_none() || is_due
        });
        !is_absent && !is_awaited && !self.jobs.iter().any(|job| job.step.resource == *application)
    }
}
