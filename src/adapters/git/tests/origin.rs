//! A real repository to follow, served by the real `git daemon`.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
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
        Self::with_objects("sha1")
    }

    pub fn with_objects(format: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = Self { folder: TempDir::new().unwrap(), address: listener.local_addr().unwrap() };
        fs::create_dir(origin.path("")).unwrap();
        origin.git(&["init", "--initial-branch=main", "--object-format", format]);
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

    /// Serves it by the real `git upload-pack`, with `suffix` after each content type.
    pub fn over_http(&self, suffix: &'static str) -> String {
        let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.path(""));
        let url = format!("http://{}/origin", listener.local_addr().unwrap());
        std::thread::spawn(move || listener.incoming().for_each(|socket| answer(&socket.unwrap(), &folder, suffix)));
        url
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

fn answer(mut socket: &TcpStream, folder: &Path, suffix: &str) {
    let mut request = BufReader::new(socket);
    let head: Vec<_> = request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let mut server = git(folder);
    server.env("GIT_PROTOCOL", "version=2").args(["upload-pack", "--stateless-rpc", "."]);
    server.args(length.is_none().then_some("--advertise-refs"));
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    io::copy(&mut request.take(length.unwrap_or(0)), &mut server.stdin.take().unwrap()).unwrap();
    let kind = if length.is_some() { "result" } else { "advertisement" };
    let head = format!(
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/x-git-upload-pack-{kind}{suffix}\r\n\r\n"
    );
    socket.write_all(&[head.into_bytes(), server.wait_with_output().unwrap().stdout].concat()).unwrap();
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com", "-c", "maintenance.auto=false"]);
    git
}
