//! A drift's entry follows the server, and names who changed it.

use super::*;

on_both!(a_healed_drift_names_its_actor_and_the_heal_names_no_commit);

/// Someone with a token of their own.
struct Person<'a> {
    server: &'a Server,
    token: String,
}

impl<'a> Person<'a> {
    fn at(server: &'a Server) -> Self {
        Self { server, token: server.issue(TokenKind::Admin) }
    }

    fn call(&self, method: &str, route: &str, body: Value) -> Value {
        let request = http().request(method.parse().unwrap(), format!("{}/api{route}", self.server.url));
        let request = if body.is_null() { request } else { request.json(&body) };
        request.bearer_auth(&self.token).send().unwrap().error_for_status().unwrap().json().unwrap()
    }

    /// As the audit log has it.
    fn name(&self) -> String {
        self.call("GET", "/auth/verify", Value::Null)["session_id"].as_str().unwrap().into()
    }

    fn greet(&self, text: &str) {
        self.call("PATCH", "/apps/hello.test/env", json!({ "set": { "GREETING": text } }));
    }

    fn limit(&self, tasks: u32) {
        self.call("PATCH", "/apps/hello.test/limits", json!({ "tasks_max": tasks }));
    }
}

fn a_healed_drift_names_its_actor_and_the_heal_names_no_commit(backend: Backend) {
    let server = Server::start(backend);
    let (site, grace) = (Site::new(&server), Person::at(&server));
    let agent = site.settled(&greeting("from git"), "apply: auto");

    grace.greet(MARKER);

    await_drifts(&site, json!([{ "kind": "app.env", "healed": true, "changed_by": [grace.name()] }]));
    agent.await_status(json!({ "state": "in_sync" }));
    assert_eq!(each(&deeds(&site, ""), "deed"), ["heal", "commit"]);
    site.run("history").says(&format!("change GREETING (changed by {}; healed ", grace.name())).says("heal: ");
    if let Some(lab) = server.lab() {
        lab.shell("noust env set hello.test GREETING=shell");
        let is_named = |drifts: &Value| drifts[0]["changed_by"][0].as_str().is_some_and(|name| name.contains("root"));
        until(|| entries(&site, "drift", ""), is_named);
    }
}

#[test]
fn an_open_drift_shows_its_newest_value_and_gains_each_actor_across_a_restart() {
    let server = Server::simulated();
    let (site, ada, grace) = (Site::new(&server), Person::at(&server), Person::at(&server));
    let agent = site.settled(&hello("limits: {tasks_max: 99}"), "apply: auto, heal: false");

    ada.limit(50);
    let first = await_drifts(&site, json!([{ "summary": "limits.tasks_max: 50 → 99", "changed_by": [ada.name()] }]));
    drop(agent);
    grace.limit(60);
    let _agent = site.start();

    let (at, actors) = (&first[0]["at"], [grace.name(), ada.name()]);
    let open = json!([{ "at": at, "summary": "limits.tasks_max: 60 → 99", "changed_by": actors, "ended_at": null }]);
    await_drifts(&site, open);
    ada.limit(99);
    let ended = until(|| entries(&site, "drift", ""), |drifts| drifts[0]["ended_at"].is_string());
    assert_has(&ended, json!([{ "at": at, "healed": false, "changed_by": actors }]));
}

#[test]
fn a_hidden_value_that_changes_again_gains_its_actor_and_another_drift_has_only_its_own() {
    let server = Server::simulated();
    let (site, ada, grace) = (Site::new(&server), Person::at(&server), Person::at(&server));
    let _agent = site.settled(&hello("env: {GREETING: hi}, limits: {tasks_max: 99}"), "apply: auto, heal: false");

    ada.greet("one");
    await_drifts(&site, json!([{ "changed_by": [ada.name()] }]));
    grace.greet(MARKER);
    await_drifts(&site, json!([{ "changed_by": [grace.name(), ada.name()] }]));
    ada.limit(50);

    await_drifts(&site, json!([{ "kind": "app.limits", "changed_by": [ada.name()] }, { "kind": "app.env" }]));
}

#[test]
fn a_single_run_names_the_actor_before_it_ends_and_never_its_own_earlier_writes() {
    let server = Server::simulated();
    let (site, grace) = (Site::new(&server), Person::at(&server));
    let agent = site.settled(&greeting("hi"), "apply: auto");
    agent.await_live(&agent.push(&greeting("later")));
    drop(agent);

    grace.greet("by hand");
    site.run("run --once").exits(0);

    let _agent = site.start();
    assert_has(&await_drifts(&site, json!([{ "healed": true }])), json!([{ "changed_by": [grace.name()] }]));
}

#[test]
fn an_audit_log_that_hangs_costs_only_the_name() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto, follow: false");
    server.simulator().inject(Fault::new(Effect::Hang).path("/audit").always());
    let has_asked = || server.simulator().take_requests().iter().any(|request| request.path.contains("/audit"));

    server.set_variable("GREETING", "by hand");
    site.run("sync --wait").exits(0);
    until(has_asked, |has_asked| *has_asked);
    agent.await_live(&agent.push(&greeting("next")));

    await_drifts(&site, json!([{ "healed": true, "changed_by": [] }]));
}

#[test]
fn what_takes_several_changes_to_undo_is_one_drift() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent =
        site.settled(&hello("domains: [a.hello.test, b.hello.test]"), "apply: auto, heal: false, follow: false");

    for alias in ["a", "b"] {
        server.call("DELETE", &format!("/apps/hello.test/domains/{alias}.hello.test"), Value::Null);
    }
    for _ in 0..2 {
        site.run("sync --wait");
    }

    agent.await_status(json!({ "state": "drifted" }));
    let summary = await_drifts(&site, json!([{ "kind": "app.domain", "ended_at": null }]))[0]["summary"].to_string();
    assert!(summary.contains("a.hello.test") && summary.contains("b.hello.test"), "{summary}");
}
