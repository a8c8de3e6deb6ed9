//! `restart` and `redeploy` start one application anew, and do nothing else.

use std::process::{Child, Stdio};

use super::{await_plan, commands};
use crate::rig::*;

on_both!(a_redeployment_builds_the_live_commit_and_no_other, a_restart_that_breaks_the_application_fails);
on_both!(
    confirming:
    they_pass_a_suspension_and_leave_what_waits_alone,
    a_freeze_refuses_them_and_nothing_is_kept_for_later,
    a_killed_agent_redeploys_once,
);

const RESTART: &str = "POST /api/apps/hello.test/restart";
const DEPLOY: &str = "POST /api/apps/hello.test/deploy";
const NOTHING: [&str; 0] = [];

fn in_background(site: &Site, line: &str) -> Child {
    site.command(&format!("{line} --config config.yaml")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Once a pass has read all of the server again.
fn writes_after_sync(site: &Site) -> Vec<String> {
    site.run("sync main --wait").exits(0);
    site.server.take_writes()
}

fn they_pass_a_suspension_and_leave_what_waits_alone(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: approve");
    let commit = agent.push(&greeting("new"));
    let digest = await_plan(&agent, &commit);
    site.run("suspend").exits(0);
    site.run(&format!("approve {digest}")).exits(2);
    server.post("/apps/hello.test/stop", Value::Null);
    server.take_writes();

    site.run("restart hello.test --reason stopped").exits(0).says("app.restart hello.test");
    site.run("redeploy main hello.test").exits(0).says("app.rebuild hello.test");
    assert_eq!(server.take_writes(), [RESTART, DEPLOY]);
    assert_eq!(server.writes_marked("noust-agent-restart"), ["/api/apps/hello.test/restart"]);
    assert_eq!((server.visit("hello.test").1, agent.events("verified").len()), ("hi".into(), 2));
    let recorded = commands(&site, "restart");
    assert_has(&json!(recorded), json!([{ "subject": "hello.test", "reason": "stopped" }]));
    assert!(recorded[0]["by"].as_str().unwrap().starts_with("operator"));

    assert_has(&agent.status_of("main"), json!({ "live": false, "approved": { "digest": digest } }));
    site.run("resume").exits(0);
    agent.await_live(&commit);
    server.await_answer("hello.test", "new");
}

fn a_redeployment_builds_the_live_commit_and_no_other(backend: Backend) {
    let server = Server::start(backend);
    let live = server.live_commit("hello.test");
    let head = server.push_application_commit("main");
    let site = Site::new(&server);
    let agent = site.settled(&hello("branch: main"), "apply: approve");
    site.run("redeploy hello.test").exits(0);
    assert_eq!((server.live_commit("hello.test"), server.deployments("hello.test")), (live.clone(), 2));
    assert_has(&agent.status_of("main"), json!({ "state": "in_sync", "live": true }));

    let digest = await_plan(&agent, &agent.push(&hello(&format!("revision: {head}"))));
    site.run("redeploy hello.test").exits(0);
    assert_eq!((server.live_commit("hello.test"), server.deployments("hello.test")), (live, 3));

    site.run(&format!("approve {digest}")).exits(0);
    server.push_application_commit("main");
    site.run("redeploy hello.test").exits(0);
    assert_eq!((server.live_commit("hello.test"), server.deployments("hello.test")), (head[..7].into(), 5));
}

fn a_freeze_refuses_them_and_nothing_is_kept_for_later(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let _agent = site.settled(&greeting("hi"), "apply: auto, follow: false");
    let freeze = server.post("/deploy-freezes", json!({ "reason": "holiday" }));
    server.take_writes();
    for verb in ["restart", "redeploy"] {
        site.run(&format!("{verb} hello.test")).exits(1).says("frozen: holiday");
        assert_eq!(commands(&site, verb), [Value::Null; 0]);
    }
    server.call("DELETE", &format!("/deploy-freezes/{}", freeze["id"]), Value::Null);
    assert!(writes_after_sync(&site).iter().all(|write| write.contains("deploy-freezes")));
}

fn a_restart_that_breaks_the_application_fails(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let commit = site.repository.commit(&hello("health: {timeout: 5}"));
    site.configure("apply: auto, rollback: true, verify: {for: 1s}");
    let agent = site.start();
    agent.await_live(&commit);
    server.set_variable("EXIT_AFTER", "0");
    server.take_writes();

    site.run("restart hello.test").exits(1);
    agent.await_status(json!({ "state": "failed", "live": false, "broken": [{ "recovery": "not_tried" }] }));
    assert_eq!(server.take_writes(), [RESTART]);
}

fn a_killed_agent_redeploys_once(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    server.take_writes();
    server.hold_jobs(true);
    let mut person = in_background(&site, "redeploy hello.test");
    until(|| agent.events("following a job"), |events| !events.is_empty());
    drop(agent);
    assert!(!person.wait().unwrap().success());

    let agent = site.start();
    server.hold_jobs(false);
    until(|| agent.events("verified"), |events| !events.is_empty());
    assert_eq!(writes_after_sync(&site), [DEPLOY]);
    assert_eq!(commands(&site, "redeploy").len(), 1);
}

#[test]
fn nothing_is_live_before_the_verdict_and_no_window_holds_it() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let closed = "windows: {timezone: UTC, deny: [{from: 2000-01-01, to: 2999-01-01}]}";
    let agent = site.settled(&greeting("hi"), &format!("apply: auto, verify: {{for: 1h}}, {closed}"));
    server.take_writes();
    let mut person = in_background(&site, "restart hello.test");
    agent.await_status(json!({ "state": "applying", "live": false, "verifying": ["hello.test"] }));
    assert_eq!((server.take_writes(), person.try_wait().unwrap()), (vec![RESTART.to_owned()], None));
    drop(agent);
    person.wait().unwrap();
}

#[test]
fn an_invalid_commit_or_a_lost_repository_keeps_nobody_from_restarting() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    agent.push("nonsense: 1");
    agent.await_status(json!({ "state": "failed" }));
    server.set_variable("GREETING", "a fix");
    server.take_writes();
    site.run("restart hello.test").exits(0);
    assert_has(&agent.status_of("main"), json!({ "state": "failed", "live": false }));

    std::fs::rename(site.path("infra"), site.path("moved")).unwrap();
    agent.announce();
    agent.await_status(json!({ "state": "unknown" }));
    site.run("restart hello.test").exits(0);
    assert_eq!(server.take_writes(), [RESTART, RESTART]);
    assert_eq!(agent.events("verified").len(), 2);
    server.await_answer("hello.test", "a fix");
}

#[test]
fn only_an_idle_application_of_a_target_that_applies_is_started() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let both = format!("{}  - {{domain: site.test, {SITE}}}\n", greeting("hi"));
    site.repository.write("other.yaml", "version: 1\ncron: [{name: other, command: /bin/true}]");
    let commit = site.repository.commit(&both);
    let others = [("other", "apply: auto, path: other.yaml"), ("reader", "apply: never")];
    site.configure_targets(&[("main", "apply: auto"), others[0], others[1]], "");
    let agent = site.start();
    agent.await_live(&commit);
    agent.await_target("other", json!({ "state": "in_sync" }));
    let refuses = |line: &str, why: &str| {
        server.take_writes();
        site.run(line).exits(1).says(why);
        assert_eq!(server.take_writes(), NOTHING);
    };

    refuses("restart reader hello.test", "only reports");
    refuses("restart other hello.test", "has no application");
    refuses("restart main helo.test", "did you mean");
    refuses("restart main site.test", "static site");
    site.repository.write("other.yaml", &format!("version: 1\n{}", greeting("theirs")));
    agent.push(&both);
    agent.await_target("other", json!({ "waiting": [{ "reason": "conflict" }] }));
    refuses("restart other hello.test", "the target main owns hello.test");

    server.hold_jobs(true);
    server.try_call("POST", "/apps/hello.test/deploy", &json!({ "force": true })).unwrap();
    refuses("restart main hello.test", "is running on it");
    server.hold_jobs(false);
    server.await_idle();
    server.post("/apps/hello.test/rollout/pause", json!({ "reason": "migrating" }));
    refuses("redeploy main hello.test", "paused in Noust (migrating)");
}

#[test]
fn a_quarantined_application_is_verified_anew_and_stays_at_its_earlier_version() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&hello("health: {timeout: 5}, env: {GREETING: good}"), "apply: auto, rollback: true");
    agent.push(&hello("health: {timeout: 5}, env: {GREETING: bad, EXIT_AFTER: '0'}"));
    let rolled_back = json!({ "state": "failed", "broken": [{ "recovery": "rolled_back" }] });
    agent.await_status(rolled_back.clone());
    let verdicts = agent.events("verified").len();
    server.take_writes();

    site.run("restart hello.test").exits(0).says("applied ");
    assert_has(&agent.status_of("main"), rolled_back);
    assert_eq!((server.take_writes(), agent.events("verified").len()), (vec![RESTART.to_owned()], verdicts + 1));
    assert_eq!(server.visit("hello.test").1, "good");
}

#[test]
fn a_restart_that_fails_is_not_the_fault_of_a_commit_that_waits() {
    for keys in ["apply: approve", "apply: approve, rollback: true"] {
        let server = Server::simulated();
        let site = Site::new(&server);
        let agent = site.settled(&greeting("hi"), keys);
        let live = agent.status_of("main")["applied"]["id"].take();
        await_plan(&agent, &agent.push(&greeting("new")));
        server.set_variable("EXIT_AFTER", "0");
        site.run("restart hello.test").exits(1);
        assert_has(&agent.status_of("main")["broken"], json!([{ "commit": live, "recovery": "not_tried" }]));
    }
}

#[test]
fn a_retired_application_stays_off() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let cron = "cron: [{name: stays, command: /bin/true}]\n";
    let both = format!("{cron}{}", greeting("hi"));
    let agent = site.settled(&both, "apply: auto, prune: approve");
    site.run(&format!("approve {}", await_plan(&agent, &agent.push(cron)))).exits(0);
    server.take_writes();
    site.run("restart hello.test").exits(1).says("does not name it");

    site.run("suspend").exits(0);
    agent.await_status(json!({ "planned": { "id": agent.push(&both) } }));
    site.run("restart hello.test").exits(1).says("it is retired");
    site.run("redeploy hello.test").exits(1).says("it is retired");
    assert_eq!(server.take_writes(), NOTHING);
}

#[test]
fn a_restart_waits_for_the_target_that_is_writing() {
    let server = Server::simulated();
    let proxy = Proxy::to(&server.url);
    let site = Site { url: proxy.url.clone(), ..Site::new(&server) };
    site.repository.write("other.yaml", "version: 1\n");
    let commit = site.repository.commit(&greeting("hi"));
    site.configure_targets(&[("main", "apply: auto"), ("other", "apply: auto, path: other.yaml")], "");
    let agent = site.start();
    agent.await_live(&commit);
    server.take_writes();

    site.repository.write("other.yaml", "version: 1\ncron: [{name: other, command: /bin/true}]");
    proxy.stall_write(|| agent.push(&greeting("hi")));
    let mut person = in_background(&site, "restart main hello.test");
    agent.await_waiting("another_target");
    assert_eq!(server.take_writes(), NOTHING);
    proxy.release();
    assert!(person.wait().unwrap().success());
    assert_eq!(server.take_writes().last().unwrap(), RESTART);
}
