//! An application that leaves git is switched off, and comes back as it was.

use super::reverting::settings;
use super::{ANCHOR, PRUNES, await_doubt, jobs, orphans};
use crate::rig::*;

on_both!(
    a_retired_application_stays_off_across_a_reboot_and_returns_as_it_was,
    one_that_does_not_answer_is_stopped_and_not_called_retired,
    replicas_and_an_earlier_pause_come_back,
);

/// All that a retirement switches.
fn switches(server: &Server, domain: &str) -> Value {
    let part = |name: &str| server.get(&format!("/apps/{domain}{name}"));
    let workers = part("/processes")["processes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["instances"].clone())
        .collect::<Value>();
    json!({
        "own": (["status", "enabled", "zero_downtime"].map(|key| part("")[key].clone())),
        "pause": part("/rollout")["paused"]["reason"],
        "workers": workers,
        "replicas": part("/replicas")["copies"],
        "jobs": jobs(server),
    })
}

fn await_retired(agent: &Agent, commit: &str, domain: &str) {
    agent.await_status(json!({ "live": true, "applied": { "id": commit }, "plan": { "retired": [domain] } }));
}

/// `hello.test` was there before git named it.
pub fn retire_hello(site: &Site, agent: &Agent) {
    let commit = agent.push(ANCHOR);
    site.run(&format!("approve {}", await_doubt(agent, "main", &commit, "it was there before git named it"))).exits(0);
}

fn a_retired_application_stays_off_across_a_reboot_and_returns_as_it_was(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let shop = format!(
        "applications: [{{domain: shop.test, {HELLO}, env: {{GREETING: shop}}, databases: [{{engine: pg}}], \
         backups: {{schedule: daily}}}}]\n{}",
        ANCHOR.replace("]", ", {name: own, app: shop.test, command: /bin/true}]")
    );
    let agent = site.settled(&shop, PRUNES);
    server.call("PUT", "/apps/shop.test/processes/queue", json!({ "command": "/bin/sleep 1000", "instances": 2 }));
    for name in ["hand", "hand-off"] {
        server.post("/cron", json!({ "name": name, "command": "/bin/true", "app_domain": "shop.test" }));
    }
    server.post("/cron/hand-off/disable", Value::Null);
    let (before, variables, neighbour) =
        (switches(&server, "shop.test"), server.variables("shop.test"), settings(&server));

    let commit = agent.push(ANCHOR);
    await_retired(&agent, &commit, "shop.test");
    site.run("status").says("retired    shop.test");
    drop(agent);
    server.reboot();
    server.await_answer("hello.test", "hi");
    let off = json!({ "anchor": true, "hand": false, "hand-off": false });
    assert_has(&switches(&server, "shop.test"), json!({ "own": ["stopped", false, false], "workers": [0] }));
    assert_eq!((server.visit("shop.test").0, jobs(&server)), (502, off));
    assert_eq!(server.try_call("POST", "/apps/shop.test/deploy", &json!({})).unwrap().1["error"], "deploys_paused");
    server.lab().into_iter().for_each(|lab| assert_eq!(lab.shell("pgrep -c -u noust-app-shop-test || true"), "0"));
    assert_eq!(settings(&server)["backups"], neighbour["backups"]);

    // The record is on the server, so the return does not need the agent's state.
    std::fs::remove_dir_all(site.path("state")).unwrap();
    let (commit, agent) = (site.repository.commit(&shop), site.start());
    agent.await_status(json!({ "live": true, "applied": { "id": commit }, "plan": { "retired": [] } }));
    server.await_answer("shop.test", "shop");
    assert_eq!((switches(&server, "shop.test"), server.variables("shop.test")), (before, variables));
    assert_eq!((settings(&server), server.deployments("shop.test")), (neighbour, 1));
}

fn one_that_does_not_answer_is_stopped_and_not_called_retired(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&hello(""), PRUNES);
    server.restart_with("STATUS", "500");
    until(|| server.visit("hello.test").0, |status| *status == 500);
    retire_hello(&site, &agent);
    let status = agent.await_status(json!({ "state": "in_sync", "plan": { "retired": [] } }));
    assert!(orphans(&status)[0].contains("would start with the server"), "{status:#}");
    assert_has(&switches(&server, "hello.test"), json!({ "own": ["stopped", true, true] }));
}

fn replicas_and_an_earlier_pause_come_back(backend: Backend) {
    let server = Server::start(backend);
    server.call("PUT", "/apps/hello.test/zero-downtime", json!({ "enabled": false }));
    server.call("PUT", "/apps/hello.test/replicas", json!({ "copies": 2 }));
    server.post("/apps/hello.test/rollout/pause", json!({ "reason": "incident" }));
    let (before, site) = (switches(&server, "hello.test"), Site::new(&server));
    let agent = site.settled(&hello(""), PRUNES);
    retire_hello(&site, &agent);
    assert_has(&switches(&server, "hello.test"), json!({ "own": ["stopped", false, false], "replicas": 1 }));
    agent.await_status(json!({ "live": true, "applied": { "id": agent.push(&hello("")) } }));
    assert_eq!(switches(&server, "hello.test"), before);
}

#[test]
fn a_static_site_is_only_reported_and_a_retired_application_that_is_started_is_left_to_a_person() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let both = format!("applications: [{{domain: shop.test, {HELLO}}}, {{domain: site.test, {SITE}}}]\n{ANCHOR}");
    let agent = site.settled(&both, PRUNES);
    let commit = agent.push(ANCHOR);
    await_retired(&agent, &commit, "shop.test");
    assert!(
        orphans(&agent.status_of("main"))[0]
            .starts_with("site.test: is no longer in git: an application of the type static")
    );

    server.post("/apps/shop.test/start", Value::Null);
    await_doubt(&agent, "main", &commit, "changed on the server");
    site.run("release shop.test").exits(0);
    agent.await_status(
        json!({ "state": "in_sync", "plan": { "retired": [], "unmanaged": ["hello.test", "shop.test"] } }),
    );
    assert_eq!(server.get("/apps/shop.test")["status"], "running");
}

#[test]
fn an_application_stays_up_until_its_successor_is_there() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let named = |domain: &str, branch: &str| format!("applications: [{{domain: {domain}, {HELLO}, branch: {branch}}}]");
    let agent = site.settled(&named("old.test", "main"), &format!("{PRUNES}, keep_going: true"));
    for (branch, state) in [("missing", "blocked"), ("broken", "failed")] {
        agent.await_status(json!({ "planned": { "id": agent.push(&named("new.test", branch)) }, "state": state }));
        assert_eq!(server.get("/apps/old.test")["status"], "running");
    }
    await_retired(&agent, &agent.push(&named("new.test", "main")), "old.test");
}

#[test]
fn a_retired_application_costs_a_quiet_daemon_no_request() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), PRUNES);
    retire_hello(&site, &agent);
    site.run("sync --wait").exits(0);
    server.simulator().take_requests();
    site.run("sync --wait").exits(0);
    let requests = server.simulator().take_requests();
    assert!(requests.iter().any(|request| request.path == "/api/apps"));
    assert!(!requests.iter().any(|request| request.path.contains("hello.test")), "{requests:#?}");
}
