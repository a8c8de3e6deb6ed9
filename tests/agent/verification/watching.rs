//! What counts as verified, and what a verification does not hold up.

use super::*;

on_both!(apply_verifies_in_a_terminal);

fn apply_verifies_in_a_terminal(backend: Backend) {
    let server = Server::start(backend);
    let apply =
        |variables: &str, flags: &str| Manifest::new(&server, &with(variables)).apply(&format!("--restart {flags}"));
    apply("GREETING: good", "--verify 1s").exits(0).says("verifying  hello.test answers").says("verified   hello.test");
    let saved = Manifest::new(&server, &with("GREETING: saved")).apply("--verify 1s");
    saved.exits(1).says("cannot verify hello.test: it does not run with its change");
    server.set_variable("PASSWORD", &format!("wrong-{MARKER}"));
    let told = apply("GREETING: other", "--verify 1s --json").exits(1).json();
    assert_has(
        &told,
        json!({ "ok": false, "verifications": [{ "result": "failed", "message": "it answers HTTP 500" }] }),
    );
    assert!(told["verifications"][0]["log"].to_string().contains("signing in with ***"), "{told:#}");
}

#[test]
fn without_any_setting_a_commit_that_answers_500_is_not_live() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.commit(&with("STATUS: '500'"));
    site.configure("apply: auto, verify: {}");
    site.run("run --once").exits(1).says("it answers HTTP 500. Not rolled back: the target has no `rollback`");
    assert_eq!(server.variables("hello.test")["STATUS"], "500");
}

#[test]
fn a_crash_between_two_looks_counts_and_one_before_the_change_does_not() {
    let server = Server::simulated();
    server.restart_with("EXIT_AFTER", "600");
    server.hasten(620);
    let site = Site::new(&server);
    let agent = site.settled(&good(), "apply: auto");
    site.configure("apply: auto, verify: {for: 1h}");
    until(|| agent.events("configuration reloaded"), |reloads| !reloads.is_empty());
    let commit = agent.push(&with("GREETING: new"));
    agent.await_status(json!({ "verifying": ["hello.test"] }));
    server.simulator().take_requests();
    until(|| server.simulator().take_requests(), |requests| requests.iter().any(|one| one.path.ends_with("/diagnose")));
    server.hasten(620);
    assert_eq!(await_broken(&agent, &commit, "not_tried")["seen"], "crashed, and systemd started it again");
}

#[test]
fn it_holds_no_lock_survives_a_restart_and_gives_way_to_a_newer_commit() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let other = |word: &str| {
        site.repository.write("other.yaml", &format!("version: 1\ncron: [{{name: job, command: {word}}}]"))
    };
    let configure = |span: &str| {
        let main = format!("{ROLLS_BACK}, verify: {{for: {span}}}");
        site.configure_targets(&[("main", &main), ("other", "apply: auto, path: other.yaml")], "");
    };
    configure("1h");
    other("/bin/true");
    let (first, agent) = (site.repository.commit(&good()), site.start());
    let verifying = |commit: &str| json!({ "state": "applying", "reason": "verifying hello.test", "live": false, "planned": { "id": commit } });
    assert_eq!(agent.await_status(verifying(&first))["verifying"], json!(["hello.test"]));
    other("/bin/false");
    agent.await_target("other", json!({ "live": true, "applied": { "id": agent.push(&good()) } }));
    drop(agent);

    let agent = site.start();
    agent.await_status(verifying(&site.repository.git("rev-parse HEAD")));
    let newer = agent.push(&with("GREETING: newer"));
    agent.await_status(verifying(&newer));
    assert_eq!(server.visit("hello.test").1, "newer");
    configure("10ms");
    agent.await_status(json!({ "live": true, "verifying": [] }));
}

#[test]
fn a_later_target_never_gets_a_commit_that_failed_its_verification() {
    let (staging, production) = (Server::simulated(), Server::simulated());
    let site = Site::new(&staging);
    let later = "apply: auto, server: second, after: {target: main, for: 10ms}";
    site.configure_targets(&[("main", ROLLS_BACK), ("later", later)], &site.second_server(&production));
    site.repository.commit(&good());
    let agent = site.start();
    agent.await_target("later", json!({ "live": true }));
    site.repository.commit(&crashing());
    site.run("sync main --wait").exits(1);
    site.run("sync later --wait").exits(2).says("hello.test failed on");
    assert_eq!(production.variables("hello.test"), json!({ "GREETING": "good" }));
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let server = Server::simulated();
    let site = Site::new(&server);
    for (keys, remedy) in
        [("verify: {queries: [up]}", "add `prometheus:"), ("rollback: true, restart: false", "remove `restart: false`")]
    {
        site.configure(&format!("apply: auto, {keys}"));
        site.run("run --once").exits(1).says("config.yaml:").says(remedy);
    }
}
