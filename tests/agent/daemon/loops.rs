//! Nothing is tried for ever.

use crate::rig::*;

on_both!(
    confirming:
    someone_who_keeps_undoing_a_heal_is_left_alone_until_a_person_says,
    a_variable_that_kills_its_application_is_a_failure,
);

/// For showing that checks repeat nothing. Until then there are none, which would hide a missed wake-up.
fn check_often(site: &Site, agent: &Agent) {
    site.configure("apply: auto, check: 20ms");
    agent.await_more_passes(4);
}

#[test]
fn a_passing_failure_is_retried_and_one_that_needs_a_person_is_not() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    server.simulator().inject(Fault::new(Effect::Status(503, "unavailable", "later")).writes().times(2));
    agent.await_live(&agent.push(&greeting("new")));
    assert_eq!(agent.metric("applies_total{result='failure',target='main'}"), 2.0);

    let broken =
        format!("applications: [{{domain: bad.test, {HELLO}, branch: broken}}]\ncron: [{{name: free, command: x}}]");
    let creations = || {
        server.simulator().requests().iter().filter(|request| request.is_write() && request.path == "/api/apps").count()
    };
    server.take_writes();
    agent.push(&broken);
    agent.await_status(json!({ "state": "failed", "failures": [{ "step": "app.create bad.test", "retry_at": null }] }));
    drop(agent);
    let agent = site.start();
    agent.await_status(json!({ "state": "failed" }));
    check_often(&site, &agent);
    assert_eq!((creations(), server.get("/cron")["jobs"].take()), (1, json!([])));

    site.run("sync --wait").exits(1).says("waits for a new commit");
    assert_eq!(creations(), 2);
    site.configure("apply: auto, keep_going: true");
    until(|| each(&server.get("/cron")["jobs"], "name"), |names| names == &["free"]);
    assert_eq!(creations(), 2);
    agent.await_live(&agent.push(&broken.replace("broken", "main")));
}

#[test]
fn a_sync_during_a_deployment_does_not_repeat_it_when_it_fails() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&hello("branch: main"), "apply: auto");
    server.hold_jobs(true);
    agent.push(&hello("branch: broken"));
    until(|| agent.events("following a job"), |events| !events.is_empty());
    let mut pipeline =
        site.command("sync --wait --config config.yaml").stdout(std::process::Stdio::null()).spawn().unwrap();
    until(|| agent.events("command"), |events| !events.is_empty());
    server.hold_jobs(false);
    assert_eq!(pipeline.wait().unwrap().code(), Some(1));

    // The former release still serves, and that is no success.
    agent.await_status(
        json!({ "state": "failed", "failures": [{ "step": "app.deploy hello.test" }], "plan": { "actions": [] } }),
    );
    assert_eq!((server.deployments("hello.test"), server.visit("hello.test").1), (2, "hi".into()));
    agent.await_live(&agent.push(&hello("branch: main")));
    assert_eq!(server.deployments("hello.test"), 2);
}

#[test]
fn a_write_that_changes_nothing_is_named_and_left() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    server.simulator().inject(Fault::new(Effect::Swallow).writes().always());
    server.take_writes();
    agent.push(&greeting("never"));
    let status =
        agent.await_status(json!({ "state": "failed", "waiting": [{ "reason": "not_converging", "until": null }] }));
    assert!(status["reason"].as_str().unwrap().starts_with("env.GREETING of hello.test still differs"), "{status}");
    check_often(&site, &agent);
    assert_eq!(server.take_writes(), ["PATCH /api/apps/hello.test/env"; 2]);
}

#[test]
fn a_restart_that_changes_nothing_is_not_made_for_ever() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    server.simulator().inject(Fault::new(Effect::Swallow).path("/restart").always());
    agent.push(&greeting("never live"));
    agent.await_status(json!({ "state": "failed", "failures": [{ "step": "app.restart hello.test" }] }));
    check_often(&site, &agent);
    assert_eq!(server.take_writes().iter().filter(|write| write.ends_with("/restart")).count(), 2);
}

#[test]
fn a_refused_write_leaves_no_restart_behind() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    server.simulator().inject(Fault::new(Effect::Status(422, "validation_error", "no")).writes());
    agent.push(&greeting("refused"));
    agent.await_status(json!({ "state": "failed" }));
    server.take_writes();
    agent.await_live(&agent.push(&greeting("hi")));
    assert_eq!(server.take_writes(), [""; 0]);
}

fn someone_who_keeps_undoing_a_heal_is_left_alone_until_a_person_says(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto, retry: 10ms");
    for heals in 1..=6 {
        server.set_variable("GREETING", "mine");
        until(|| agent.metric("applies_total{result='success',target='main'}"), |applies| *applies == f64::from(heals));
    }
    server.set_variable("GREETING", "mine");
    agent.await_status(json!({ "state": "waiting", "waiting": [{ "reason": "contested", "until": null }] }));
    assert_eq!(agent.metric("target_waiting{reason='contested',target='main'}"), 1.0);
    site.run("sync --wait").exits(0);
    assert_eq!(server.variables("hello.test")["GREETING"], "hi");
}

#[test]
fn after_a_401_the_server_is_not_called_until_the_token_changes() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let token = server.issue(TokenKind::Admin);
    server.simulator().expire_at(&token, 4_000_000_000);
    site.write("token", &token);
    let agent = site.settled(&greeting("hi"), "apply: auto, check: 20ms");
    assert_eq!(agent.metric("token_expiry_timestamp_seconds{target='main'}"), 4e9);

    server.simulator().revoke(&token);
    agent.await_status(json!({ "state": "unknown", "problem": "token_refused" }));
    drop(agent);
    assert!(server.simulator().take_requests().iter().filter(|request| request.status == 401).count() < 4);
    let agent = site.start();
    let commit = agent.push(&greeting("new"));
    site.run("sync --wait").exits(1).says("until the token changes");
    assert!(server.simulator().requests().is_empty());

    // From here on no check can find the new token.
    drop(agent);
    site.configure("apply: auto");
    let agent = site.start();
    agent.await_status(json!({ "problem": "token_refused" }));
    site.write("token", &server.token);
    agent.await_live(&commit);
}

fn a_variable_that_kills_its_application_is_a_failure(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    // A real process needs time to listen.
    let timeout = if backend == Backend::Real { 15 } else { 2 };
    let agent = site.settled(&greeting("hi"), &format!("apply: auto, timeout: {timeout}s"));
    agent.push(&hello("env: {EXIT_AFTER: 0}"));
    agent.await_status(json!({ "state": "failed", "failures": [{ "step": "app.restart hello.test" }] }));
    agent.await_live(&agent.push(&hello("env: {EXIT_AFTER: 3600}")));
    server.await_answer("hello.test", "hi");
}

#[test]
fn a_reverted_branch_is_not_deployed_again() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    agent.push(&hello("branch: broken"));
    agent.await_status(json!({ "state": "failed" }));
    let deployments = server.deployments("hello.test");
    agent.await_live(&agent.push(&greeting("hi")));
    assert_eq!(server.deployments("hello.test"), deployments);
    site.run("status").says("follows broken, and serves main").says("write `branch: main`");
}
