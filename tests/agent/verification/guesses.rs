//! Never a loop, and never a rollback on a guess.

use super::*;

on_both!(one_that_was_failing_before_is_not_rolled_back);

fn one_that_was_failing_before_is_not_rolled_back(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&good(), ROLLS_BACK);
    server.restart_with("STATUS", "500");
    until(|| server.visit("hello.test").0, |status| *status == 500);
    let commit = agent.push(&with("GREETING: innocent"));
    assert_says(&await_broken(&agent, &commit, "not_tried")["why"], "it was failing before");
    assert_eq!(server.variables("hello.test")["GREETING"], "innocent");
    assert_eq!(agent.metric("application_healthy{application='hello.test',target='main'}"), 0.0);
    server.restart_with("STATUS", "200");
    agent.await_status(json!({ "live": true, "broken": [] }));
}

#[test]
fn a_server_that_cannot_be_seen_gives_no_verdict() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&good(), ROLLS_BACK);
    site.configure(&format!("{ROLLS_BACK}, verify: {{for: 1h}}"));
    until(|| agent.events("configuration reloaded"), |reloads| !reloads.is_empty());
    let commit = agent.push(&with("GREETING: new"));
    agent.await_status(json!({ "verifying": ["hello.test"], "state": "applying" }));
    server.take_writes();
    server.simulator().inject(Fault::new(Effect::Status(500, "internal", "no")).path("/diagnose").always());
    assert_says(&agent.await_status(json!({ "state": "unknown", "broken": [] }))["reason"], "cannot verify hello.test");
    server.simulator().clear_faults();
    site.configure(ROLLS_BACK);
    agent.await_live(&commit);
    assert_eq!(server.take_writes(), [""; 0]);
}

#[test]
fn a_rollback_that_does_not_help_is_tried_once() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&good(), &format!("{ROLLS_BACK}, check: 50ms"));
    // It is saved by hand, and comes in with the next restart.
    server.set_variable("EXIT_AFTER", "0");
    server.take_writes();
    let commit = agent.push(&with("GREETING: innocent"));
    assert_says(&await_broken(&agent, &commit, "rollback_failed")["why"], "it exited with status 1");
    agent.await_more_passes(5);
    assert_eq!(restarts(&server.take_writes()), 2);
    server.restart_with("EXIT_AFTER", "-1");
    await_broken(&agent, &commit, "rolled_back");
}

#[test]
fn a_secret_that_was_rotated_while_the_agent_was_down_cannot_be_put_back() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.write("secrets/password", &format!("right-{MARKER}"));
    drop(site.settled(&with(&password_of(&site)), WITH_SECRETS));
    site.write("secrets/password", &format!("wrong-{MARKER}"));
    site.run("run --once").exits(1).says("Not rolled back: the earlier value of its secret was only in memory");
}

#[test]
fn a_new_application_has_nothing_to_go_back_to_and_stays() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", &format!("{ROLLS_BACK}, verify: {{for: 1h}}"));
    let commit = agent.push(&format!("applications: [{{domain: new.test, {HELLO}, env: {{EXIT_AFTER: '600'}}}}]"));
    agent.await_status(json!({ "verifying": ["new.test"] }));
    server.hasten(600);
    assert_says(&await_broken(&agent, &commit, "not_tried")["why"], "no earlier version");
    assert_eq!(server.domains(), ["hello.test", "new.test"]);
}

#[test]
fn one_that_a_person_stops_is_not_started_again() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&good(), ROLLS_BACK);
    let commit = agent.push(&with("GREETING: slow, LISTEN_AFTER: '600'"));
    agent.await_status(json!({ "verifying": ["hello.test"] }));
    server.post("/apps/hello.test/stop", Value::Null);
    assert_says(&await_broken(&agent, &commit, "not_tried")["why"], "stopped");
    assert_eq!(server.get("/apps/hello.test")["status"], "stopped");
}

#[test]
fn a_deployment_that_came_meanwhile_is_not_blamed_on_the_commit() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&good(), ROLLS_BACK);
    site.configure(&format!("{ROLLS_BACK}, verify: {{for: 1h}}"));
    until(|| agent.events("configuration reloaded"), |reloads| !reloads.is_empty());
    let commit = agent.push(&with("GREETING: innocent, EXIT_AFTER: '600'"));
    agent.await_status(json!({ "verifying": ["hello.test"] }));
    server.simulator().take_requests();
    until(|| server.simulator().take_requests(), |requests| requests.iter().any(|one| one.path.ends_with("/diagnose")));
    server.post("/apps/hello.test/deploy", json!({ "force": true }));
    server.await_idle();
    server.hasten(601);
    assert_says(&await_broken(&agent, &commit, "not_tried")["why"], "the deployment 2 came meanwhile");
}
