//! Whose signature makes a commit trusted.
//!
//! A key is judged as of now, never as of the commit's date, which whoever holds the key can set at will.

mod openpgp;
mod ssh;

#[cfg(test)]
mod tests;

use chrono::{DateTime, SecondsFormat, Utc};

use super::GitError;

const MAX_SIGNER_CHARS: usize = 120;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TrustedKeys {
    ssh: Vec<ssh::Signer>,
    openpgp: openpgp::Keyring,
}

impl TrustedKeys {
    /// Each file, with its name for errors, holds OpenSSH `allowed_signers` or `.pub` lines, or OpenPGP public keys.
    pub fn parse(files: &[(String, Vec<u8>)]) -> Result<Self, String> {
        let mut keys = Self::default();
        for (name, content) in files {
            keys.add(content).map_err(|reason| format!("{name}: {reason}"))?;
        }
        Ok(keys)
    }

    fn add(&mut self, content: &[u8]) -> Result<(), String> {
        match str::from_utf8(content).map(|text| text.trim_start_matches('\u{feff}')) {
            Ok(text) if text.contains("PRIVATE KEY") => Err("this is a private key; give the public one".into()),
            Ok(text) if text.contains(openpgp::KEY_ARMOR) => {
                self.openpgp.add_armored(&text.lines().map(str::trim).collect::<Vec<_>>().join("\n"))
            }
            Ok(text) => ssh::parse(text).map(|signers| self.ssh.extend(signers)),
            Err(_) => self.openpgp.add_binary(content),
        }
    }

    pub fn verify(&self, signature: &[u8], signed: &[u8], now: DateTime<Utc>) -> Result<String, GitError> {
        if signature.starts_with(b"-----BEGIN SSH SIGNATURE-----") {
            ssh::verify(&self.ssh, signature, signed, now)
        } else if signature.starts_with(b"-----BEGIN PGP SIGNATURE-----") {
            self.openpgp.verify(signature, signed, now)
        } else if signature.starts_with(b"-----BEGIN SIGNED MESSAGE-----") {
            Err(uncheckable("it was made with an X.509 certificate, as gpgsm and gitsign do"))
        } else {
            Err(uncheckable("it is neither an SSH nor an OpenPGP signature"))
        }
    }
}

fn signer_name(owner: &str, fingerprint: &str) -> String {
    match super::error::one_line(owner, MAX_SIGNER_CHARS).as_str() {
        "" => fingerprint.to_owned(),
        owner => format!("{owner} ({fingerprint})"),
    }
}

fn bad_signature(reason: &str) -> GitError {
    GitError::BadSignature(reason.to_owned())
}

/// It may well be genuine.
fn uncheckable(reason: &str) -> GitError {
    GitError::UncheckableSignature(reason.to_owned())
}

fn mismatch() -> GitError {
    bad_signature("it does not match the commit, which was changed after it was signed")
}

fn expired(at: DateTime<Utc>) -> String {
    format!("expired at {}", at.to_rfc3339_opts(SecondsFormat::Secs, true))
}
