//! Applications that start slowly, answer 500 and crash: what a server reports of each, and what a plan makes of it.

use crate::rig::*;

on_both!(a_slow_start_does_not_answer_at_first, a_crash_at_start_is_retried_until_systemd_gives_up);
on_both!(
    confirming:
    an_application_that_answers_500_is_running_and_cannot_be_deployed,
    a_later_crash_is_running_in_between_and_each_retry_reads_what_is_saved,
    a_start_reads_what_is_saved_and_the_server_does_not_notice,
    a_server_that_hangs_answers_what_was_sent_once_it_goes_on,
);

/// The checks of the unit, the port, the application's answer and nginx's answer.
fn diagnosis(server: &Server) -> String {
    let checks = server.get("/apps/hello.test/diagnose")["checks"].take();
    let all = each(&checks, "name").into_iter().zip(each(&checks, "status"));
    let wanted = all.filter(|(name, _)| ["unit", "port", "http_direct", "http_nginx"].contains(&name.as_str()));
    wanted.map(|(_, status)| status).collect::<Vec<_>>().join(" ")
}

fn plan(server: &Server) -> Output {
    Manifest::new(server, &hello("")).plan("--strict")
}

fn a_slow_start_does_not_answer_at_first(backend: Backend) {
    let server = Server::start(backend);
    server.restart_with("LISTEN_AFTER", "30");
    let starting = server.await_application("hello.test", "no_answer");
    assert_eq!((server.visit("hello.test").0, diagnosis(&server)), (502, "ok fail fail fail".into()));
    plan(&server).exits(2).says("runs, but does not answer");

    server.hasten(30);
    assert_has(&server.await_application("hello.test", "running"), json!({ "pid": starting["pid"].as_u64().unwrap() }));
    assert_eq!((server.visit("hello.test"), diagnosis(&server)), ((200, "hi".into()), "ok ok ok ok".into()));
}

fn an_application_that_answers_500_is_running_and_cannot_be_deployed(backend: Backend) {
    let server = Server::start(backend);
    server.set_variable("STATUS", "500");
    server.call("PATCH", "/apps/hello.test/health", json!({ "timeout": 5 }));
    let manifest = Manifest::new(&server, &hello("branch: next"));
    manifest.apply("--deploy").exits(1).says("did not pass its health check");
    assert_has(
        &server.get("/apps/hello.test"),
        json!({ "status": "running", "last_deployment": { "status": "failed" } }),
    );
    assert_eq!(server.visit("hello.test"), (200, "hi".into()));

    server.post("/apps/hello.test/restart", Value::Null);
    server.await_application("hello.test", "running");
    assert_eq!((server.visit("hello.test"), diagnosis(&server)), ((500, "hi".into()), "ok ok fail fail".into()));
}

fn a_crash_at_start_is_retried_until_systemd_gives_up(backend: Backend) {
    let server = Server::start(backend);
    server.restart_with("EXIT_AFTER", "0");
    // For the moment of each try, it is "restarting" and active.
    let between_tries = json!({ "status": "restarting", "active": false, "pid": null });
    until(|| server.get("/apps/hello.test"), |application| has(application, &between_tries));
    assert_eq!(server.visit("hello.test").0, 502);

    server.hasten(50);
    assert_has(
        &server.await_application("hello.test", "failed"),
        json!({ "last_deployment": { "status": "success" } }),
    );
    assert_eq!(diagnosis(&server), "fail fail fail fail");
    assert!(server.get("/apps/hello.test/diagnose").to_string().contains("NRestarts=5"));
    let logs = server.get("/apps/hello.test/logs?lines=20").to_string();
    assert!(logs.contains("status=1/FAILURE") && logs.contains("Start request repeated too quickly"), "{logs}");
    plan(&server).exits(2).says("has failed");

    server.post("/apps/hello.test/stop", Value::Null);
    assert_eq!(server.get("/apps/hello.test")["status"], "failed");
    server.restart_with("EXIT_AFTER", "3600");
    server.await_answer("hello.test", "hi");
}

fn a_later_crash_is_running_in_between_and_each_retry_reads_what_is_saved(backend: Backend) {
    let server = Server::start(backend);
    server.restart_with("EXIT_AFTER", "10");
    let first = server.await_application("hello.test", "running");
    server.set_variable("GREETING", "saved");

    server.hasten(10);
    server.await_application("hello.test", "restarting");
    server.hasten(10);
    assert_ne!(server.await_application("hello.test", "running")["pid"], first["pid"]);
    server.await_answer("hello.test", "saved");
}

fn a_start_reads_what_is_saved_and_the_server_does_not_notice(backend: Backend) {
    let server = Server::start(backend);
    server.post("/apps/hello.test/stop", Value::Null);
    assert_has(&server.get("/apps/hello.test"), json!({ "status": "stopped", "active": false, "pid": null }));
    assert_eq!((server.visit("hello.test").0, diagnosis(&server)), (502, "warn fail fail fail".into()));

    server.set_variable("GREETING", "saved");
    server.post("/apps/hello.test/start", Value::Null);
    server.await_answer("hello.test", "saved");
    assert_has(&server.get("/apps/hello.test/pending"), json!({ "needs": "restart" }));
}

fn a_server_that_hangs_answers_what_was_sent_once_it_goes_on(backend: Backend) {
    let server = Server::start(backend);
    let health = || http().get(format!("{}/health", server.url));
    server.hang(true);
    let (early, late) = (health(), health().timeout(std::time::Duration::from_millis(500)));
    let early = std::thread::spawn(|| early.send());
    assert!(late.send().unwrap_err().is_timeout() && !early.is_finished());
    assert_eq!(server.visit("hello.test").1, "hi");

    server.hang(false);
    assert_eq!(early.join().unwrap().unwrap().status(), 200);
}
