//! An application runs exactly the revision that git names.

use crate::rig::*;

on_both!(
    a_commit_is_deployed_healed_reverted_and_pinned_and_a_head_never_is,
    a_new_application_never_runs_the_head_of_its_branch,
    a_creation_goes_on_from_wherever_it_stopped_and_a_stand_in_is_never_in_sync,
    a_commit_that_does_not_exist_changes_nothing,
    automatic_deploys_are_paused_for_as_long_as_git_names_a_revision,
    a_revision_that_fails_is_rolled_back,
    a_node_gets_its_stand_in_through_the_central,
);
on_both!(confirming: a_killed_agent_deploys_once);

const NO_SUCH_COMMIT: &str = "1234567890123456789012345678901234567890";

fn at(revision: &str) -> String {
    hello(&format!("revision: {revision}"))
}

fn with(revision: &str, keys: &str) -> String {
    hello(&format!("revision: {revision}, {keys}"))
}

#[track_caller]
fn assert_runs(server: &Server, commit: &str) {
    assert_eq!(server.live_commit("hello.test"), commit[..7]);
}

/// Oldest first, and empty for what is of no commit.
fn deployed(server: &Server, domain: &str) -> Vec<String> {
    let deployments = server.get(&format!("/deployments?domain={domain}"))["items"].take();
    deployments.as_array().unwrap().iter().rev().map(|one| one["git_commit"].as_str().unwrap_or("").into()).collect()
}

fn pause(server: &Server) -> Value {
    server.get("/apps/hello.test/rollout")["paused"]["reason"].take()
}

fn a_commit_is_deployed_healed_reverted_and_pinned_and_a_head_never_is(backend: Backend) {
    let server = Server::start(backend);
    let first = server.head_commit("hello", "main");
    let [second, head] = [(); 2].map(|()| server.push_application_commit("main"));
    let site = Site::new(&server);
    let agent = site.settled(&at(&first), "apply: auto");
    assert_eq!(server.deployments("hello.test"), 1);

    let newer = with(&second, "env: {GREETING: new}");
    server.take_writes();
    let tested = agent.push(&newer);
    agent.await_live(&tested);
    assert_runs(&server, &second);
    assert_eq!(server.visit("hello.test").1, "new");
    let writes = [
        "POST /api/apps/hello.test/releases/stage",
        "PATCH /api/apps/hello.test/env",
        "POST /api/apps/hello.test/deploy",
    ];
    assert_eq!(server.take_writes(), writes);

    agent.await_live(&agent.push(&with(&second, "branch: next, env: {GREETING: newer}")));
    server.await_answer("hello.test", "newer");
    assert_eq!(deployed(&server, "hello.test"), [&first[..7], &second[..7]]);

    match server.lab() {
        Some(lab) => drop(lab.shell(&format!("noust update hello.test --commit {head}"))),
        None => drop(server.post("/apps/hello.test/deploy", json!({ "commit": head }))),
    }
    assert_eq!(deployed(&server, "hello.test")[2], head[..7]);
    until(|| server.live_commit("hello.test"), |live| *live == second[..7]);

    agent.await_live(&agent.push(&at(&first)));
    assert_runs(&server, &first);
    site.run(&format!("pin main {tested}")).exits(0);
    until(|| server.live_commit("hello.test"), |live| *live == second[..7]);
    server.await_answer("hello.test", "new");
}

fn a_new_application_never_runs_the_head_of_its_branch(backend: Backend) {
    let server = Server::empty(backend);
    let tested = server.head_commit("hello", "main");
    let keys =
        "source: 'git://127.0.0.1/hello.git', branch: broken, env: {GREETING: made}, health: {path: /up, expect: 200}";
    let manifest = Manifest::new(&server, &with(&tested, keys));
    let outcomes = manifest.converges("")["outcomes"].take();
    assert_eq!(each(&outcomes, "kind"), ["app.create", "app.revision", "app.revision"]);
    assert_eq!(deployed(&server, "hello.test"), ["", &tested[..7]]);
    server.await_answer("hello.test", "made");
    assert_has(&server.get("/apps/hello.test"), json!({ "source": "git://127.0.0.1/hello.git", "branch": "broken" }));

    // No stand-in passes for a static site.
    let behind = server.head_commit("site", "main");
    let on =
        |branch: &str| format!("applications: [{{domain: site.test, {SITE}, branch: {branch}, revision: {behind}}}]");
    Manifest::new(&server, &on("next")).is_blocked("only from the head of a branch");
    Manifest::new(&server, &on("main")).converges("");
    Manifest::new(&server, &on("next")).converges("--deploy");
    assert_eq!(deployed(&server, "site.test"), [&behind[..7]]);
}

fn a_node_gets_its_stand_in_through_the_central(backend: Backend) {
    let (central, node) = (Server::empty(backend), Server::empty(backend));
    let (name, tested) = (central.join(&node), node.head_commit("hello", "main"));
    node.push_application_commit("main");
    Manifest::new(&central, &with(&tested, &format!("source: 'git://127.0.0.1/hello.git', server: {name}")))
        .converges("");
    assert_eq!(deployed(&node, "hello.test"), ["", &tested[..7]]);
}

fn a_commit_that_does_not_exist_changes_nothing(backend: Backend) {
    let server = Server::start(backend);
    let manifest = Manifest::new(&server, &with(NO_SUCH_COMMIT, "env: {GREETING: new}, domains: [www.test]"));
    server.take_writes();
    manifest.apply("--restart --keep-going").exits(1).says(&format!("Commit {NO_SUCH_COMMIT} does not exist"));
    assert_eq!(server.take_writes(), ["POST /api/apps/hello.test/releases/stage"]);
    Manifest::new(&server, &at(NO_SUCH_COMMIT)).apply("").exits(1).says("does not exist");
    assert_eq!((server.deployments("hello.test"), server.visit("hello.test").1), (1, "hi".into()));
}

fn automatic_deploys_are_paused_for_as_long_as_git_names_a_revision(backend: Backend) {
    let server = Server::start(backend);
    let (first, second) = (server.head_commit("hello", "main"), server.push_application_commit("main"));
    let site = Site::new(&server);
    let agent = site.settled(&at(&first), "apply: auto");
    assert_eq!(pause(&server), Value::Null);
    server.call("PUT", "/apps/hello.test/update-schedule", json!({ "calendar": "daily" }));
    let ours = until(|| pause(&server), Value::is_string);
    server.lab().into_iter().for_each(|lab| drop(lab.shell("noust deploy schedule run hello.test")));
    assert_eq!(server.try_call("POST", "/apps/hello.test/deploy", &json!({})).unwrap().0, 409);
    assert_eq!(server.deployments("hello.test"), 1);

    // Going back must not make the server pause it in its own name.
    server.post("/apps/hello.test/webhook-secret", json!({}));
    for commit in [&second, &first] {
        agent.await_live(&agent.push(&at(commit)));
        assert_runs(&server, commit);
    }
    assert_eq!(pause(&server), ours);

    server.post("/apps/hello.test/rollout/pause", json!({ "reason": "incident" }));
    let held = agent.push(&with(&second, "env: {GREETING: meanwhile}"));
    server.await_answer("hello.test", "meanwhile");
    assert!(agent.await_waiting("freeze")["waiting"].to_string().contains("incident"));
    assert_runs(&server, &first);
    server.post("/apps/hello.test/rollout/resume", json!({}));
    agent.await_live(&held);
    assert_runs(&server, &second);
    assert_eq!(pause(&server), ours);

    agent.await_live(&agent.push(&hello("")));
    assert_eq!((pause(&server), server.deployments("hello.test")), (Value::Null, 4));
}

fn a_revision_that_fails_is_rolled_back(backend: Backend) {
    let server = Server::start(backend);
    let [good, fragile, broken] = ["main", "fragile", "broken"].map(|branch| server.head_commit("hello", branch));
    server.push_application_commit("main");
    let (site, health) = (Site::new(&server), "health: {timeout: 5}");
    let agent = site.settled(&hello(health), "apply: auto, rollback: true, verify: {for: 5s}");
    let is_rolled_back = |revision: &str, deployments: usize| {
        let commit = agent.push(&with(revision, health));
        let broken =
            json!({ "commit": commit, "recovery": "rolled_back", "put_back": ["revision"], "not_put_back": [] });
        agent.await_status(json!({ "state": "failed", "live": false, "broken": [broken] }));
        assert_runs(&server, &good);
        assert_eq!((server.deployments("hello.test"), server.visit("hello.test").1), (deployments, "hi".into()));
    };
    // First to what ran before git named any, then to the one that git named.
    is_rolled_back(&fragile, 3);
    agent.await_live(&agent.push(&with(&good, health)));
    is_rolled_back(&broken, 4);
    agent.await_live(&agent.push(&with(&good, health)));
    is_rolled_back(&fragile, 6);
}

fn a_killed_agent_deploys_once(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let newer = server.push_application_commit("main");
    server.hold_jobs(true);
    let commit = agent.push(&with(&newer, "env: {GREETING: new}"));
    until(|| server.get("/jobs/active"), |active| active["jobs"] != json!([]));
    drop(agent);
    server.take_writes();
    let agent = site.start();
    agent.await_waiting("job");
    server.hold_jobs(false);
    agent.await_live(&commit);
    assert_runs(&server, &newer);
    assert_eq!((server.take_writes(), server.visit("hello.test").1), (vec![], "new".into()));
}

#[test]
fn drift_names_the_live_commit_so_that_it_can_be_written_back() {
    let server = Server::simulated();
    let (first, by_hand) = (server.head_commit("hello", "main"), server.push_application_commit("main"));
    let site = Site::new(&server);
    let agent = site.settled(&at(&first), "apply: auto, heal: false");
    server.post("/apps/hello.test/deploy", json!({ "commit": by_hand }));
    let field = json!({ "field": "revision", "old": by_hand, "new": first });
    agent
        .await_status(json!({ "plan": { "actions": [{ "kind": "app.revision", "drift": true, "fields": [field] }] } }));
    server.take_writes();
    agent.await_live(&agent.push(&at(&by_hand)));
    agent.await_live(&agent.push(&at(&by_hand[..7].to_uppercase())));
    assert_eq!(server.take_writes(), [""; 0]);
}

#[test]
fn a_failed_deployment_is_not_made_again_until_someone_asks() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto, check: 50ms");
    agent.push(&with(&server.head_commit("hello", "broken"), "env: {GREETING: unfit}"));
    agent.await_status(json!({ "state": "failed", "live": false }));
    drop(agent);
    let agent = site.start();
    agent.await_status(json!({ "state": "failed" }));
    agent.await_more_passes(5);
    assert_eq!((server.deployments("hello.test"), server.visit("hello.test").1), (2, "hi".into()));
    site.run("sync --wait").exits(1).says("health check");
    assert_eq!(server.deployments("hello.test"), 3);
    agent.await_live(&agent.push(&greeting("fit")));
    assert_eq!(server.visit("hello.test").1, "fit");
}

#[test]
fn it_waits_at_each_gate_and_is_left_to_whoever_owns_it() {
    let server = Server::simulated();
    let first = server.head_commit("hello", "main");
    let manifest = with(&server.push_application_commit("main"), "branch: next");
    for (keys, reason) in [
        ("apply: approve", Some("approval")),
        ("apply: auto, fence: {commands: false}", Some("approval")),
        ("apply: auto, fence: {kinds: [app.branch]}", Some("approval")),
        ("apply: auto, deploy: false", Some("freeze")),
        ("apply: auto, ignore: [{application: hello.test, fields: [revision]}]", None),
    ] {
        let site = Site::new(&server);
        let commit = site.repository.commit(&manifest);
        site.configure(keys);
        let agent = site.start();
        match reason {
            Some(reason) => {
                assert_eq!(agent.await_status(json!({ "state": "waiting" }))["waiting"][0]["reason"], reason)
            }
            None => drop(agent.await_live(&commit)),
        }
        assert_eq!(deployed(&server, "hello.test"), [&first[..7]], "{keys}");
    }
    let manifest = Manifest::new(&server, &manifest);
    manifest.apply("--deploy").exits(0);
    assert_eq!(server.deployments("hello.test"), 2);
}

#[test]
fn it_takes_the_right_to_deploy_and_never_passes_a_freeze_or_starts_what_was_stopped() {
    let server = Server::simulated();
    let newer = server.push_application_commit("main");
    let by = |kind| Manifest::new(&server, &at(&newer)).with_token(&server.issue(kind));
    by(TokenKind::Read).apply("").exits(1).says("apps.deploy");
    let freeze = server.post("/deploy-freezes", json!({ "reason": "holiday" }));
    assert_ne!(by(TokenKind::Deploy).apply("").says("holiday").code, 0);
    server.call("DELETE", &format!("/deploy-freezes/{}", freeze["id"]), Value::Null);
    server.post("/apps/hello.test/stop", Value::Null);
    by(TokenKind::Deploy).is_blocked("would start it");
    assert_eq!(server.deployments("hello.test"), 1);
    server.post("/apps/hello.test/start", Value::Null);
    by(TokenKind::Deploy).converges("");
    assert_runs(&server, &newer);
}

fn a_creation_goes_on_from_wherever_it_stopped_and_a_stand_in_is_never_in_sync(backend: Backend) {
    let server = Server::empty(backend);
    let [tested, broken] = ["main", "broken"].map(|branch| server.head_commit("hello", branch));
    let source = "source: 'git://127.0.0.1/hello.git', health: {timeout: 5}";
    server.push_application_commit("main");
    Manifest::new(&server, &with(NO_SUCH_COMMIT, source)).apply("--no-wait");
    server.await_idle();
    for (revision, failure) in [(NO_SUCH_COMMIT, "does not exist"), (&broken, "health check")] {
        Manifest::new(&server, &with(revision, source)).apply("").exits(1).says(failure);
        Manifest::new(&server, &hello(source)).is_blocked("runs only a stand-in");
    }
    Manifest::new(&server, &with(&tested, source)).converges("");
    assert_eq!(deployed(&server, "hello.test"), ["", &broken[..7], &tested[..7]]);
}

#[test]
fn a_retirement_gives_back_the_pause_only_to_a_revision() {
    let server = Server::simulated();
    server.post("/apps/hello.test/webhook-secret", json!({}));
    let (site, other) = (Site::new(&server), format!("  - {{domain: next.test, {HELLO}}}\n"));
    let (first, second) = (server.head_commit("hello", "main"), server.push_application_commit("main"));
    let agent = site.settled(&(at(&first) + &other), "apply: auto, prune: auto");
    let ours = pause(&server);
    for (manifest, paused) in [(at(&second), ours), (hello(""), Value::Null)] {
        let retiring = agent.push(&format!("applications:\n{other}"));
        let digest = agent.await_waiting("approval")["approval"]["digest"].take();
        site.run(&format!("approve main {}", digest.as_str().unwrap())).exits(0);
        agent.await_live(&retiring);
        server.await_application("hello.test", "stopped");
        agent.await_live(&agent.push(&(manifest + &other)));
        assert_eq!(pause(&server), paused);
        assert_runs(&server, &second);
    }
}

#[test]
fn a_commit_is_text_whatever_it_looks_like_and_a_name_that_can_move_is_refused() {
    let server = Server::simulated();
    for commit in ["0012345", "1234e56", "12345678901234567890"] {
        let by_variable = format!("vars: {{code: {commit}}}\n{}", at("'{{ code }}'"));
        for manifest in [at(commit), by_variable] {
            let plan = Manifest::new(&server, &manifest).plan("--json").exits(0).json();
            assert_has(&plan["actions"][0]["fields"], json!([{ "field": "revision", "new": commit }]));
        }
    }
    for (manifest, words) in [
        (with("v1.2", "source: 'git://127.0.0.1/hello.git'"), "git rev-parse"),
        (with("1234567", "recipe: hello"), "cannot go with a recipe"),
        (at(""), "has no value"),
    ] {
        Manifest::new(&server, &manifest).plan("").exits(1).says("applications[0].revision").says(words);
    }
    Manifest::new(&server, &at("main")).is_blocked("main is not the id of a commit");
}
