//! The approval policy, by which any call of a token may be held for a person, or refused.

use super::newer;
use crate::rig::*;
use crate::verification;

const PASSWORD: &str = "databases: [{engine: pg, id: db}], env: {LOGIN: '${resources.db.outputs.password}'}";

fn propose(server: &Server, permissions: &[&'static str]) {
    for permission in permissions {
        server.simulator().set_policy(permission, Verdict::Propose, Verdict::Alone);
    }
}

/// The route and the state of each request, oldest first.
fn requests(server: &Server) -> Vec<String> {
    let all = server.get("/approvals")["approvals"].take();
    let describe = |(path, state): (String, String)| format!("{} {state}", path.replace("/api/apps/hello.test/", ""));
    each(&all, "path").into_iter().zip(each(&all, "state")).map(describe).rev().collect()
}

#[track_caller]
fn await_request(agent: &Agent, request: u64) {
    let names_it = |status: &Value| status["reason"].as_str().unwrap().contains(&format!("request {request}:"));
    until(|| agent.await_waiting("four_eyes"), names_it);
}

#[test]
fn a_plan_opens_no_request_and_still_compares_secrets() {
    let server = newer();
    let with = |secret: &str| {
        let application = hello(&PASSWORD.replace("env: {", &format!("env: {{API_KEY: {secret}, ")));
        Manifest::new(&server, &format!("vars: {{}}\n{application}"))
    };
    with("{from_env: SECRET}").converges("");
    propose(&server, &["apps.manage", "secrets.reveal"]);

    with("{from_env: SECRET}").plan("--check").exits(0);
    assert_has(&with("other").plan("--json").json()["actions"], json!([{ "kind": "app.env", "unverified": false }]));
    let new = Manifest::new(&server, &format!("applications: [{{domain: new.test, {HELLO}}}]"));
    assert_eq!(each(&new.plan("--json").exits(0).json()["actions"], "kind"), ["app.create"]);
    let pinned = format!("{{domain: new.test, {HELLO}, revision: '{}'}}", server.head_commit("hello", "main"));
    Manifest::new(&server, &format!("applications: [{pinned}]")).is_blocked("create it without `revision`");

    server.simulator().set_policy("secrets.reveal", Verdict::Never, Verdict::Never);
    with("{from_env: SECRET}").plan("").says("may not compare the secret API_KEY, LOGIN");
    assert_eq!(requests(&server), [""; 0]);
}

#[test]
fn a_token_that_cannot_read_the_policy_puts_no_secret_into_a_request() {
    let server = newer();
    server.set_variable("API_KEY", MARKER);
    Manifest::new(&server, &hello("environment: staging")).converges("");
    server.simulator().set_policy("apps.manage", Verdict::Alone, Verdict::Propose);
    let token = server.issue(TokenKind::NarrowWithSudo(&["apps.read", "apps.manage"]));
    let manifest = Manifest::new(&server, &hello("env: {API_KEY: {from_env: SECRET}}")).with_token(&token);
    for _ in 0..2 {
        manifest.plan("--check").exits(0).says("the server matches the manifest");
    }
    let request = &server.get("/approvals")["approvals"];
    assert_eq!((request[0]["parameters"]["body"]["set"].clone(), requests(&server).len()), (json!({}), 1));
}

#[test]
fn a_password_is_marked_first_and_each_call_is_approved_once() {
    let server = newer();
    let site = Site::new(&server);
    let agent = site.settled(&hello("databases: [{engine: pg}]"), "apply: auto");
    propose(&server, &["apps.manage", "apps.operate", "secrets.reveal"]);
    let commit = agent.push(&format!("vars: {{}}\n{}", hello(PASSWORD)));
    for request in 1..=3 {
        await_request(&agent, request);
        assert_eq!(server.variables("hello.test")["LOGIN"].is_string(), request == 3);
        server.decide(request, true);
    }
    agent.await_live(&commit);
    assert_eq!(requests(&server), ["env/marks executed", "env executed", "restart executed"]);
    assert_eq!(server.get("/apps/hello.test/env")["variables"]["LOGIN"], "***");
}

#[test]
fn a_rejection_stands_for_its_write_and_for_the_restart_of_its_commit() {
    let server = newer();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    propose(&server, &["apps.operate"]);
    agent.push(&greeting("first"));
    await_request(&agent, 1);
    server.decide(1, false);
    agent.await_status(json!({ "state": "blocked" }));
    site.run("sync --wait").exits(2).says("request 1 was rejected");
    assert_eq!(server.visit("hello.test").1, "hi");

    let commit = agent.push(&greeting("second"));
    await_request(&agent, 2);
    server.decide(2, true);
    agent.await_live(&commit);
    server.await_answer("hello.test", "second");

    propose(&server, &["apps.manage"]);
    let limited = hello("limits: {tasks_max: 200}");
    agent.push(&limited);
    await_request(&agent, 3);
    server.decide(3, false);
    agent.push(&format!("{limited}name: another commit"));
    site.run("sync --wait --retry").exits(2).says("request 3 was rejected");
    assert_eq!(requests(&server), ["restart rejected", "restart executed", "limits rejected"]);
}

#[test]
fn a_job_that_is_meant_to_be_off_is_not_switched_on_to_wait_for_a_person() {
    let server = newer();
    propose(&server, &["apps.operate"]);
    Manifest::new(&server, "cron: [{name: job, command: /bin/true, enabled: false}]").is_blocked("switches it on");
}

#[test]
fn a_restart_that_a_person_asks_for_is_made_when_they_ask_again() {
    let server = newer();
    let site = Site::new(&server);
    let _agent = site.settled(&greeting("hi"), "apply: auto");
    propose(&server, &["apps.operate"]);
    for (request, is_approved) in [(1, false), (2, true)] {
        site.run("restart hello.test").exits(2).says(&format!("approve {request}`, and then give this command again"));
        server.decide(request, is_approved);
    }
    site.run("restart hello.test").exits(0);
    assert_eq!(requests(&server), ["restart rejected", "restart executed"]);
}

#[test]
fn files_are_approved_one_by_one_and_then_go_live() {
    let server = newer();
    propose(&server, &["apps.manage"]);
    let site = Site::new(&server);
    let agent = site.settled("", "apply: auto");
    let commit = agent.push(&hello("files: [{name: a, content: one}, {name: b, content: two}]"));
    for request in 1..=2 {
        await_request(&agent, request);
        server.decide(request, true);
    }
    agent.await_live(&commit);
    assert_eq!(requests(&server), ["mounts executed"; 2]);
    assert_eq!(server.take_writes().last().unwrap(), "POST /api/apps/hello.test/restart");
}

/// Approves each request as it comes, until the status is as expected.
#[track_caller]
fn approve_until(server: &Server, agent: &Agent, expected: Value) {
    let look = || {
        for request in server.get("/approvals")["approvals"].as_array().unwrap() {
            if request["state"] == "requested" {
                server.decide(request["id"].as_u64().unwrap(), true);
            }
        }
        agent.status_of("main")
    };
    until(look, |status| has(status, &expected));
}

#[test]
fn a_rollback_waits_for_each_call_and_is_not_called_done_before() {
    let server = newer();
    let site = Site::new(&server);
    let agent = site.settled(&verification::good(), verification::ROLLS_BACK);
    propose(&server, &["apps.manage", "apps.operate"]);
    agent.push(&verification::with("GREETING: bad, STATUS: '500'"));
    for request in 1..=2 {
        await_request(&agent, request);
        server.decide(request, true);
    }
    let going_back = json!({ "state": "failed", "live": false, "broken": [{ "recovery": "going_back" }] });
    until(|| agent.await_status(going_back.clone()), |status| status["reason"].to_string().contains("request 3:"));
    assert_eq!(server.visit("hello.test"), (500, "bad".into()));

    approve_until(&server, &agent, json!({ "broken": [{ "recovery": "rolled_back" }] }));
    assert_eq!(server.visit("hello.test"), (200, "good".into()));
    assert_eq!(server.variables("hello.test"), json!({ "GREETING": "good" }));
    assert_eq!(requests(&server), ["env", "restart", "env", "env", "restart"].map(|route| format!("{route} executed")));
}

#[test]
fn a_retirement_and_a_return_are_approved_switch_by_switch() {
    let server = newer();
    let site = Site::new(&server);
    let with_shop = format!("{}  - {{domain: shop.test, {HELLO}, env: {{GREETING: shop}}}}", greeting("hi"));
    let agent = site.settled(&with_shop, "apply: auto, prune: auto");
    propose(&server, &["apps.manage", "apps.operate", "apps.deploy"]);

    let commit = agent.push(&greeting("hi"));
    await_request(&agent, 1);
    assert_eq!(server.visit("shop.test"), (200, "shop".into()));
    let retired = json!({ "live": true, "applied": { "id": commit }, "plan": { "retired": ["shop.test"] } });
    approve_until(&server, &agent, retired);
    assert_eq!(server.get("/apps/shop.test")["status"], "stopped");

    let commit = agent.push(&with_shop);
    approve_until(&server, &agent, json!({ "live": true, "applied": { "id": commit } }));
    assert_eq!([server.visit("shop.test").1, server.visit("hello.test").1], ["shop", "hi"]);
    let switches = ["pause", "zero-downtime", "stop", "disable", "enable", "start", "zero-downtime", "resume"];
    let made: Vec<_> = requests(&server).iter().map(|request| request.rsplit('/').next().unwrap().to_owned()).collect();
    assert_eq!(made, switches.map(|switch| format!("{switch} executed")));
}

#[test]
fn what_the_policy_forbids_is_found_before_the_first_write() {
    let server = newer();
    server.simulator().set_policy("apps.operate", Verdict::Never, Verdict::Alone);
    server.take_writes();
    let manifest = Manifest::new(&server, &greeting("new"));
    manifest.apply("--restart").exits(1).says("apps.operate, which the server's approval policy sets to `never`");
    assert_eq!(server.take_writes(), [""; 0]);

    Manifest::new(&server, &hello("environment: staging")).converges("");
    manifest.converges("--restart");
}
