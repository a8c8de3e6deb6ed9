use crate::rig::*;

on_both!(
    a_new_application_gets_every_value_as_written,
    a_failed_deployment_stops_the_run_or_only_what_depends_on_it,
    a_running_job_is_left_alone_and_its_followers_wait,
    a_half_created_application_is_recognised,
);

fn a_new_application_gets_every_value_as_written(backend: Backend) {
    let server = Server::empty(backend);
    let env = r#"{NODE_ENV: production, GREETING: "two\nlines é $A #b", A: 1.10, B: 004, C: yes, D: '', E: ' x ', PEER: '{{peer:second.test/URL}}'}"#;
    let text = format!(
        "applications:\n- {{domain: first.test, source: 'git://127.0.0.1/hello.git', env: {env}}}\n- {{domain: second.test, {HELLO}, env: {{GREETING: second}}}}"
    );
    let manifest = Manifest::new(&server, &text);
    manifest.apply("--restart").exits(0).says("first.test: has no certificate").says("│");
    manifest.plan("--check").exits(0);
    assert_has(
        &server.variables("first.test"),
        json!({ "A": "1.10", "B": "004", "C": "yes", "D": "", "E": " x ", "PEER": "http://second.test" }),
    );
    server.await_answer("first.test", "two\nlines é $A #b");
    server.await_answer("second.test", "second");
    assert_ne!(server.get("/apps/first.test")["port"], server.get("/apps/second.test")["port"]);
}

fn a_failed_deployment_stops_the_run_or_only_what_depends_on_it(backend: Backend) {
    let server = Server::empty(backend);
    let broken = format!(
        "{{domain: bad.test, {HELLO}, branch: broken, health: {{timeout: 5}}, domains: [www.bad.test], env: {{KEY: {{from_env: SECRET}}}}}}"
    );
    let manifest = Manifest::new(
        &server,
        &format!(
            "applications: [{broken}]\ncron: [{{name: tied, command: /bin/true, app: bad.test}}, {{name: free, command: /bin/true}}]"
        ),
    );

    let stopped = manifest.apply("--json").exits(1).json();
    assert_eq!(each(&stopped["outcomes"], "status"), ["failed", "skipped", "skipped", "skipped"]);
    assert!(stopped["outcomes"][0]["message"].as_str().unwrap().contains("health check"), "{stopped}");
    assert_eq!(
        each(&manifest.apply("--json --keep-going").exits(1).json()["outcomes"], "status"),
        ["failed", "skipped", "skipped", "applied"]
    );
    assert_eq!(each(&server.get("/cron")["jobs"], "name"), ["free"]);
}

fn a_running_job_is_left_alone_and_its_followers_wait(backend: Backend) {
    let server = Server::empty(backend);
    let text = format!(
        "applications:\n- {{domain: a.test, {HELLO}, domains: [www.a.test], databases: [{{engine: pg}}]}}\n- {{domain: b.test, {HELLO}}}"
    );
    let manifest = Manifest::new(&server, &text);

    server.hold_jobs(true);
    assert_eq!(
        each(&manifest.apply("--json --no-wait").exits(2).json()["outcomes"], "status"),
        ["queued", "waiting", "waiting"]
    );
    assert_has(
        &manifest.plan("--check --json").exits(2).says("left alone while job").json(),
        json!({ "actions": [], "in_sync": false }),
    );
    server.hold_jobs(false);
    server.await_idle();

    server.hold_jobs(true);
    manifest.apply("--timeout 0.5").exits(1).says("has not ended after 500ms: wait for it with `noust jobs wait ");
    server.hold_jobs(false);
    server.await_idle();
    assert_eq!(each(&manifest.converges("")["outcomes"], "kind"), ["app.domain"]);
    assert_eq!((server.deployments("a.test"), server.deployments("b.test")), (1, 1));
}

fn a_half_created_application_is_recognised(backend: Backend) {
    let server = Server::empty(backend);
    let manifest =
        Manifest::new(&server, &format!("applications: [{{domain: half.test, {HELLO}, env: {{GREETING: whole}}}}]"));
    server.hold_jobs(true);
    manifest.apply("--no-wait").exits(0);
    until(|| server.get("/apps")["apps"][0]["last_deployment"]["status"].clone(), |status| status == "running");
    server.kill_panel();
    server.hold_jobs(false);

    manifest.is_blocked("its first deployment was interrupted: remove the remains with `noust delete half.test`");
    match server.lab() {
        Some(lab) => drop(lab.shell("noust delete half.test --force")),
        None => drop(server.call("DELETE", "/apps/half.test?remove_files=true", Value::Null)),
    }
    manifest.converges("");
    server.await_answer("half.test", "whole");
}
