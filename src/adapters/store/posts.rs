//! What people have been told, and what they are still to be told.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Backend, Reply, Store, StoreError, decode, encode};

/// Posts that met a database that was away, oldest first. It holds little, since such an outage soon ends the lease.
#[derive(Clone, Default)]
pub(super) struct Backlog(Arc<Mutex<VecDeque<Unsaved>>>);

struct Unsaved {
    series: String,
    key: String,
    entry: Option<String>,
}

impl Backlog {
    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }

    pub(super) fn work_off(&self, backend: &mut dyn Backend) -> Result<(), StoreError> {
        let mut posts = self.0.lock();
        while let Some(Unsaved { series, key, entry }) = posts.front() {
            match backend.set_post(series, key, entry.as_deref()) {
                Ok(()) => {}
                Err(error @ StoreError::Unreachable { .. }) => return Err(error),
                Err(error) => tracing::warn!(%error, "a restart would lose or repeat a notification or a status"),
            }
            posts.pop_front();
        }
        Ok(())
    }
}

impl Store {
    pub fn post<T: DeserializeOwned + Send + 'static>(&self, series: &str, key: &str) -> Reply<Option<T>> {
        let (place, series, key) = (self.place.clone(), series.to_owned(), key.to_owned());
        self.after_backlog(move |backend| backend.post(&series, &key)?.map(|text| decode(&place, &text)).transpose())
    }

    /// With their keys, in the order in which they were saved.
    pub fn posts<T: DeserializeOwned + Send + 'static>(&self, series: &str) -> Reply<Vec<(String, T)>> {
        let (place, series) = (self.place.clone(), series.to_owned());
        self.after_backlog(move |backend| {
            backend.posts(&series)?.into_iter().map(|(key, text)| Ok((key, decode(&place, &text)?))).collect()
        })
    }

    pub fn save_post(&self, series: &str, key: &str, entry: &impl Serialize) {
        self.set_post(series, key, Some(encode(entry)));
    }

    pub fn delete_post(&self, series: &str, key: &str) {
        self.set_post(series, key, None);
    }

    /// Nobody waits for it: a full disk must not keep people from being told.
    fn set_post(&self, series: &str, key: &str, entry: Option<String>) {
        let (backlog, post) = (self.backlog.clone(), Unsaved { series: series.into(), key: key.into(), entry });
        drop(self.ask(move |backend| {
            backlog.0.lock().push_back(post);
            backlog.work_off(backend)
        }));
    }

    fn after_backlog<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut dyn Backend) -> Result<T, StoreError> + Send + 'static,
    ) -> Reply<T> {
        let backlog = self.backlog.clone();
        self.ask(move |backend| backlog.work_off(backend).and_then(|()| read(backend)))
    }
}
