//! Several targets on one server.

use super::{ANCHOR, PRUNES, await_doubt, jobs, orphans};
use crate::rig::*;

on_both!(a_thing_moves_between_targets_with_no_removal_and_no_restart_in_any_order);

const THEIRS: &str = "cron: [{name: theirs, command: /bin/true}]\n";

/// The target `other` reads `other.yaml`.
fn two_teams<'a>(server: &'a Server, other: &str) -> Site<'a> {
    let site = Site::new(server);
    write_theirs(&site, THEIRS);
    site.configure_targets(&[("main", PRUNES), ("other", &format!("{PRUNES}, path: other.yaml, {other}"))], "");
    site
}

/// The target `other` follows a repository of its own, from which no webhook comes.
fn with_another_repository(site: &Site) -> Repository {
    let theirs = Repository::create(site.path("theirs"));
    theirs.commit(THEIRS);
    site.configure_targets(&[("main", PRUNES), ("other", "apply: auto, repository: theirs")], "");
    let configuration = std::fs::read_to_string(site.path("config.yaml")).unwrap();
    site.write(
        "config.yaml",
        &configuration.replace("repositories:\n", "repositories:\n  theirs: {url: theirs, poll: 1h}\n"),
    );
    theirs
}

fn write_theirs(site: &Site, body: &str) {
    site.repository.write("other.yaml", &format!("version: 1\n{body}"));
}

fn await_both(agent: &Agent, commit: &str) {
    for target in ["main", "other"] {
        let expected = json!({ "state": "in_sync", "applied": { "id": commit } });
        until(|| agent.await_target(target, expected.clone()), |status| orphans(status).is_empty());
    }
}

fn a_thing_moves_between_targets_with_no_removal_and_no_restart_in_any_order(backend: Backend) {
    let server = Server::start(backend);
    let site = two_teams(&server, "");
    let moving = hello("env: {EXTRA: one}, limits: {tasks_max: 99}");
    let with_job = |jobs: &str| moving.clone() + &jobs.replace(']', ", {name: moving, command: /bin/true}]");
    let (commit, agent) = (site.repository.commit(&with_job(ANCHOR)), site.start());
    await_both(&agent, &commit);
    server.take_writes();

    // In one commit, each way, so that the giver is once the first to see it and once the last.
    write_theirs(&site, &with_job(THEIRS));
    await_both(&agent, &agent.push(ANCHOR));
    write_theirs(&site, THEIRS);
    await_both(&agent, &agent.push(&with_job(ANCHOR)));
    // In two commits.
    write_theirs(&site, &with_job(THEIRS));
    let commit = agent.push(&with_job(ANCHOR));
    agent.await_target("other", json!({ "planned": { "id": commit }, "state": "waiting" }));
    await_both(&agent, &agent.push(ANCHOR));
    assert_eq!(server.take_writes(), [""; 0]);

    // How the first came by them has moved too, so the second removes them unasked.
    write_theirs(&site, &(hello("") + THEIRS));
    await_both(&agent, &agent.push(ANCHOR));
    assert_eq!(
        (server.variables("hello.test"), jobs(&server)),
        (json!({ "GREETING": "hi" }), json!({ "anchor": true, "theirs": true }))
    );
}

#[test]
fn a_removal_waits_for_the_other_repository_although_no_webhook_came() {
    let server = Server::simulated();
    let (site, moving) = (Site::new(&server), ANCHOR.replace(']', ", {name: moving, command: /bin/true}]"));
    let theirs = with_another_repository(&site);
    let (commit, agent) = (site.repository.commit(&moving), site.start());
    agent.await_live(&commit);
    agent.await_target("other", json!({ "state": "in_sync" }));
    server.take_writes();

    let taken = theirs.commit(&THEIRS.replace(']', ", {name: moving, command: /bin/true}]"));
    agent.await_live(&agent.push(ANCHOR));
    agent.await_target("other", json!({ "state": "in_sync", "applied": { "id": taken } }));
    assert_eq!(server.take_writes(), [""; 0]);
}

#[test]
fn the_owner_goes_on_across_a_restart_and_only_the_newcomer_is_held() {
    let server = Server::simulated();
    let site = two_teams(&server, "");
    // The owner is the later of the two to start.
    write_theirs(&site, &hello("env: {GREETING: owner, SHARED: one}"));
    let (commit, agent) = (site.repository.commit(ANCHOR), site.start());
    await_both(&agent, &commit);
    let newcomer = hello("env: {GREETING: newcomer, SHARED: one}") + ANCHOR;
    agent.push(&newcomer);
    let status = agent.await_waiting("conflict");
    assert!(status["reason"].as_str().unwrap().starts_with("the target other owns hello.test"), "{status:#}");

    drop(agent);
    write_theirs(&site, &greeting("again"));
    let (commit, agent) = (site.repository.commit(&newcomer), site.start());
    let expected = json!({ "live": true, "applied": { "id": commit } });
    let status = until(|| agent.await_target("other", expected.clone()), |status| !orphans(status).is_empty());
    assert_eq!(
        orphans(&status),
        ["hello.test: env.SHARED is no longer in git, and stays because the target main names it"]
    );
    agent.await_waiting("conflict");
    assert_eq!(server.variables("hello.test"), json!({ "GREETING": "again", "SHARED": "one" }));
}

#[test]
fn a_neighbour_that_cannot_be_read_makes_a_removal_wait_unless_its_scope_rules_it_out() {
    let server = Server::simulated();
    let site = two_teams(&server, "");
    let (commit, agent) = (site.repository.commit(&hello("env: {A: one}")), site.start());
    await_both(&agent, &commit);
    write_theirs(&site, "not a manifest");
    let commit = agent.push(&hello(""));
    await_doubt(&agent, "main", &commit, "the target other is not at its newest commit");
    assert_eq!(server.variables("hello.test")["A"], "one");

    site.configure_targets(&[("main", PRUNES), ("other", "path: other.yaml, scope: {domains: ['*.theirs.test']}")], "");
    agent.await_live(&commit);
    assert_eq!(server.variables("hello.test"), json!({ "GREETING": "hi" }));
}

#[test]
fn what_is_outside_the_scope_is_an_error_and_is_neither_read_nor_claimed() {
    let server = Server::simulated();
    let site = two_teams(&server, "scope: {domains: ['*.theirs.test'], cron: [theirs*], databases: [theirs_*]}");
    write_theirs(
        &site,
        "applications:\n  - {domain: hello.test, env: {GREETING: theirs}}\n  \
         - {domain: a.theirs.test, domains: [www.test], databases: [{engine: pg, name: shop}]}\n\
         cron: [{name: nightly, command: /bin/true}, {name: theirs, app: hello.test, command: /bin/true}]",
    );
    server.simulator().take_requests();
    let (_, agent) = (site.repository.commit(ANCHOR), site.start());
    let reason = agent.await_target("other", json!({ "state": "failed", "problem": "manifest" }))["reason"].take();
    let faults: Vec<_> = reason.as_str().unwrap().lines().map(|line| line.split(": ").nth(2).unwrap()).collect();
    let outside = [
        ("hello.test", "domains"),
        ("www.test", "domains"),
        ("shop", "databases"),
        ("nightly", "cron"),
        ("hello.test", "domains"),
    ];
    assert_eq!(faults, outside.map(|(name, key)| format!("{name} is outside the target's `scope.{key}`")));
    assert!(reason.as_str().unwrap().starts_with("other.yaml:3:"), "{reason}");
    assert!(!server.simulator().take_requests().iter().any(|request| request.path.contains("hello.test")));

    agent.await_live(&agent.push(&greeting("ours")));
    write_theirs(&site, THEIRS);
    let commit = agent.push(&greeting("ours"));
    agent.await_target("other", json!({ "applied": { "id": commit }, "plan": { "unmanaged": [] } }));
}

#[test]
fn a_removal_waits_for_a_neighbour_whose_fetch_hangs() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let theirs = with_another_repository(&site);
    let (commit, agent) = (site.repository.commit(&hello("env: {A: one}")), site.start());
    agent.await_live(&commit);
    agent.await_target("other", json!({ "state": "in_sync" }));
    // Whoever opens a pipe waits for its other end.
    let pipe = theirs.path.join(".git/packed-refs");
    run(std::process::Command::new("mkfifo").arg(&pipe));
    let commit = agent.push(&hello(""));
    agent.await_waiting("another_target");
    assert_eq!(server.variables("hello.test")["A"], "one");
    std::fs::rename(&pipe, site.path("pipe")).unwrap();
    drop(std::fs::File::options().read(true).write(true).open(site.path("pipe")).unwrap());
    agent.await_live(&commit);
}

#[test]
fn a_scope_that_is_narrowed_ends_a_claim() {
    let server = Server::simulated();
    let site = two_teams(&server, "");
    write_theirs(&site, &greeting("theirs"));
    let (commit, agent) = (site.repository.commit(ANCHOR), site.start());
    await_both(&agent, &commit);
    let commit = agent.push(&(greeting("ours") + ANCHOR));
    agent.await_waiting("conflict");
    site.configure_targets(
        &[("main", PRUNES), ("other", "apply: auto, path: other.yaml, scope: {domains: [a.test]}")],
        "",
    );
    agent.await_status(json!({ "planned": { "id": commit }, "state": "in_sync" }));
    server.await_answer("hello.test", "ours");
}
