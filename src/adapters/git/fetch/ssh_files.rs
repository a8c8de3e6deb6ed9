//! The key and the known hosts in the only form that ssh takes, whatever was done to them on their way here.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, memfd_create};

use crate::adapters::git::GitError;
use crate::adapters::pem;

/// How the base64 of a key in OpenSSH's own format begins when its cipher is `none`.
const WITHOUT_CIPHER: &str = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU";
/// The base64 of `-----BEGIN`.
const ENCODED_AGAIN: &str = "LS0tLS1CRUdJT";

pub const DAMAGED_KEY: &str =
    "is cut short, or not a private key that ssh can read; copy it again, or make one with `ssh-keygen -t ed25519`";

/// It is never on a disk, and ends with this process however that ends.
pub struct MemoryFile(File);

impl MemoryFile {
    pub fn key(file: Option<&Path>) -> Result<Self, GitError> {
        Self::copy("ssh_key", file, private_key)
    }

    pub fn known_hosts(file: Option<&Path>) -> Result<Self, GitError> {
        Self::copy("known_hosts", file, |bytes| Ok(pem::ascii(bytes).replace('\r', "\n") + "\n"))
    }

    /// ssh closes the descriptors that it inherits, so it opens ours.
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd()).into()
    }

    fn copy(
        setting: &str,
        file: Option<&Path>,
        tidy: fn(&[u8]) -> Result<String, &'static str>,
    ) -> Result<Self, GitError> {
        let file = file.ok_or_else(|| GitError::Unusable(format!("a repository over ssh needs `{setting}`")))?;
        let unusable = |reason: &str| GitError::Unusable(format!("`{setting}` {} {reason}", file.display()));
        let bytes = fs::read(file)
            .map_err(|error| unusable(&format!("cannot be read: {error}; let the agent's user read it")))?;
        Self::holding(&tidy(&bytes).map_err(unusable)?)
            .map_err(|error| GitError::Process(format!("cannot hand `{setting}` to ssh: {error}")))
    }

    fn holding(text: &str) -> io::Result<Self> {
        let mut file = File::from(memfd_create("ssh", MemfdFlags::CLOEXEC)?);
        file.set_permissions(Permissions::from_mode(0o600))?;
        file.write_all(text.as_bytes()).map(|()| Self(file))
    }
}

fn private_key(bytes: &[u8]) -> Result<String, &'static str> {
    let Some(key) = pem::private_key(bytes) else {
        let text = pem::ascii(bytes);
        return Err(match text.trim_start() {
            "" => "is empty; put the private key in it",
            text if text.starts_with("PuTTY-") => {
                "is in PuTTY's format; convert it with `puttygen KEY -O private-openssh -o NEW`"
            }
            text if text.starts_with(ENCODED_AGAIN) => "is encoded in base64; decode it with `base64 -d`",
            text if text.contains(" AAAA") || text.contains("PUBLIC KEY") => {
                "is a public key; give the private one, the file without `.pub`"
            }
            _ => DAMAGED_KEY,
        });
    };
    let is_encrypted = match key.label.as_str() {
        "OPENSSH PRIVATE KEY" => !key.body.starts_with(WITHOUT_CIPHER) && key.body.starts_with(&WITHOUT_CIPHER[..20]),
        _ => key.is_encrypted(),
    };
    match is_encrypted {
        true => Err("has a passphrase, which nobody is there to type; remove it with `ssh-keygen -p -N '' -f KEY`"),
        false => Ok(key.to_string()),
    }
}
