//! Servers that are down, held by a person, added, removed or drifting.

use super::fleet::Pass::{self, *};
use super::fleet::{Fleet, change, commit, name, person};
use crate::policy::gates::Pin;
use crate::policy::rollout::Phase::*;
use crate::policy::rollout::{Access, Progress};
use crate::policy::target::SyncState;

fn first_is_down(member: usize) -> Pass {
    if member == 0 { IsDown } else { Succeeds }
}

#[test]
fn a_server_that_is_down_before_its_turn_is_passed_over_and_catches_up() {
    let mut fleet = Fleet::of(4, "waves: [1]");
    fleet.push('2');
    fleet.each(first_is_down);
    assert_eq!(fleet.reached(), [1]);
    fleet.settle_with(first_is_down);
    assert_eq!((&*fleet.commits(), fleet.stage()), ("1222", ('2', Finished)));
    assert!(!fleet.status().is_live());
    fleet.settle();
    assert!(fleet.status().is_live());
}

#[test]
fn a_server_that_goes_down_with_the_commit_holds_the_wave_and_then_fails_it() {
    let mut fleet = Fleet::of(3, "waves: [1], for: 1m, timeout: 5m");
    fleet.push('2');
    fleet.settle();
    fleet.settle_with(first_is_down);
    fleet.wait(4);
    fleet.settle_with(first_is_down);
    assert_eq!((fleet.reached(), fleet.status().sync_state().0), (vec![0], SyncState::Waiting));
    fleet.wait(1);
    fleet.step();
    assert_eq!((&*fleet.commits(), fleet.stage()), ("211", ('2', Stopped)));
}

#[test]
fn a_wave_that_cannot_be_filled_waits_and_keeps_no_later_commit_waiting() {
    let mut fleet = Fleet::of(4, "waves: [1, 3]");
    [0, 3].into_iter().for_each(|member| fleet.suspend(member));
    fleet.push('2');
    fleet.settle();
    assert_eq!((&*fleet.commits(), fleet.stage()), ("1221", ('2', Running)));
    fleet.push('3');
    fleet.settle();
    assert_eq!(fleet.commits(), "1331");
    fleet.member(0).controls.suspension = None;
    fleet.settle();
    assert_eq!(fleet.commits(), "3331");
}

#[test]
fn suspending_every_server_pauses_the_waves_and_does_not_skip_them() {
    for (minutes, expected) in [(1, "2111"), (60, "2211")] {
        let mut fleet = Fleet::of(4, "waves: [1, 2], for: 10m");
        fleet.push('2');
        fleet.settle();
        (0..4).for_each(|member| fleet.suspend(member));
        fleet.wait(minutes);
        fleet.settle();
        (0..4).for_each(|member| fleet.member(member).controls.suspension = None);
        fleet.settle();
        assert_eq!(fleet.commits(), expected);
    }
}

#[test]
fn pinning_a_server_away_from_the_commit_stops_it() {
    let mut fleet = Fleet::of(2, "waves: [1], for: 10m");
    fleet.push('2');
    fleet.settle();
    fleet.member(0).controls.pin = Some(Pin { attribution: person(), commit: commit('1'), goes_back: true });
    fleet.step();
    assert_eq!(fleet.stage(), ('2', Stopped));
}

#[test]
fn a_server_that_is_added_waits_for_a_wave() {
    let mut fleet = Fleet::of(2, "waves: [1], for: 10m");
    fleet.push('2');
    fleet.settle();
    fleet.add(2);
    fleet.settle();
    let turn = fleet.state.turn_of(&name(2)).unwrap();
    assert_eq!((turn.access, turn.settled), (Access::NotYet, Some(&commit('1').id)));
    fleet.wait(10);
    fleet.settle();
    assert_eq!(fleet.commits(), "222");
}

#[test]
fn the_time_of_a_server_that_is_removed_goes_with_it() {
    let mut fleet = Fleet::of(3, "waves: [1], for: 10m");
    fleet.push('2');
    fleet.settle();
    fleet.wait(9);
    fleet.remove(0);
    fleet.settle();
    fleet.wait(9);
    fleet.settle();
    assert_eq!(fleet.commits(), "21");
}

#[test]
fn drift_holds_no_wave_unless_it_is_on_a_server_that_is_still_soaking() {
    for (drifting, expected) in [(1, Progress::UnderWay), (0, Progress::NotReached)] {
        let mut fleet = Fleet::of(3, "waves: [1], for: 10m");
        fleet.push('2');
        fleet.settle();
        fleet.wait(10);
        (0..3).for_each(|member| fleet.pass(member, Succeeds));
        fleet.plan(drifting, vec![change("main")]);
        fleet.step();
        assert_eq!(fleet.state.progress_of(&name(2)), expected);
    }
}

#[test]
fn a_step_among_many_concerns_only_the_members_that_it_reaches() {
    let mut fleet = Fleet::of(100, "waves: [1, 10]");
    fleet.push('2');
    fleet.pass(0, Succeeds);
    let before = fleet.state.clone();
    fleet.step();
    let concerned = fleet.group.members.iter().filter(|member| before.turn_of(member) != fleet.state.turn_of(member));
    assert_eq!(concerned.count(), 9);
}
