//! A pass's entry says why it wrote, and what.

use super::*;

#[test]
fn a_commit_has_its_author_and_those_that_change_nothing_are_folded() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let commit = site.repository.commit_with(&greeting("ho"), "--author=Ada\u{1b}[2J<ada@example.com>");
    agent.announce();
    agent.await_live(&commit);

    let idle: Vec<_> = (0..4).map(|_| agent.await_live(&agent.push(&greeting("ho")))["applied"]["id"].take()).collect();

    let author = "Ada\u{fffd}[2J";
    assert_has(&deeds(&site, "")[0], json!({ "deed": "commit", "commit": { "id": commit, "author": author } }));
    let passes = entries(&site, "pass", "");
    let quiet = passes.as_array().unwrap().iter().filter(|pass| pass["quiet"] == true);
    assert!(quiet.map(|pass| &pass["commit"]["id"]).eq(idle.iter().rev()), "{passes:#}");
    let text = site.run("history").says(&format!("change, by {author} (")).says("and 3 more that changed nothing");
    assert!(!text.stdout.contains("example.com") && !text.stdout.contains(&idle[0].as_str().unwrap()[..7]));
}

#[test]
fn a_failed_apply_holds_what_it_had_written() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let refusal = Effect::Status(400, "validation_error", "not today");
    server.simulator().inject(Fault::new(refusal).writes().path("/env").always());

    let commit = agent.push(&hello("limits: {tasks_max: 99}, env: {GREETING: ho}"));
    agent.await_status(json!({ "state": "failed", "planned": { "id": commit } }));

    let outcomes = json!([{ "kind": "app.limits", "status": "applied" }, { "kind": "app.env", "status": "failed" }]);
    let expected = json!({ "state": "failed", "deed": "commit", "commit": { "id": commit }, "outcomes": outcomes });
    until(|| deeds(&site, "")[0].take(), |newest| has(newest, &expected));
    site.run("history").says("app.limits hello.test: limits.tasks_max: 99").says("not today");
}

#[test]
fn a_rollback_is_not_credited_to_the_commit_that_it_undoes() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("good"), "apply: auto, rollback: true, verify: {for: 1s}");

    agent.push(&hello("env: {GREETING: bad, EXIT_AFTER: '0'}"));
    agent.await_status(json!({ "broken": [{ "recovery": "rolled_back" }] }));

    assert_eq!(each(&deeds(&site, "--app hello.test"), "deed"), ["rollback", "commit", "commit"]);
    site.run("history").says("rollback: ");
}
