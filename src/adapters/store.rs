//! What survives a restart. A damaged store is reported and left exactly as it is.
//!
//! One thread owns the database, and does what it is asked in the order of asking. No pass waits for a disk on the
//! thread that runs the others.

mod backend;
mod error;
mod folder;
mod history;
mod ownership;
mod posts;
mod reply;
mod sqlite;
mod targets;

use std::path::Path;
use std::sync::{Arc, mpsc};

use backend::Backend;
pub use backend::{Cursor, ManagedEdit, StoredTarget, Update};
pub use error::StoreError;
pub use folder::StateDir;
pub use history::HistoryPage;
pub use reply::Reply;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlite::Sqlite;

use crate::adapters::noust::Endpoint;
use crate::adapters::tasks;
use crate::model::secret::HashKey;

type Job = Box<dyn FnOnce(&mut dyn Backend) + Send>;

pub struct Store {
    path: Arc<Path>,
    jobs: mpsc::Sender<Job>,
    /// For the fingerprints of values. It is a file apart, so that the store alone tells nothing of them.
    pub key: HashKey,
    /// Differs between a store and a copy of it, such as one that was restored from a backup.
    pub incarnation: String,
}

impl Store {
    /// It blocks.
    pub fn open(folder: &StateDir) -> Result<Self, StoreError> {
        let lock = folder.lock()?;
        let path: Arc<Path> = folder.database().into();
        let mut backend = Sqlite::open(&path, !folder.has_key())?;
        let (key, (jobs, queue)) = (folder.key()?, mpsc::channel::<Job>());
        let serve = move || {
            queue.into_iter().for_each(|job| job(&mut backend));
            drop((backend, lock));
        };
        tasks::thread("store", serve).map_err(|error| folder::unusable(&path, &error))?;
        Ok(Self { path, jobs, key, incarnation: folder.incarnation()? })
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
        self.ask(|_| Ok(()))
    }

    fn fingerprint(&self, endpoint: &Endpoint) -> String {
        self.key.start().add(&endpoint.url.to_string()).add(endpoint.token.expose()).hex()
    }

    fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn Backend) -> Result<T, StoreError> + Send + 'static,
    ) -> Reply<T> {
        let (answer, reply) = Reply::channel(self.path.clone());
        // If the thread is gone, the reply says so. If the caller is, nobody need be told.
        self.jobs.send(Box::new(move |backend| drop(answer.send(work(backend))))).ok();
        reply
    }
}

fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("all that is stored has texts for keys")
}

fn decode<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, StoreError> {
    serde_json::from_str(text).map_err(|error| StoreError::Damaged { path: path.into(), reason: error.to_string() })
}
