//! The daemon's store, looked at through a copy: it may be in use, and opening it could migrate it.

use std::path::Path;
use std::{fs, io};

use rustix::fs::{Access, access};

use super::report::{Area, Finding, Report};
use crate::adapters::store::{StateDir, Store, StoreError};
use crate::cli::Error;
use crate::config::Config;

const ATTEMPTS: usize = 20;

/// Gives the copy, which knows the tokens that were refused; or else an empty store.
pub async fn examine(folder: &StateDir, config: &Config, scratch: &Path, report: &mut Report) -> Result<Store, Error> {
    let copy = StateDir(scratch.join("copy"));
    let opened = match copy_store(folder, &copy) {
        Ok(()) => Ok(open(&copy, config).await),
        Err(error) => Err(error),
    };
    let (finding, store) = match opened {
        Ok(Ok(store)) => (check_access(folder), Some(store)),
        Ok(Err(error)) => {
            let message = error.to_string().replace(&copy.to_string(), &folder.to_string());
            (Finding::failed(message, "the agent does not start until that is done"), None)
        }
        Err(error) => {
            let remedy = "run this as the agent's user; for the packaged service, `sudo noust-agent-doctor`";
            (Finding::failed(format!("it cannot be read: {error}"), remedy), None)
        }
    };
    report.add(Area::State, folder, finding);
    store.map_or_else(|| Store::open(&StateDir(scratch.join("empty"))), Ok).map_err(|error| Error::new("store", error))
}

async fn open(copy: &StateDir, config: &Config) -> Result<Store, StoreError> {
    let store = Store::open(copy)?;
    for (name, target) in config.placed() {
        store.target(name.clone()).await?;
        if let Some(server) = config.servers.get(&target.server) {
            store.managed_fields((&server.url).into(), name.clone()).await?;
        }
    }
    Ok(store)
}

fn check_access(folder: &StateDir) -> Finding {
    match folder.database().exists() {
        true => check_folder(folder, "the store is sound"),
        false => check_folder(folder, "there is no store yet; the first start makes one"),
    }
}

pub fn check_folder(folder: &StateDir, if_writable: &str) -> Finding {
    let nearest = folder.0.ancestors().find(|path| path.exists()).unwrap_or(&folder.0);
    match access(nearest, Access::WRITE_OK) {
        Ok(()) => Finding::ok(if_writable),
        Err(error) => Finding::failed(
            format!("{} cannot be written: {error}", nearest.display()),
            "give it to the agent's user, or set `state_dir`; for the packaged service, run `sudo noust-agent-doctor`",
        ),
    }
}

/// Takes no lock, which could hold the daemon up. Two readings that agree are of one moment, journal included.
fn copy_store(folder: &StateDir, copy: &StateDir) -> io::Result<()> {
    let mut earlier = read_store(folder)?;
    for _ in 0..ATTEMPTS {
        let files = read_store(folder)?;
        if files == earlier {
            fs::create_dir(&copy.0)?;
            return files.iter().try_for_each(|(name, bytes)| fs::write(copy.0.join(name), bytes));
        }
        earlier = files;
    }
    Err(io::Error::other("it keeps changing; try again when the agent is less busy"))
}

/// The database, its journal and its key.
fn read_store(folder: &StateDir) -> io::Result<Vec<(&'static str, Vec<u8>)>> {
    let mut files = Vec::new();
    for name in ["state.db", "state.db-journal", "fingerprint.key"] {
        match fs::read(folder.0.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            bytes => files.push((name, bytes?)),
        }
    }
    Ok(files)
}
