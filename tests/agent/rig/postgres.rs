//! A real PostgreSQL, in a folder of its own. The store's unit tests use this file too, so it uses nothing of the rig.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// It contains the rig's marker, which all output is searched for.
const PASSWORD: &str = "marker-5ecret-0f-the-test-for-postgres";
const NOBODY: u32 = 65534;

/// The database `noust` is owned by the user `agent`, who is no superuser, and needs TLS and a password.
pub struct Postgres {
    folder: TempDir,
    pub port: u16,
}

impl Postgres {
    /// `port` must stay free while the database is stopped, as those of `free_port` do.
    pub fn on(port: u16) -> Self {
        let postgres = Self { folder: tempfile::tempdir().unwrap(), port };
        if rustix::process::geteuid().is_root() {
            chown(postgres.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem \
                           -subj /CN=postgres -addext subjectAltName=IP:127.0.0.1";
        succeed(postgres.as_owner("openssl".into()).args(certificate.split_whitespace()));
        fs::set_permissions(postgres.path("key.pem"), PermissionsExt::from_mode(0o600)).unwrap();
        succeed(postgres.tool("initdb").args(["--no-sync", "--no-locale", "-E", "UTF8", "-U", "postgres", "data"]));
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = '{}'\nfsync = off\n\
             shared_buffers = 16MB\nssl = on\nssl_cert_file = '../ca.pem'\nssl_key_file = '../key.pem'\n",
            postgres.folder.path().display()
        );
        fs::write(postgres.path("data/postgresql.conf"), settings).unwrap();
        let access = "local all all trust\nhostssl all agent 127.0.0.1/32 scram-sha-256\n";
        fs::write(postgres.path("data/pg_hba.conf"), access).unwrap();
        postgres.start();
        postgres.administer(&format!("CREATE USER agent PASSWORD '{PASSWORD}'"));
        postgres.administer("CREATE DATABASE noust OWNER agent");
        postgres
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// With the password and the certificate.
    pub fn url(&self) -> String {
        self.url_through(self.port)
    }

    /// For a relay on another port of loopback.
    pub fn url_through(&self, port: u16) -> String {
        let certificate = self.path("ca.pem");
        format!(
            "postgres://agent:{PASSWORD}@127.0.0.1:{port}/noust?sslmode=verify-full&sslrootcert={}",
            certificate.display()
        )
    }

    /// The `store` of a configuration, with further keys.
    pub fn section(&self, keys: &str) -> String {
        let file = self.path("url");
        if !file.exists() {
            fs::write(&file, self.url()).unwrap();
        }
        format!("store: {{postgres: {{from_file: {}}}, {keys}}}", file.display())
    }

    /// Ends when it takes connections.
    pub fn start(&self) {
        let started = self.tool("pg_ctl").args(["start", "--wait", "-D", "data", "-l", "log"]).output().unwrap();
        assert!(started.status.success(), "{started:?}: {}", self.log());
    }

    pub fn stop(&self) {
        succeed(self.tool("pg_ctl").args(["stop", "--wait", "-D", "data", "-m", "fast"]));
    }

    pub fn restart(&self) {
        self.stop();
        self.start();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// As `agent`. Gives a line for each row, with `|` between the columns.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        succeed(self.psql("agent", "noust").args(["-c", statements]))
    }

    /// As the superuser, outside of the agents' database.
    #[track_caller]
    pub fn administer(&self, statement: &str) -> String {
        succeed(self.psql("postgres", "postgres").args(["-c", statement]))
    }

    /// All that `pg_dump` gives.
    pub fn dump(&self) -> String {
        succeed(&mut self.client("pg_dump", "agent", "noust"))
    }

    /// Makes the database anew.
    pub fn restore(&self, dump: &str) {
        self.administer("DROP DATABASE noust WITH (FORCE)");
        self.administer("CREATE DATABASE noust OWNER agent");
        fs::write(self.path("dump.sql"), dump).unwrap();
        succeed(self.psql("agent", "noust").stdin(File::open(self.path("dump.sql")).unwrap()));
    }

    fn psql(&self, user: &str, database: &str) -> Command {
        let mut command = self.client("psql", user, database);
        command.args(["-XAtq", "-v", "ON_ERROR_STOP=1"]);
        command
    }

    fn client(&self, name: &str, user: &str, database: &str) -> Command {
        let mut command = self.tool(name);
        command.arg("-h").arg(self.folder.path()).args(["-p", &self.port.to_string(), "-U", user, "-d", database]);
        command
    }

    /// Debian keeps them off the path.
    fn tool(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let newest = versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists()).max();
        self.as_owner(newest.expect("install postgresql, as tests/real does").join(name))
    }

    /// PostgreSQL refuses to run as root.
    fn as_owner(&self, program: PathBuf) -> Command {
        let (mut command, owner) = (Command::new(program), self.folder.path().metadata().unwrap());
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(self.folder.path());
        command.uid(owner.uid()).gid(owner.gid());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // It may be stopped already.
        let _ = self.tool("pg_ctl").args(["stop", "--wait", "-D", "data", "-m", "immediate"]).output();
    }
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
