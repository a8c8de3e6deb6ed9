//! Where the configuration comes from.

use std::path::{Path, PathBuf};

use super::SetupError;
use crate::adapters::secret_stores;
use crate::adapters::store::StateDir;
use crate::config::Config;

pub enum ConfigSource {
    File(PathBuf),
    /// The document that the flags of `run` amount to.
    Flags(serde_json::Value),
}

impl ConfigSource {
    pub fn read(&self) -> Result<Config, SetupError> {
        Ok(match self {
            Self::File(path) => {
                Config::parse(&path.to_string_lossy(), &secret_stores::read_file(path).map_err(SetupError::Host)?)?
            }
            Self::Flags(document) => Config::parse("flags", document.to_string().as_bytes())?,
        })
    }

    pub fn state_dir(&self, config: &Config) -> Result<StateDir, SetupError> {
        let given = config.state_dir.as_ref().map(|path| Ok(StateDir(path.under(&self.folder()))));
        given.unwrap_or_else(StateDir::of_this_user).map_err(SetupError::Host)
    }

    /// Where relative paths start.
    pub(super) fn folder(&self) -> PathBuf {
        let file = match self {
            Self::File(path) => path,
            Self::Flags(_) => Path::new("flags"),
        };
        std::path::absolute(file).unwrap_or_else(|_| file.into()).with_file_name("")
    }
}
