//! Configured is not live, and live is not healthy.

use crate::rig::*;

on_both!(
    one_restart_comes_last_and_never_starts_what_was_stopped,
    a_changed_branch_is_deployed_or_said_not_to_be_live,
    a_static_site_is_rebuilt_from_its_live_commit,
    what_is_unhealthy_is_noted_and_not_changed,
);

fn one_restart_comes_last_and_never_starts_what_was_stopped(backend: Backend) {
    let server = Server::start(backend);
    server.set_variable("GREETING", "drifted");
    let with_database = |text: &str| {
        Manifest::new(
            &server,
            &hello(&format!("env: {{GREETING: {text}}}, databases: [{{engine: pg}}], limits: {{tasks_max: 99}}")),
        )
    };

    let saved = with_database("saved");
    assert_has(&saved.converges(""), json!({ "restart": ["hello.test"], "activations": [] }));
    assert_eq!(server.visit("hello.test").1, "hi");
    saved.plan("--check --live").exits(0).says("not live until a restart").says("GREETING").says("limits.tasks_max");
    saved.plan("--strict --live").exits(2);
    assert_has(&saved.converges("--restart"), json!({ "activations": [] }));

    let live = with_database("live");
    assert_has(
        &live.converges("--restart"),
        json!({ "activations": [{ "kind": "app.restart", "status": "applied" }] }),
    );
    server.await_answer("hello.test", "live");
    live.plan("--strict --live").exits(0);

    server.post("/apps/hello.test/stop", Value::Null);
    let stopped = Manifest::new(&server, &hello("env: {GREETING: later}, branch: next"));
    assert_has(&stopped.converges("--restart --deploy"), json!({ "activations": [] }));
    assert_eq!(server.get("/apps/hello.test")["status"], "stopped");
    stopped.plan("--strict").exits(2).says("hello.test: is stopped");
}

fn a_changed_branch_is_deployed_or_said_not_to_be_live(backend: Backend) {
    let server = Server::start(backend);
    let branch =
        |name: &str| Manifest::new(&server, &hello(&format!("branch: {name}, source: 'git://127.0.0.1/hello'")));
    let built = || server.get("/deployments?domain=hello.test&limit=1")["items"][0]["git_branch"].take();

    branch("main").plan("--strict --live").exits(0);
    branch("broken").apply("--restart").exits(0).says("follows broken, and serves main");

    // The server now remembers for a while that there is nothing new.
    server.call("PATCH", "/apps/hello.test/branch", json!({ "branch": "main" }));
    server.post("/apps/hello.test/deploy", json!({}));
    assert_has(
        &branch("next").converges("--deploy"),
        json!({ "activations": [{ "kind": "app.deploy", "status": "applied" }] }),
    );
    assert_eq!((built(), server.deployments("hello.test")), ("next".into(), 2));

    server.call("PATCH", "/apps/hello.test/health", json!({ "timeout": 5 }));
    branch("broken").apply("--deploy").exits(1).says("failed     app.deploy hello.test");
    server.await_answer("hello.test", "hi");
    let notes = branch("broken").plan("--live").exits(0).says("last deployment").says("serves next");
    assert!(!notes.stdout.contains("does not answer"), "{notes:?}");
}

fn a_static_site_is_rebuilt_from_its_live_commit(backend: Backend) {
    let server = Server::empty(backend);
    let site =
        |fields: &str| Manifest::new(&server, &format!("applications: [{{domain: site.test, {SITE}, {fields}}}]"));
    let report = site("env: {A: one}, limits: {tasks_max: 64}").converges("--restart");
    assert_has(
        &report,
        json!({ "outcomes": [{ "kind": "app.create" }, { "kind": "app.env" }], "activations": [{ "kind": "app.rebuild", "status": "applied" }] }),
    );
    assert_eq!(server.variables("site.test")["A"], "one");

    let commits = || each(&server.get("/deployments?domain=site.test")["items"], "git_commit");
    server.call("PATCH", "/apps/site.test/branch", json!({ "branch": "next" }));
    site("env: {A: two}").converges("--restart");
    assert_eq!(commits(), vec![commits()[2].clone(); 3]);
    assert_eq!(server.get("/apps/site.test/releases")["items"].as_array().unwrap().len(), 3, "a build was used again");

    site("limits: {tasks_max: 99}").is_blocked("a static site has no process");
    site("health: {path: /up}").is_blocked("refuses `health`");
}

fn what_is_unhealthy_is_noted_and_not_changed(backend: Backend) {
    let server = Server::start(backend);
    server.post("/apps/hello.test/domains", json!({ "domain": "extra.test", "kind": "alias" }));
    server.post("/apps/hello.test/domains", json!({ "domain": "www.hello.test", "kind": "alias" }));
    server.post("/cron", json!({ "name": "other", "command": "/bin/true" }));
    server.post("/teams/acme/projects", json!({ "name": "Renamed", "slug": "web" }));
    server.set_variable("EXTRA", "1");
    server.push_application_commit("main");
    server.remove_site_link("hello.test");

    let text = "projects: [{team: acme, project: web, name: Web}]\napplications: [{domain: hello.test, env: {GREETING: hi}, domains: [www.hello.test]}]";
    let manifest = Manifest::new(&server, text);
    let plan = manifest
        .plan("--check --live --json")
        .exits(0)
        .says("not enabled in the web server")
        .says("has no certificate")
        .says("is called");
    assert_has(
        &plan.says("variables EXTRA").says("domains extra.test").json(),
        json!({ "empty": true, "unmanaged": ["cron:other"] }),
    );
    manifest.plan("--strict").exits(2);
    assert_eq!(server.deployments("hello.test"), 1);
}
