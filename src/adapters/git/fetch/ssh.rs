//! Git over the ssh program, which is given one key and one list of hosts and may use nothing else.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

use gix::bstr::ByteSlice;
use gix::protocol::transport::Protocol;
use gix::protocol::transport::client::git::{ConnectMode, blocking_io};

use super::session::Connection;
use super::ssh_files::{DAMAGED_KEY, MemoryFile};
use crate::adapters::git::{GitError, Remote};

const MAX_COMPLAINT_BYTES: u64 = 16 << 10;

/// `HostKeyAlgorithms` is left alone on purpose: only then does ssh prefer the key types that are pinned.
const OPTIONS: [&str; 11] = [
    "BatchMode=yes",
    "CheckHostIP=no",
    "ConnectTimeout=20",
    "GlobalKnownHostsFile=/dev/null",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "LogLevel=ERROR",
    "PreferredAuthentications=publickey",
    "SetEnv=GIT_PROTOCOL=version=2",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
];

/// From ssh, git, GitHub, GitLab and Gitea. A forge does not tell a private repository from a missing one.
const DENIALS: [&str; 5] = [
    "permission denied",
    "does not appear to be a git repository",
    "repository not found",
    "could not be found or you don't have permission",
    "cannot find repository",
];

pub struct Ssh {
    process: Child,
    complaints: JoinHandle<String>,
    _files: [MemoryFile; 2],
}

impl Ssh {
    pub fn start(remote: &Remote, url: &gix::Url) -> Result<(Self, Connection), GitError> {
        let cannot_run =
            |error| GitError::Unusable(format!("the ssh program did not start: {error}; install OpenSSH's client"));
        let known_hosts = MemoryFile::known_hosts(remote.known_hosts.as_deref())?;
        let key = MemoryFile::key(remote.ssh_key.as_deref())?;
        let mut process = command(remote, url, &key, &known_hosts).spawn().map_err(cannot_run)?;
        let (Some(input), Some(output), Some(errors)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            return Err(cannot_run(io::ErrorKind::BrokenPipe.into()));
        };
        let complaints = thread::Builder::new().spawn(|| beginning(errors)).map_err(cannot_run)?;
        let no_host = None::<(&str, _)>;
        let connection = blocking_io::Connection::new(
            output,
            input,
            Protocol::V2,
            url.path.clone(),
            no_host,
            ConnectMode::Process,
            false,
        );
        Ok((Self { process, complaints, _files: [key, known_hosts] }, Box::new(connection)))
    }

    /// To gix every failure of ssh is an early end of input; the reason is in what ssh said.
    pub fn finish<T>(mut self, outcome: Result<T, GitError>) -> Result<T, GitError> {
        let Err(GitError::Unreachable(detail)) = outcome else {
            self.process.kill().and_then(|()| self.process.wait()).ok();
            return outcome;
        };
        self.process.wait().ok();
        Err(explain(&self.complaints.join().unwrap_or_default()).unwrap_or(GitError::Unreachable(detail)))
    }
}

fn command(remote: &Remote, url: &gix::Url, key: &MemoryFile, known_hosts: &MemoryFile) -> Command {
    let mut files =
        vec![file_option("UserKnownHostsFile", &known_hosts.path()), file_option("IdentityFile", &key.path())];
    // ssh would look for the key's certificate beside the copy.
    let certificate = remote.ssh_key.as_ref().map(|key| PathBuf::from(format!("{}-cert.pub", key.display())));
    files.extend(certificate.filter(|file| file.exists()).map(|file| file_option("CertificateFile", &file)));
    let mut command = Command::new("ssh");
    command.args(["-T", "-F", "/dev/null"]);
    for option in OPTIONS.into_iter().chain(files.iter().map(String::as_str)) {
        command.args(["-o", option]);
    }
    if let Some(port) = url.port {
        command.args(["-p", &port.to_string()]);
    }
    if let Some(user) = url.user().or(remote.username.as_deref()) {
        command.args(["-l", user]);
    }
    let path = gix::quote::single(gix::url::expand_path::for_shell(url.path.clone()).as_bstr());
    command.args(["--", url.host_unbracketed().unwrap_or_default(), &format!("git-upload-pack {path}")]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn file_option(option: &str, file: &Path) -> String {
    let escaped = file.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%");
    format!("{option}=\"{escaped}\"")
}

/// Reads to the end, so that the writer never blocks, but keeps only the beginning.
fn beginning(mut stream: impl Read) -> String {
    let mut kept = Vec::new();
    stream
        .by_ref()
        .take(MAX_COMPLAINT_BYTES)
        .read_to_end(&mut kept)
        .and_then(|_| io::copy(&mut stream, &mut io::sink()))
        .ok();
    String::from_utf8_lossy(&kept).into_owned()
}

fn explain(complaints: &str) -> Option<GitError> {
    // Leaves out the frames that ssh draws around its warnings.
    let said = complaints.lines().filter(|line| !line.starts_with('@')).collect::<Vec<_>>().join(" ");
    if said.contains("Host key verification failed") {
        let offered = said.split_whitespace().find(|word| word.starts_with("SHA256:"));
        Some(GitError::HostKey(match offered {
            Some(fingerprint) => format!("it offered {}", fingerprint.trim_end_matches('.')),
            None => "no key is pinned for this host and port".into(),
        }))
    } else if said.contains("Load key") {
        Some(GitError::Unusable(format!("`ssh_key` {DAMAGED_KEY}")))
    } else if said.contains("git-upload-pack") && said.contains("not found") {
        Some(GitError::Unusable("the host has no `git-upload-pack`; install git there".into()))
    } else if DENIALS.iter().any(|denial| said.to_lowercase().contains(denial)) {
        Some(GitError::Denied(said.trim_end_matches('.').into()))
    } else {
        (!said.trim().is_empty()).then_some(GitError::Unreachable(said))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_changed_host_key_from_a_refused_login() {
        let changed = "@@@@@\n@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @\nThe fingerprint for the ED25519 key \
                       sent by the remote host is\nSHA256:abc.\r\nHost key verification failed.\r\n";
        assert_eq!(explain(changed), Some(GitError::HostKey("it offered SHA256:abc".into())));
        assert!(matches!(explain("git@host: Permission denied (publickey)."), Some(GitError::Denied(_))));
        assert_eq!(explain("\n"), None);
    }

    #[test]
    fn needs_pinned_hosts() {
        let error = MemoryFile::known_hosts(None).err().unwrap();
        assert!(error.to_string().contains("needs `known_hosts`"));
    }
}
