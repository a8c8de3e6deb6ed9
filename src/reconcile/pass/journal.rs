//! What goes into the history, the log and the counters: drifts as they begin and end, and passes that are news.

mod drifts;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use drifts::Drifts;
pub use drifts::Sighting;

use super::{Context, PassReport, Reconciler};
use crate::model::names::{CommitId, ResourceId, Site};
use crate::plan::{Change, Plan};
use crate::policy::gates::Reason;
use crate::policy::target::{
    Deed, Entry, Event, Outcome, OutcomeStatus, PassSummary, ProblemKind, SyncState, TargetState, Trigger, Work,
};
use crate::policy::verification::Breakage;

/// Of a pass's changes and of its outcomes, so that one entry of the history stays small.
const LISTED_IN_HISTORY: usize = 200;

pub struct Journal {
    drifts: Drifts,
    last_finding: Finding,
    /// The applications of each cron job that this pass has found to differ. Only a plan knows them.
    owners: BTreeMap<String, BTreeSet<String>>,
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

impl Reconciler {
    /// The drifts whose actors are still to be looked up. Each is to come back through [`Self::record_actors`].
    pub fn take_sightings(&mut self) -> Vec<Sighting> {
        self.journal.drifts.take_sightings()
    }

    /// Between passes, so that a drift's entry has one writer. What cannot be stored now goes with the next pass.
    pub async fn record_actors(&mut self, found: Vec<Sighting>) {
        let revised = self.journal.drifts.name_actors(found);
        if revised.is_empty() {
            return;
        }
        self.state.record(revised);
        if let Err(error) = self.state.save(&self.services.store).await {
            tracing::debug!(target = %self.cell.name, %error, "could not store who caused a drift");
        }
    }
}

impl Journal {
    pub fn new(stored: &TargetState, open_drifts: Vec<Entry>) -> Self {
        Self { drifts: Drifts::new(open_drifts), last_finding: Finding::of(stored), owners: BTreeMap::new() }
    }

    /// The entries of the drifts that have ended, changed or begun.
    pub fn track_drifts(&mut self, context: &Context, plan: &Plan, outcomes: &[Outcome]) -> Vec<Entry> {
        for change in plan.changes.iter().filter(|change| matches!(change.resource, ResourceId::Cron(..))) {
            self.owners.entry(change.resource.qualified_name()).or_default().extend(applications_of(change));
        }
        self.drifts.track(context, plan, outcomes)
    }

    /// `None` for a pass that did and found nothing new.
    pub fn entry_of(&mut self, context: &Context, pass: &Ended, state: &TargetState) -> Option<Entry> {
        let owners = std::mem::take(&mut self.owners);
        self.drifts.pass_ended(&pass.report.outcomes, state.checked_at);
        if state.has_problem(ProblemKind::Starting) {
            return None;
        }
        let earlier = std::mem::replace(&mut self.last_finding, Finding::of(state));
        if earlier == self.last_finding && !pass.has_tried() {
            return None;
        }
        let broken = self.last_finding.broken.iter().filter(|breakage| !earlier.broken.contains(breakage));
        let mut applications = pass.applications(&owners);
        applications.extend(broken.clone().map(|breakage| breakage.application.clone()));
        let broken = broken.take(LISTED_IN_HISTORY / 10).cloned().collect();
        let quiet = !pass.has_tried() && self.last_finding.is_only_a_later_commit(earlier);
        Some(context.entry(Event::Pass(PassSummary { broken, quiet, applications, ..pass.summary(state) })))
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

    /// A commit that is held, or that could not be read, may yet change something.
    fn is_only_a_later_commit(&self, earlier: Self) -> bool {
        self.problem.is_none() && self.reasons.is_empty() && *self == Self { commit: self.commit.clone(), ..earlier }
    }
}

impl Ended<'_> {
    fn has_tried(&self) -> bool {
        Outcome::any_may_have_written(&self.report.outcomes)
    }

    fn deed(&self) -> Deed {
        if self.report.has_gone_back && self.has_tried() { Deed::Rollback } else { Deed::of(&self.report.outcomes) }
    }

    fn applications(&self, owners: &BTreeMap<String, BTreeSet<String>>) -> BTreeSet<String> {
        let PassReport { found, outcomes, .. } = self.report;
        let found = found.iter().map(|change| (change.kind.as_str(), change.qualified_target()));
        let mut applications = BTreeSet::new();
        for (kind, resource) in found.chain(outcomes.iter().map(|outcome| subject_of(&outcome.work))) {
            match owners.get(&resource) {
                Some(owners) => applications.extend(owners.iter().cloned()),
                None => applications.extend(Entry::is_kind_of_application(kind).then_some(resource)),
            }
        }
        applications
    }

    fn summary(&self, state: &TargetState) -> PassSummary {
        // What it wrote is of the commit that it planned, whatever went wrong afterwards.
        let commit = if self.has_tried() { state.planned.clone() } else { state.attempted().cloned() };
        let (state, reason) = state.sync_state();
        PassSummary {
            triggers: self.triggers.clone(),
            commit,
            state,
            reason,
            plan: self.report.found.iter().take(LISTED_IN_HISTORY).cloned().collect(),
            outcomes: abridged(&self.report.outcomes),
            broken: Vec::new(),
            milliseconds: self.took.as_millis() as u64,
            deed: Some(self.deed()),
            quiet: false,
            applications: BTreeSet::new(),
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

/// Failures come first in a list that is too long. A write that was made is never left out, but only named.
fn abridged(outcomes: &[Outcome]) -> Vec<Outcome> {
    if outcomes.len() <= LISTED_IN_HISTORY {
        return outcomes.to_vec();
    }
    let mut ranked: Vec<_> = outcomes.iter().collect();
    ranked.sort_by_key(|outcome| (outcome.status != OutcomeStatus::Failed, outcome.status.left_untouched()));
    let (listed, rest) = ranked.split_at(LISTED_IN_HISTORY);
    let named = rest.iter().filter(|outcome| outcome.status == OutcomeStatus::Applied).map(|&outcome| {
        let Work::Change(change) = &outcome.work else { return outcome.clone() };
        let (kind, target, server) = (change.kind.to_string(), change.target.clone(), change.server.clone());
        Outcome { work: Work::Named { kind, target, server }, ..outcome.clone() }
    });
    listed.iter().copied().cloned().chain(named).collect()
}

/// Its kind, and the qualified name of its resource.
fn subject_of(work: &Work) -> (&str, String) {
    match work {
        Work::Change(change) => (change.kind.as_str(), change.qualified_target()),
        Work::Named { kind, target, server } => (kind, Site(server.clone()).qualify(target)),
    }
}

fn applications_of(change: &Change) -> BTreeSet<String> {
    match &change.resource {
        ResourceId::Application(..) | ResourceId::Placement(_) => [change.resource.qualified_name()].into(),
        ResourceId::Cron(site, _) => change.applications.iter().flatten().map(|domain| site.qualify(domain)).collect(),
        ResourceId::Node(_) | ResourceId::Project(..) | ResourceId::Environment(..) => BTreeSet::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_apply_keeps_its_failure_and_every_write_that_it_made() {
        let outcome = |(number, status)| {
            let change = json!({
                "kind": "app.env", "target": format!("app{number}.test"), "summary": "set A", "elevated": true,
                "unverified": false, "drift": false, "fields": [], "token_lacks": [],
            });
            Outcome::new(Work::Change(serde_json::from_value(change).unwrap()), status, "")
        };
        let statuses = [[OutcomeStatus::Skipped; 300], [OutcomeStatus::Applied; 300]].concat();
        let all: Vec<_> = statuses.into_iter().chain([OutcomeStatus::Failed]).enumerate().map(outcome).collect();

        let kept = abridged(&all);

        let names = |outcomes: &[Outcome]| Vec::from_iter(outcomes.iter().map(|outcome| outcome.work.to_string()));
        assert_eq!((&kept[0], names(&kept[1..])), (&all[600], names(&all[300..600])));
        assert_eq!(kept.iter().filter(|outcome| matches!(outcome.work, Work::Change(_))).count(), LISTED_IN_HISTORY);
    }
}
