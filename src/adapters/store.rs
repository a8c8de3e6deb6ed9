//! What survives a restart. A damaged store is reported and left exactly as it is.
//!
//! One thread owns the database, and does what it is asked in the order of asking. No pass waits for a disk on the
//! thread that runs the others.

mod archive;
mod backend;
mod error;
mod folder;
mod history;
mod key;
mod limits;
mod ownership;
mod postgres;
mod posts;
mod replacement;
mod reply;
mod rows;
mod sqlite;
mod targets;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::sync::mpsc;

pub use archive::{Extent, IfNotEmpty, Location, check_nothing_is_left_behind};
use backend::Backend;
pub use backend::{Cursor, ManagedEdit, StoredTarget, Update};
pub use error::{Place, StoreError};
pub use folder::StateDir;
pub use history::HistoryPage;
use key::StoredKey;
use postgres::Postgres;
pub use postgres::{Database, SharedStore};
pub use reply::Reply;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlite::Sqlite;

use crate::adapters::noust::Endpoint;
use crate::adapters::tasks;
use crate::model::secret::HashKey;
use crate::policy::cluster::AgentId;

type Job = Box<dyn FnOnce(&mut dyn Backend) + Send>;

pub struct Store {
    place: Place,
    database: Option<Database>,
    jobs: mpsc::Sender<Job>,
    backlog: posts::Backlog,
    /// For the fingerprints of values. It is a file apart, or masked by `store.key`, so that the store alone tells
    /// nothing of them.
    pub key: HashKey,
    /// Differs between a store and a copy of it, such as one that was restored from a backup.
    pub incarnation: String,
}

/// What a store has from its beginning, and all of its agents have in common.
struct Identity {
    key: StoredKey,
    incarnation: String,
}

impl Store {
    /// The one in the folder. It blocks.
    pub fn open(folder: &StateDir) -> Result<Self, StoreError> {
        let (lock, path) = (folder.lock()?, folder.database());
        let backend = Sqlite::open(&path, !folder.has_key())?;
        let identity = Identity { key: folder.key()?, incarnation: folder.incarnation()? };
        Self::start(folder, lock, backend, identity, None)
    }

    /// The folder is locked all the same, for the git cache and the socket. It blocks.
    pub fn open_shared(folder: &StateDir, shared: &SharedStore) -> Result<Self, StoreError> {
        let lock = folder.lock()?;
        let (mut backend, identity) = Postgres::open(shared)?;
        if backend.is_empty()? {
            check_nothing_is_left_behind(folder, shared.database.place())?;
        }
        Self::start(folder, lock, backend, identity, Some(shared.database.clone()))
    }

    fn start(
        folder: &StateDir,
        lock: File,
        mut backend: impl Backend + Send + 'static,
        Identity { key, incarnation }: Identity,
        database: Option<Database>,
    ) -> Result<Self, StoreError> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let serve = move || {
            queue.into_iter().for_each(|job| job(&mut backend));
            drop((backend, lock));
        };
        tasks::thread("store", serve).map_err(|error| folder::unusable(&folder.0, &error))?;
        let place = database.as_ref().map_or_else(|| (*folder.database()).into(), |database| database.place().clone());
        Ok(Self { place, database, jobs, backlog: Default::default(), key: key.for_fingerprints(), incarnation })
    }

    /// `None` unless the store is shared.
    pub fn database(&self) -> Option<&Database> {
        self.database.as_ref()
    }

    pub fn is_shared(&self) -> bool {
        self.database.is_some()
    }

    /// What is asked after this is written to a shared store only while that agent's seat lasts.
    pub fn act_as(&self, agent: Option<AgentId>) {
        let backlog = self.backlog.clone();
        drop(self.ask(move |backend| {
            backlog.clear();
            backend.act_as(agent);
            Ok(())
        }));
    }

    /// Remembered, because an agent that restarts in a loop would otherwise lock its host out.
    pub fn is_refused(&self, endpoint: &Endpoint) -> Reply<bool> {
        let fingerprint = self.fingerprint(endpoint);
        self.ask(move |backend| backend.is_refused(&fingerprint))
    }

    pub fn set_refused(&self, endpoint: &Endpoint, refused: bool) -> Reply<()> {
        let fingerprint = self.fingerprint(endpoint);
        self.ask(move |backend| backend.set_refused(&fingerprint, refused))
    }

    /// Ends when all that was asked before it is done.
    pub fn flush(&self) -> Reply<()> {
        let backlog = self.backlog.clone();
        self.ask(move |backend| backlog.work_off(backend))
    }

    fn fingerprint(&self, endpoint: &Endpoint) -> String {
        self.key.start().add(&endpoint.url.to_string()).add(endpoint.token.expose()).hex()
    }

    fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn Backend) -> Result<T, StoreError> + Send + 'static,
    ) -> Reply<T> {
        let (answer, reply) = Reply::channel(self.place.clone());
        // If the thread is gone, the reply says so. If the caller is, nobody need be told.
        self.jobs.send(Box::new(move |backend| drop(answer.send(work(backend))))).ok();
        reply
    }
}

fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("all that is stored has texts for keys")
}

fn decode<T: DeserializeOwned>(place: &Place, text: &str) -> Result<T, StoreError> {
    serde_json::from_str(text).map_err(|error| place.damaged(error))
}
