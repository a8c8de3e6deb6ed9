//! Every command takes the name of a group, or of one of its members.

use super::fleet::*;
use crate::rig::*;

const ON_APPROVAL: &str = "apply: approve, rollout: {waves: [1, 100%]}";

/// Waits until the plans of so many servers wait, and gives the group.
fn await_plans(agent: &Agent, commit: &str, servers: usize) -> Value {
    let count = |group: &Value| -> usize {
        let waiting = group["plans"].as_array().unwrap().iter().filter(|plan| plan["awaits_approval"] == true);
        waiting.map(|plan| plan["members"].as_array().unwrap().len()).sum()
    };
    until(|| await_rollout(agent, commit, "running"), |group| count(group) == servers)
}

fn approve(site: &Site, group: &Value) -> Output {
    site.run(&format!("approve edge {}", group["digest"].as_str().unwrap()))
}

#[test]
fn one_approval_covers_the_plans_that_were_shown() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, ON_APPROVAL);
    let outdated = await_plans(&agent, &agent.push(&saying("overtaken")), 3);
    let commit = agent.push(
        &saying("second").replace("health:", "limits: {tasks_max: \"{{ 99 if region == 'eu' else 77 }}\"}, health:"),
    );
    let shown = await_plans(&agent, &commit, 3);
    assert_has(&shown["plans"], json!([{ "members": ["edge.eu-1", "edge.eu-2"] }, { "members": ["edge.us-1"] }]));
    let text = site.run("status").exits(0).stdout;
    assert!(text.contains("On edge.eu-1, edge.eu-2, waiting for approval:") && !text.contains("edge.eu-2: "), "{text}");
    let page = agent.get("/targets/edge");
    assert!(page.contains("Wave 1 of 2") && page.contains(shown["digest"].as_str().unwrap()), "{page}");
    let overview = agent.get("/");
    assert!(overview.contains("id=\"target-edge\"") && !overview.contains("id=\"target-edge."), "{overview}");

    approve(&site, &outdated).exits(1);
    fleet.0.iter().for_each(|server| assert_eq!(server.take_writes(), [""; 0]));
    approve(&site, &shown).exits(0);
    await_live(&agent, &commit);
    assert_eq!(fleet.greetings(), ["second"; 3]);
}

#[test]
fn a_plan_that_changes_before_its_turn_waits_for_another_approval() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, &ON_APPROVAL.replace("]}", "], for: 1h}"));
    let commit = agent.push(&saying("second"));
    approve(&site, &await_plans(&agent, &commit, 3)).exits(0);
    await_progress(&agent, &commit, &["soaking", "not_reached", "not_reached"]);
    fleet.0[2].set_variable("GREETING", "a fix by hand");

    drop(agent);
    fleet.configure(&site, ON_APPROVAL);
    let agent = site.start();
    await_progress(&agent, &commit, &["verified", "verified", "held"]);
    assert_eq!(fleet.greetings(), ["second", "second", "a fix by hand"]);
    approve(&site, &await_plans(&agent, &commit, 1)).exits(0);
    await_live(&agent, &commit);
}

#[test]
fn a_rejected_rollout_stops_until_it_is_tried_again() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, LONG_CANARY);
    let commit = agent.push(&saying("second"));
    await_progress(&agent, &commit, &["soaking", "not_reached", "not_reached"]);
    site.run("reject --reason slow").exits(0);
    fleet.reconfigure(&site, &agent, CANARY);
    site.run("sync edge --wait").exits(1);
    assert_eq!(fleet.greetings(), ["second", "good", "good"]);
    site.run("sync edge --retry --wait").exits(0);

    let history = site.run("history edge --json --limit 500").json()["history"].take();
    let own = history.as_array().unwrap().iter().filter(|entry| entry["target"] == "edge");
    let commands: Vec<_> = own.filter_map(|entry| entry["command"].as_str()).collect();
    assert_eq!(commands, ["sync", "reject"]);
    assert!(each(&history, "target").contains(&"edge.us-1".into()));
}

#[test]
fn plans_that_are_rejected_by_their_digest_stop_the_rollout_until_they_are_approved_after_all() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, ON_APPROVAL);
    let outdated = await_plans(&agent, &agent.push(&saying("overtaken")), 3);
    let commit = agent.push(&saying("second"));
    let shown = await_plans(&agent, &commit, 3);
    let reject =
        |group: &Value| site.run(&format!("reject edge --reason no --digest {}", group["digest"].as_str().unwrap()));

    reject(&outdated).exits(1).says("nothing was rejected");
    // The last member is not at the commit yet.
    let values = site.run("status edge.us-1 --values --json").exits(0).json()["values"]["fields"].take();
    assert_has(&values, json!([{ "field": "env.GREETING", "old": { "plain": "good" }, "new": { "plain": "second" } }]));
    reject(&shown).exits(0);
    assert_eq!(await_rollout(&agent, &commit, "stopped")["digest"], Value::Null);
    site.run("sync edge --wait").exits(1).says("rejected by operator");
    fleet.0.iter().for_each(|server| assert_eq!(server.take_writes(), [""; 0]));

    approve(&site, &outdated).exits(1);
    approve(&site, &shown).exits(0);
    await_live(&agent, &commit);
    assert_eq!(fleet.greetings(), ["second"; 3]);

    fleet.0[1].set_variable("GREETING", "a fix by hand");
    reject(&until(|| await_rollout(&agent, &commit, "finished"), |group| group["digest"].is_string())).exits(0);
    agent.await_target("edge.eu-2", json!({ "waiting": [{ "reason": "rejected" }] }));
    await_group(&agent, json!({ "digest": null }));
    assert_eq!(fleet.greetings(), ["second", "a fix by hand", "second"]);
}

#[test]
fn a_retry_writes_the_version_that_failed_once_more() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, CANARY);
    let bad = agent.push(&crashing());
    let failed = || {
        agent.await_target("edge.eu-1", json!({ "broken": [{ "recovery": "rolled_back" }] }))["broken"][0]["at"].take()
    };
    let first = failed();
    await_rollout(&agent, &bad, "stopped");
    site.run("sync edge --retry").exits(0);
    until(failed, |again| *again != first);
    await_rollout(&agent, &bad, "stopped");
    fleet.0[1..].iter().for_each(|server| assert_eq!(server.take_writes(), [""; 0]));
}

#[test]
fn a_command_on_a_group_is_that_command_on_each_member() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    let agent = fleet.settled(&site, CANARY);
    let (first, second) = (site.repository.git("rev-parse HEAD"), agent.push(&saying("second")));
    await_live(&agent, &second);

    assert!(site.run(&format!("pin edge {first}")).exits(0).stdout.starts_with("Pinned edge to"));
    until(|| fleet.greetings(), |greetings| *greetings == ["good"; 3]);
    site.run("unpin edge.eu-2").exits(0);
    until(|| fleet.greetings(), |greetings| *greetings == ["good", "second", "good"]);
    site.run("unpin edge").exits(0);
    await_live(&agent, &second);

    assert!(site.run("status edge.us-1").exits(0).stdout.starts_with("edge.us-1: in sync"));
    assert!(site.run("status edge --owned").exits(0).stdout.contains("env.GREETING"));
    site.run("suspend edge").exits(0);
    fleet.0[1].set_variable("GREETING", "by hand");
    agent.await_target("edge.eu-2", json!({ "state": "waiting" }));
    fleet.0[2].set_variable("GREETING", "by hand");
    agent.await_target("edge.us-1", json!({ "state": "waiting" }));
    site.run("destroy edge hello.test").exits(1).says("edge has many servers: name one");
    assert!(site.run("capture edge").exits(1).stderr.contains("name one of edge.eu-2, edge.us-1"));
}
