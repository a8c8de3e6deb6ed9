use std::fs;
use std::process::Command;

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router, routing};

use super::{StandIn, contents};
use crate::rig::*;

on_both!(it_says_what_each_token_can_and_cannot_do);

/// The checks, which fail as the exit code says, each with a remedy if it needs one.
#[track_caller]
pub fn doctor(site: &Site, flags: &str) -> Vec<Value> {
    let output = site.run(&format!("doctor --json {flags}"));
    let checks = output.json()["checks"].as_array().unwrap().clone();
    for check in &checks {
        let needs_remedy = check["status"] == "failed" || check["status"] == "warning";
        assert_eq!(check["remedy"].is_string(), needs_remedy, "{check}");
    }
    let failed = checks.iter().any(|check| check["status"] == "failed");
    assert_eq!(output.exits(failed.into()).json()["ok"], !failed);
    checks
}

/// `wanted` is a status and a check, such as `failed token`.
#[track_caller]
pub fn assert_finds(checks: &[Value], wanted: &str, text: &str) {
    let (status, area) = wanted.split_once(' ').unwrap();
    let fits =
        |check: &Value| has(check, &json!({ "status": status, "check": area })) && check.to_string().contains(text);
    assert!(checks.iter().any(fits), "no {wanted} with {text:?} in {:#}", json!(checks));
}

fn with_secret() -> String {
    hello("env: {API_KEY: {from_env: SECRET}}")
}

fn it_says_what_each_token_can_and_cannot_do(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    site.repository.commit(&with_secret());
    site.configure("apply: auto");
    let checks = doctor(&site, "");
    assert!(checks.iter().all(|check| check["status"] == "ok"), "{checks:#?}");
    assert!(!json!(checks).to_string().contains("cannot"), "{checks:#?}");
    assert_finds(&checks, "ok server", "Noust 4.");
    assert_finds(&checks, "ok secrets", "1 secret resolved");
    assert_finds(&checks, "ok plan", "1 change");
    assert_eq!(server.variables("hello.test")["API_KEY"], Value::Null);

    site.write("token", &server.issue(TokenKind::NoSudo));
    let checks = doctor(&site, "");
    assert_finds(&checks, "ok token", "cannot change applications and compare secrets: it lacks sudo mode");
    assert_finds(&checks, "failed plan", "the token lacks sudo mode");

    site.write("token", &server.issue(TokenKind::Team));
    assert_finds(&doctor(&site, ""), "ok token", "cannot see the whole server");

    site.write("token", &server.issue(TokenKind::Read));
    assert_finds(&doctor(&site, ""), "failed token", "cannot deploy: it lacks apps.deploy");
    site.configure("");
    server.set_variable("API_KEY", "another");
    let checks = doctor(&site, "");
    assert_finds(&checks, "ok token", "can read applications");
    assert_finds(&checks, "warning plan", "not compared");

    site.write("token", &server.token);
    assert_finds(&doctor(&site, ""), "warning token", "no target applies with it");
}

#[test]
fn beside_a_daemon_it_changes_nothing_and_leaves_nothing() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let commit = site.repository.commit(&greeting("hi"));
    site.configure("apply: auto, follow: false");
    let agent = site.start();
    agent.await_live(&commit);
    site.run("sync --wait").exits(0);
    // The daemon has not heard of this commit, so any trace of it is the doctor's.
    site.repository.commit(&greeting("later"));
    fs::create_dir(site.path("tmp")).unwrap();
    let files =
        || contents(&site.path("")).into_iter().filter(|(path, _)| !path.ends_with("agent.log")).collect::<Vec<_>>();
    let before = files();
    server.take_writes();

    Output::of(site.command("doctor --config config.yaml").env("TMPDIR", site.path("tmp")), &server.issued.borrow())
        .exits(0)
        .says("the store is sound")
        .says("ok       plan main: 1 change")
        .says("0 failures, 0 warnings.");
    assert!(files() == before);
    assert_eq!(server.take_writes(), [""; 0]);
    agent.await_live(&commit);
}

#[test]
fn a_refused_token_is_sent_once_however_often_it_is_run() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.commit("");
    site.write("token", "wrong-token-one");
    site.write("other", "wrong-token-two");
    let other = format!("other: {{url: '{}', token: {{from_file: other}}}}", site.url);
    site.configure_targets(&[("a", ""), ("b", ""), ("c", "server: other")], &other);
    let calls = || server.simulator().take_requests().len();
    calls();

    let checks = doctor(&site, "");
    assert_finds(&checks, "failed token", "noust token create");
    assert_finds(&checks, "skipped token", "has just refused another token");
    assert_eq!(calls(), 1);
    doctor(&site, "");
    assert_eq!(calls(), 1);
    assert_finds(&doctor(&site, ""), "failed token", "was not sent again");
    assert_eq!(calls(), 0);
    doctor(&site, "--retry-token");
    assert_eq!(calls(), 1);

    site.write("token", &server.token);
    assert_finds(&doctor(&site, ""), "ok server", "prod");
}

#[test]
fn a_token_that_the_daemon_saw_refused_is_not_sent() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.commit("");
    site.configure("");
    server.simulator().expire_at(&server.token, 1);
    site.run("run --once").exits(1).says("refused the token");
    server.simulator().take_requests();
    assert_finds(&doctor(&site, ""), "failed token", "was not sent again");
    assert_eq!(server.simulator().take_requests(), []);

    let tomorrow = chrono::Utc::now() + chrono::TimeDelta::days(1);
    server.simulator().expire_at(&server.token, tomorrow.timestamp().unsigned_abs());
    let checks = doctor(&site, "--retry-token");
    assert_finds(&checks, "failed token", "sync --retry-token");
    assert_finds(&checks, "warning token", "it expires at");
}

#[test]
fn each_thing_that_is_wrong_on_the_host_is_named() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    site.repository.commit(&greeting("hi"));
    assert_finds(&doctor(&site, ""), "failed configuration", "noust-agent init");
    site.configure("aply: auto");
    assert_finds(&doctor(&site, ""), "failed configuration", "did you mean `apply`");
    site.configure("signed_by: [keys]");
    fs::remove_file(site.path("token")).unwrap();
    assert_finds(&doctor(&site, ""), "failed credentials", "the file token cannot be read");
    site.write("token", &server.token);
    assert_finds(&doctor(&site, ""), "failed credentials", "signed_by");

    site.write("state/state.db", "this is no database, and it must be left as it is");
    site.configure("");
    let checks = doctor(&site, "");
    assert_finds(&checks, "failed state", "state/state.db is damaged");
    assert_finds(&checks, "ok plan", "0 changes");
    assert_eq!(contents(&site.path("state")).len(), 1);

    site.source = "url: missing".into();
    site.url = format!("http://127.0.0.1:{}", free_port());
    site.configure("");
    let checks = doctor(&site, "");
    assert_finds(&checks, "failed repository", "git ls-remote");
    assert_finds(&checks, "failed server", "check `url`");
    assert_finds(&checks, "skipped plan", "main");
}

#[test]
fn each_target_is_checked_whatever_is_wrong_with_the_others() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.write("invalid.yaml", "version: 1\ncron: 3\n");
    let secrets = hello("env: {A: {from_env: PATH}, B: {from_file: missing}}");
    site.repository.write("secrets.yaml", &format!("version: 1\n{secrets}"));
    site.repository.commit(&greeting("hi"));
    let targets = [("a", "branch: gone"), ("b", "path: invalid.yaml"), ("c", "path: secrets.yaml"), ("d", "")];
    site.configure_targets(&targets, "");
    let checks = doctor(&site, "");
    assert_finds(&checks, "failed commit", "no branch gone");
    assert_finds(&checks, "failed manifest", "invalid.yaml:2:");
    assert_finds(&checks, "failed secrets", "PATH is not granted");
    assert_finds(&checks, "failed secrets", "the file missing cannot be read");
    assert_finds(&checks, "ok plan", "0 changes");
}

#[test]
fn the_forge_is_asked_what_its_token_may_do() {
    let gitea = |uri: Uri, headers: HeaderMap| async move {
        let token = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
        let reply = match uri.path() {
            _ if token.ends_with("expired-token") => return Err(StatusCode::UNAUTHORIZED),
            "/api/v1/user" => json!({ "id": 1 }),
            "/api/v1/repos/acme/infra" => json!({ "permissions": { "push": token.ends_with("writing-token") } }),
            "/api/v1/repos/acme/infra/pulls" => json!([]),
            _ => return Err(StatusCode::NOT_FOUND),
        };
        Ok(Json(reply))
    };
    let forge = StandIn::serving(Router::new().route("/{*any}", routing::get(gitea)));
    let server = Server::simulated();
    let mut site = Site::new(&server);
    site.source = format!("url: '{}/acme/infra.git', forge: {{kind: gitea, token: {{from_file: forge}}}}", forge.url);
    site.configure("");
    for (token, wanted, text) in [
        ("writing-token", "ok forge", "gitea takes the token"),
        ("reading-token", "failed forge", "may only read"),
        ("expired-token", "failed forge", "does not know the token"),
    ] {
        site.write("forge", token);
        server.issued.borrow_mut().push(token.into());
        assert_finds(&doctor(&site, ""), wanted, text);
    }
}

#[test]
#[ignore = "run by tests/real"]
fn only_a_signed_commit_is_read() {
    let server = Server::simulated();
    let site = Site::new(&server);
    run(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(site.path("key")));
    site.configure("signed_by: [key.pub]");
    site.repository.commit(&with_secret());
    let checks = doctor(&site, "");
    assert_finds(&checks, "failed signature", "not signed");
    assert!(!each(&json!(checks), "check").contains(&"secrets".into()));

    site.repository.git("config gpg.format ssh");
    site.repository.commit_with(&with_secret(), &format!("-S{}", site.path("key").display()));
    assert_finds(&doctor(&site, ""), "ok signature", "signed by");
}
