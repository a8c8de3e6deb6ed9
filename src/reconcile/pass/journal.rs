//! What goes into the history, the log and the counters: drifts as they begin and end, and passes that are news.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::Utc;

use super::{Context, PassReport};
use crate::model::names::CommitId;
use crate::plan::Plan;
use crate::policy::gates::Reason;
use crate::policy::target::{
    Drift, Entry, Event, Outcome, OutcomeStatus, PassSummary, ProblemKind, SyncState, TargetState, Trigger,
};
use crate::policy::verification::Breakage;

/// Of a pass's changes and of its outcomes, so that one entry of the history stays small.
const LISTED_IN_HISTORY: usize = 200;

pub struct Journal {
    open_drifts: Vec<Entry>,
    last_finding: Finding,
}

/// Differs between two passes if the second is worth an entry in the history.
#[derive(PartialEq)]
struct Finding {
    state: SyncState,
    problem: Option<ProblemKind>,
    reasons: BTreeSet<Reason>,
    commit: Option<CommitId>,
    digest: Option<String>,
    broken: Vec<Breakage>,
}

/// A pass that has ended.
pub struct Ended<'a> {
    pub triggers: &'a BTreeSet<Trigger>,
    pub report: &'a PassReport,
    pub took: Duration,
}

impl Journal {
    pub fn new(stored: &TargetState, open_drifts: Vec<Entry>) -> Self {
        Self { open_drifts, last_finding: Finding::of(stored) }
    }

    /// The entries of the drifts that have ended, and of those that have begun.
    pub fn track_drifts(&mut self, context: &Context, plan: &Plan, outcomes: &[Outcome]) -> Vec<Entry> {
        let drifted =
            plan.changes.iter().filter(|change| change.differences.iter().any(|difference| difference.drifted));
        let mut begun: Vec<_> = drifted
            .map(|change| change.view())
            .map(|view| Drift {
                kind: view.kind,
                resource: view.qualified_target(),
                summary: view.summary,
                ended_at: None,
                healed: false,
            })
            .collect();
        let ended = self.open_drifts.extract_if(.., |entry| {
            let Event::Drift(open) = &mut entry.event else { return false };
            let still_there =
                begun.extract_if(.., |drift| (drift.kind, &drift.resource) == (open.kind, &open.resource)).count();
            if still_there == 0 && plan.sees_all() {
                let step = format!("{} {}", open.kind, open.resource);
                open.healed =
                    outcomes.iter().any(|outcome| outcome.status.is_done() && outcome.work.to_string() == step);
                open.ended_at = Some(Utc::now());
            }
            open.ended_at.is_some()
        });
        let mut entries: Vec<_> = ended.collect();

        context.services.metrics.drifted(&context.cell.name, begun.len());
        for drift in begun {
            tracing::warn!(kind = %drift.kind, resource = drift.resource, summary = drift.summary, "drift");
            self.open_drifts.push(context.entry(Event::Drift(drift)));
            entries.extend(self.open_drifts.last().cloned());
        }
        entries
    }

    /// `None` for a pass that did and found nothing new.
    pub fn entry_of(&mut self, context: &Context, pass: &Ended, state: &TargetState) -> Option<Entry> {
        if state.has_problem(ProblemKind::Starting) {
            return None;
        }
        let earlier = std::mem::replace(&mut self.last_finding, Finding::of(state));
        let broken = self.last_finding.broken.iter().filter(|breakage| !earlier.broken.contains(breakage));
        let summary =
            || PassSummary { broken: broken.take(LISTED_IN_HISTORY / 10).cloned().collect(), ..pass.summary(state) };
        (earlier != self.last_finding || pass.has_tried()).then(|| context.entry(Event::Pass(summary())))
    }
}

impl Finding {
    fn of(state: &TargetState) -> Self {
        Self {
            state: state.sync_state().0,
            problem: state.problem.as_ref().map(|problem| problem.kind),
            reasons: state.waits().map(|hold| hold.reason).collect(),
            commit: state.fetched.as_ref().map(|commit| commit.id.clone()),
            broken: state.trials.breakages().cloned().collect(),
            digest: state.plan().map(|plan| plan.digest.clone()),
        }
    }
}

impl Ended<'_> {
    fn has_tried(&self) -> bool {
        Outcome::any_may_have_written(&self.report.outcomes)
    }

    fn summary(&self, state: &TargetState) -> PassSummary {
        let mut outcomes = self.report.outcomes.clone();
        if outcomes.len() > LISTED_IN_HISTORY {
            outcomes.sort_by_key(|outcome| outcome.status != OutcomeStatus::Failed);
            outcomes.truncate(LISTED_IN_HISTORY);
        }
        let commit = state.attempted().cloned();
        let (state, reason) = state.sync_state();
        let plan = self.report.found.iter().take(LISTED_IN_HISTORY).cloned().collect();
        PassSummary {
            triggers: self.triggers.clone(),
            commit,
            state,
            reason,
            plan,
            outcomes,
            broken: Vec::new(),
            milliseconds: self.took.as_millis() as u64,
        }
    }

    pub fn count_and_log(&self, context: &Context, ended_in: &TargetState, is_news: bool) {
        let (metrics, (state, reason)) = (&context.services.metrics, ended_in.sync_state());
        let has_failed = self.report.outcomes.iter().any(|outcome| outcome.status == OutcomeStatus::Failed);
        metrics.passed(&context.cell.name, self.took);
        if self.has_tried() {
            metrics.applied(&context.cell.name, !has_failed && state != SyncState::Failed);
        }

        let is_troubled =
            (ended_in.problem.is_some() || state == SyncState::Unknown) && !ended_in.has_problem(ProblemKind::Starting);
        let trigger = self.triggers.iter().map(|trigger| trigger.as_str()).collect::<Vec<_>>().join(",");
        let (state, commit) = (state.as_str(), ended_in.planned.as_ref().map(|commit| commit.id.short()));
        let (changes, milliseconds) = (self.report.found.len(), self.took.as_millis() as u64);
        if is_troubled || has_failed {
            tracing::warn!(trigger, commit, state, reason, changes, milliseconds, "pass ended");
        } else if is_news || self.triggers.iter().any(|trigger| !trigger.is_routine() || *trigger == Trigger::Check) {
            tracing::info!(trigger, commit, state, reason, changes, milliseconds, "pass ended");
        } else {
            tracing::debug!(trigger, commit, state, reason, changes, milliseconds, "pass ended");
        }
    }
}
