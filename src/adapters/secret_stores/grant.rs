//! The part of the host that one target's manifest may read.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::fs::OFlags;
use wildmatch::WildMatch;

use super::stores::ready;
use super::{SecretAccess, SecretError, Stores, host};
use crate::adapters::sign_in::SignIn;
use crate::documents::manifest::{Document, Source};
use crate::model::names::{AwsName, FileName, VaultPath};
use crate::model::secret::Secret;

const NOT_GRANTED: &str = "is not granted to this target: list it in the target's `secrets`, under `env`, `files`, `credentials` or `vault` (or use --allow-env, --allow-file)";
const NOT_GRANTED_IN_AWS: &str = "is not granted to this target: list it in the target's `secrets`, under `aws_secrets` or `aws_parameters` (or use --allow-aws-secret, --allow-aws-parameter)";
const OUR_OWN: &str = "holds the agent's own credentials or state, which no manifest may read";

/// What stays out of reach however wide a grant is.
#[derive(Debug, Default)]
pub struct OwnSecrets {
    pub values: Vec<Secret>,
    /// Their tokens change while the agent runs.
    pub sign_ins: Vec<Arc<SignIn>>,
    pub paths: Vec<PathBuf>,
    /// Closed with all their keys: read whole, JSON may spell one of `values` so that no search finds it.
    pub in_aws: Vec<AwsName>,
}

#[derive(Debug, Clone, Default)]
pub struct Grant {
    pub variables: Vec<String>,
    pub paths: Vec<PathBuf>,
    pub credentials: Vec<String>,
    /// Each starts with its mount.
    pub vault_prefixes: Vec<VaultPath>,
    pub aws_prefixes: Vec<AwsName>,
    /// With the target's own identities for sops.
    pub stores: Stores,
    pub own: Arc<OwnSecrets>,
}

impl SecretAccess for Grant {
    fn variable(&self, name: &str) -> Result<Secret, SecretError> {
        matches_any(&self.variables, name).and_then(|()| host::variable(name))
    }

    /// Says nothing of a file outside the grant, not even whether it exists.
    fn file(&self, path: &str) -> Result<Vec<u8>, SecretError> {
        let path = host::with_home(path);
        match path.canonicalize() {
            Ok(real) if is_under(&real, &self.paths) => self.own.read_secret(&real),
            Err(error) if self.names(&path) => Err(SecretError::of_file(error)),
            _ => Err(SecretError::Denied(NOT_GRANTED.into())),
        }
    }

    fn credential(&self, name: &FileName) -> Result<Vec<u8>, SecretError> {
        matches_any(&self.credentials, name).and_then(|()| host::systemd_credential(name))
    }

    fn stores_for(&self, document: &Document) -> Result<&Stores, SecretError> {
        match document {
            Document::Vault { mount, path } => {
                let whole = Path::new(&**mount).join(&**path);
                granted_if(self.vault_prefixes.iter().any(|prefix| whole.starts_with(&**prefix)))?;
            }
            // The identities are the grant, and the file is judged as any other.
            Document::Sops(_) => _ = ready(&self.stores.sops)?,
            Document::Aws(name) => {
                if !self.aws_prefixes.iter().any(|prefix| name.is_within(prefix)) {
                    return Err(SecretError::Denied(NOT_GRANTED_IN_AWS.into()));
                }
                if self.own.in_aws.contains(name) {
                    return Err(SecretError::Denied(OUR_OWN.into()));
                }
            }
        }
        Ok(&self.stores)
    }

    fn screen(&self, value: Secret) -> Result<Secret, SecretError> {
        self.own.screen(value)
    }
}

fn matches_any(patterns: &[String], name: &str) -> Result<(), SecretError> {
    granted_if(patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name)))
}

fn granted_if(is_granted: bool) -> Result<(), SecretError> {
    if is_granted { Ok(()) } else { Err(SecretError::Denied(NOT_GRANTED.into())) }
}

impl Grant {
    /// Whether a reference would be refused, judged by its words alone: nothing is read.
    pub fn allows(&self, source: &Source) -> Result<(), SecretError> {
        granted_if(source.file().map(host::with_home).is_none_or(|path| path.is_relative() || self.names(&path)))?;
        match source {
            Source::Env(name) => matches_any(&self.variables, name),
            Source::Credential(name) => matches_any(&self.credentials, name),
            Source::File(_) => Ok(()),
            Source::Stored(document, _) => self.stores_for(document).map(drop),
        }
    }

    /// Whether the path, as it is spelled, is inside the grant.
    pub fn names(&self, path: &Path) -> bool {
        self.paths.iter().any(|granted| path.starts_with(granted))
            && !path.components().any(|part| part == Component::ParentDir)
    }
}

impl OwnSecrets {
    /// Reads a regular file by its real path, unless it is ours.
    pub fn read(&self, real: &Path) -> Result<Vec<u8>, String> {
        self.read_secret(real).map_err(|error| error.to_string())
    }

    fn read_secret(&self, real: &Path) -> Result<Vec<u8>, SecretError> {
        // A process's environment and memory are files there.
        if real.starts_with("/proc") || is_under(real, &self.paths) {
            return Err(SecretError::Denied(OUR_OWN.into()));
        }
        // Without waiting for a pipe's writer, and without following a link that appeared since the check.
        let flags = (OFlags::NONBLOCK | OFlags::NOFOLLOW).bits().cast_signed();
        let read = OpenOptions::new().read(true).custom_flags(flags).open(real).and_then(|file| {
            match file.metadata()?.is_file() {
                true => super::read_bounded(file, crate::documents::yaml::MAX_BYTES),
                false => Err(std::io::Error::other("it is not a regular file")),
            }
        });
        read.map_err(SecretError::of_file)
    }

    /// Catches a copy of a token under another name.
    fn screen(&self, value: Secret) -> Result<Secret, SecretError> {
        // A short secret of ours would turn up in other values by chance.
        const DISTINCTIVE_FROM: usize = 16;
        let is_in = |own: &Secret| {
            value.expose().trim() == own.expose()
                || (own.expose().len() >= DISTINCTIVE_FROM && value.expose().contains(own.expose()))
        };
        let minted: Vec<_> = self.sign_ins.iter().flat_map(|sign_in| sign_in.tokens()).collect();
        if self.values.iter().chain(&minted).any(is_in) { Err(SecretError::Denied(OUR_OWN.into())) } else { Ok(value) }
    }
}

fn is_under(real: &Path, roots: &[PathBuf]) -> bool {
    roots.iter().filter_map(|root| root.canonicalize().ok()).any(|root| real.starts_with(root))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::adapters::secret_stores::read_all;

    #[test]
    fn a_grant_ends_where_links_lead_and_never_covers_our_own() {
        let host = tempfile::tempdir().unwrap();
        let at = |name: &str| host.path().join(name);
        fs::create_dir(at("granted")).unwrap();
        for (name, text) in [
            ("granted/key", "fine"),
            ("granted/config", "ours"),
            ("granted/copy", "T=our-own-long-token"),
            ("granted-not", "x"),
        ] {
            fs::write(at(name), text).unwrap();
        }
        symlink(at("granted-not"), at("granted/out")).unwrap();
        symlink(at("granted/key"), at("granted/in")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, at("granted/pipe"), rustix::fs::Mode::RWXU).unwrap();
        let own = Arc::new(OwnSecrets {
            values: vec![Secret::new("our-own-long-token")],
            paths: vec![at("granted/config")],
            ..OwnSecrets::default()
        });
        let grant = Grant { variables: vec!["PAT*".into()], paths: vec![at("granted")], own, ..Grant::default() };
        let read =
            |source: Source| read_all([&source], &grant).remove(&source).unwrap().map_err(|error| error.to_string());
        let file = |path: &Path| read(Source::File(path.display().to_string()));

        assert_eq!(file(&at("granted/in")).unwrap().expose(), "fine");
        for name in ["granted-not", "granted/out", "granted/../granted-not", "granted/../missing", "missing"] {
            assert_eq!(file(&at(name)).unwrap_err(), NOT_GRANTED, "{name}");
        }
        for name in ["granted/config", "granted/copy"] {
            assert_eq!(file(&at(name)).unwrap_err(), OUR_OWN, "{name}");
        }
        assert!(file(&at("granted/missing")).unwrap_err().contains("No such file"));
        assert!(file(&at("granted/pipe")).unwrap_err().contains("not a regular file"));
        assert!(read(Source::Env("PATH".into())).is_ok());
        assert_eq!(read(Source::Env("HOME".into())).unwrap_err(), NOT_GRANTED);
    }
}
