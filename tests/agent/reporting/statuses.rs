//! The status of each commit that a target is given.

use super::forge::{Forge, Kind};
use crate::rig::*;

on_each_forge!(a_commit_waits_is_live_or_fails);

fn a_commit_waits_is_live_or_fails(kind: Kind) {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(kind, &mut site, "plans: false");
    let agent = site.settled(&greeting("hi"), "apply: approve");
    let superseded = agent.push(&greeting("first"));
    forge.await_status(&superseded, "main", "pending: Waiting: the plan waits for approval");

    let commit = agent.push(&hello("env: {GREETING: second}, branch: next"));
    forge.await_status(&commit, "main", "pending: Waiting");
    let digest = agent.await_waiting("approval")["approval"]["digest"].take();
    server.hold_jobs(true);
    std::thread::scope(|scope| {
        let mut approve = site.command(&format!("approve main {} --config config.yaml", digest.as_str().unwrap()));
        scope.spawn(move || run(&mut approve));
        forge.await_status(&commit, "main", "pending: Being applied");
        server.hold_jobs(false);
    });
    forge.await_status(&commit, "main", "success: Live");
    assert_eq!(server.visit("hello.test").1, "second");
    forge.await_status(&superseded, "main", &format!("success: Superseded by {}", &commit[..7]));

    let invalid = agent.push(&hello(&format!("'😀{}': 1", "x".repeat(200))));
    forge.await_status(&invalid, "main", "failure: Failed: noust-manifest.yaml:3:");
    assert_eq!(forge.state().listings, 0);
}

#[test]
fn a_commit_that_stays_at_the_tip_is_not_told_of_again() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "");
    let agent = site.settled(&greeting("hi"), "apply: auto, check: 50ms");
    let commit = site.repository.git("rev-parse HEAD");
    forge.await_status(&commit, "main", "success: Live");
    server.set_variable("GREETING", "by hand");
    until(|| server.variables("hello.test")["GREETING"].take(), |greeting| greeting == "hi");
    agent.await_more_passes(10);
    drop(agent);

    let agent = site.start();
    agent.await_live(&commit);
    agent.await_more_passes(10);
    assert_eq!(forge.statuses(&commit, "main"), ["success: Live"]);
}

#[test]
fn a_commit_is_not_live_while_its_application_is_unwell_or_it_is_pinned_away() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "");
    server.post("/apps/hello.test/stop", Value::Null);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let first = site.repository.git("rev-parse HEAD");
    forge.await_status(&first, "main", "pending: Waiting: applied, but hello.test: is stopped");
    server.post("/apps/hello.test/start", Value::Null);
    forge.await_status(&first, "main", "success: Live");

    let second = agent.push(&greeting("second"));
    forge.await_status(&second, "main", "success: Live");
    site.run(&format!("pin main {first}")).exits(0);
    forge.await_status(&second, "main", "pending: Waiting: pinned to");
    site.run("unpin main").exits(0);
    forge.await_status(&second, "main", "success: Live");
}

#[test]
fn a_forge_that_is_down_or_refuses_the_token_is_told_later() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::GitLab, &mut site, "token: {from_file: api-token}");
    site.write("api-token", MARKER);
    let agent = site.settled(&greeting("new"), "apply: auto");
    until(|| agent.log(), |log| log.contains("the forge does not know the token (401 Bad credentials: Bearer ***)"));

    forge.state().is_down = true;
    site.write("api-token", &std::fs::read_to_string(site.path("forge-token")).unwrap());
    until(|| agent.log(), |log| log.contains("cannot reach the forge: 503 down"));
    let commit = agent.push(&greeting("newer"));
    agent.await_live(&commit);
    forge.state().is_down = false;
    forge.await_status(&commit, "main", "success: Live");
    assert!(agent.metric("forge_requests_total{repository='infra',result='failure'}") >= 2.0);
}
