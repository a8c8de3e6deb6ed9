//! The state machine of a target: all that can happen to it, and what each thing does. Time is an argument.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use super::{
    Awaiting, Claim, Failure, Inputs, LastPlan, Outcome, OutcomeStatus, Problem, ProblemKind, RunningJob, Source,
    SyncState, TargetState, Volatile,
};
use crate::model::names::{Commit, CommitId, ResourceId, ServerId};
use crate::plan::{Change, NoteKind, PendingActivations, Plan, Provenance, StepId};
use crate::policy::gates::{Deferral, FlapTracker, Hold, backoff};
use crate::policy::rollout::{Forecast, Part};
use crate::policy::verification::TrialEvent;

/// An older state may come from a backup, and not know what has been released or made by hand since.
const TRUSTED_FOR: TimeDelta = TimeDelta::days(1);

pub enum TargetEvent<'a> {
    /// The agent has, with this state from the store.
    Started,
    /// The clock on the wall has jumped by this much.
    ClockStepped(TimeDelta),
    /// A pass begins, by this configuration.
    Configured {
        server: &'a ServerId,
        generation: u64,
        edits: u64,
        only_reports: bool,
    },
    /// A person asked for all that had failed by then to be tried again.
    RetryRequested {
        asked_at: DateTime<Utc>,
        lifts_quarantines: bool,
    },
    Fetched {
        source: Source,
        commit: Commit,
    },
    /// The commit descends from the reference's anchor, or need not.
    HistoryAccepted {
        reference: &'a str,
        commit: CommitId,
    },
    /// The commit does not build on the last that was live. `undone` counts those that it goes back from.
    Diverged {
        undone: usize,
    },
    /// The fetched commit waits for the targets before this one.
    Deferred(Deferral),
    /// It has heard from its group, or has none.
    Directed(Option<Part>),
    Foreseen(Option<Arc<Forecast>>),
    Loaded {
        commit: Commit,
        inputs: Inputs,
        described: Arc<[ResourceId]>,
        claim: Claim,
    },
    /// The managed fields have been counted.
    Counted(BTreeMap<Provenance, usize>),
    /// `whole` is all that differs, and `work` what is to be done about it: with `heal: false`, that is less.
    Planned {
        whole: &'a Plan,
        work: &'a Plan,
        summary: LastPlan,
        is_rewritten: bool,
    },
    /// The targets before this one have proved the commit, and it begins to be written.
    Promoted(CommitId),
    Gated {
        holds: BTreeSet<Hold>,
        awaiting: Option<Awaiting>,
        admits_work: bool,
        holds_drift: bool,
    },
    /// With the activations that will be pending after it.
    WriteStarting(&'a PendingActivations),
    /// Of this application.
    Trial(&'a ResourceId, TrialEvent<'a>),
    JobStarted(RunningJob),
    /// One that an earlier pass left running.
    JobEnded {
        job: &'a RunningJob,
        failure: Option<&'a str>,
    },
    /// `retry` is the first wait after a failure that may pass.
    StepFinished {
        step: &'a StepId,
        outcome: &'a Outcome,
        retry: Duration,
    },
    /// `after` is the plan that followed, if the server could be read.
    ApplyEnded {
        made: Vec<&'a Change>,
        after: Option<&'a Plan>,
        pending: &'a PendingActivations,
    },
    /// `longest_soak` is the most that a target which comes after this one asks for.
    PassEnded {
        problem: Option<Problem>,
        read_whole: bool,
        longest_soak: Option<Duration>,
    },
    /// What the pass found could not be stored.
    NotStored(Problem),
}

impl TargetState {
    pub fn apply(&mut self, event: TargetEvent, now: DateTime<Utc>) {
        match event {
            TargetEvent::Started => self.start(now),
            TargetEvent::ClockStepped(step) => self.shift(step),
            TargetEvent::Configured { server, generation, edits, only_reports } => {
                self.configure(server);
                self.volatile = Volatile { generation, edits, only_reports, has_more: false, ..self.volatile };
            }
            TargetEvent::RetryRequested { asked_at, lifts_quarantines } => {
                self.start_afresh(asked_at);
                self.retry_trials(asked_at, lifts_quarantines, now);
            }
            TargetEvent::Fetched { source, commit } => {
                (self.source, self.fetched, self.deferral) = (source, Some(commit), None);
                self.rollout.iter_mut().for_each(|part| part.offer = None);
            }
            TargetEvent::Diverged { undone } => self.soaks.diverge(undone),
            TargetEvent::Deferred(deferral) => self.deferral = Some(deferral),
            TargetEvent::Directed(part) => self.rollout = part,
            TargetEvent::Foreseen(forecast) => {
                self.rollout.iter_mut().for_each(|part| part.forecast.clone_from(&forecast))
            }
            TargetEvent::HistoryAccepted { reference, commit } => drop(self.anchors.insert(reference.into(), commit)),
            TargetEvent::Loaded { commit, inputs, described, claim } => {
                self.claim = claim;
                self.load(commit, inputs, described, now);
            }
            TargetEvent::Counted(owns) => self.owns = owns,
            TargetEvent::Planned { whole, work, summary, is_rewritten } => {
                self.take_plan(whole, work, summary, is_rewritten, now)
            }
            TargetEvent::Promoted(commit) => {
                self.rollout.iter_mut().for_each(|part| part.written = Some(commit.clone()));
                self.promoted = Some(commit);
            }
            TargetEvent::Gated { holds, awaiting, admits_work, holds_drift } => {
                (self.holds, self.awaiting, self.volatile.has_more) = (holds, awaiting, admits_work);
                self.volatile.holds_drift = holds_drift;
                self.problem = None;
            }
            TargetEvent::WriteStarting(pending) => {
                self.pending.clone_from(pending);
                self.out_of_sync_since.get_or_insert(now);
            }
            TargetEvent::Trial(application, event) => self.judge(application, event, now),
            TargetEvent::JobStarted(job) => self.jobs.push(job),
            TargetEvent::JobEnded { job, failure } => {
                self.jobs.retain(|other| other.id != job.id);
                self.failures.remove(&job.step);
                failure.into_iter().for_each(|message| self.fail(&job.step, message, None, now));
            }
            TargetEvent::StepFinished { step, outcome, retry } => self.finish_step(step, outcome, retry, now),
            TargetEvent::ApplyEnded { made, after, pending } => {
                self.pending.clone_from(pending);
                after
                    .into_iter()
                    .for_each(|after| made.iter().for_each(|change| self.flaps.record(change, after, now)));
            }
            TargetEvent::PassEnded { problem, read_whole, longest_soak } => {
                self.problem = problem;
                self.soak(longest_soak, now);
                self.end_pass(read_whole, now);
            }
            TargetEvent::NotStored(problem) => {
                self.problem = Some(problem);
                self.volatile.troubled = self.volatile.troubled.max(1);
            }
        }
    }

    fn start(&mut self, now: DateTime<Utc>) {
        self.problem = Some(ProblemKind::Starting.because("the agent has just started"));
        self.soaks.lose_sight();
        self.trials.forget_blindness();
        self.absences += u32::from(self.checked_at.is_some_and(|at| now - at > TRUSTED_FOR));
        // The clock may have been set back while the agent was not running.
        self.flaps.retime(|last| last.min(now));
        self.failures.values_mut().for_each(|failure| failure.shift(TimeDelta::zero().min(now - failure.at)));
    }

    /// Waits and soaks are lengths of time, so they move with the clock.
    fn shift(&mut self, step: TimeDelta) {
        self.failures.values_mut().for_each(|failure| failure.shift(step));
        self.flaps.retime(|last| last + step);
        self.soaks.shift(step);
        [&mut self.checked_at, &mut self.out_of_sync_since].into_iter().flatten().for_each(|time| *time += step);
    }

    fn configure(&mut self, server: &ServerId) {
        // What is remembered of one server says nothing of another. A new address is no way round a rewrite, though.
        if self.server.as_ref().is_some_and(|former| former != server) {
            *self = Self { anchors: std::mem::take(&mut self.anchors), ..Self::default() };
        }
        self.server = Some(server.clone());
    }

    fn load(&mut self, commit: Commit, inputs: Inputs, described: Arc<[ResourceId]>, now: DateTime<Utc>) {
        let has_changed = match (&self.inputs.with_secrets, &inputs.with_secrets) {
            (Some(before), Some(now)) => before != now,
            // An outage of a secret store is no rotation.
            _ => self.inputs.without_secrets.is_some() && self.inputs.without_secrets != inputs.without_secrets,
        };
        let kept = self.inputs.with_secrets.take().filter(|_| !has_changed);
        self.inputs = Inputs { with_secrets: inputs.with_secrets.or(kept), ..inputs };
        if has_changed {
            self.start_afresh(now);
            // Their failure would be held against inputs that they never had.
            self.jobs.clear();
            self.volatile.troubled = 0;
        }
        self.soaks.turn_to(&commit.id, &self.inputs.content);
        (self.planned, self.described) = (Some(commit), described);
    }

    fn take_plan(&mut self, whole: &Plan, work: &Plan, summary: LastPlan, is_rewritten: bool, now: DateTime<Utc>) {
        for (application, seen) in &whole.schedules {
            self.schedules.remove(application);
            self.schedules.extend(seen.clone().map(|seen| (application.clone(), seen)));
        }
        let is_described = |resource: &ResourceId| self.described.binary_search(resource).is_ok();
        self.schedules.retain(|application, _| is_described(application));
        self.pending.retain(|resource, pending| {
            (is_described(resource) || pending.switch_off) && !work.activated.contains(resource)
        });

        for (step, failure) in work.activations.iter().filter_map(|due| Some((due.step(), due.failure?))) {
            if self.failures.get(&step).is_none_or(|known| known.retry_at.is_some()) {
                self.fail(&step, failure, None, now);
            }
        }
        self.follow_rollbacks(work, now);
        if whole.sees_all() {
            let open: Vec<_> = work.steps().collect();
            self.failures.retain(|failed, _| open.iter().any(|step| failed.covers(step)));
            self.flaps.forget_stable(whole, now);
            if open.is_empty() && !work.has(NoteKind::Blocked) && !is_rewritten {
                (self.applied, self.promoted) = (self.planned.clone(), None);
            }
        }
        let summary = summary.following(self.last_plan.as_deref());
        if self.last_plan.as_deref() != Some(&summary) {
            self.last_plan = Some(Arc::new(summary));
        }
    }

    fn finish_step(&mut self, step: &StepId, outcome: &Outcome, retry: Duration, now: DateTime<Utc>) {
        if outcome.status != OutcomeStatus::Queued && !outcome.transient {
            self.jobs.retain(|job| Some(&job.id) != outcome.job.as_ref());
        }
        match outcome.status {
            OutcomeStatus::Failed => self.fail(step, &outcome.message, outcome.transient.then_some(retry), now),
            OutcomeStatus::Blocked => drop(self.rejections.insert(step.clone(), outcome.message.clone())),
            OutcomeStatus::Applied | OutcomeStatus::Unchanged => self.failures.retain(|failed, _| !failed.covers(step)),
            OutcomeStatus::Queued | OutcomeStatus::Waiting | OutcomeStatus::Skipped => {}
        }
        // It was tried again, and what stands in its way now is a person.
        if outcome.approval.is_some() {
            self.failures.retain(|failed, _| !failed.covers(step));
        }
    }

    fn end_pass(&mut self, read_whole: bool, now: DateTime<Utc>) {
        if read_whole && self.has_compared_all() {
            self.checked_at = Some(now);
        }
        match self.differs() {
            Some(true) => drop(self.out_of_sync_since.get_or_insert(now)),
            Some(false) => self.out_of_sync_since = None,
            None => {}
        }
        let (liveness, is_unknown) = (self.liveness(), self.sync_state().0 == SyncState::Unknown);
        self.attempted().cloned().iter().for_each(|commit| self.revisions.observe(commit, &liveness, now));
        let is_troubled =
            self.problem.is_some() || is_unknown || liveness.is_recovering() || self.trials.is_going_back();
        self.volatile.troubled = if is_troubled { self.volatile.troubled.saturating_add(1) } else { 0 };
    }

    /// `retry` is the first wait, for a failure that may pass.
    fn fail(&mut self, step: &StepId, message: &str, retry: Option<Duration>, now: DateTime<Utc>) {
        let tries = self.failures.get(step).map_or(0, |failure| failure.tries).saturating_add(1);
        let retry_at = retry.map(|first| now + backoff(first, tries));
        self.failures.insert(step.clone(), Failure { message: message.into(), at: now, tries, retry_at });
    }

    /// After a new commit, a new secret or a person's word at `asked_at`, which says nothing of later failures.
    fn start_afresh(&mut self, asked_at: DateTime<Utc>) {
        for (step, failure) in self.failures.extract_if(.., |_, failure| failure.at <= asked_at) {
            // After a passing failure, the deployment that was asked for may still be running.
            if let Some(pending) = self.pending.get_mut(&step.resource).filter(|_| failure.retry_at.is_none()) {
                *pending = pending.clone().unasked();
            }
        }
        self.rejections.clear();
        self.flaps = FlapTracker::default();
    }
}

impl Failure {
    fn shift(&mut self, step: TimeDelta) {
        self.at += step;
        self.retry_at = self.retry_at.map(|at| at + step);
    }
}
