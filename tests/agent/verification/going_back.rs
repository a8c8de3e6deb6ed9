//! The failing application returns to its last verified version, and nothing else changes.

use super::*;
use crate::removal::reverting::{everything, make_things_by_hand, settings};

on_both!(
    each_way_of_failing_ends_with_the_good_version_answering_and_the_pipeline_told,
    all_that_the_commit_made_goes_and_all_that_was_made_by_hand_stays,
    code_goes_back_to_the_commit_that_ran_and_never_across_a_migration,
);

fn each_way_of_failing_ends_with_the_good_version_answering_and_the_pipeline_told(backend: Backend) {
    let server = Server::start(backend);
    server.lab().into_iter().for_each(|lab| drop(lab.verb("limit", &[])));
    let site = Site::new(&server);
    site.write("secrets/password", &format!("right-{MARKER}"));
    let manifest = |variables: &str, limit: u32, neighbours: &str| {
        let env = format!("env: {{GREETING: good, ALLOCATE_MB: '100', {}, {variables}}}", password_of(&site));
        hello(&format!("health: {{timeout: 5}}, limits: {{memory_max_mb: {limit}}}, {env}"))
            + &format!("  - {{domain: next.test, {HELLO}, env: {{GREETING: {neighbours}}}}}\n")
    };
    let _agent = site.settled(&manifest("", 512, "first"), &format!("{WITH_SECRETS}, verify: {{for: 4s}}"));
    let before = settings(&server);
    let ends_well = |seen: &str, put_back: &str, neighbours: &str| {
        let told = site.run("sync --wait --json").exits(1).json()["targets"][0]["broken"].take();
        assert_has(&told, json!([{ "application": "hello.test", "recovery": "rolled_back", "put_back": [put_back] }]));
        assert!(seen.split('|').any(|words| told[0]["seen"] == words), "{told:#}");
        assert!(told[0]["log"][0].is_string(), "{told:#}");
        assert_eq!((server.visit("hello.test"), settings(&server)), ((200, "good".into()), before.clone()));
        assert_eq!(server.visit("next.test"), (200, neighbours.into()));
    };
    for (variables, limit, seen, field) in [
        ("STATUS: '500'", 512, "answers HTTP 500", "env.STATUS"),
        ("EXIT_AFTER: '3'", 512, "exited with status 1", "env.EXIT_AFTER"),
        // Only with cgroup v2 does systemd learn why.
        ("", 64, "was killed by signal 9|ran out of memory", "limits.memory_max_mb"),
    ] {
        site.repository.commit(&manifest(variables, limit, field));
        ends_well(seen, field, field);
    }
    site.repository.commit(&manifest("", 512, "fixed"));
    site.run("sync --wait").exits(0);
    site.write("secrets/password", &format!("wrong-{MARKER}"));
    ends_well("answers HTTP 500", "env.PASSWORD", "fixed");
    site.write("secrets/password", &format!("new-{MARKER}"));
    site.run("sync --wait").exits(0);
    assert_eq!(server.variables("hello.test")["PASSWORD"], format!("new-{MARKER}"));
    assert_eq!(server.deployments("hello.test"), 1);
}

fn all_that_the_commit_made_goes_and_all_that_was_made_by_hand_stays(backend: Backend) {
    let server = Server::start(backend);
    make_things_by_hand(&server);
    let (before, site) = (settings(&server), Site::new(&server));
    let agent = site.settled(&greeting("hi"), &format!("{ROLLS_BACK}, verify: {{for: 1s}}"));
    let bad = everything()
        .replace("EXTRA: one", "BY_HAND: overwritten, EXIT_AFTER: '0'")
        .replace("engine: pg", "engine: pg, name: shop")
        .replace("health:", "team: acme, health:");
    let broken = await_broken(&agent, &agent.push(&bad), "rolled_back");
    assert_eq!((settings(&server), server.visit("hello.test").1), (before, "hi".into()));
    assert_eq!(broken["not_put_back"], json!(["team"]));
    assert!(each(&server.get("/databases/databases")["databases"], "name").contains(&"shop".into()));
    assert_has(&agent.status_of("main")["plan"], json!({ "empty": true, "in_sync": false }));
}

fn code_goes_back_to_the_commit_that_ran_and_never_across_a_migration(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let live = || {
        let releases = server.get("/apps/hello.test/releases")["items"].take();
        releases.as_array().unwrap().iter().find(|release| release["active"] == true).unwrap()["commit"].clone()
    };
    let keys = format!("{ROLLS_BACK}, verify: {{for: 5s}}, declarations: {{commands: true}}");
    let (agent, tested) = (site.settled(&good(), &keys), live());
    server.push_application_commit("main");
    let on = |branch: &str| good().replace("health:", &format!("branch: {branch}, health:"));
    for (branch, seen, deployments) in [("fragile", "exited", 3), ("broken", "could not be deployed", 4)] {
        let broken = await_broken(&agent, &agent.push(&on(branch)), "rolled_back");
        assert_says(&broken["seen"], seen);
        assert_eq!((live(), server.deployments("hello.test")), (tested.clone(), deployments));
        assert_eq!(
            (&server.get("/apps/hello.test")["branch"], server.visit("hello.test").1),
            (&json!("main"), "good".into())
        );
    }

    site.repository.write("d.yaml", "hooks: {pre_deploy: [{run: /bin/true, migrates: true}]}");
    let migrating = agent.push(&on("fragile").replace("health:", "declaration: d.yaml, health:"));
    assert_says(&await_broken(&agent, &migrating, "not_tried")["why"], "the deployment 5 ran a migration");
    assert_eq!((&server.get("/apps/hello.test")["branch"], server.deployments("hello.test")), (&json!("fragile"), 5));
}

#[test]
fn what_the_commit_removed_or_declared_comes_back() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let manifest =
        |own: &str| format!("{}  - {{domain: next.test, {HELLO}}}\n", hello(&format!("declaration: d.yaml, {own}")));
    site.repository.write("d.yaml", "env: {GREETING: good}");
    let agent = site.settled(&manifest("domains: [www.test]"), &format!("{ROLLS_BACK}, prune: auto"));
    let before = settings(&server);
    site.repository.write("d.yaml", "env: {GREETING: bad, EXIT_AFTER: '0'}");
    await_broken(&agent, &agent.push(&manifest("")), "rolled_back");
    assert_eq!((settings(&server), server.visit("www.test").1), (before, "good".into()));
}

#[test]
fn a_secret_goes_back_only_where_it_did_harm() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.write("secrets/password", "right");
    let theirs = password_of(&site).replace("PASSWORD", "OTHER_KEY");
    let manifest = with(&password_of(&site)) + &format!("  - {{domain: next.test, {HELLO}, env: {{{theirs}}}}}\n");
    let agent = site.settled(&manifest, WITH_SECRETS);
    site.write("secrets/password", "wrong");
    await_broken(&agent, &site.repository.git("rev-parse HEAD"), "rolled_back");
    // Without its memory, the agent must not heal the application to the secret that broke it.
    drop(agent);
    server.take_writes();
    site.run("run --once").exits(1).says("Rolled back");
    assert_eq!(server.take_writes(), [""; 0]);
    assert_eq!(
        [&server.variables("hello.test")["PASSWORD"], &server.variables("next.test")["OTHER_KEY"]],
        ["right", "wrong"]
    );
}

#[test]
fn an_approval_or_a_window_does_not_hold_a_rollback_and_a_suspension_or_a_freeze_does() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&good(), &format!("{ROLLS_BACK}, verify: {{for: 10ms}}"));
    site.configure(&format!("{ROLLS_BACK}, verify: {{for: 1h}}"));
    until(|| agent.events("configuration reloaded"), |reloads| !reloads.is_empty());
    let commit = agent.push(&with("GREETING: bad, EXIT_AFTER: '600'"));
    agent.await_status(json!({ "verifying": ["hello.test"] }));
    site.run("suspend --app hello.test").exits(0);
    let freeze = server.post("/deploy-freezes", json!({ "reason": "holiday" }));
    server.hasten(600);
    site.run("sync --wait").exits(1).says("is held").says("is suspended");
    site.configure("apply: approve, rollback: true, windows: {timezone: UTC, deny: [{from: '00:00', to: '24:00'}]}");
    until(|| agent.events("configuration reloaded"), |reloads| reloads.len() > 1);
    site.run("resume --app hello.test").exits(0);
    agent.await_status(json!({ "waiting": [{ "reason": "freeze" }], "broken": [{ "recovery": "going_back" }] }));
    assert_eq!(server.variables("hello.test")["GREETING"], "bad");
    server.call("DELETE", &format!("/deploy-freezes/{}", freeze["id"]), Value::Null);
    await_broken(&agent, &commit, "rolled_back");
    assert_eq!(server.visit("hello.test").1, "good");
}

#[test]
fn a_version_that_passed_while_the_next_waited_is_the_one_to_go_back_to() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&good(), ROLLS_BACK);
    let configure = |span: &str, reloads: usize| {
        site.configure(&format!("{ROLLS_BACK}, verify: {{for: {span}}}"));
        until(|| agent.events("configuration reloaded"), |seen| seen.len() >= reloads);
    };
    configure("1h", 1);
    let better = agent.push(&with("GREETING: better, EXTRA: one"));
    agent.await_status(json!({ "verifying": ["hello.test"] }));
    site.run("suspend").exits(0);
    let bad = agent.push(&with("GREETING: bad, EXTRA: one, EXIT_AFTER: '0'"));
    agent.await_status(json!({ "planned": { "id": bad } }));
    configure("10ms", 2);
    agent.await_status(json!({ "verifying": [] }));
    site.run("resume").exits(0);
    assert_eq!(await_broken(&agent, &bad, "rolled_back")["back_to"], better);
    assert_eq!(server.variables("hello.test"), json!({ "GREETING": "better", "EXTRA": "one" }));
}

#[test]
fn a_leftover_that_the_bad_commit_only_changed_is_not_removed() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let limited = |limit: u32| good().replace("health:", &format!("limits: {{memory_max_mb: {limit}}}, health:"));
    let agent = site.settled(&limited(512), ROLLS_BACK);
    agent.await_status(json!({ "live": true, "planned": { "id": agent.push(&good()) } }));
    let bad = agent.push(&limited(256).replace("GREETING: good", "GREETING: good, EXIT_AFTER: '0'"));
    assert_eq!(await_broken(&agent, &bad, "rolled_back")["not_put_back"], json!(["limits.memory_max_mb"]));
    assert_eq!(server.get("/apps/hello.test")["memory_max_mb"], 256);
}

/// Gives the bad commit, whose rollback a suspension holds.
fn held_rollback(site: &Site, agent: &Agent) -> String {
    let configure = |span: &str, reloads: usize| {
        site.configure(&format!("{ROLLS_BACK}, verify: {{for: {span}}}"));
        until(|| agent.events("configuration reloaded"), |seen| seen.len() >= reloads);
    };
    configure("1h", 1);
    let commit = agent.push(&with("GREETING: bad, EXIT_AFTER: '600'"));
    agent.await_status(json!({ "verifying": ["hello.test"] }));
    site.run("suspend").exits(0);
    site.server.hasten(600);
    await_broken(agent, &commit, "going_back");
    configure("10ms", 2);
    commit
}

#[test]
fn a_newer_commit_that_is_invalid_does_not_keep_the_bad_version_live() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&good(), ROLLS_BACK);
    let bad = held_rollback(&site, &agent);
    agent.push("hasty: [");
    agent.await_status(json!({ "problem": "manifest" }));
    site.run("resume").exits(0);
    await_broken(&agent, &bad, "rolled_back");
    assert_eq!(
        (server.visit("hello.test").1, &agent.status_of("main")["problem"]),
        ("good".into(), &json!("manifest"))
    );
}

#[test]
fn one_that_is_stopped_before_it_has_gone_back_gets_its_settings_and_stays_stopped() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&good(), ROLLS_BACK);
    let bad = held_rollback(&site, &agent);
    server.post("/apps/hello.test/stop", Value::Null);
    site.run("resume").exits(0);
    assert_says(&await_broken(&agent, &bad, "rollback_failed")["why"], "it has been stopped");
    assert_eq!(server.variables("hello.test"), json!({ "GREETING": "good" }));
    assert_eq!(server.get("/apps/hello.test")["status"], "stopped");
    server.post("/apps/hello.test/start", Value::Null);
    site.run("sync").exits(0);
    await_broken(&agent, &bad, "rolled_back");
}
