use chrono::{DateTime, TimeDelta, Utc};

use super::*;
use crate::model::names::{ResourceId, Site};
use crate::plan::{Difference, Value, Write};

const RETRY: Duration = Duration::from_secs(5);

fn minute(minutes: i64) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + TimeDelta::minutes(minutes)
}

fn heal() -> Change {
    Change {
        resource: ResourceId::Application(Site::HERE, "a.test".parse().unwrap()),
        applications: Vec::new(),
        write: Write::Branch("main".into()),
        differences: vec![Difference { field: "branch".into(), old: Value::Unset, new: Value::Unset, drifted: true }],
        after: Vec::new(),
        unverified: false,
        lacks: Vec::new(),
        freeze: None,
        removal: None,
    }
}

#[test]
fn heals_slow_down_then_stop_and_only_a_quiet_period_resets_them() {
    let (mut repeats, clean) = (FlapTracker::default(), Plan::default());
    let mut waits = Vec::new();
    for _ in 0..6 {
        repeats.record(&heal(), &clean, minute(0));
        repeats.forget_stable(&clean, minute(1));
        waits.push(repeats.hold(&heal(), minute(0), RETRY).map(|hold| hold.until));
    }
    assert_eq!(waits, [None, None, Some(Some(minute(1))), Some(Some(minute(4))), Some(Some(minute(16))), Some(None)]);

    let next_day = minute(24 * 60);
    repeats.forget_stable(&Plan { changes: vec![heal()], ..Plan::default() }, next_day);
    assert!(repeats.hold(&heal(), next_day, RETRY).is_some());
    repeats.forget_stable(&clean, next_day);
    assert!(repeats.hold(&heal(), next_day, RETRY).is_none());
}

#[test]
fn drift_counts_as_held_only_under_a_lasting_hold_of_its_own() {
    let mut new = Change { write: Write::CronEnabled(true), ..heal() };
    new.differences[0].drifted = false;
    let plan = Plan { changes: vec![heal(), new.clone()], ..Plan::default() };
    let holds_drift = |held: &Change, hold: Hold| {
        let holds_on = |step: Step| Vec::from_iter((step.id() == held.step()).then(|| hold.clone()));
        decide(&plan, |_| false, holds_on).unwrap().holds_drift
    };
    assert!(holds_drift(&heal(), Hold::new(Reason::Approval, "")));
    assert!(!holds_drift(&new, Hold::new(Reason::Approval, "")));

    let mut repeats = FlapTracker::default();
    let contests = (0..6).filter_map(|_| {
        repeats.record(&heal(), &Plan::default(), minute(0));
        repeats.hold(&heal(), minute(0), RETRY)
    });
    assert_eq!(Vec::from_iter(contests.map(|hold| holds_drift(&heal(), hold))), [false, false, false, true]);
}
