use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use super::contents;
use crate::rig::*;

on_both!(a_new_repository_is_in_sync_with_its_server_even_for_a_read_token);

fn a_new_repository_is_in_sync_with_its_server_even_for_a_read_token(backend: Backend) {
    let server = Server::start(backend);
    server.set_variable("API_KEY", MARKER);
    let site = Site::new(&server);
    site.write("token", &server.issue(TokenKind::Read));

    init(&site, "infra --repo infra --config etc/agent.yaml")
        .exits(0)
        .says("left out the secret API_KEY of hello.test");
    for (_, bytes) in contents(&site.path("infra")).into_iter().chain(contents(&site.path("etc"))) {
        assert_no_leak(&String::from_utf8_lossy(&bytes.unwrap_or_default()), &server.issued.borrow());
    }
    let manifest = fs::read_to_string(site.path("infra/noust-manifest.yaml")).unwrap();
    let schema = manifest.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
    assert_eq!(
        fs::read_to_string(site.path("infra").join(schema)).unwrap(),
        agent(&site, "schema manifest").exits(0).stdout
    );
    site.repository.git("add -A");
    site.repository.git("commit -qm first");
    let once = || agent(&site, "run --once --json --config etc/agent.yaml");
    assert_has(&once().exits(0).json(), json!({ "targets": [{ "state": "in_sync", "apply": "never" }] }));

    server.set_variable("GREETING", "by hand");
    assert_has(&once().exits(2).json(), json!({ "targets": [{ "state": "drifted" }] }));
}

fn agent(site: &Site, line: &str) -> Output {
    Output::of(&mut site.command(line), &site.server.issued.borrow())
}

fn init(site: &Site, arguments: &str) -> Output {
    fs::set_permissions(site.path("token"), Permissions::from_mode(0o600)).unwrap();
    agent(site, &format!("init {arguments} --remote {} --token @token", site.url))
}

#[test]
fn without_a_url_the_folder_itself_is_watched() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let report = init(&site, "new/folder --pipeline none --json").exits(0).json();
    let written = ["new/folder/noust-manifest.yaml", "new/folder/noust-manifest.schema.json", "noust-agent.yaml"];
    assert_eq!(report["written"], json!(written));
    agent(&site, "run --once --config noust-agent.yaml").exits(0).says("in sync");
}

#[test]
fn the_check_of_a_pull_request_passes_a_good_manifest_and_fails_a_bad_one() {
    let server = Server::simulated();
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_noust-agent")).with_file_name("");
    for (pipeline, file, step) in
        [("actions", ".github/workflows/noust.yml", "- run: "), ("gitlab", ".gitlab-ci.yml", "- ")]
    {
        let site = Site::new(&server);
        init(&site, &format!("infra --pipeline {pipeline}")).exits(0);
        let text = fs::read_to_string(site.path("infra").join(file)).unwrap();
        let steps = text.lines().filter_map(|line| line.trim().strip_prefix(step));
        let script = steps.filter(|line| line.contains("noust-agent")).collect::<Vec<_>>().join("\n");
        let mut check = Command::new("/bin/sh");
        check.current_dir(site.path("infra")).env("PATH", &programs).args(["-ec", &script]);
        Output::of(&mut check, &[]).exits(0);
        site.write("infra/noust-manifest.yaml", "version: 1\naplications: []\n");
        Output::of(&mut check, &[]).exits(1).says("did you mean `applications`");
    }
}

#[test]
fn it_writes_all_or_nothing_and_overwrites_nothing() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.write("taken/noust-manifest.yaml", "mine");
    symlink("nowhere", site.path("link.yaml")).unwrap();
    let before = contents(&site.path(""));
    let refused = |arguments: &str, reason: &str| {
        init(&site, arguments).exits(1).says(reason);
        assert_eq!(contents(&site.path("")), before, "{arguments}");
    };
    refused("taken", "taken/noust-manifest.yaml");
    refused("new --config link.yaml", "these exist");
    // These fail at the last file, when the others have been written.
    refused("new/deep --config token/config.yaml", "token/config.yaml cannot be");
    refused("new --config new/noust-manifest.yaml", "nothing was written");
    refused(&format!("new --repo https://me:{MARKER}@127.0.0.1/infra.git"), "must not hold credentials");
    refused("new --repo infra --branch a..b", "not a valid name");
    server.simulator().inject(Fault::new(Effect::Garbage).path("/cron").always());
    refused("new", "could not be read");
}

#[test]
fn what_the_configuration_still_needs_is_said() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let mut command = site.command(&format!("init new --repo git@127.0.0.1:infra --remote {} --token -", site.url));
    Output::of(command.stdin(File::open(site.path("token")).unwrap()), &server.issued.borrow())
        .exits(0)
        .says("deploy-key and known_hosts")
        .says("a private file named token");
    agent(&site, "run --once --config noust-agent.yaml").exits(1).says("deploy-key");
}
