//! What holds a plan, and what lets it go.

use crate::rig::*;

on_both!(a_pin_goes_back_and_deletes_nothing, the_servers_own_holds_are_waited_out);
on_both!(
    confirming:
    an_approval_applies_exactly_the_plan_that_was_read,
    a_suspension_holds_its_own_part_survives_a_restart_and_can_expire,
    ignored_fields_are_neither_drift_nor_written,
);

fn an_approval_applies_exactly_the_plan_that_was_read(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    site.write("secrets/key", "one");
    let manifest = hello(&format!(
        "env: {{GREETING: approved, API_KEY: {{from_file: '{}'}}}}",
        site.path("secrets/key").display()
    ));
    let agent = site.settled(&greeting("hi"), "apply: approve, follow: false, secrets: {files: [secrets]}");
    agent.push(&manifest);
    let digest = || agent.await_waiting("approval")["approval"]["digest"].as_str().unwrap().to_owned();
    site.run("status").exits(0);

    let changes: [&dyn Fn(); 3] = [
        &|| drop(site.repository.commit(&manifest.replace("API_KEY", "OTHER: added, API_KEY"))),
        &|| server.set_variable("GREETING", "by hand"),
        &|| site.write("secrets/key", MARKER),
    ];
    for change in changes {
        let read = digest();
        change();
        assert_has(
            &site.run(&format!("approve main {read} --json")).exits(1).json(),
            json!({ "error": "plan_changed" }),
        );
        assert_ne!(digest(), read);
    }
    assert_eq!(server.variables("hello.test")["API_KEY"], Value::Null);

    let read = digest();
    site.run("status").exits(0).says(&format!("noust-agent approve main {read}"));
    site.run(&format!("approve {read}")).exits(0).says("applied    app.restart hello.test");
    server.await_answer("hello.test", "approved");
    site.run(&format!("approve {read}")).exits(1);
}

fn the_servers_own_holds_are_waited_out(backend: Backend) {
    let server = Server::start(backend);
    server.enable_approvals();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto, retry: 200ms");
    let freeze = server.post("/deploy-freezes", json!({ "reason": "the sale", "hours": 2 }));
    let commit = agent.push(&greeting("thawed"));
    assert!(agent.await_waiting("freeze")["waiting"][0]["until"].is_string());
    server.call("DELETE", &format!("/deploy-freezes/{}", freeze["id"]), Value::Null);
    agent.await_live(&commit);

    let commit = agent.push("cron: [{name: job, command: /bin/true}]");
    assert!(agent.await_waiting("four_eyes")["reason"].as_str().unwrap().contains("request 1"));
    server.decide(1, true);
    agent.await_live(&commit);

    agent.push("cron: [{name: job, command: /bin/false}]");
    agent.await_waiting("four_eyes");
    server.decide(2, false);
    agent.await_status(json!({ "state": "blocked" }));
    site.run("sync --wait").exits(2).says("request 2 was rejected");
    assert_eq!(each(&server.get("/approvals")["approvals"], "state"), ["rejected", "executed"]);
}

#[test]
fn a_second_approval_is_refused_while_the_first_is_applied() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", "apply: approve");
    agent.push(&format!("applications: [{{domain: new.test, {SITE}}}]"));
    let digest = agent.await_waiting("approval")["approval"]["digest"].as_str().unwrap().to_owned();
    server.hold_jobs(true);
    let mut first = site
        .command(&format!("approve {digest} --config config.yaml"))
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    agent.await_status(json!({ "state": "applying" }));
    assert_has(&site.run(&format!("approve {digest} --json")).exits(1).json(), json!({ "error": "apply_running" }));
    server.hold_jobs(false);
    assert!(first.wait().unwrap().success());
}

#[test]
fn what_is_outside_the_fence_waits_and_the_rest_is_applied() {
    let manifest = format!(
        "{}  - {{domain: new.test, {SITE}, domains: [www.new.test]}}\ncron: [{{name: job, command: x, app: hello.test}}]",
        greeting("new")
    );
    for (fence, waiting) in [
        ("domains: ['hello.*']", "app.create app.domain"),
        ("kinds: [app.env, app.domain, cron.set]", "app.create app.domain"),
        ("commands: false", "app.create app.domain cron.set"),
        ("nodes: [web-*]", "app.create app.domain app.env cron.set"),
        ("max_changes: 3, nodes: [.]", "app.create app.domain app.env cron.set"),
    ] {
        let server = Server::simulated();
        let site = Site::new(&server);
        let agent = site.settled("", &format!("apply: auto, fence: {{{fence}}}"));
        let commit = agent.push(&manifest);
        let approval = agent.await_status(json!({ "state": "waiting" }))["approval"].take();
        assert_eq!(each(&approval["actions"], "kind").join(" "), waiting, "{fence}");
        assert_eq!(server.visit("hello.test").1, if waiting.contains("app.env") { "hi" } else { "new" });
        site.run(&format!("approve {}", approval["digest"].as_str().unwrap())).exits(0);
        agent.await_live(&commit);
    }
}

#[test]
fn a_closed_window_holds_changes_and_says_until_when() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let (from, to) = (
        chrono::Utc::now().date_naive() - chrono::Days::new(2),
        chrono::Utc::now().date_naive() + chrono::Days::new(2),
    );
    let agent = site.settled(
        &greeting("hi"),
        &format!("apply: auto, windows: {{timezone: Asia/Tokyo, deny: [{{from: {from}, to: {to}}}]}}"),
    );
    let commit = agent.push(&greeting("new"));
    assert_eq!(agent.await_waiting("window")["waiting"][0]["until"], format!("{to}T15:00:00Z"));
    assert_eq!(server.variables("hello.test")["GREETING"], "hi");
    site.configure("apply: auto, windows: {timezone: UTC, allow: [{from: '00:00', to: '24:00'}]}");
    agent.await_live(&commit);
}

fn a_suspension_holds_its_own_part_survives_a_restart_and_can_expire(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    site.run("suspend --app helo.test").exits(1).says("did you mean `hello.test`");
    site.run("suspend --app hello.test --reason incident").exits(0);
    drop(agent);

    let agent = site.start();
    let commit = agent.push(&format!(
        "{}cron: [{{name: own, command: /bin/true, app: hello.test}}, {{name: free, command: /bin/true}}]",
        greeting("new")
    ));
    let status = agent.await_status(json!({ "state": "waiting", "fetched": { "id": commit }, "suspensions": [{ "application": "hello.test", "reason": "incident" }] }));
    assert!(status["reason"].as_str().unwrap().starts_with("hello.test is suspended by operator"), "{status}");
    assert_eq!(each(&server.get("/cron")["jobs"], "name"), ["free"]);
    site.run("resume").exits(0).says("Still suspended: hello.test");
    site.run("suspend --app hello.test --for 200ms").exits(0);
    assert_has(&agent.await_live(&commit), json!({ "suspensions": [] }));
}

#[test]
fn a_suspension_or_a_freeze_stops_an_apply_that_is_under_way() {
    for by_freeze in [false, true] {
        let server = Server::simulated();
        let site = Site::new(&server);
        let agent = site.settled("", "apply: auto");
        server.hold_jobs(true);
        agent.push(&format!("{}  - {{domain: new.test, {SITE}}}", greeting("new")));
        until(|| agent.events("following a job"), |events| !events.is_empty());
        if by_freeze {
            drop(server.post("/deploy-freezes", json!({ "reason": "now" })))
        } else {
            drop(site.run("suspend").exits(0))
        }
        server.hold_jobs(false);
        agent.await_waiting(if by_freeze { "freeze" } else { "suspended" });
        assert_eq!(server.variables("hello.test")["GREETING"], "hi");
    }
}

#[test]
fn a_long_apply_never_writes_back_what_it_read_before_a_job() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", "apply: auto, follow: false");
    server.hold_jobs(true);
    let commit = agent.push(&format!("{}  - {{domain: new.test, {SITE}}}", hello("limits: {tasks_max: 64}")));
    until(|| agent.events("following a job"), |events| !events.is_empty());
    server.call("PATCH", "/apps/hello.test/limits", json!({ "memory_max_mb": 512 }));
    server.hold_jobs(false);
    agent.await_live(&commit);
    assert_has(&server.get("/apps/hello.test"), json!({ "memory_max_mb": 512, "tasks_max": 64 }));
}

fn a_pin_goes_back_and_deletes_nothing(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let earlier = site.repository.commit(&greeting("earlier"));
    let agent = site.settled(&hello("env: {GREETING: later, ADDED: x}"), "apply: auto");
    site.repository.git("switch -qc unreviewed");
    let unreviewed = site.repository.commit(&greeting("unreviewed"));
    site.repository.git("switch -q main");
    site.run(&format!("pin {unreviewed}")).exits(1).says("not in the accepted history");

    site.run(&format!("pin main {}", &earlier[..7])).exits(0).says("by default it stays");
    let newest = agent.push(&greeting("newest"));
    agent.await_status(json!({ "state": "waiting", "waiting": [{ "reason": "pinned" }], "fetched": { "id": newest }, "applied": { "id": earlier } }));
    assert_has(&server.variables("hello.test"), json!({ "GREETING": "earlier", "ADDED": "x" }));
    server.set_variable("GREETING", "by hand");
    until(|| server.variables("hello.test")["GREETING"].take(), |greeting| greeting == "earlier");
    site.run("unpin").exits(0);
    agent.await_live(&newest);
}

#[test]
fn a_pin_that_comes_during_a_pass_stops_the_commit_that_it_read() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let earlier = site.repository.commit(&greeting("hi"));
    let agent = site.settled(&greeting("hi"), "apply: auto, follow: false");
    server.simulator().inject(Fault::new(Effect::RateLimited { retry_after_secs: 3 }).path("/cron/preview"));
    server.take_writes();
    agent.push(&hello("backups: {schedule: weekly}"));
    until(|| server.simulator().requests(), |requests| requests.iter().any(|request| request.status == 429));
    site.run(&format!("pin {earlier}")).exits(0);
    agent.await_status(json!({ "applied": { "id": earlier } }));
    assert_eq!(server.take_writes(), [""; 0]);
}

fn ignored_fields_are_neither_drift_nor_written(backend: Backend) {
    let server = Server::start(backend);
    server.set_variable("FEATURE_A", "theirs");
    server.call("PATCH", "/apps/hello.test/limits", json!({ "memory_max_mb": 512 }));
    server.post("/cron", json!({ "name": "job", "command": "/bin/false" }));
    server.post("/cron/job/disable", Value::Null);
    let site = Site::new(&server);
    let manifest = hello("env: {FEATURE_A: ours, GREETING: new}, limits: {memory_max_mb: 128, tasks_max: 64}")
        + "cron: [{name: job, command: /bin/true, enabled: true}]";
    site.settled(&manifest, "apply: auto, ignore: [{application: '*.test', fields: [env.FEATURE_*, limits.memory_max_mb]}, {cron: job, fields: [enabled]}]");
    assert_has(&server.variables("hello.test"), json!({ "FEATURE_A": "theirs", "GREETING": "new" }));
    assert_has(&server.get("/apps/hello.test"), json!({ "memory_max_mb": 512, "tasks_max": 64 }));
    assert_has(&server.get("/cron")["jobs"], json!([{ "command": "/bin/true", "enabled": false }]));
}

#[test]
fn commands_say_what_they_did_not_do() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("first"), "apply: auto");
    let first = site.repository.git("rev-parse HEAD");
    agent.await_live(&agent.push(&greeting("second")));
    site.run("suspend --for 2").exits(1).says("give it a unit");
    site.run("unpin").exits(0).says("main was not pinned");
    site.run(&format!("pin {first}")).exits(0);
    site.run("resume").exits(0).says("main was not suspended").says("Still pinned");
    site.run("sync --wait").exits(2).says("the target is at its pin");

    site.configure("apply: off");
    until(|| agent.get("/"), |page| page.contains("The configuration file was refused"));
    Output::of(&mut site.command("status --state-dir state"), &[]).exits(0).says("targets.main.apply: must be one of");
}
