//! A shared store, looked at through a copy, so that nothing is written to it.

use std::path::Path;

use super::report::{Area, Finding, Report};
use super::state::check_folder;
use crate::adapters::store::{
    Extent, IfNotEmpty, Location, SharedStore, StateDir, Store, StoreError, check_nothing_is_left_behind,
};
use crate::adapters::tasks::blocking;
use crate::cli::Error;
use crate::cli::console::counted;
use crate::config::Config;
use crate::daemon::{ConfigSource, shared_store};

/// Gives the copy, which knows the tokens that were refused; or else an empty store.
pub async fn examine(
    path: &Path,
    config: &Config,
    folder: &StateDir,
    scratch: &Path,
    report: &mut Report,
) -> Result<Store, Error> {
    report.add(Area::State, folder, check_folder(folder, "it can hold the git cache and the control socket"));
    let (source, config, folder) = (ConfigSource::File(path.into()), config.clone(), folder.clone());
    let (copy, file) = (StateDir(scratch.join("copy")), scratch.join("export"));
    let (subject, finding, copy) = blocking(move || {
        let Ok(Some(shared)) = shared_store(&source, &config) else {
            return ("store".into(), Finding::skipped("`store` cannot be used: see the credentials"), copy);
        };
        let place = shared.database.place().to_string();
        let failed = |error| Finding::failed(error, "the agent does not start until that is done");
        (place, copy_store(shared, &folder, &file, &copy).map_or_else(failed, Finding::ok), copy)
    })
    .await;
    report.add(Area::State, subject, finding);
    Store::open(&copy).map_err(|error| Error::new("store", error))
}

/// Says what it found.
fn copy_store(shared: SharedStore, folder: &StateDir, file: &Path, copy: &StateDir) -> Result<String, StoreError> {
    shared.check_rights()?;
    let store = Location::Shared(shared);
    match store.export(file, Extent::WithoutHistory) {
        Ok(counts) if !counts.is_empty() => {
            Location::Folder(copy.clone()).import(file, IfNotEmpty::Refuse)?;
            Ok(format!("the store is sound, and has {}", counted(counts.targets, "target")))
        }
        Ok(_) | Err(StoreError::Absent(_)) => {
            check_nothing_is_left_behind(folder, &store.place())?;
            Ok("the database is empty; the first start makes a store in it".into())
        }
        Err(error) => Err(error),
    }
}
