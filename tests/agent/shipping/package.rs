//! The packages, on real servers under systemd.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{in_project, text_of};
use crate::manual::{assert_links_lead_somewhere, read_pages};
use crate::project;
use crate::rig::*;

const GIT_IDENTITY: &str = "git config --global user.name Test; git config --global user.email test@example.com";

/// How this machine reaches a path of the server.
fn on_server(server: &Server, path: &str) -> String {
    format!("/proc/{}/root{path}", server.lab().unwrap().verb("pid", &[]))
}

/// Builds the package of the program under test, into the server's /root.
fn deliver(server: &Server, kind: &str, revision: &str) {
    let built = tempfile::tempdir().unwrap();
    let mut build = Command::new(in_project(&format!("packaging/build-{kind}")));
    build.args(["--binary", env!("CARGO_BIN_EXE_noust-agent"), "--revision", revision]);
    // Compressing a debug build would take longer than the scenario.
    fs::write(built.path().join(".rpmmacros"), "%_binary_payload w.ufdio\n").unwrap();
    build.env("HOME", built.path()).env("DPKG_DEB_COMPRESSOR_TYPE", "none");
    let package = run(build.arg("--output").arg(built.path()));
    run(Command::new("cp").args([package, on_server(server, "/root")]));
}

/// Runs the lines as root on the server, and gives all that they print.
#[track_caller]
fn shell(server: &Server, lines: &str) -> String {
    let said = server.lab().unwrap().shell(&format!("exec 2>&1; cd /root\n{lines}"));
    assert_no_leak(&said, &server.issued.borrow());
    said
}

#[test]
#[ignore = "run by tests/real"]
fn the_unit_is_exposed_no_more_than_2_0() {
    let mut analysis = Command::new("systemd-analyze");
    analysis.args(["security", "--offline=true", "--threshold=20"]).arg(in_project("systemd/noust-agent.service"));
    assert!(run(&mut analysis).contains("Overall exposure level"));
}

#[test]
#[ignore = "run by tests/real"]
fn the_commands_of_getting_started_lead_to_a_server_that_follows_git() {
    let server = Server::start(Backend::Real);
    deliver(&server, "deb", "1");
    shell(&server, GIT_IDENTITY);
    shell(
        &server,
        "git init -q --bare -b main /srv/git/infra.git; git -C /srv/git/infra.git config daemon.receivepack true",
    );

    let page = text_of("docs/getting-started.md").replace("https://git.example.com/acme", "git://127.0.0.1");
    let blocks: Vec<_> = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let [build, watching @ .., applying, changing, arming, adding, reverting, breaking, mending] = &blocks[..] else {
        panic!("{blocks:?}")
    };
    assert!(build.starts_with("packaging/build-deb"), "{build}");
    let said = shell(&server, &watching.concat());
    assert!(said.contains("in sync") && said.contains(r#"state="in_sync",target="production"} 1"#), "{said}");

    shell(&server, applying);
    // The page's 15 s, five times over, would show nothing more.
    shell(&server, "sed -i -E 's/^( *)apply: auto/&\\n\\1verify: {for: 1s}/' /etc/noust-agent/config.yaml");
    shell(&server, "sed -i 's/GREETING: hi/GREETING: merged/' infra/noust-manifest.yaml");
    shell(&server, changing);
    server.await_answer("hello.test", "merged");

    shell(&server, arming);
    shell(&server, "sed -i -E 's/^( *)GREETING: merged/&\\n\\1ADDED: here/' infra/noust-manifest.yaml");
    shell(&server, adding);
    assert_eq!(server.variables("hello.test")["ADDED"], "here");
    shell(&server, reverting);
    assert_eq!(server.variables("hello.test"), json!({ "GREETING": "merged" }));

    shell(&server, "sed -i -E 's/^( *)GREETING: merged/&\\n\\1EXIT_AFTER: 0/' infra/noust-manifest.yaml");
    assert!(shell(&server, &format!("set +e\n{breaking}")).contains("Rolled back"));
    server.await_answer("hello.test", "merged");
    shell(&server, mending);
    assert!(shell(&server, "noust-agent demo infra/noust-manifest.yaml").contains("Rolled back"));
}

#[test]
#[ignore = "run by tests/real"]
fn it_is_installed_applies_a_commit_is_upgraded_with_its_state_and_is_removed() {
    let server = Server::start(Backend::Real);
    let sh = |lines: &str| shell(&server, lines);
    let unit = |property: &str| sh(&format!("systemctl show --value -p {property} noust-agent"));
    deliver(&server, "deb", "1");
    sh("dpkg -i noust-agent_*-1_*.deb");
    assert_eq!(unit("ActiveState"), "inactive");
    let files = sh("dpkg -L noust-agent");
    for name in [
        "man1/noust-agent.1.gz",
        "man1/noust-agent-sync.1.gz",
        "completions/noust-agent",
        "_noust-agent",
        "noust-agent.fish",
        "noust-agent.rules.yml",
        "noust-agent.dashboard.json",
        "config.schema.json",
        "manifest.schema.json",
        "/usr/share/doc/noust-agent/runbook.md",
    ] {
        assert!(files.lines().any(|file| file.ends_with(name)), "{name} is not in {files}");
    }
    let (manual, folder) = (in_project("docs"), "/usr/share/doc/noust-agent");
    for page in project::files(&manual) {
        let installed = Path::new(folder).join(page.strip_prefix(&manual).unwrap());
        assert!(files.lines().any(|file| Path::new(file) == installed), "{} is not in {files}", installed.display());
    }
    assert_links_lead_somewhere(read_pages(project::files(Path::new(&on_server(&server, folder)))));

    configure_from_the_sample(&server);
    sh("systemctl enable --now noust-agent; noust-agent sync --wait");
    server.await_answer("hello.test", "under systemd");
    assert_eq!(server.variables("hello.test")["API_KEY"], MARKER);
    assert_eq!(sh(&format!("ps -o user:20= -p {}", unit("MainPID"))), "noust-agent");
    assert_eq!(unit("WatchdogUSec"), "2min");
    sh(&format!("grep -qzx CACHE_DIRECTORY=/var/cache/noust-agent /proc/{}/environ", unit("MainPID")));
    sh("runuser -u noust-agent -- test -w /var/cache/noust-agent");
    sh("systemd-analyze security --threshold=20 noust-agent");
    sh("! runuser -u noust-agent cat /etc/noust-agent/credentials/token");
    assert!(sh("noust-agent-doctor").contains("the store is sound"));
    assert!(sh("! noust-agent doctor").contains("run `sudo noust-agent-doctor`"));
    sh("systemctl reload noust-agent");
    until(|| sh("journalctl -u noust-agent"), |log| log.contains("configuration reloaded"));

    sh("useradd -G noust-agent ada; useradd bob");
    assert!(sh("runuser -u ada noust-agent status").contains("in sync"));
    assert!(sh("! runuser -u bob noust-agent status").contains("join the group"));
    sh("runuser -u ada -- noust-agent suspend --reason 'over the upgrade'");

    let before = unit("MainPID");
    deliver(&server, "deb", "2");
    sh("dpkg -i noust-agent_*-2_*.deb");
    assert_eq!(unit("ActiveState"), "active");
    assert_ne!(unit("MainPID"), before);
    let history = sh("noust-agent history");
    assert!(history.contains("app.env hello.test") && history.contains("suspend by ada"), "{history}");
    commit(&server, "upgraded");
    until(|| sh("noust-agent sync; noust-agent status || true"), |status| status.contains("waiting"));
    server.await_answer("hello.test", "under systemd");
    sh("noust-agent resume; noust-agent sync --wait");
    server.await_answer("hello.test", "upgraded");

    let last = unit("MainPID");
    sh("dpkg -r noust-agent");
    assert_eq!(unit("LoadState"), "not-found");
    sh(&format!("test ! -e /proc/{last}; test ! -e /usr/bin/noust-agent; test -s /var/lib/noust-agent/state.db"));
    assert_eq!(sh("find /etc/systemd -name 'noust-agent*'"), "");
    sh("dpkg -P noust-agent; test ! -e /var/lib/noust-agent; test -s /etc/noust-agent/config.yaml");
    server.await_answer("hello.test", "upgraded");
}

/// The server is a Debian like this machine, whose `rpm` it borrows.
#[test]
#[ignore = "run by tests/real"]
fn the_rpm_is_installed_applies_a_commit_is_upgraded_and_is_removed() {
    let server = Server::start(Backend::Real);
    let lend = "mkdir $0 && cp -L /usr/bin/rpm $(ldd /usr/bin/rpm | grep -oP '=> \\K\\S+') $0 && cp -rL /usr/lib/rpm $0/config";
    run(Command::new("sh").args(["-c", lend, &on_server(&server, "/opt/rpm")]));
    let sh = |lines: &str| shell(&server, lines);
    let rpm = |line: &str| sh(&format!("LD_LIBRARY_PATH=/opt/rpm RPM_CONFIGDIR=/opt/rpm/config /opt/rpm/rpm {line}"));
    let main_process = || sh("systemctl show --value -p MainPID noust-agent");
    deliver(&server, "rpm", "1");
    rpm("--install --nodeps noust-agent-*-1.*.rpm");
    assert_eq!(
        sh("stat -c '%a %G' /etc/noust-agent; systemctl is-active noust-agent || true"),
        "750 noust-agent\ninactive"
    );
    configure_from_the_sample(&server);
    sh("systemctl enable --now noust-agent");
    server.await_answer("hello.test", "under systemd");

    let before = main_process();
    deliver(&server, "rpm", "2");
    rpm("--upgrade --nodeps noust-agent-*-2.*.rpm");
    assert!(![&*before, "0"].contains(&&*main_process()));
    assert!(sh("systemctl is-enabled noust-agent; noust-agent history").contains("app.env hello.test"));

    rpm("--erase noust-agent");
    assert_eq!(main_process(), "0");
    sh("test ! -e /usr/bin/noust-agent; test -s /var/lib/noust-agent/state.db; test -s /etc/noust-agent/config.yaml");
    server.await_answer("hello.test", "under systemd");
}

/// With ssh and sops, so that the sandbox must allow each of the agent's children.
fn configure_from_the_sample(server: &Server) {
    let sops = run(Command::new("sh").args(["-c", "command -v sops"]).env("PATH", run(script("stores").arg("path"))));
    run(Command::new("cp").args([sops, on_server(server, "/usr/local/bin")]));
    let identity = on_server(server, "/etc/noust-agent/credentials/age");
    run(Command::new("age-keygen").args(["-o", &identity]));
    let recipient = run(Command::new("age-keygen").args(["-y", &identity]));
    let lines = format!(
        r#"{GIT_IDENTITY}; git init -q -b main infra
        echo 'key: {MARKER}' >infra/secrets.yaml; sops encrypt --in-place --age {recipient} infra/secrets.yaml
        cd /etc/noust-agent
        echo {} >credentials/token
        ssh-keygen -q -t ed25519 -N '' -f deploy-key; chown noust-agent deploy-key
        install -D -m 600 deploy-key.pub /root/.ssh/authorized_keys
        echo "127.0.0.1 $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >known_hosts
        sed -e 's|https://git.example.com.*|ssh://root@127.0.0.1/root/infra\n    ssh_key: deploy-key\n    known_hosts: known_hosts|' \
            -e 's|https://noust.example.com|http://127.0.0.1:8080|' -e 's/apply: never/apply: auto/' \
            -e 's/# secrets:.*/secrets: {{age: [{{from_credential: agent_age}}]}}/' \
            /usr/share/noust-agent/config.sample.yaml >config.yaml"#,
        server.token
    );
    shell(server, &lines);
    commit(server, "under systemd");
}

fn commit(server: &Server, text: &str) {
    let manifest = hello(&format!("env: {{GREETING: {text}, API_KEY: {{sops: {{file: secrets.yaml, key: key}}}}}}"));
    let write = format!("echo 'version: 1\n{manifest}' >noust-manifest.yaml");
    shell(server, &format!("cd infra; {write}; git add .; git commit -qm change"));
}
