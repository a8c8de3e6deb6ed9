//! The one ending of every pass: the record is stored, the history written, and the status posted.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;

use super::{PassReport, Reconciler, ResolvedTarget};
use crate::adapters::store::StoreError;
use crate::plan::{NoteKind, Plan};
use crate::policy::gates::Controls;
use crate::policy::target::{
    Drift, Entry, Event, Outcome, OutcomeStatus, PassSummary, ProblemKind, State, TargetState, Trigger,
};

/// Of a pass's changes and of its outcomes, so that one entry of the history stays small.
const LISTED_IN_HISTORY: usize = 200;

impl Reconciler {
    pub(super) fn conclude(
        &mut self,
        target: &ResolvedTarget,
        triggers: &BTreeSet<Trigger>,
        report: &PassReport,
        took: Duration,
    ) {
        self.update_record(target);
        let did = |status: &[OutcomeStatus]| report.outcomes.iter().any(|outcome| status.contains(&outcome.status));
        let (failed, wrote) = (
            did(&[OutcomeStatus::Failed]),
            did(&[OutcomeStatus::Applied, OutcomeStatus::Unchanged, OutcomeStatus::Queued]),
        );
        let metrics = &self.services.metrics;
        metrics.passed(&self.name, took);
        if failed || wrote {
            metrics.applied(&self.name, !failed && self.record.state().0 != State::Failed);
        }

        let finding = finding(&self.record);
        let is_starting = self.record.problem.as_ref().is_some_and(|problem| problem.kind == ProblemKind::Starting);
        let is_news = !is_starting && (failed || wrote || finding != self.last_finding);
        match self.store_all(target, is_news.then(|| self.summary(triggers, report, took))) {
            Ok(()) if is_news => self.last_finding = finding,
            Ok(()) => {}
            Err(error) => self.record.problem = Some(ProblemKind::Store.because(error)),
        }
        let (state, reason) = self.record.state();
        self.troubled =
            if self.record.problem.is_some() || state == State::Unknown { self.troubled.saturating_add(1) } else { 0 };
        self.publish(None);

        let (state, trigger) =
            (state.as_str(), triggers.iter().map(|trigger| trigger.as_str()).collect::<Vec<_>>().join(","));
        let (commit, changes) = (self.record.planned.as_ref().map(|commit| commit.id.short()), report.found.len());
        let milliseconds = took.as_millis() as u64;
        if self.troubled > 0 && !is_starting || failed {
            tracing::warn!(trigger, commit, state, reason, changes, milliseconds, "pass ended");
        } else if is_news || triggers.iter().any(|trigger| !trigger.is_routine() || *trigger == Trigger::Check) {
            tracing::info!(trigger, commit, state, reason, changes, milliseconds, "pass ended");
        } else {
            tracing::debug!(trigger, commit, state, reason, changes, milliseconds, "pass ended");
        }
    }

    fn update_record(&mut self, target: &ResolvedTarget) {
        let (now, record) = (Utc::now(), &mut self.record);
        let state = record.state().0;
        let has_compared = record.problem.as_ref().is_none_or(|problem| problem.kind == ProblemKind::TokenLacks)
            && state != State::Unknown;
        if has_compared && std::mem::take(&mut self.read_whole) {
            record.checked_at = Some(now);
        }
        match record.differs() {
            Some(true) => drop(record.out_of_sync_since.get_or_insert(now)),
            Some(false) => record.out_of_sync_since = None,
            None => {}
        }
        if let (Some(commit), Some(plan), false) = (&record.planned, &record.plan, target.soak_spans.is_empty()) {
            let is_unseen =
                record.problem.is_some() || state == State::Unknown || (plan.empty && plan.count(NoteKind::Busy) > 0);
            let is_well = plan.in_sync
                && plan.count(NoteKind::Unhealthy) == 0
                && record.due.is_empty()
                && record.failures.is_empty();
            if is_unseen { record.soaks.lose_sight() } else { record.soaks.observe(&commit.id, is_well, now) }
        }
    }

    fn summary(&self, triggers: &BTreeSet<Trigger>, report: &PassReport, took: Duration) -> PassSummary {
        let (state, reason) = self.record.state();
        let mut outcomes = report.outcomes.clone();
        if outcomes.len() > LISTED_IN_HISTORY {
            outcomes.sort_by_key(|outcome| outcome.status != OutcomeStatus::Failed);
            outcomes.truncate(LISTED_IN_HISTORY);
        }
        let plan = report.found.iter().take(LISTED_IN_HISTORY).cloned().collect();
        let commit = if self.record.problem.is_some() { &self.record.fetched } else { &self.record.planned }.clone();
        PassSummary {
            triggers: triggers.clone(),
            commit,
            state,
            reason,
            plan,
            outcomes,
            milliseconds: took.as_millis() as u64,
        }
    }

    fn store_all(&mut self, target: &ResolvedTarget, summary: Option<PassSummary>) -> Result<(), StoreError> {
        let store = &self.services.store;
        if target.client.is_token_refused() {
            store.set_refused(&target.client.endpoint, true)?;
        }
        if let Some(session) = self.session.as_ref().filter(|session| session.settled != self.saved_settled) {
            store.save_settled(&self.name, &session.settled)?;
            self.saved_settled = session.settled.clone();
        }
        if let Some(summary) = summary {
            store.append(&Entry { target: self.name.clone(), at: Utc::now(), event: Event::Pass(summary) })?;
        }
        self.save()
    }

    /// Stores the record and the controls, where they changed.
    pub(super) fn save(&mut self) -> Result<(), StoreError> {
        self.services.save_controls(&self.name)?;
        if *self.saved != self.record {
            self.services.store.save_record(&self.name, &self.record)?;
            self.saved = Arc::new(self.record.clone());
        }
        Ok(())
    }

    /// Gives the controls as they are afterwards. They are stored with the record.
    pub(super) fn edit_controls(&self, edit: impl FnOnce(&mut Controls)) -> Controls {
        self.services.edit_controls(&self.name, edit)
    }

    pub(super) fn track_drifts(&mut self, plan: &Plan, is_partial: bool, outcomes: &[Outcome]) {
        let drifted = plan
            .changes
            .iter()
            .filter(|change| change.differences.iter().any(|difference| difference.drifted))
            .map(|change| change.view());
        let current = drifted.map(|view| Drift {
            kind: view.kind,
            resource: view.qualified_target(),
            summary: view.summary,
            ended_at: None,
            healed: false,
        });
        let ending = |drift: &Drift| {
            let step = format!("{} {}", drift.kind, drift.resource);
            (!is_partial)
                .then(|| outcomes.iter().any(|outcome| outcome.status.is_done() && outcome.work.to_string() == step))
        };
        match self.services.store.track_drifts(&self.name, current.collect(), ending, Utc::now()) {
            Ok(new) => {
                self.services.metrics.drifted(&self.name, new.len());
                new.iter().for_each(|drift| tracing::warn!(kind = %drift.kind, resource = drift.resource, summary = drift.summary, "drift"));
            }
            Err(error) => tracing::warn!(%error, "could not record drift"),
        }
    }
}

/// Differs between two passes if the second is worth an entry in the history.
pub fn finding(record: &TargetState) -> String {
    let problem = record.problem.as_ref().map(|problem| problem.kind);
    let reasons: BTreeSet<_> = record.holds.iter().map(|hold| hold.reason).collect();
    let commit = record.fetched.as_ref().map(|commit| &commit.id);
    format!("{:?}", (record.state().0, problem, reasons, commit, record.plan.as_ref().map(|plan| &plan.digest)))
}
