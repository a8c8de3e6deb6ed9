//! Flags, exit codes and the shapes of the output.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::rig::*;

#[test]
fn validate_needs_no_server_and_no_secret() {
    let server = Server::empty(Backend::Simulated);
    let manifest = Manifest::new(&server, &(hello("env: {A: {from_env: UNSET}}") + "cron: [{name: job, command: x}]"));
    let input = File::open(manifest.folder.path().join("m.yaml")).unwrap();
    let summary = manifest
        .output(program(manifest.folder.path()).args(["manifest", "validate", "-", "--json"]).stdin(input))
        .exits(0)
        .json();
    assert_has(
        &summary,
        json!({ "valid": true, "projects": 0, "applications": ["hello.test"], "cron": ["job"], "servers": [], "placements": [], "secrets_read_from_here": ["hello.test:A"] }),
    );
}

#[test]
fn every_error_is_one_json_value_and_exits_1() {
    let server = Server::simulated();
    let manifest = Manifest::new(&server, &hello("limits: {memory_mb: 64}"));
    let invalid = manifest.plan("--json").exits(1).json();
    assert_has(
        &invalid,
        json!({ "ok": false, "valid": false, "diagnostics": [{ "file": "m.yaml", "line": 3, "path": "applications[0].limits.memory_mb" }] }),
    );
    for (line, code) in [
        ("plan m.yaml --chekc", "usage"),
        ("plan", "usage"),
        ("plan none.yaml", "io"),
        ("status --state-dir none", "not_running"),
        ("run --config m.yaml", "invalid_config"),
    ] {
        assert_has(&manifest.run(&format!("{line} --json")).exits(1).json(), json!({ "ok": false, "error": code }));
        assert_eq!(manifest.run(line).exits(1).stdout, "");
    }
}

#[test]
fn every_missing_secret_is_named_before_the_server_is_called() {
    let server = Server::simulated();
    server.simulator().take_requests();
    let manifest = Manifest::new(
        &server,
        &hello("env: {A: {from_env: UNSET}, B: {from_file: none}, C: {from_env: EMPTY}, NODE_ENV: {from_env: SECRET}}"),
    );
    let output = manifest.output(manifest.command("apply m.yaml --yes").env("EMPTY", "")).exits(1);
    output
        .says("env.A: the environment variable UNSET is not set")
        .says("the file none cannot be read")
        .says("EMPTY is empty")
        .says("always sets NODE_ENV");
    assert!(server.simulator().requests().is_empty());
}

#[test]
fn only_yes_is_consent() {
    let server = Server::simulated();
    server.take_writes();
    let manifest = Manifest::new(&server, &greeting("other"));
    assert_has(&manifest.run("apply m.yaml --json").exits(1).json(), json!({ "error": "not_confirmed" }));
    manifest.run("apply m.yaml").exits(1).says("pass --yes");
    assert_eq!(server.take_writes(), [""; 0]);
}

#[test]
fn the_digest_covers_values_and_binds_an_apply() {
    let server = Server::simulated();
    let manifest =
        Manifest::new(&server, &hello("env: {GREETING: new, KEY: {from_env: KEY}}, limits: {tasks_max: 64}"));
    let digest_of = |manifest: &Manifest, key: &str| {
        manifest.output(manifest.command("plan m.yaml --json").env("KEY", key)).json()["digest"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let apply = |digest: &str| {
        manifest.output(manifest.command(&format!("apply m.yaml --yes --json --expect {digest}")).env("KEY", "one"))
    };
    let digest = digest_of(&manifest, "one");

    assert_eq!(
        digest,
        digest_of(
            &Manifest::new(&server, &hello("limits: {tasks_max: 64}, env: {KEY: {from_env: KEY}, GREETING: new}")),
            "one"
        )
    );
    assert_ne!(digest, digest_of(&manifest, "two"));
    assert_ne!(
        digest,
        digest_of(
            &Manifest::new(&server, &hello("env: {GREETING: new, KEY: {from_env: KEY}}, limits: {tasks_max: 65}")),
            "one"
        )
    );
    server.set_variable("GREETING", "by hand");
    server.take_writes();
    assert_has(&apply(&digest).exits(1).json(), json!({ "error": "plan_changed" }));
    assert_eq!(server.take_writes(), [""; 0]);
    apply(&digest_of(&manifest, "one")).exits(0);
}

#[test]
fn the_plan_is_a_table_that_is_coloured_only_when_asked() {
    let server = Server::simulated();
    let manifest = Manifest::new(
        &server,
        &hello("env: {GREETING: new, NEW: x}, limits: {tasks_max: 64}, domains: [www.hello.test]"),
    );
    let table = "\
Change      Target      What                           Needs
app.limits  hello.test  limits.tasks_max: 64           sudo mode
app.domain  hello.test  domains.www.hello.test: alias
app.env     hello.test  set NEW                        sudo mode
                        change GREETING

3 changes. Digest ";
    assert!(manifest.plan("").exits(0).stdout.starts_with(table), "{}", manifest.plan("").stdout);
    let is_coloured = |variables: &[&str]| {
        manifest
            .output(manifest.command("plan m.yaml").envs(variables.iter().map(|name| (name, "1"))))
            .stdout
            .contains('\x1b')
    };
    assert_eq!([is_coloured(&["CLICOLOR_FORCE"]), is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"])], [true, false]);
}

#[test]
fn the_server_is_named_as_for_noust() {
    let server = Server::simulated();
    let manifest = Manifest::new(&server, &greeting("hi"));
    let (home, url) = (manifest.folder.path(), &server.url);
    let run = |line: &str| {
        manifest.output(
            program(home)
                .env("MINE", &server.token)
                .stdin(File::open(home.join("token")).unwrap())
                .args(line.split_whitespace()),
        )
    };
    fs::write(home.join("token"), format!("{}\n", server.token)).unwrap();
    fs::set_permissions(home.join("token"), Permissions::from_mode(0o644)).unwrap();
    run(&format!("--remote {url} --token @token plan m.yaml")).exits(1).says("chmod 600");
    fs::set_permissions(home.join("token"), Permissions::from_mode(0o600)).unwrap();
    for token in ["--token env:MINE", "--token @token", "--token -", "--token-file token", "--token-env MINE"] {
        run(&format!("--remote {url}/console {token} manifest plan m.yaml --check")).exits(0);
        run(&format!("plan m.yaml --check --remote {url} {token}")).exits(0);
    }
    run(&format!("plan m.yaml --remote {url} --token {}", server.token)).exits(1).says("never the token itself");
    run("plan m.yaml --remote http://noust.invalid --token env:MINE").exits(1).says("loopback only");
    run("plan m.yaml").exits(1).says("--remote");

    fs::create_dir_all(home.join(".config/noust")).unwrap();
    let contexts = json!({ "current": "file", "contexts": { "file": { "url": url, "token_file": home.join("token") }, "variable": { "url": url, "token_env": "MINE" } } });
    fs::write(home.join(".config/noust/contexts.json"), contexts.to_string()).unwrap();
    run("plan m.yaml --check").exits(0);
    run("--context variable plan m.yaml --check").exits(0);
    run("--context variabel plan m.yaml").exits(1).says("did you mean `variable`");
    run(&format!("--remote {url} plan m.yaml")).exits(1).says("give a token");
}
