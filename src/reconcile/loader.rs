//! A target's manifest at one commit, with its secrets as far as they are granted. All of it blocks.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::ResolvedTarget;
use super::source::Tree;
use crate::adapters::secret_stores::{self, SecretAccess, SecretError, Stores};
use crate::documents::compose::{Composed, Files};
use crate::documents::manifest::{Document, Manifest, Values};
use crate::documents::yaml;
use crate::model::names::{CommitId, FileName};
use crate::model::secret::Secret;
use crate::plan::Desired;
use crate::policy::target::{Problem, ProblemKind};

pub struct Loader<'a> {
    target: &'a ResolvedTarget,
    tree: Tree<'a>,
    granted_files: Mutex<Vec<PathBuf>>,
    asked_at: Instant,
}

impl<'a> Loader<'a> {
    /// A directory needs no commit.
    pub fn new(target: &'a ResolvedTarget, commit: Option<&'a CommitId>) -> Self {
        Self { target, tree: target.source.tree(commit), granted_files: Mutex::default(), asked_at: Instant::now() }
    }

    /// When the pass was asked for. What a store has given to another target since then is not read again.
    pub fn asked_at(self, asked_at: Instant) -> Self {
        Self { asked_at, ..self }
    }

    /// `composed` is the manifest, where it has been read already.
    pub fn desired(&self, composed: Option<Composed>) -> Result<Arc<Desired>, Problem> {
        self.refreshed(self.without_secrets(composed)?)
    }

    pub fn without_secrets(&self, composed: Option<Composed>) -> Result<Arc<Desired>, Problem> {
        let composed =
            composed.map_or_else(|| self.tree.compose(self.target.config.path(), &self.target.choices()), Ok)?;
        let desired = Desired::new(Values::default(), composed);
        self.target.check_scope(&desired).map_err(|faults| ProblemKind::Manifest.because(faults))?;
        Ok(Arc::new(desired))
    }

    /// Secrets change without a commit.
    pub fn refreshed(&self, known: Arc<Desired>) -> Result<Arc<Desired>, Problem> {
        let values = self.resolve(&known.manifest)?.succeeding(&known.values);
        Ok(if values == known.values { known } else { Arc::new(Desired { values, ..Desired::clone(&known) }) })
    }

    /// The files of this host that were asked for.
    pub fn host_paths(&self) -> Vec<PathBuf> {
        let mut paths = [self.tree.host_paths(), self.granted_files.lock().clone()].concat();
        paths.sort();
        paths
    }

    fn resolve(&self, manifest: &Manifest) -> Result<Values, Problem> {
        secret_stores::resolve_available(manifest, self, self.asked_at)
            .map_err(|faults| ProblemKind::Secret.because(faults))
    }
}

/// The grant, and the files beside the manifest.
impl SecretAccess for Loader<'_> {
    fn variable(&self, name: &str) -> Result<Secret, SecretError> {
        self.target.grant.variable(name)
    }

    fn file(&self, path: &str) -> Result<Vec<u8>, SecretError> {
        let on_host = secret_stores::with_home(path);
        if on_host.is_absolute() {
            self.granted_files.lock().extend(self.target.grant.names(&on_host).then_some(on_host));
            return self.target.grant.file(path);
        }
        let beside = Path::new(self.target.config.path()).with_file_name(path);
        self.tree
            .read(&beside.to_string_lossy(), yaml::MAX_BYTES)
            .map_err(|reason| SecretError::Missing(format!("cannot be read: {reason}")))
    }

    fn credential(&self, name: &FileName) -> Result<Vec<u8>, SecretError> {
        self.target.grant.credential(name)
    }

    fn stores_for(&self, document: &Document) -> Result<&Stores, SecretError> {
        self.target.grant.stores_for(document)
    }

    fn screen(&self, value: Secret) -> Result<Secret, SecretError> {
        self.target.grant.screen(value)
    }
}
