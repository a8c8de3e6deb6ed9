//! Waves, failures, and commits that come meanwhile.

use std::time::Duration;

use super::fleet::Pass::*;
use super::fleet::{Fleet, commit, name, pace, person};
use crate::policy::messages::{self, CommitStatus};
use crate::policy::rollout::Phase::*;
use crate::policy::rollout::{Group, Progress};
use crate::policy::target::{Source, TargetEvent};

const THREE_WAVES: &str = "waves: [1, 50%], for: 10m";

/// Four members, of which the first is live on commit 2 and soaks.
fn in_first_wave() -> Fleet {
    let mut fleet = Fleet::of(4, THREE_WAVES);
    fleet.push('2');
    fleet.settle();
    assert_eq!(fleet.commits(), "2111");
    fleet
}

#[test]
fn a_wave_starts_once_the_one_before_has_been_seen_live_for_long_enough() {
    let mut fleet = in_first_wave();
    fleet.wait(9);
    fleet.settle();
    fleet.wait(1);
    fleet.step();
    assert_eq!(fleet.reached(), [0], "time alone proves nothing");
    fleet.settle();
    assert_eq!(fleet.commits(), "2211");
    fleet.wait(10);
    fleet.settle();
    assert_eq!((&*fleet.commits(), fleet.stage()), ("2222", ('2', Finished)));
    assert!(fleet.status().is_live());
}

#[test]
fn no_wave_is_empty_and_the_last_has_everyone() {
    for (members, waves, expected) in [
        (3, "[1, 25%, 100%]", &[1, 3][..]),
        (3, "[1%, 2%, 50%]", &[1, 2, 3]),
        (1, "[1, 25%, 100%]", &[1]),
        (4, "[2, 25%, 9]", &[2, 4]),
        (1000, "[1, 25%]", &[1, 250, 1000]),
        (5, "[]", &[5]),
    ] {
        let (members, pace) = ((0..members).map(name).collect(), pace(&format!("waves: {waves}")));
        let group = Group { name: name(0), members, applies: true, pace, followers: Vec::new() };
        assert_eq!(group.waves(), expected, "{waves}");
    }
}

#[test]
fn health_that_is_left_from_the_commit_before_counts_for_nothing() {
    let mut fleet = Fleet::of(3, "waves: [1]");
    fleet.fetch('2');
    fleet.pass(2, Succeeds);
    fleet.pass(0, Succeeds);
    fleet.step();
    assert!(fleet.members[0].liveness().is_live());
    for _ in 0..3 {
        fleet.wait(60);
        fleet.step();
    }
    assert_eq!((fleet.reached(), fleet.state.progress_of(&name(0))), (vec![0], Progress::UnderWay));
}

#[test]
fn a_failure_stops_it_until_a_fix_which_goes_first_to_the_server_that_failed() {
    let mut fleet = Fleet::of(4, "waves: [1, 2]");
    fleet.push('2');
    fleet.settle_with(|member| if member == 1 { Fails } else { Succeeds });
    assert_eq!((&*fleet.commits(), fleet.stage()), ("2211", ('2', Stopped)));

    fleet.push('3');
    assert_eq!(fleet.reached(), [1]);
    fleet.step();
    assert_eq!(fleet.stage(), ('3', Running), "the failure is of the commit before");
    let said = CommitStatus::of_group(&fleet.status());
    assert_eq!((&said[0].0, said[0].1.phase), (&commit('2').id, messages::Phase::Failure));
    fleet.settle();
    assert_eq!((&*fleet.commits(), fleet.stage()), ("3333", ('3', Finished)));
}

#[test]
fn a_stop_outlasts_the_failure_and_keeps_out_those_that_have_not_begun() {
    let mut fleet = Fleet::of(3, "");
    fleet.push('2');
    fleet.each(|member| if member == 0 { Fails } else { Lingers });
    fleet.settle();
    assert_eq!((&*fleet.commits(), fleet.stage()), ("211", ('2', Stopped)));
}

#[test]
fn a_retry_waits_for_the_member_to_have_tried() {
    let mut fleet = Fleet::of(2, "waves: [1]");
    fleet.push('2');
    fleet.all(Fails);
    assert!(fleet.state.retry(fleet.now));
    fleet.step();
    assert_eq!(fleet.stage(), ('2', Running));
    fleet.all(Fails);
    assert_eq!(fleet.stage(), ('2', Stopped));

    fleet.wait(1);
    assert!(fleet.state.retry(fleet.now));
    fleet.settle();
    assert_eq!((&*fleet.commits(), fleet.state.retry(fleet.now)), ("22", false));
}

#[test]
fn a_failure_that_is_allowed_proves_nothing_so_another_server_takes_its_place() {
    let mut fleet = Fleet::of(4, "waves: [1], max_failures: 1");
    fleet.push('2');
    fleet.all(Fails);
    assert_eq!(fleet.reached(), [0, 1]);
    fleet.settle_with(|member| if member == 0 { Fails } else { Succeeds });
    assert_eq!(fleet.stage(), ('2', Finished));
    let (_, said) = CommitStatus::of_group(&fleet.status()).pop().unwrap();
    assert!(said.phase == messages::Phase::Failure && said.description.starts_with("Live on 3 of 4"), "{said:?}");

    for (members, reached) in [(4, vec![0, 1]), (1, vec![0])] {
        let mut fleet = Fleet::of(members, "waves: [1], max_failures: 1");
        fleet.push('2');
        fleet.settle_with(|_| Fails);
        assert_eq!((fleet.reached(), fleet.stage()), (reached, ('2', Stopped)));
    }
}

#[test]
fn new_commits_wait_for_the_end_and_then_only_the_newest_goes() {
    let mut fleet = in_first_wave();
    fleet.push('3');
    fleet.push('4');
    fleet.wait(10);
    fleet.settle();
    assert_eq!(fleet.commits(), "2211");
    fleet.wait(10);
    fleet.settle();
    assert_eq!((&*fleet.commits(), fleet.stage()), ("4222", ('4', Running)));
}

#[test]
fn a_rollout_that_has_touched_no_server_gives_way() {
    let mut fleet = Fleet::of(2, "waves: [1]");
    fleet.push('2');
    fleet.push('3');
    assert_eq!((&*fleet.commits(), fleet.stage()), ("11", ('3', Running)));
}

#[test]
fn nothing_starts_while_the_members_disagree_on_the_newest_commit() {
    let mut fleet = Fleet::of(2, "");
    fleet.fetch('2');
    fleet.pass(0, Succeeds);
    fleet.member(1).head = Some(Ok(commit('3')));
    fleet.step();
    assert_eq!(fleet.stage(), ('1', Finished));
}

#[test]
fn a_revert_ends_it_at_once() {
    let mut fleet = in_first_wave();
    fleet.push('3');
    fleet.edit_part(0, |part| part.is_taken_back = true);
    fleet.step();
    assert_eq!(fleet.stage(), ('2', Withdrawn));
    fleet.step();
    assert_eq!((&*fleet.commits(), fleet.stage()), ("2111", ('3', Running)));
}

#[test]
fn a_member_whose_agent_has_yet_to_fetch_the_commit_does_not_end_its_rollout() {
    let mut fleet = in_first_wave();
    fleet.edit_part(3, |part| part.is_taken_back = true);
    fleet.on(3, TargetEvent::Fetched { source: Source::default(), commit: commit('1') });
    for head in ['1', '2'] {
        fleet.member(3).head = Some(Ok(commit(head)));
        fleet.step();
        assert_eq!(fleet.stage(), ('2', Running));
    }
}

#[test]
fn a_restart_forgets_no_failure() {
    let mut fleet = Fleet::of(4, "waves: [1, 100%], for: 1h, max_failures: 1");
    fleet.push('2');
    fleet.settle();
    let first_is_down = |member| if member == 0 { IsDown } else { Lingers };
    fleet.each(first_is_down);
    fleet.wait(6);
    fleet.each(first_is_down);
    assert_eq!((fleet.reached(), fleet.stage()), (vec![0, 1], ('2', Running)));

    fleet.restart();
    fleet.step();
    fleet.each(|member| if member == 0 { IsDown } else { Fails });
    assert_eq!(fleet.stage(), ('2', Stopped));
}

#[test]
fn the_waves_do_not_wait_for_a_commit_that_is_new_to_no_server() {
    for (unchanged, expected) in [(0..3, "2111"), (0..4, "2222")] {
        let mut fleet = in_first_wave();
        unchanged.for_each(|member| fleet.edit_part(member, |part| part.changes_nothing = true));
        fleet.settle();
        assert_eq!(fleet.commits(), expected);
    }
}

#[test]
fn a_restart_goes_on_where_it_was_and_the_time_unwatched_does_not_count() {
    let mut fleet = in_first_wave();
    fleet.wait(6);
    fleet.settle();
    fleet.wait(60);
    fleet.restart();
    fleet.step();
    fleet.settle();
    assert_eq!((&*fleet.commits(), fleet.stage()), ("2111", ('2', Running)));
    fleet.wait(4);
    fleet.settle();
    assert_eq!(fleet.commits(), "2211");
}

#[test]
fn a_reload_with_other_waves_takes_the_commit_from_nobody() {
    let mut fleet = in_first_wave();
    fleet.wait(10);
    fleet.settle();
    fleet.group.pace = pace("waves: [1, 3], for: 10m");
    fleet.settle();
    assert_eq!(fleet.commits(), "2221");
    fleet.group.pace = pace("");
    fleet.settle();
    assert_eq!((&*fleet.commits(), fleet.stage()), ("2222", ('2', Finished)));
}

#[test]
fn a_rejection_stops_it_and_lets_the_next_commit_go() {
    let mut fleet = in_first_wave();
    fleet.push('3');
    assert!(fleet.state.reject(&person()) && !fleet.state.reject(&person()));
    fleet.settle();
    assert_eq!(fleet.commits(), "3111");
}

#[test]
fn a_later_target_gets_its_proof_from_all_of_the_servers() {
    let (mut fleet, hour) = (Fleet::of(2, "waves: [1], for: 2h"), Duration::from_secs(3600));
    fleet.group.followers.push((name(9), hour));
    fleet.push('2');
    fleet.settle();
    fleet.wait(120);
    fleet.settle();
    assert_eq!(fleet.stage(), ('2', Finished));
    assert!(!fleet.state.proved_for(hour).contains(&commit('2').id));
    fleet.wait(60);
    fleet.settle();
    assert_eq!(fleet.state.proved_for(hour).first(), Some(&commit('2').id));
}
