//! The way of a commit through the servers.

use super::fleet::*;
use crate::rig::*;

on_both!(a_bad_commit_stops_at_the_first_wave_and_its_fix_reaches_all);

const SOAKING: [&str; 3] = ["soaking", "not_reached", "not_reached"];

fn a_bad_commit_stops_at_the_first_wave_and_its_fix_reaches_all(backend: Backend) {
    let fleet = Fleet::start(backend);
    let site = fleet.site();
    let agent = fleet.settled(&site, "apply: auto, rollback: true, rollout: {waves: [1, 2, 100%], for: 300ms}");
    assert_eq!(fleet.0.each_ref().map(|server| server.variables("hello.test")["REGION"].take()), ["eu", "eu", "us"]);

    let bad = agent.push(&crashing());
    await_rollout(&agent, &bad, "stopped");
    agent.await_target("edge.eu-1", json!({ "broken": [{ "commit": bad, "recovery": "rolled_back" }] }));
    fleet.0[0].await_answer("hello.test", "good");
    let said = site.run("sync edge --wait").exits(1).stdout;
    assert!(said.starts_with("edge: failed") && said.contains("edge.eu-1 failed: hello.test failed on"), "{said}");
    assert_eq!(agent.metric("rollout_phase{phase='stopped',target='edge'}"), 1.0);
    assert_eq!(agent.metric("rollout_servers{progress='not_reached',target='edge'}"), 2.0);
    fleet.0[1..].iter().for_each(|server| assert_eq!(server.take_writes(), [""; 0]));

    drop(agent);
    let agent = site.start();
    await_rollout(&agent, &bad, "stopped");
    let fix = site.repository.commit(&saying("fixed"));
    site.run(&format!("sync edge --wait --commit {fix}")).exits(0);
    fleet.0.iter().for_each(|server| server.await_answer("hello.test", "fixed"));
    await_live(&agent, &fix);
    assert_has(&await_group(&agent, json!({}))["members"], json!([{ "wave": 1 }, { "wave": 2 }, { "wave": 3 }]));
}

#[test]
fn a_rollout_outlasts_a_restart_a_reload_and_a_new_commit_and_the_others_heal_meanwhile() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, LONG_CANARY);
    let second = agent.push(&saying("second"));
    await_progress(&agent, &second, &SOAKING);
    let third = agent.push(&saying("third"));
    agent.await_target("edge.eu-1", json!({ "soaking": { "id": third } }));
    drop(agent);

    let agent = site.start();
    agent.await_target("edge.us-1", json!({ "fetched": { "id": third }, "waiting": [{ "reason": "rollout" }] }));
    fleet.0[2].set_variable("GREETING", "by hand");
    until(|| fleet.greetings(), |greetings| *greetings == ["second", "good", "good"]);
    await_progress(&agent, &second, &SOAKING);

    fleet.reconfigure(&site, &agent, CANARY);
    await_live(&agent, &third);
    assert_eq!(each(&agent.status_of("edge.eu-2")["revisions"], "commit")[..2], [third, second]);
}

#[test]
fn a_revert_ends_the_rollout_and_no_further_server_gets_what_it_undid() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, LONG_CANARY);
    await_progress(&agent, &agent.push(&saying("regretted")), &SOAKING);
    await_live(&agent, &agent.push(&saying("good")));
    assert_eq!(fleet.greetings(), ["good"; 3]);
    fleet.0[1..].iter().for_each(|server| assert_eq!(server.take_writes(), [""; 0]));
}

#[test]
fn a_rollout_ends_with_the_history_that_had_its_commit() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, LONG_CANARY);
    await_progress(&agent, &agent.push(&saying("dropped")), &SOAKING);
    site.repository.git("reset -q --hard HEAD~");
    let rewritten = agent.push(&saying("rewritten"));
    for member in ["edge.eu-1", "edge.eu-2", "edge.us-1"] {
        until(|| each(&agent.status_of(member)["waiting"], "reason"), |reasons| *reasons == ["rewritten"]);
    }
    site.run(&format!("sync edge --accept {rewritten}")).exits(0);
    until(|| fleet.greetings(), |greetings| *greetings == ["rewritten", "good", "good"]);
    await_progress(&agent, &rewritten, &SOAKING);
}

#[test]
fn a_new_server_takes_what_the_others_have_and_one_that_leaves_is_replaced() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let first = site.repository.commit(&saying("good"));
    fleet.configure(&site, &format!("{CANARY}, servers: [eu-1, eu-2]"));
    let agent = site.start();
    await_live(&agent, &first);
    fleet.reconfigure(&site, &agent, &format!("{LONG_CANARY}, servers: [eu-1, eu-2]"));
    let second = agent.push(&saying("second"));
    await_progress(&agent, &second, &SOAKING[..2]);

    fleet.reconfigure(&site, &agent, &format!("{LONG_CANARY}, servers: [eu-2, us-1]"));
    agent.await_target("edge.us-1", json!({ "live": true, "applied": { "id": first } }));
    await_progress(&agent, &second, &SOAKING[..2]);
    assert_eq!(fleet.greetings(), ["second", "second", "good"]);
}

#[test]
fn a_server_that_is_down_or_suspended_is_passed_over_and_catches_up() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, CANARY);
    site.run("suspend edge.eu-1").exits(0);
    let second = agent.push(&saying("second"));
    assert_has(&await_rollout(&agent, &second, "finished"), json!({ "live": false }));
    assert_eq!(fleet.greetings(), ["good", "second", "second"]);
    site.run("resume edge").exits(0);
    await_live(&agent, &second);

    fleet.0[0].hang(true);
    let third = agent.push(&saying("third"));
    await_rollout(&agent, &third, "finished");
    fleet.0[0].hang(false);
    await_live(&agent, &third);
}

#[test]
fn groups_and_targets_come_after_each_other() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let first = site.repository.commit(&saying("good"));
    let group = edge("apply: auto, rollback: true, servers: [eu-2], after: {target: staging, for: 10ms}");
    let last = "apply: auto, server: us-1, after: {target: edge, for: 10ms}";
    site.configure_targets(
        &[("staging", "apply: auto, server: eu-1"), ("edge", &group), ("main", last)],
        &fleet.entries(),
    );
    let agent = site.start();
    agent.await_live(&first);

    site.run("suspend staging").exits(0);
    let second = agent.push(&saying("second"));
    agent.await_target("edge.eu-2", json!({ "soaking": { "id": second }, "waiting": [{ "reason": "after" }] }));
    site.run("suspend edge").exits(0);
    site.run("resume staging").exits(0);
    await_rollout(&agent, &second, "running");
    assert_eq!(fleet.greetings(), ["second", "good", "good"]);
    site.run("resume edge").exits(0);
    agent.await_live(&second);
}

#[test]
fn one_run_takes_a_commit_through_all_the_waves() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    fleet.configure(&site, CANARY);
    site.repository.commit(&saying("good"));
    assert_has(&site.run("run --once --json").exits(0).json(), json!({ "groups": [{ "live": true }] }));
    site.repository.commit(&crashing());
    site.run("run --once").exits(1);
    assert_eq!(fleet.greetings(), ["good"; 3]);
}
