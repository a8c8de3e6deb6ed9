//! One approval, for the plans that were shown and no others.

use std::sync::Arc;

use super::fleet::{Fleet, Pass, change, name, person};
use crate::policy::rollout::Forecast;
use crate::policy::target::{Awaiting, TargetEvent};

fn foresee(fleet: &mut Fleet, member: usize, branch: &str, digest: &str) {
    let forecast =
        Forecast { actions: vec![change(branch).view()], awaiting: Some(digest.into()), ..Forecast::default() };
    fleet.on(member, TargetEvent::Foreseen(Some(Arc::new(forecast))));
}

/// The first member has its turn, the second a plan that reads alike, and the third one of its own.
fn waiting() -> Fleet {
    let mut fleet = Fleet::of(4, "waves: [1]");
    fleet.push('2');
    fleet.all(Pass::Lingers);
    let awaiting = Some(Awaiting { digest: "a".into(), actions: vec![change("next").view()] });
    fleet.on(0, TargetEvent::Gated { holds_drift: false, holds: Default::default(), awaiting, admits_work: false });
    foresee(&mut fleet, 1, "next", "b");
    foresee(&mut fleet, 2, "other", "c");
    fleet
}

#[test]
fn plans_that_read_alike_are_folded_and_each_keeps_its_own_digest() {
    let mut fleet = waiting();
    let shown = fleet.status().plans();
    let folded: Vec<_> = shown.plans.iter().map(|plan| plan.members.clone()).collect();
    assert_eq!(folded, [vec![name(0), name(1)], vec![name(2)]]);
    assert!(!fleet.status().is_surveyed());

    assert_eq!(fleet.state.approve(&fleet.members, &shown.digest.as_ref().unwrap()[..12], &person()), shown.digest);
    let given = (0..4).map(|member| fleet.state.approvals.get(&name(member)).map_or("-", |given| &given.digest));
    assert_eq!((&*given.collect::<String>(), fleet.status().digest()), ("abc-", None));
}

#[test]
fn a_plan_that_has_changed_or_come_since_it_was_shown_voids_the_digest() {
    for member in [1, 3] {
        let mut fleet = waiting();
        let shown = fleet.status().digest().unwrap();
        foresee(&mut fleet, member, "next", "a hidden value differs");
        assert_eq!(fleet.state.approve(&fleet.members, &shown, &person()), None);
        assert!(fleet.state.approvals.is_empty());
    }
}

#[test]
fn an_approval_is_used_once_and_ends_the_moment_that_it_is_withdrawn() {
    let mut fleet = waiting();
    let shown = fleet.status().digest().unwrap();
    fleet.state.approve(&fleet.members, &shown, &person()).unwrap();
    let given = fleet.state.approvals.get(&name(0)).cloned();
    let controls = &mut fleet.member(0).controls;
    controls.adopt(given.as_ref());
    assert!(controls.approves("a", given.as_ref()));
    assert!(!controls.approves("b", given.as_ref()) && !controls.approves("a", None));

    controls.approval = None;
    controls.adopt(given.as_ref());
    assert!(!controls.approves("a", given.as_ref()));
    fleet.step();
    assert_eq!(Vec::from_iter(fleet.state.approvals.keys().cloned()), [name(1), name(2)]);
}
