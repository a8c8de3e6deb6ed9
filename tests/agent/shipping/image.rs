//! The container image, run by podman as the Compose example runs it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use super::{in_project, text_of};
use crate::rig::*;

const IMAGE: &str = concat!("localhost/noust-agent:", env!("CARGO_PKG_VERSION"));

/// With a store of its own, which it leaves empty.
struct Podman(TempDir);

impl Podman {
    fn with_image() -> Self {
        let podman = Self(tempfile::tempdir().unwrap());
        let mut build = Command::new(in_project("packaging/build-image"));
        build.args(["--binary", env!("CARGO_BIN_EXE_noust-agent"), "--output"]).arg(podman.0.path());
        let archive = run(build.env("PATH", run(script("stores").arg("path"))));
        run(podman.command("load --input").arg(archive));
        podman
    }

    /// These work inside another container too, and without systemd.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new("podman");
        command.arg("--root").arg(self.0.path().join("store")).arg("--runroot").arg(self.0.path().join("run"));
        let engine = "--storage-driver vfs --runtime runc --cgroup-manager cgroupfs --events-backend none";
        command.args(engine.split(' ')).args(line.split(' '));
        command
    }

    fn confined(&self, flags: &str) -> Command {
        let confinement = "--read-only --cap-drop all --security-opt no-new-privileges";
        self.command(&format!("run {confinement} --ulimit nofile=1024 --ulimit nproc=1024 {flags}"))
    }

    fn is_healthy(&self, container: &str) -> bool {
        self.command(&format!("healthcheck run {container}")).output().unwrap().status.success()
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        if std::thread::panicking() {
            ["logs one", "logs two"].into_iter().for_each(|logs| eprintln!("{:?}", self.command(logs).output()));
        }
        // There may be none.
        let _ = self.command("rm --all --force --volumes --time 0").output();
    }
}

#[test]
#[ignore = "run by tests/real"]
fn two_confined_agents_fetch_over_ssh_decrypt_with_sops_and_take_over() {
    let (podman, server, postgres) = (Podman::with_image(), Server::start(Backend::Real), Postgres::on(free_port()));
    let site = Site::new(&server);
    let sshd = Service::up("sshd", &site);
    let commit = |text| {
        let secret = "{sops: {file: secrets.yaml, key: key}}";
        site.repository.commit(&hello(&format!("env: {{GREETING: {text}, API_KEY: {secret}}}")))
    };
    site.write("etc/known_hosts", &format!("[127.0.0.1]:{} {}\n", sshd.port, sshd.read("host_ed25519.pub")));
    site.write("etc/key", &sshd.read("id"));
    site.write("etc/ca.pem", &fs::read_to_string(postgres.path("ca.pem")).unwrap());
    run(Command::new("age-keygen").arg("-o").arg(site.path("etc/age")));
    fs::set_permissions(site.path("etc/age"), PermissionsExt::from_mode(0o644)).unwrap();
    let recipient = run(Command::new("age-keygen").arg("-y").arg(site.path("etc/age")));
    site.repository.write("secrets.yaml", &format!("key: {MARKER}\n"));
    let mut sops = Command::new("sops");
    sops.env("PATH", run(script("stores").arg("path"))).current_dir(&site.repository.path);
    run(sops.args(["encrypt", "--in-place", "--age", &recipient, "secrets.yaml"]));
    commit("contained");

    let remote = format!("'ssh://root@127.0.0.1:{}{}'", sshd.port, site.repository.path.display());
    let config = text_of("examples/compose/config.yaml")
        .replace("0.0.0.0:9620", "127.0.0.1:0")
        .replace("https://git.example.com/acme/infra.git", &format!("{remote}, ssh_key: key, known_hosts: known_hosts"))
        .replace("https://noust.example.com", &format!("'{}'", server.url))
        .replace("apply: never", "apply: auto, verify: {for: 1s}, secrets: {age: [{from_file: age}]}");
    site.write("etc/config.yaml", &config);
    let database = postgres.url().replace(postgres.path("ca.pem").to_str().unwrap(), "/etc/noust-agent/ca.pem");
    for name in ["one", "two"] {
        let flags =
            format!("--detach --name {name} --hostname {name} --network host -e NOUST_AGENT_TOKEN -e DATABASE_URL");
        let mut agent = podman.confined(&flags);
        agent.env("NOUST_AGENT_TOKEN", &server.token).env("DATABASE_URL", &database);
        run(agent.arg(format!("--volume={}:/etc/noust-agent:ro", site.path("etc").display())).arg(IMAGE));
        until(|| podman.is_healthy(name), |is_healthy| *is_healthy);
    }
    run(&mut podman.command("exec two noust-agent sync --wait"));
    server.await_answer("hello.test", "contained");
    assert_eq!(server.variables("hello.test")["API_KEY"], MARKER);
    assert_eq!(run(&mut podman.command("exec one id -u")), "9620");

    let status: Value = serde_json::from_str(&run(&mut podman.command("exec two noust-agent status --json"))).unwrap();
    let (holder, other) = if status["targets"][0]["agent"].as_str().unwrap().starts_with("one:") {
        ("one", "two")
    } else {
        ("two", "one")
    };
    run(&mut podman.command(&format!("stop {holder}")));
    assert_eq!(run(&mut podman.command(&format!("wait {holder}"))), "0");
    commit("alone");
    run(&mut podman.command(&format!("exec {other} noust-agent sync --wait")));
    server.await_answer("hello.test", "alone");

    run(podman.confined("--detach --name idle --network none --entrypoint sleep").args([IMAGE, "infinity"]));
    assert!(!podman.is_healthy("idle"));
}
