//! Several targets side by side.

use crate::rig::*;

on_both!(
    confirming:
    two_targets_that_describe_one_resource_are_reported_and_do_not_fight,
    a_target_that_only_reports_sees_what_another_writes,
);

#[test]
fn production_takes_a_commit_once_staging_has_been_well_on_it() {
    let (production, staging) = (Server::simulated(), Server::simulated());
    let site = Site::new(&production);
    let configure = |span: &str| {
        site.configure_targets(
            &[
                ("main", &format!("apply: auto, after: {{target: staging, for: {span}}}")),
                ("staging", "apply: auto, server: second"),
            ],
            &site.second_server(&staging),
        );
    };
    configure("1h");
    let commit = site.repository.commit(&greeting("new"));
    let agent = site.start();
    agent.await_target("staging", json!({ "state": "in_sync" }));
    until(|| agent.await_waiting("after"), |status| status["waiting"][0]["until"].is_string());
    assert_eq!(production.visit("hello.test").1, "hi");
    configure("100ms");
    agent.await_live(&commit);

    staging.post("/apps/hello.test/stop", Value::Null);
    let commit = agent.push(&greeting("newer"));
    agent.await_target(
        "staging",
        json!({ "applied": { "id": commit }, "plan": { "notes": [{ "type": "unhealthy" }, { "type": "not_live" }] } }),
    );
    assert_has(&agent.await_waiting("after"), json!({ "waiting": [{ "until": null }] }));
    staging.post("/apps/hello.test/start", Value::Null);
    agent.await_live(&commit);
}

fn two_targets_that_describe_one_resource_are_reported_and_do_not_fight(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    site.repository.write("other.yaml", "version: 1\n");
    site.repository.commit(&greeting("hi"));
    site.configure_targets(&[("main", "apply: auto"), ("other", "apply: auto, path: other.yaml"), ("watcher", "")], "");
    let agent = site.start();
    agent.await_status(json!({ "state": "in_sync" }));

    site.repository
        .write("other.yaml", &format!("version: 1\n{}cron: [{{name: own, command: /bin/true}}]", greeting("theirs")));
    server.take_writes();
    agent.push(&greeting("hi"));
    agent.await_target("other", json!({ "state": "waiting", "waiting": [{ "reason": "conflict" }] }));
    agent.await_status(json!({ "state": "in_sync" }));
    assert_eq!(server.take_writes(), ["POST /api/cron"]);

    agent.push("");
    server.await_answer("hello.test", "theirs");
    agent.await_target("other", json!({ "state": "in_sync" }));
}

fn a_target_that_only_reports_sees_what_another_writes(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    site.repository.commit(&greeting("new"));
    site.configure_targets(&[("main", "apply: approve"), ("watcher", "")], "");
    let agent = site.start();
    agent.await_target("watcher", json!({ "state": "pending" }));
    site.run(&format!("approve main {}", agent.await_waiting("approval")["approval"]["digest"].as_str().unwrap()))
        .exits(0);
    agent.await_target("watcher", json!({ "state": "in_sync" }));
    site.run("suspend").exits(1).says("name one of the targets: main, watcher");
}

#[test]
fn a_stuck_target_never_delays_another() {
    let (server, stuck) = (Server::simulated(), Server::simulated());
    let site = Site::new(&server);
    stuck.simulator().inject(Fault::new(Effect::Hang).always());
    site.repository.commit(&greeting("hi"));
    site.configure_targets(
        &[("a-stuck", "apply: auto, server: second"), ("main", "apply: auto")],
        &site.second_server(&stuck),
    );
    let agent = site.start();
    agent.await_live(&agent.push(&greeting("new")));
    assert_has(&agent.status_of("a-stuck"), json!({ "state": "unknown", "problem": "starting" }));
}

#[test]
fn pruning_spares_another_targets_job_and_a_task_whose_successor_waits() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let jobs = || each(&server.get("/cron")["jobs"], "name");
    let task = |name: &str| {
        site.repository.write("d.yaml", &format!("tasks: [{{name: {name}, schedule: daily, command: /bin/true}}]"))
    };
    task("first");
    site.repository.write("other.yaml", "version: 1\ncron: [{name: theirs, app: hello.test, command: /bin/true}]");
    let commit = site.repository.commit(&hello("declaration: d.yaml"));
    let configure = |keys: &str| {
        site.configure_targets(
            &[("main", &format!("apply: auto, declarations: {{{keys}}}")), ("other", "apply: auto, path: other.yaml")],
            "",
        );
    };
    configure("commands: true");
    let agent = site.start();
    agent.await_live(&commit);
    agent.await_target("other", json!({ "state": "in_sync" }));

    configure("prune: true");
    agent.await_waiting("conflict");
    task("second");
    agent.push(&hello("declaration: d.yaml"));
    let waiting = until(|| agent.status_of("main"), |status| status["approval"].is_object());
    assert_eq!(jobs(), ["first", "theirs"]);
    site.run(&format!("approve main {}", waiting["approval"]["digest"].as_str().unwrap()));
    until(jobs, |names| *names == ["second", "theirs"]);
}

#[test]
fn targets_that_share_a_manifest_each_get_their_own_name_in_it() {
    let (first, second) = (Server::simulated(), Server::simulated());
    let site = Site::new(&first);
    site.configure_targets(
        &[("main", "apply: auto"), ("other", "apply: auto, server: second")],
        &site.second_server(&second),
    );
    site.repository.commit(&(greeting("'${context.target}'") + "vars: {}"));
    site.run("run --once").exits(0);
    assert_eq!([&first, &second].map(|server| server.visit("hello.test").1), ["main", "other"]);
}
