//! A real Vault on loopback, over https with a private authority.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::rig::*;

pub const ROOT_TOKEN: &str = "the-root-token-of-the-test";

pub struct Vault {
    child: Child,
    folder: TempDir,
    pub url: String,
}

/// With Vault and sops on it.
pub fn path() -> String {
    run(script("stores").arg("path"))
}

impl Vault {
    pub fn start() -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
        let mut server = Command::new("vault");
        server
            .env("PATH", path())
            .env("HOME", folder.path())
            .stdout(File::create(folder.path().join("output")).unwrap())
            .stderr(Stdio::null());
        server.args(["server", "-dev-tls", "-dev-no-store-token", "-dev-root-token-id", ROOT_TOKEN]);
        server.args(["-dev-listen-address", &address, "-dev-tls-cert-dir"]).arg(folder.path());
        let vault = Self { child: server.spawn().unwrap(), folder, url: format!("https://{address}") };
        until(|| vault.command("kv put secret/ready is=ready").output().unwrap().status, |status| status.success());
        vault
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("vault-ca.pem")
    }

    /// For the agent's configuration.
    pub fn section(&self, login: &str) -> String {
        format!("vault: {{url: '{}', ca_file: '{}', {login}}}\n", self.url, self.ca_file().display())
    }

    fn command(&self, line: &str) -> Command {
        let mut vault = Command::new("vault");
        vault.env_clear().env("PATH", path()).env("HOME", self.folder.path()).args(line.split_whitespace());
        vault.env("VAULT_ADDR", &self.url).env("VAULT_CACERT", self.ca_file()).env("VAULT_TOKEN", ROOT_TOKEN);
        vault
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        run(&mut self.command(line))
    }

    /// Makes the policy `reader`, which may read every secret.
    pub fn allow_reading(&self) {
        let policy = self.folder.path().join("reader.hcl");
        fs::write(&policy, r#"path "secret/data/*" { capabilities = ["read"] }"#).unwrap();
        self.run(&format!("policy write reader {}", policy.display()));
    }

    /// Its `role_id` and `secret_id`.
    pub fn approle(&self, settings: &str) -> [String; 2] {
        self.allow_reading();
        self.run("auth enable approle");
        self.run(&format!("write auth/approle/role/agent token_policies=reader {settings}"));
        [
            self.run("read -field=role_id auth/approle/role/agent/role-id"),
            self.run("write -f -field=secret_id auth/approle/role/agent/secret-id"),
        ]
    }

    pub fn pause(&self, is_paused: bool) {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.child), if is_paused { Signal::STOP } else { Signal::CONT }).unwrap();
    }
}

impl Drop for Vault {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
