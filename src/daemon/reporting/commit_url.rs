use crate::adapters::forge::commit_page;
use crate::daemon::Daemon;
use crate::model::names::{CommitId, ConfigName};

impl Daemon {
    /// Where a person can read the commit. `None` unless the repository is on a forge whose kind is known.
    pub fn commit_url(&self, repository: &ConfigName, commit: &CommitId) -> Option<String> {
        let resolved = self.resolved();
        let repository = resolved.config.repositories.get(repository)?;
        commit_page(repository.url.as_ref()?, repository.forge.as_deref(), commit).map(String::from)
    }
}
