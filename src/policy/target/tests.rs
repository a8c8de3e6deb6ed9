//! The state machine, on a clock that moves only when it is told to.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use super::revisions::RevisionOutcome;
use super::*;
use crate::model::names::{Commit, ResourceId, ServerId, ServerUrl, Site};
use crate::plan::{Change, Condition, Difference, Health, Plan, RunState, Symptom, Value, Write};
use crate::policy::gates::{Content, Controls, Proof, Upstream};

const RETRY: Duration = Duration::from_secs(5);
const SOAK: Duration = Duration::from_secs(600);

#[derive(Default)]
struct Target {
    state: TargetState,
    now: DateTime<Utc>,
}

impl Target {
    fn on(&mut self, event: TargetEvent) {
        self.state.apply(event, self.now);
    }

    fn configure(&mut self, host: &str) {
        let url: ServerUrl = format!("https://{host}").parse().unwrap();
        self.on(TargetEvent::Configured {
            server: &ServerId::from(&url),
            generation: 0,
            edits: 0,
            only_reports: false,
        });
    }

    fn plan(&mut self, digit: char, plan: &Plan) {
        let commit = commit(digit);
        let inputs = Inputs {
            with_secrets: Some(digit.into()),
            without_secrets: Some(digit.into()),
            content: Content { whole: Some(digit.into()), ..Content::default() },
        };
        self.configure("one.test");
        self.on(TargetEvent::Fetched { source: Source::default(), commit: commit.clone() });
        self.on(TargetEvent::HistoryAccepted { reference: "main", commit: commit.id.clone() });
        self.on(TargetEvent::Loaded { commit, inputs, described: [application()].into(), claim: Claim::default() });
        let summary = LastPlan::of(plan, plan, String::new(), &self.state.described, None);
        self.on(TargetEvent::Planned { whole: plan, work: plan, summary, is_rewritten: false });
        self.on(TargetEvent::Gated { holds: BTreeSet::new(), awaiting: None, admits_work: false, holds_drift: false });
    }

    fn end(&mut self, problem: Option<ProblemKind>) {
        let problem = problem.map(|kind| kind.because("no"));
        self.on(TargetEvent::PassEnded { problem, read_whole: true, longest_soak: Some(SOAK) });
    }

    fn pass(&mut self, digit: char, plan: &Plan) {
        self.plan(digit, plan);
        self.end(None);
    }

    fn fail_to_apply(&mut self, digit: char, transient: bool) {
        self.plan(digit, &differing());
        let step = change().step();
        let outcome = Outcome { transient, ..Outcome::new((&step).into(), OutcomeStatus::Failed, "no") };
        self.on(TargetEvent::StepFinished { step: &step, outcome: &outcome, retry: RETRY });
        self.end(None);
    }

    fn wakes_in(&self, soaks: &[Duration]) -> Option<u64> {
        self.state.next_wake(&Controls::default(), RETRY, soaks, self.now).map(|wait| wait.as_secs())
    }

    fn step_clock(&mut self, hours: i64) {
        self.now += TimeDelta::hours(hours);
        self.on(TargetEvent::ClockStepped(TimeDelta::hours(hours)));
    }

    /// With whether waiting is of no use.
    fn obstacle(&self) -> Option<(Cause, bool)> {
        self.state.liveness().obstacle().map(|obstacle| (obstacle.cause, obstacle.is_final))
    }
}

fn commit(digit: char) -> Commit {
    Commit { id: digit.to_string().repeat(40).parse().unwrap(), subject: String::new(), author: None }
}

fn application() -> ResourceId {
    ResourceId::Application(Site::HERE, "a.test".parse().unwrap())
}

fn change() -> Change {
    Change {
        resource: application(),
        applications: Vec::new(),
        write: Write::Branch("main".into()),
        differences: vec![Difference { field: "branch".into(), old: Value::Unset, new: Value::Unset, drifted: false }],
        after: Vec::new(),
        unverified: false,
        lacks: Vec::new(),
        freeze: None,
        removal: None,
    }
}

fn seen(health: Health) -> Plan {
    Plan { conditions: [(application(), Condition { health, is_behind: false })].into(), ..Plan::default() }
}

fn differing() -> Plan {
    Plan { changes: vec![change()], ..seen(Health::Healthy) }
}

#[test]
fn only_a_healthy_application_makes_a_commit_live_and_only_one_that_may_recover_is_looked_at_again() {
    let unwell = |state| Health::Unhealthy(Symptom::Process(state));
    for (health, obstacle, wake) in [
        (Health::Healthy, None, None),
        (unwell(RunState::NoAnswer), Some((Cause::Unwell, false)), Some(5)),
        (unwell(RunState::Stopped), Some((Cause::Unwell, true)), None),
    ] {
        let mut target = Target::default();
        target.pass('a', &seen(health));
        assert_eq!(target.state.sync_state().0, SyncState::InSync);
        assert_eq!((target.obstacle(), target.wakes_in(&[])), (obstacle, wake));
    }
}

#[test]
fn nothing_is_live_after_a_start_or_while_blind() {
    let mut target = Target::default();
    target.pass('a', &seen(Health::Healthy));
    target.on(TargetEvent::Started);
    assert_eq!(target.obstacle(), Some((Cause::Unknown, false)));
    let waits = [(); 8].map(|()| {
        target.end(Some(ProblemKind::Server));
        target.wakes_in(&[]).unwrap()
    });
    assert_eq!(waits, [5, 10, 20, 40, 80, 160, 320, 320]);
    target.end(Some(ProblemKind::TokenRefused));
    assert_eq!((target.obstacle(), target.wakes_in(&[])), (Some((Cause::Unknown, true)), None));
}

#[test]
fn a_passing_failure_is_retried_after_its_wait_wherever_the_clock_steps() {
    let mut target = Target::default();
    target.fail_to_apply('a', true);
    target.fail_to_apply('a', true);
    for hours in [-1, 2] {
        target.step_clock(hours);
        assert_eq!((target.wakes_in(&[]), target.state.parked(target.now).len()), (Some(10), 1));
    }
    assert_eq!(target.state.parked(target.now + 2 * RETRY), []);
    assert_eq!(target.obstacle(), Some((Cause::Failed, false)));
}

#[test]
fn a_refusal_waits_for_a_new_commit_or_a_request_made_after_it() {
    let mut target = Target::default();
    target.fail_to_apply('a', false);
    target.on(TargetEvent::RetryRequested { asked_at: target.now - RETRY, lifts_quarantines: false });
    target.pass('a', &differing());
    assert_eq!((target.obstacle(), target.wakes_in(&[])), (Some((Cause::Failed, true)), None));
    target.on(TargetEvent::RetryRequested { asked_at: target.now, lifts_quarantines: false });
    assert_eq!(target.state.parked(target.now), []);

    target.fail_to_apply('a', false);
    target.pass('b', &differing());
    assert_eq!(target.state.sync_state().0, SyncState::Pending);
}

#[test]
fn a_step_of_the_clock_neither_ends_a_soak_nor_lengthens_it() {
    let (mut target, soak) = (Target::default(), [SOAK]);
    target.pass('a', &seen(Health::Healthy));
    target.now += TimeDelta::minutes(4);
    for hours in [3, -5] {
        target.step_clock(hours);
        target.pass('a', &seen(Health::Healthy));
        assert_eq!(target.wakes_in(&soak), Some(360));
    }
}

#[test]
fn a_commit_soaks_while_the_next_waits_and_not_once_that_has_failed() {
    let proof_after = |next: fn(&mut Target)| {
        let mut target = Target::default();
        target.pass('a', &seen(Health::Healthy));
        target.now += SOAK;
        next(&mut target);
        target.state.soaks.proof(&commit('a').id, SOAK)
    };
    assert_eq!(proof_after(|target| target.pass('b', &differing())), Proof::Given);
    assert_eq!(proof_after(|target| target.fail_to_apply('b', false)), Proof::NotBegun);
    let down = |target: &mut Target| {
        let unwell = seen(Health::Unhealthy(Symptom::Process(RunState::NoAnswer)));
        target.pass('b', &Plan { changes: vec![change()], ..unwell });
    };
    assert_eq!(proof_after(down), Proof::NotBegun);
}

#[test]
fn a_target_whose_newest_commit_waits_is_live_on_its_own_and_not_in_sync() {
    let mut target = Target::default();
    target.plan('a', &seen(Health::Healthy));
    let (name, proof) = ("staging".parse().unwrap(), Proof::DueAt(target.now + SOAK));
    let staging = Upstream { name, commit: commit('b').id, span: SOAK, proof, trouble: None };
    target.on(TargetEvent::Fetched { source: Source::default(), commit: commit('b') });
    target.on(TargetEvent::Deferred(staging.defer(commit('a'))));
    target.end(None);
    assert_eq!((target.state.sync_state().0, target.obstacle()), (SyncState::Waiting, None));
    assert_eq!(target.wakes_in(&[]), Some(600));
    target.end(Some(ProblemKind::Secret));
    assert_eq!(target.state.attempted(), Some(&commit('a')));
}

#[test]
fn each_commit_keeps_what_came_of_it() {
    use RevisionOutcome::*;
    let mut target = Target::default();
    target.pass('a', &seen(Health::Healthy));
    target.pass('a', &differing());
    target.fail_to_apply('b', false);
    target.pass('c', &differing());
    target.pass('d', &differing());
    let outcomes: Vec<_> = target.state.revisions.0.iter().map(|revision| revision.outcome).collect();
    assert_eq!(outcomes, [Pending, Superseded, Failed, Live]);
}

#[test]
fn another_server_starts_from_nothing_but_the_history_that_was_accepted() {
    let mut target = Target::default();
    target.pass('a', &seen(Health::Healthy));
    target.fail_to_apply('b', false);
    target.configure("two.test");
    let TargetState { applied, failures, anchors, .. } = &target.state;
    assert_eq!((applied, failures.len(), anchors.len()), (&None, 0, 1));
    assert_eq!(target.obstacle(), Some((Cause::Unknown, false)));
}

#[test]
fn a_start_from_a_state_of_last_week_counts_as_an_absence() {
    let mut target = Target::default();
    let absences = [23, 7 * 24].map(|hours| {
        target.pass('a', &seen(Health::Healthy));
        target.now += TimeDelta::hours(hours);
        target.on(TargetEvent::Started);
        target.state.absences
    });
    assert_eq!(absences, [0, 1]);
}

#[test]
fn only_the_failure_of_its_own_repair_keeps_drift() {
    let mut repair = change();
    repair.resource = ResourceId::Application(Site::HERE, "b.test".parse().unwrap());
    repair.differences[0].drifted = true;
    for (step, keeps_drift) in [(change().step(), false), (repair.step(), true)] {
        let mut target = Target::default();
        target.plan('a', &Plan { changes: vec![change(), repair.clone()], ..Plan::default() });
        let outcome = Outcome { transient: true, ..Outcome::new((&step).into(), OutcomeStatus::Failed, "no") };
        target.on(TargetEvent::StepFinished { step: &step, outcome: &outcome, retry: RETRY });
        assert_eq!((target.state.failures.len(), target.state.keeps_drift()), (1, keeps_drift));
    }
}
