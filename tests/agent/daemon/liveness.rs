//! One answer to "is it live", wherever it is asked, and no waiting for what cannot come.

use std::io::{Read, Write};

use crate::rig::*;

on_both!(a_stopped_application_is_not_live_anywhere, health_is_of_what_runs_now_and_not_of_a_failed_deployment);
on_both!(
    confirming:
    an_application_that_was_deleted_is_not_live_though_nothing_heals,
    a_health_gate_that_waits_for_the_next_deployment_keeps_nothing_from_being_live,
    a_rotated_secret_is_judged_alike_by_sync_and_once,
    an_application_that_starts_slowly_becomes_live_by_itself,
    a_server_that_hangs_is_not_vouched_for,
);

fn a_stopped_application_is_not_live_anywhere(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    assert_eq!(agent.metric("target_live{target='main'}"), 1.0);
    server.post("/apps/hello.test/stop", Value::Null);
    let commit = site.repository.git("rev-parse HEAD");

    site.run(&format!("sync --wait --commit {commit}")).exits(2).says("The commit is not live: hello.test");
    assert_has(&agent.status_of("main"), json!({ "live": false, "not_live": { "cause": "unwell", "final": true } }));
    assert_eq!(agent.metric("target_live{target='main'}"), 0.0);
    assert!(agent.get("/targets/main").contains("main is not live"));
    drop(agent);
    site.run("run --once").exits(2).says("not live");

    server.post("/apps/hello.test/start", Value::Null);
    let _agent = site.start();
    site.run("sync --wait").exits(0).says("The commit is live.");
}

fn an_application_that_was_deleted_is_not_live_though_nothing_heals(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let _agent = site.settled(&format!("applications: [{{domain: site.test, {SITE}}}]"), "apply: auto, heal: false");
    server.call("DELETE", "/apps/site.test?remove_files=true", Value::Null);
    site.run("sync --wait").exits(2).says("site.test has been deleted");
    assert_eq!(server.visit("hello.test").1, "hi");
}

fn a_health_gate_that_waits_for_the_next_deployment_keeps_nothing_from_being_live(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let _agent = site.settled(&hello("health: {timeout: 77}"), "apply: auto");
    site.run("sync --wait").exits(0).says("until the next deployment");
    assert_eq!(server.deployments("hello.test"), 1);
}

fn a_rotated_secret_is_judged_alike_by_sync_and_once(backend: Backend) {
    for (token, code) in [(None, 0), (Some(TokenKind::NoSudo), 2)] {
        let server = Server::start(backend);
        let site = Site::new(&server);
        site.write("secrets/key", "one");
        let manifest = hello(&format!("env: {{API_KEY: {{from_file: '{}'}}}}", site.path("secrets/key").display()));
        drop(site.settled(&manifest, "apply: auto, heal: false, secrets: {files: [secrets]}"));
        token.into_iter().for_each(|kind| site.write("token", &server.issue(kind)));
        site.write("secrets/key", MARKER);
        server.take_writes();

        site.run("run --once").exits(code);
        assert_eq!(server.take_writes().is_empty(), code != 0);
        let _agent = site.start();
        site.run("sync --wait").exits(code);
    }
}

fn health_is_of_what_runs_now_and_not_of_a_failed_deployment(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&hello("branch: main"), "apply: auto");
    agent.push(&hello("branch: broken"));
    agent.await_status(json!({ "state": "failed" }));
    let revert = agent.push(&hello("branch: main"));
    let revisions = ["live", "failed", "live"].map(|outcome| json!({ "outcome": outcome }));
    agent.await_status(json!({ "applied": { "id": revert }, "live": true, "revisions": revisions }));
    assert_eq!(server.visit("hello.test").1, "hi");
}

fn an_application_that_starts_slowly_becomes_live_by_itself(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto, retry: 100ms");
    server.restart_with("LISTEN_AFTER", "20");
    site.run("sync").exits(0);
    agent.await_status(json!({ "live": false, "not_live": { "cause": "unwell", "final": false } }));
    server.hasten(20);
    agent.await_status(json!({ "live": true }));
}

fn a_server_that_hangs_is_not_vouched_for(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto, follow: false");
    server.hang(true);
    let commit = site.repository.commit(&hello("limits: {tasks_max: 99}, domains: [www.hello.test]"));
    agent.await_fetch();
    assert_has(&agent.status_of("main"), json!({ "live": false, "plan": { "in_sync": false } }));

    // Without a problem, so before any call has timed out.
    let status = agent.await_status(json!({ "state": "unknown", "problem": null }));
    assert!(status["silent_since"].is_string(), "{status:#}");
    site.run("status").says("has not answered since");
    server.hang(false);
    assert_eq!(agent.await_live(&commit)["silent_since"], Value::Null);
}

#[test]
fn a_failed_restart_is_remembered_through_a_time_of_only_reporting() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    server.simulator().inject(Fault::new(Effect::Status(400, "refused", "no")).path("/restart").always());
    let commit = agent.push(&greeting("new"));
    let has_failed =
        |apply| json!({ "apply": apply, "state": "failed", "failures": [{ "step": "app.restart hello.test" }] });
    agent.await_status(has_failed("auto"));

    for apply in ["never", "auto"] {
        let passes = agent.passes();
        site.configure(&format!("apply: {apply}"));
        until(|| agent.passes(), |count| *count > passes);
        agent.await_status(has_failed(apply));
    }
    site.run("sync --wait").exits(1);
    server.simulator().clear_faults();
    site.run(&format!("sync --wait --commit {commit}")).exits(0);
    assert_eq!(server.visit("hello.test").1, "new");
}

#[test]
fn a_target_that_comes_after_one_that_failed_says_so() {
    let (production, staging) = (Server::simulated(), Server::simulated());
    let site = Site::new(&production);
    site.configure_targets(
        &[("main", "apply: approve, after: {target: staging, for: 10ms}"), ("staging", "apply: auto, server: second")],
        &site.second_server(&staging),
    );
    site.repository.commit(&hello("branch: broken"));
    let agent = site.start();
    until(
        || agent.status_of("main")["waiting"].to_string(),
        |holds| holds.contains("it failed: app.deploy hello.test"),
    );
    site.run("sync main --wait").exits(2);
}

#[test]
fn a_git_host_that_refuses_ends_a_wait_at_once() {
    let host = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Server::simulated();
    let site = Site { source: format!("url: 'http://{}/infra.git'", host.local_addr().unwrap()), ..Site::new(&server) };
    std::thread::spawn(move || {
        for mut client in host.incoming().flatten() {
            let _ = client.read(&mut [0; 4096]);
            let _ = client.write_all(b"HTTP/1.1 401 Unauthorized\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
        }
    });
    site.configure("apply: auto");
    let _agent = site.start();
    let waited = site.run("sync --wait --commit 1234567 --timeout 24h --json").exits(1).json();
    assert_has(&waited["targets"], json!([{ "problem": "repository", "not_live": { "final": true } }]));
}

#[test]
fn a_conflict_ends_a_wait_at_once() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.write("other.yaml", &format!("version: 1\n{}", greeting("hi")));
    site.configure_targets(&[("main", "apply: auto"), ("other", "apply: auto, path: other.yaml")], "");
    site.repository.commit("");
    let agent = site.start();
    agent.await_target("other", json!({ "live": true }));
    site.repository.commit(&greeting("mine"));
    site.run("sync main --wait --timeout 24h").exits(2).says("the target other owns hello.test");
}

#[test]
fn only_retry_makes_a_single_run_try_a_refused_write_again() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.commit(&greeting("new"));
    site.configure("apply: auto");
    server.simulator().inject(Fault::new(Effect::Status(400, "refused", "no")).writes());
    site.run("run --once").exits(1);
    site.run("run --once").exits(1);
    site.run("run --once --retry").exits(0);
    assert_eq!(server.visit("hello.test").1, "new");
}

#[test]
fn a_reload_does_not_make_a_wait_settle_for_the_commit_before() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let commit = site.repository.commit(&greeting("newer"));
    // A fetch waits for the other end of this pipe.
    let pipe = site.repository.path.join(".git/packed-refs");
    run(std::process::Command::new("mkfifo").arg(&pipe));
    let mut sync = site.command("sync --wait --json --config config.yaml");
    let waiting = std::thread::spawn(move || Output::of(&mut sync, &[]));
    until(|| agent.events("command"), |commands| !commands.is_empty());
    site.configure("apply: auto, prune: auto");
    until(|| agent.events("configuration reloaded"), |reloads| !reloads.is_empty());
    std::fs::rename(&pipe, site.path("pipe")).unwrap();
    drop(std::fs::File::options().read(true).write(true).open(site.path("pipe")).unwrap());
    assert_has(&waiting.join().unwrap().exits(0).json()["targets"], json!([{ "applied": { "id": commit } }]));
}
