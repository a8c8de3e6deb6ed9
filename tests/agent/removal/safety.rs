//! The ways in which pruning destroys things. In none of them is anything lost.

use std::fs;

use super::reverting::{everything, make_things_by_hand, settings};
use super::{ANCHOR, PRUNES, await_doubt, jobs, orphans};
use crate::rig::*;

on_both!(no_accident_of_the_manifest_the_configuration_or_the_state_removes_anything);

const OTHER_SOURCE: &str = "last named under another target, path";

fn no_accident_of_the_manifest_the_configuration_or_the_state_removes_anything(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let keys = format!("{PRUNES}, prune_limit: 100");
    site.repository.write("bare.yaml", &format!("version: 1\n{}", greeting("hi")));
    site.repository.write("apps/hello.yaml", &hello("env: {EXTRA: one}"));
    let manifest = "includes: [apps/*.yaml]\nenvironments: {a: {job: first}, b: {job: second}}\ncron: [{name: '{{ job }}', command: /bin/true}]";
    site.repository.commit(&greeting("hi"));
    site.repository.git("tag early");
    let agent = site.settled(manifest, &format!("{keys}, environment: a"));
    let before = settings(&server);
    let is_intact = || assert_has(&settings(&server), before.clone());
    let refuses = |commit: String, words: &str| {
        let status = agent.await_status(json!({ "fetched": { "id": commit }, "problem": "manifest" }));
        assert!(status["reason"].as_str().unwrap().contains(words), "{status:#}");
    };

    await_doubt(&agent, "main", &agent.push("environments: {a: {}}"), "the manifest names nothing at all");
    site.repository.write("noust-manifest.yaml", "");
    site.repository.git("commit -qm empty");
    agent.announce();
    refuses(site.repository.git("rev-parse HEAD"), "empty");
    refuses(agent.push(&manifest.replace("cron", "corn")), "unknown key");
    refuses(agent.push(&manifest.replace("apps/", "renamed/")), "matches no file");
    let commit = agent.push(manifest);
    agent.await_live(&commit);
    is_intact();

    let early = site.repository.git("rev-parse early");
    for (change, commit) in [("path: bare.yaml", &commit), ("environment: b", &commit), ("tag: early", &early)] {
        site.configure(&format!("{keys}, {change}"));
        await_doubt(&agent, "main", commit, OTHER_SOURCE);
        is_intact();
        site.configure(&format!("{keys}, environment: a"));
        until(
            || agent.status_of("main"),
            |status| {
                status["reference"] == "branch main"
                    && !status["plan"].to_string().contains("env.EXTRA")
                    && !status["plan"].to_string().contains("\"first\"")
            },
        );
    }
    site.configure_targets(&[("renamed", &format!("{keys}, path: bare.yaml"))], "");
    await_doubt(&agent, "renamed", &commit, OTHER_SOURCE);
    is_intact();

    drop(agent);
    fs::remove_dir_all(site.path("state")).unwrap();
    let report = site.run("run --once --json").exits(0).json();
    assert_eq!(orphans(&report["targets"][0]), [""; 0]);
    is_intact();
}

#[test]
fn a_target_that_is_renamed_keeps_what_it_owns_and_one_that_is_removed_or_moved_removes_nothing() {
    let (server, other) = (Server::simulated(), Server::simulated());
    let site = Site::new(&server);
    let agent = site.settled(&hello("env: {A: one, B: two}"), PRUNES);
    site.configure_targets(&[("renamed", PRUNES)], "");
    agent.await_target("renamed", json!({ "live": true, "owns": { "created": 2 } }));
    agent.await_target("renamed", json!({ "live": true, "applied": { "id": agent.push(&hello("env: {A: one}")) } }));
    assert_eq!(server.variables("hello.test"), json!({ "GREETING": "hi", "A": "one" }));

    other.set_variable("A", "theirs");
    let second = site.second_server(&other);
    for name in ["renamed", "new"] {
        site.configure_targets(&[(name, "prune: auto, server: second")], &second);
        agent.await_target(name, json!({ "server": "second", "apply": "never" }));
        let commit = agent.push(&hello(""));
        site.configure_targets(&[(name, &format!("{PRUNES}, server: second"))], &second);
        agent.await_target(name, json!({ "apply": "auto", "live": true, "applied": { "id": commit } }));
    }
    assert_eq!([&server, &other].map(|server| server.variables("hello.test")["A"].clone()), ["one", "theirs"]);
}

#[test]
fn nothing_is_removed_while_the_server_or_a_node_cannot_be_read() {
    let (central, node) = (Server::simulated(), Server::simulated());
    let (name, site) = (central.join(&node), Site::new(&central));
    let manifest = |here: &str| {
        hello(here) + &format!("  - {{domain: hello.test, server: {name}, ssl: false, env: {{A: one}}}}\n")
    };
    drop(site.settled(&manifest("env: {A: one}"), PRUNES));
    site.repository.commit(&manifest(""));
    central.take_writes();

    for path in ["/api/apps", "/api/apps/hello.test/env", "/api/nodes"] {
        central.simulator().inject(Fault::new(Effect::Garbage).path(path).always());
        site.run("run --once").exits(1).says("unknown");
        central.simulator().clear_faults();
    }
    central.stop_node(&name, &node);
    site.run("run --once").exits(1).says("it stays until all of the manifest can be planned");
    assert_eq!(central.take_writes(), [""; 0]);

    // What is only reported never makes the state unknown.
    site.repository.commit(&hello(""));
    site.configure("apply: auto");
    site.run("run --once").exits(0).says("could not be looked for");
}

#[test]
fn a_secret_that_cannot_be_read_is_not_taken_for_dropped() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.write("secrets/key", MARKER);
    let named =
        |more: &str| hello(&format!("env: {{API_KEY: {{from_file: {}}}, {more}}}", site.path("secrets/key").display()));
    let agent = site.settled(&named("A: one"), &format!("{PRUNES}, secrets: {{files: [secrets]}}"));
    server.take_writes();
    fs::remove_file(site.path("secrets/key")).unwrap();
    agent.await_status(json!({ "problem": "secret", "fetched": { "id": agent.push(&named("")) } }));
    assert_eq!(server.take_writes(), [""; 0]);
    site.write("secrets/key", MARKER);
    until(|| server.variables("hello.test"), |variables| *variables == json!({ "GREETING": "hi", "API_KEY": MARKER }));
}

#[test]
fn a_state_that_is_restored_from_a_backup_removes_nothing_that_was_released_since() {
    let server = Server::simulated();
    let site = Site::new(&server);
    drop(site.settled(&hello("env: {A: one}"), PRUNES));
    let copy =
        |from: &str, to: &str| run(std::process::Command::new("cp").arg("-a").args([site.path(from), site.path(to)]));
    copy("state", "backup");
    let agent = site.start();
    agent.await_status(json!({ "live": true }));
    site.run("release hello.test --field env.A").exits(0);
    let commit = agent.push(&hello(""));
    agent.await_live(&commit);

    drop(agent);
    fs::remove_dir_all(site.path("state")).unwrap();
    copy("backup", "state");
    await_doubt(&site.start(), "main", &commit, "a state that was restored");
    assert_eq!(server.variables("hello.test")["A"], "one");
}

/// The agent is killed while write number `step` is on its way, and the server does or does not get that write.
fn kill_at(step: usize, arrives: bool, server: &Server, from: &str, to: &str) -> bool {
    let (mut site, proxy) = (Site::new(server), Proxy::to(&server.url));
    site.url.clone_from(&proxy.url);
    let keys = format!("{PRUNES}, prune_limit: 100");
    let agent = site.settled(from, &keys);
    let last = if arrives { Mischief::HoldReply } else { Mischief::HoldRequest };
    proxy.spoil(Vec::new(), [vec![Mischief::None; step], vec![last]].concat());
    let commit = agent.push(to);
    let is_done = || has(&agent.status_of("main"), &json!({ "live": true, "applied": { "id": commit } }));
    let was_struck = until(|| (proxy.is_holding(), is_done()), |(is_holding, is_done)| *is_holding || *is_done).0;
    drop(agent);
    proxy.spoil(Vec::new(), Vec::new());
    site.start().await_status(json!({ "live": true, "applied": { "id": commit } }));
    was_struck
}

#[test]
fn a_kill_at_each_step_of_a_removal_loses_nothing_and_leaves_nothing() {
    let steps = (0..).take_while(|round| {
        let server = Server::simulated();
        make_things_by_hand(&server);
        let (before, added) = (settings(&server), everything().replace("engine: pg", "engine: pg, name: shop"));
        let was_struck = kill_at(round / 2, round % 2 == 1, &server, &added, &greeting("hi"));
        assert_eq!(settings(&server), before, "round {round}");
        assert_eq!(server.get("/apps/hello.test/pending")["items"], json!([]), "round {round}");
        was_struck
    });
    assert_eq!(steps.count(), 2 * 11);
}

#[test]
fn a_kill_at_each_step_of_a_retirement_or_a_return_ends_the_same() {
    let shop = format!(
        "applications: [{{domain: shop.test, {HELLO}}}]\n{}",
        ANCHOR.replace(']', ", {name: own, app: shop.test, command: /bin/true}]")
    );
    let kept_job = ANCHOR.replace(']', ", {name: own, command: /bin/true, app: shop.test}]");
    let steps = (0..).take_while(|round| {
        let server = Server::simulated();
        let state = || server.simulator().snapshot()["applications"]["shop.test"].take();
        let mut was_struck = kill_at(round / 2, round % 2 == 1, &server, &shop, &kept_job);
        assert_has(&state(), json!({ "status": "stopped", "standby": { "starts_at_boot": false } }));
        assert_eq!(jobs(&server)["own"], false, "round {round}");

        was_struck |= kill_at(round / 2, round % 2 == 1, &server, &kept_job, &shop);
        let standby = json!({ "starts_at_boot": true, "is_blue_green": true, "pause": null });
        assert_has(&state(), json!({ "status": "running", "standby": standby }));
        assert_eq!(jobs(&server)["own"], true, "round {round}");
        was_struck
    });
    assert_eq!(steps.count(), 2 * 5);
}

#[test]
#[ignore = "run by tests/real"]
fn a_kill_in_the_middle_of_a_removal_on_a_real_server() {
    let server = Server::start(Backend::Real);
    make_things_by_hand(&server);
    let (before, added) = (settings(&server), everything().replace("engine: pg", "engine: pg, name: shop"));
    // The second is the job that unlinks the database.
    for (step, arrives) in [(1, false), (6, true)] {
        assert!(kill_at(step, arrives, &server, &added, &greeting("hi")));
        assert_eq!(settings(&server), before);
    }
}
