//! The stores that hold documents of secrets, and which of them opens each kind.

use std::sync::Arc;
use std::time::Instant;

use super::document::Contents;
use super::{Aws, SecretAccess, SecretError, Sops, Vault};
use crate::config;
use crate::documents::manifest::Document;

/// Each is ready for use, or has the reason why nothing can be read from it.
#[derive(Debug, Clone)]
pub struct Stores {
    pub vault: Result<Arc<Vault>, SecretError>,
    pub sops: Result<Sops, SecretError>,
    pub aws: Result<Arc<Aws>, SecretError>,
}

impl Stores {
    /// As their own programs find them.
    pub(super) fn by_environment() -> Self {
        Self {
            vault: Vault::by_environment().map(Arc::new),
            sops: Sops::by_environment(),
            aws: Ok(Arc::new(Aws::new(config::Aws::default()))),
        }
    }
}

/// A read that began after `asked_at` is as good as a new one. It blocks.
pub(super) fn open(
    document: &Document,
    access: &impl SecretAccess,
    asked_at: Instant,
) -> Result<Contents, SecretError> {
    let stores = access.stores_for(document)?;
    match document {
        Document::Vault { mount, path } => ready(&stores.vault)?.read(mount, path, asked_at).map(Contents::Keys),
        Document::Sops(file) => ready(&stores.sops)?.decrypt(file, &access.file(file)?, asked_at).map(Contents::Keys),
        Document::Aws(name) => ready(&stores.aws)?.read(name, asked_at).map(Contents::Text),
    }
}

pub(super) fn ready<T>(store: &Result<T, SecretError>) -> Result<&T, SecretError> {
    store.as_ref().map_err(SecretError::clone)
}

impl Default for Stores {
    fn default() -> Self {
        let lacks = |what| SecretError::Missing(format!("cannot be read: the configuration has no {what}"));
        Self { vault: Err(lacks("`vault`")), sops: Err(lacks("`age` identity under `sops`")), aws: Err(lacks("`aws`")) }
    }
}
