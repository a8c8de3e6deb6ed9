//! Where the configuration comes from.

use std::path::{Path, PathBuf};

use super::SetupError;
use crate::adapters::secret_stores;
use crate::adapters::store::StateDir;
use crate::config::{Config, Essence};

pub enum ConfigSource {
    File(PathBuf),
    /// The document that the flags of `run` amount to.
    Flags(serde_json::Value),
}

impl ConfigSource {
    pub fn read(&self) -> Result<Config, SetupError> {
        let (name, bytes) = self.document()?;
        Ok(Config::parse(&name, &bytes)?)
    }

    pub(super) fn read_with_essence(&self) -> Result<(Config, Essence), SetupError> {
        let (name, bytes) = self.document()?;
        Ok((Config::parse(&name, &bytes)?, Essence::parse(&name, &bytes)?))
    }

    /// With its name for messages.
    fn document(&self) -> Result<(String, Vec<u8>), SetupError> {
        Ok(match self {
            Self::File(path) => {
                (path.to_string_lossy().into(), secret_stores::read_file(path).map_err(SetupError::Host)?)
            }
            Self::Flags(document) => ("flags".into(), document.to_string().into()),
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
