//! Keeps a refused AppRole short of Vault's lockout, across restarts and commands that are run again and again.
//!
//! By default, five refusals lock a role out for all who use it, and the count is reset after 15 minutes without one.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::AppRole;
use crate::adapters::secret_stores::cache_folder;
use crate::model::names::ServerUrl;
use crate::model::secret::HashKey;

pub const REST: Duration = Duration::from_secs(20 * 60);
/// Leaves room for a try with a corrected `secret_id` that is wrong too.
const MOST_REFUSALS: u64 = 3;

/// A file with one byte for each refusal, whose name tells nothing to someone without the secret.
pub struct Refusals(Option<PathBuf>);

impl Refusals {
    pub fn of(role: &AppRole, url: &ServerUrl) -> Self {
        let mut name = HashKey::derive(&role.secret_id, "refusals").start();
        name.add(&url.to_string()).add(role.mount.as_deref().unwrap_or_default()).add(role.role_id.expose());
        Self(cache_folder().map(|folder| folder.join(format!("refused-{}", name.hex()))))
    }

    pub fn are_too_many(&self) -> bool {
        self.recent() >= MOST_REFUSALS
    }

    pub fn add_one(&self) {
        let Some(file) = &self.0 else { return };
        let marks: Vec<_> = (0..=self.recent()).map(|_| b'.').collect();
        if let Err(error) = fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(file, marks)) {
            tracing::warn!(%error, "could not note that Vault refused the AppRole; a restart will try it again");
        }
    }

    fn recent(&self) -> u64 {
        let file = self.0.as_ref().and_then(|file| fs::metadata(file).ok());
        let is_recent = |file: &fs::Metadata| file.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age < REST));
        file.filter(is_recent).map_or(0, |file| file.len())
    }
}
