//! A real repository to follow, served by the real `git daemon`.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{CommitId, Mirror, remote};

pub struct Origin {
    folder: TempDir,
    address: SocketAddr,
}

impl Origin {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = Self { folder: TempDir::new().unwrap(), address: listener.local_addr().unwrap() };
        fs::create_dir(origin.path("")).unwrap();
        origin.git(&["init", "--initial-branch=main"]);
        let base = origin.folder.path().to_owned();
        std::thread::spawn(move || serve(&listener, &base));
        origin
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join("origin").join(file)
    }

    pub fn cache(&self) -> PathBuf {
        self.folder.path().join("cache")
    }

    pub fn url(&self) -> String {
        format!("git://{}/origin", self.address)
    }

    pub fn mirror(&self) -> Mirror {
        Mirror::new(self.cache(), remote(&self.url()))
    }

    /// One over the network and one by path, which must behave alike.
    pub fn mirrors(&self) -> [Mirror; 2] {
        [self.mirror(), Mirror::new(self.cache(), remote(self.path("").to_str().unwrap()))]
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let output = git(&self.path("")).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), content).unwrap();
    }

    /// Commits everything, with `text` as the message and in `file`.
    pub fn commit(&self, text: &str) -> CommitId {
        self.write("file", text);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message", text]);
        self.head()
    }

    pub fn head(&self) -> CommitId {
        self.git(&["rev-parse", "HEAD"]).parse().unwrap()
    }
}

/// One daemon for each connection, so that none outlives the test.
fn serve(listener: &TcpListener, base: &Path) {
    for socket in listener.incoming() {
        let socket = OwnedFd::from(socket.unwrap());
        let mut daemon = git(base);
        daemon.args(["daemon", "--inetd", "--export-all", "--log-destination=none"]);
        daemon.arg(format!("--base-path={}", base.display()));
        daemon.stdin(socket.try_clone().unwrap()).stdout(socket).stderr(Stdio::null()).status().ok();
    }
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com", "-c", "maintenance.auto=false"]);
    git
}
