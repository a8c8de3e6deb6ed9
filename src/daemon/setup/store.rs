//! The shared store, from its place in the configuration. It is needed before there are any services.

use std::collections::BTreeMap;

use super::{Preparer, SetupError};
use crate::adapters::store::{Database, SharedStore};
use crate::config::Config;
use crate::daemon::ConfigSource;
use crate::model::diagnostic::Faults;

/// `None` if the store is SQLite's. It reads no secret but those that lead to the store, and does not connect.
pub fn shared_store(source: &ConfigSource, config: &Config) -> Result<Option<SharedStore>, SetupError> {
    let Some(given) = &config.store else { return Ok(None) };
    let state_dir = source.state_dir(config)?;
    let mut preparer = Preparer {
        stays: false,
        folder: source.folder(),
        caches: state_dir.clone(),
        state_dir,
        services: (),
        earlier: None,
        credentials: BTreeMap::new(),
        files: Vec::new(),
        faults: Vec::new(),
    };
    preparer.stores(config, given.credentials());
    let authorities = given.ca_file.as_ref().and_then(|path| preparer.file(path.under(&source.folder()), &path.origin));
    let (url, key) = (preparer.credential(Some(&given.postgres)), preparer.credential(given.key.as_ref()));
    let database = url.filter(|_| preparer.faults.is_empty()).and_then(|url| {
        let database = Database::new(&url, authorities.as_deref(), &source.folder());
        database.map_err(|reason| preparer.faults.push(given.postgres.origin.says(reason))).ok()
    });
    Faults::check(preparer.faults)?;
    Ok(database.map(|database| SharedStore { database, key }))
}
