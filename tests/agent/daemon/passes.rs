//! States, healing and secrets of one target.

use std::fs;

use crate::rig::*;

on_both!(
    a_rewritten_secret_is_applied_without_a_commit_and_byte_for_byte,
    what_the_server_hides_or_has_lost_is_not_replaced_by_defaults,
    a_target_that_only_reports_tells_who_moved_and_remembers_since_when,
);
on_both!(
    confirming:
    flags_alone_run_one_target_once,
    a_secret_that_cannot_be_compared_is_neither_drift_nor_in_sync,
    adopting_restarts_nothing_and_several_writes_restart_once,
    without_healing_only_the_fields_that_git_changed_are_written,
);

fn flags_alone_run_one_target_once(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let once = |flags: &str| {
        let line =
            format!("run --once --json --repo infra --remote {} --token @token --state-dir state {flags}", server.url);
        Output::of(&mut site.command(&line), &server.issued.borrow())
    };
    site.repository.commit(&hello("env: {GREETING: new, KEY: {from_env: SECRET}}"));
    assert_has(
        &once("").exits(1).says("--allow-env").json(),
        json!({ "targets": [{ "name": "default", "state": "failed", "problem": "secret" }] }),
    );
    assert_has(&once("--allow-env SEC*").exits(2).json(), json!({ "targets": [{ "state": "pending" }] }));
    once("--allow-env SEC* --apply auto").exits(1).says("must name its `branch`");
    assert_eq!(server.visit("hello.test").1, "hi");
    assert_has(
        &once("--allow-env SEC* --apply auto --branch main").exits(0).json(),
        json!({ "ok": true, "targets": [{ "state": "in_sync" }] }),
    );
    assert_eq!(server.visit("hello.test").1, "new");
}

fn a_target_that_only_reports_tells_who_moved_and_remembers_since_when(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    site.write("token", &server.issue(TokenKind::Read));
    let agent = site.settled(&greeting("hi"), "");
    server.set_variable("GREETING", "by hand");
    server.take_writes();
    let since = agent.await_status(json!({ "state": "drifted", "plan": { "actions": [{ "drift": true }] } }))["out_of_sync_since"].take();
    assert_eq!(agent.metric("target_state{state='drifted',target='main'}"), 1.0);
    assert_eq!(agent.metric("plan_changes{kind='cron.set',target='main'}"), 0.0);
    site.run("sync --wait").exits(2).says("not live");

    drop(agent);
    let agent = site.start();
    agent.await_status(json!({ "state": "drifted", "out_of_sync_since": since }));
    agent.push(&greeting("newer"));
    agent.await_status(json!({ "state": "pending" }));
    assert_eq!(server.take_writes(), [""; 0]);
}

fn a_secret_that_cannot_be_compared_is_neither_drift_nor_in_sync(backend: Backend) {
    let server = Server::start(backend);
    server.set_variable("API_KEY", "whatever");
    let site = Site::new(&server);
    site.write("token", &server.issue(TokenKind::NoSudo));
    site.repository.commit(&hello("env: {API_KEY: {from_env: SECRET}}"));
    site.configure("apply: auto");
    server.take_writes();
    let agent = site.start();
    agent.await_status(json!({ "state": "unverified", "plan": { "actions": [], "in_sync": false } }));
    assert_eq!(agent.metric("plan_notes{target='main',type='unverified'}"), 1.0);
    site.run("sync --wait").exits(2);

    agent.push(&hello("env: {GREETING: new}, domains: [www.hello.test]"));
    agent.await_status(json!({ "state": "failed", "problem": "token_lacks" }));
    assert_eq!(server.take_writes(), [""; 0]);
}

fn adopting_restarts_nothing_and_several_writes_restart_once(backend: Backend) {
    let server = Server::start(backend);
    server.set_variable("SOMEONE_ELSES", "saved and not live");
    server.take_writes();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    assert_eq!((server.take_writes().len(), agent.metric("plan_notes{target='main',type='not_live'}")), (0, 1.0));

    agent.await_live(
        &agent.push(&hello("env: {GREETING: new, B: c}, limits: {tasks_max: 64}, databases: [{engine: pg}]")),
    );
    let routes = [
        "PATCH /api/apps/hello.test/limits",
        "POST /api/apps/hello.test/databases",
        "PATCH /api/apps/hello.test/env",
        "POST /api/apps/hello.test/restart",
    ];
    assert_eq!((server.take_writes(), server.visit("hello.test").1), (routes.map(String::from).into(), "new".into()));
}

fn without_healing_only_the_fields_that_git_changed_are_written(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let manifest = |greeting: &str, tasks| {
        hello(&format!("env: {{GREETING: {greeting}, FLAG: off}}, limits: {{memory_max_mb: 128, tasks_max: {tasks}}}"))
    };
    let agent = site.settled(&manifest("hi", 64), "apply: auto, heal: false");
    server.set_variable("FLAG", "hotfix");
    server.call("PATCH", "/apps/hello.test/limits", json!({ "memory_max_mb": 512, "tasks_max": 64 }));
    agent.await_status(json!({ "state": "drifted", "plan": { "counts": { "app.env": 1, "app.limits": 1 } } }));

    drop(agent);
    let commit = site.repository.commit(&manifest("new", 99));
    site.start().await_status(json!({ "state": "drifted", "applied": { "id": commit } }));
    assert_has(&server.variables("hello.test"), json!({ "GREETING": "new", "FLAG": "hotfix" }));
    assert_has(&server.get("/apps/hello.test"), json!({ "memory_max_mb": 512, "tasks_max": 99 }));
}

fn a_rewritten_secret_is_applied_without_a_commit_and_byte_for_byte(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    site.write("secrets/key", "004\n");
    site.repository.write("beside", "yes");
    let manifest = hello(&format!(
        "env: {{API_KEY: {{from_file: '{}'}}, B: {{from_file: beside}}}}",
        site.path("secrets/key").display()
    ));
    let agent = site.settled(&manifest, "apply: auto, heal: false, secrets: {files: [secrets]}");
    assert_has(&server.variables("hello.test"), json!({ "API_KEY": "004", "B": "yes" }));

    for value in ["1e3", "two\nlines", MARKER] {
        site.write("secrets/key", value);
        until(|| server.variables("hello.test")["API_KEY"].take(), |now| now == value);
    }
    fs::remove_file(site.path("secrets/key")).unwrap();
    agent.await_status(json!({ "state": "failed", "problem": "secret" }));
}

#[test]
fn a_manifest_reads_only_what_is_granted_and_never_the_agents_own() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", "apply: auto, secrets: {env: [HOOK_*], files: [.]}");
    server.take_writes();
    let file = |name: &str| format!("from_file: '{}'", site.path(name).display());
    for (source, refusal) in [
        ("from_env: SECRET".into(), "not granted"),
        ("from_file: /etc/hostname".into(), "not granted"),
        ("from_file: ../token".into(), "leads outside the repository"),
        ("from_env: HOOK_SECRET".into(), "own credentials"),
        (file("token"), "own credentials"),
        (file("config.yaml"), "own credentials"),
        (file("state/fingerprint.key"), "own credentials"),
    ] {
        let commit = agent.push(&hello(&format!("env: {{LOOT: {{{source}}}}}")));
        let status = agent.await_status(json!({ "state": "failed", "fetched": { "id": commit } }));
        assert!(status["reason"].as_str().unwrap().contains(refusal), "{status}");
    }
    assert_eq!(server.take_writes(), [""; 0]);
}

#[test]
fn a_broken_commit_changes_nothing_and_its_fix_is_tried_at_once() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto, retry: 1h");
    server.take_writes();
    agent.push(&hello(&format!("env: {{GREETING: new, KEY: [{MARKER}]}}")));
    let status = agent.await_status(json!({ "state": "failed", "problem": "manifest", "plan": { "in_sync": false } }));
    assert!(status["reason"].as_str().unwrap().starts_with("noust-manifest.yaml:3:"), "{status}");
    site.run("sync --wait").exits(1);
    assert_eq!(server.take_writes(), [""; 0]);
    agent.await_live(&agent.push(&greeting("fixed")));
}

#[test]
fn a_blind_agent_keeps_its_last_count_and_finds_its_way_back() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.commit(&greeting("other"));
    site.configure("");
    let agent = site.start();
    agent.await_status(json!({ "state": "pending" }));

    server.simulator().inject(Fault::new(Effect::DropBefore).always());
    // Nothing tells of a server that has gone. From here on, only its own retries wake the target.
    site.run("sync");
    let checked = agent.await_status(json!({ "state": "unknown" }))["checked_at"].take();
    assert!(checked.is_string());
    agent.await_more_passes(2);
    assert_eq!(
        (agent.status_of("main")["checked_at"].take(), agent.metric("plan_changes{kind='app.env',target='main'}")),
        (checked, 1.0)
    );
    server.simulator().clear_faults();
    agent.await_status(json!({ "state": "pending" }));
}

#[test]
fn a_cron_expression_polls_and_a_pipeline_can_wait_for_its_commit() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    site.source = "url: infra, poll: '* * * * * *'".into();
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let polled = site.repository.commit(&greeting("polled"));
    agent.await_live(&polled);

    let newest = site.repository.commit(&greeting("awaited"));
    site.run(&format!("sync main --wait --commit {newest}")).exits(0).says("The commit is live");
    assert_eq!(server.visit("hello.test").1, "awaited");
    site.run(&format!("sync --wait --commit {}", &polled[..8])).exits(0);
    site.run("sync --wait --commit 1234567 --timeout 0.2").exits(2);
    site.run("status mian").exits(1).says("did you mean `main`");
}

fn what_the_server_hides_or_has_lost_is_not_replaced_by_defaults(backend: Backend) {
    let server = Server::start(backend);
    server.post(
        "/backup-schedules",
        json!({ "domain": "hello.test", "schedule": "daily", "retention_count": 50, "timezone": "Europe/Madrid" }),
    );
    let site = Site::new(&server);
    let agent =
        site.settled(&hello("backups: {schedule: daily}, databases: [{engine: pg}]"), "apply: auto, follow: false");

    match server.lab() {
        Some(lab) => drop(lab.shell("systemctl disable --now noust-backup-hello-test.timer")),
        None => drop(server.call("DELETE", "/backup-schedules/hello.test", Value::Null)),
    }
    server.call("DELETE", "/apps/hello.test/databases/postgresql/hello_test_db?restart=false", Value::Null);
    server.drop_database("hello_test_db");
    site.run("sync --wait").exits(2).says("the postgresql database hello_test_db is gone");
    agent.await_status(json!({ "state": "blocked" }));
    assert_has(
        &server.get("/backup-schedules")["schedules"],
        json!([{ "retention_count": 50, "timezone": "Europe/Madrid" }]),
    );
}
