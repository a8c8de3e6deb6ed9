//! Signing in as a GitHub App, at a stand-in that checks the key and lets tokens expire.

use chrono::TimeDelta;

use super::forge::{Comment, Forge, new_key};
use super::pull_requests::limited;
use crate::rig::*;
use crate::shipping::doctor::{assert_finds, doctor};

#[test]
fn one_token_serves_fetches_plans_and_statuses_and_outlasts_a_reload() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host_for_app(&mut site, "forge: {kind: github}");
    forge.app(|app| app.skew = TimeDelta::seconds(-50));
    let imitation = "<!-- plan of noust-agent -->\n\nBy another bot";
    forge.state().comments.push(Comment { pull: 1, author: 99, body: imitation.into() });
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let head = forge.propose(1, &limited(256));
    agent.announce();
    forge.await_comment(1, "256");
    forge.await_status(&head, "plan/main", "success");

    // Without its state, it has to tell its comment from the other bot's.
    drop(agent);
    std::fs::remove_dir_all(site.path("state")).unwrap();
    forge.propose(1, &limited(512));
    let agent = site.start();
    forge.await_comment(1, "512");
    assert_eq!(forge.state().comments[0].body, imitation);

    let configuration = std::fs::read_to_string(site.path("config.yaml")).unwrap();
    let with_poll = configuration.replace("github_app:", "poll: 2h, github_app:");
    site.write("config.yaml", &with_poll.replace("apply: auto", "apply: never"));
    agent.await_status(json!({ "apply": "never" }));
    agent.await_fetch();
    assert_eq!(forge.app(|app| (app.tokens_asked_for, app.unauthenticated)), (2, 0), "one for each start");
}

#[test]
fn another_bots_pull_request_is_not_taken_for_a_proposal() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host_for_app(&mut site, "forge: {kind: github, plans: false, statuses: false}");
    let _agent = site.settled(&limited(256), "apply: auto, heal: false");
    server.call("PATCH", "/apps/hello.test/limits", json!({ "memory_max_mb": 512 }));
    let outcome = || site.run("capture --propose --json").json()["pull_request"]["outcome"].take();
    assert_eq!([outcome(), outcome()], ["opened", "unchanged"]);

    forge.state().filings[0].author = 99;
    site.run("capture --propose").exits(1).says("/pulls/1");
}

#[test]
fn without_a_forge_the_token_is_renewed_before_it_expires_and_after_an_outage() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host_for_app(&mut site, "poll: 200ms");
    forge.app(|app| (app.lifetime, app.skew) = (TimeDelta::seconds(4), TimeDelta::minutes(2)));
    let agent = site.settled(&greeting("hi"), "apply: auto");
    until(|| forge.app(|app| app.early_renewals), |count| *count > 0);

    forge.app(|app| app.fails_to_issue = true);
    let is_told = |error: &String| error.contains("repositories.infra.github_app: cannot reach the forge: 500");
    until(|| each(&agent.events("fetch failed").into(), "error"), |errors| errors.iter().any(is_told));
    forge.app(|app| (app.fails_to_issue, app.lifetime) = (false, TimeDelta::hours(1)));
    agent.await_live(&agent.push(&greeting("new")));
}

#[test]
fn a_fetch_that_is_refused_gets_a_new_token() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host_for_app(&mut site, "poll: 1h");
    let agent = site.settled(&greeting("hi"), "apply: auto");
    forge.app(|app| app.expire_tokens());
    agent.await_live(&agent.push(&greeting("new")));
    assert_eq!(forge.app(|app| (app.tokens_asked_for, app.unauthenticated)), (2, 1));
    assert_eq!(agent.metric("fetches_total{repository='infra',result='failure'}"), 0.0);
}

#[test]
fn a_request_that_is_refused_gets_a_new_token() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host_for_app(&mut site, "poll: 1h, forge: {kind: github, plans: false}");
    forge.app(|app| app.expires_at_the_next_write = true);
    let commit = site.repository.commit(&greeting("hi"));
    site.configure("apply: auto");
    let agent = site.start();
    forge.await_status(&commit, "main", "success: Live");
    assert_eq!(forge.app(|app| app.tokens_asked_for), 2);
    assert_eq!(agent.metric("forge_requests_total{repository='infra',result='failure'}"), 0.0);
}

#[test]
fn no_manifest_may_read_a_copy_of_a_token() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host_for_app(&mut site, "poll: 1h");
    site.write("granted/copy", "");
    let agent = site.settled(&greeting("hi"), "apply: auto, secrets: {files: [granted]}");
    site.write("granted/copy", &forge.app(|app| app.first_token()));
    // So that the copy is of one that has been replaced.
    forge.app(|app| app.expire_tokens());
    agent.push(&hello(&format!("env: {{KEY: {{from_file: '{}'}}}}", site.path("granted/copy").display())));
    until(|| agent.status_of("main").to_string(), |status| status.contains("the agent's own credentials"));
}

#[test]
fn doctor_names_what_is_wrong_with_the_app() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host_for_app(&mut site, "forge: {kind: github, statuses: false}");
    site.repository.commit("");
    let good = site.source.clone();
    let mut checks_with = |id: &str| {
        site.source = good.replace("id: 1234", id);
        site.configure("apply: auto");
        doctor(&site, "")
    };
    forge.state().expires = Some("2020-01-01");
    let checks = checks_with("id: 1234, installation: 56");
    assert!(checks.iter().all(|check| check["status"] == "ok"), "{checks:#?}");

    assert_finds(&checks_with("id: 999"), "failed repository", "knows no app with this `id`");
    assert_finds(&checks_with("id: 1234, installation: 9"), "failed forge", "has no installation 9");

    forge.app(|app| app.permissions.clear());
    let checks = checks_with("id: 1234");
    assert_finds(&checks, "failed repository", "give the app read access to Contents");
    assert_finds(&checks, "failed forge", "the request takes pull_requests=write");

    forge.app(|app| app.is_installed = false);
    let fault = "repositories.infra.github_app: the app deployer is not installed on acme/infra";
    assert_finds(&doctor(&site, ""), "failed repository", fault);

    site.write("app.pem", &new_key().1);
    assert_finds(&doctor(&site, ""), "failed repository", "does not take the `id` with this `private_key`");
}

#[test]
fn an_app_that_cannot_work_is_refused() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let url = "url: 'https://127.0.0.1:1/acme/infra'";
    for (keys, cause) in [
        (url.into(), "github_app.private_key: holds no private key"),
        (format!("{url}, token: {{from_env: SECRET}}"), "github_app: takes the place of `token`"),
        (format!("{url}, forge: {{kind: gitea}}"), "github_app: is for GitHub"),
        ("url: 'https://127.0.0.1:1/git/acme/infra'".into(), "github_app: needs a `forge`, which needs `project`"),
        ("url: 'http://git.test/acme/infra'".into(), "github_app: would send its token over plain http"),
        ("url: infra".into(), "github_app: has no use"),
    ] {
        site.source = format!("{keys}, github_app: {{id: 1, private_key: {{from_env: SECRET}}}}");
        site.configure("");
        site.run("run --once").exits(1).says(cause);
    }
}
