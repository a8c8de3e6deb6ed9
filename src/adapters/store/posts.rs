//! What people have been told, and what they are still to be told.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Reply, Store, decode, encode};

impl Store {
    pub fn post<T: DeserializeOwned + Send + 'static>(&self, series: &str, key: &str) -> Reply<Option<T>> {
        let (path, series, key) = (self.path.clone(), series.to_owned(), key.to_owned());
        self.ask(move |backend| backend.post(&series, &key)?.map(|text| decode(&path, &text)).transpose())
    }

    /// With their keys, in the order in which they were saved.
    pub fn posts<T: DeserializeOwned + Send + 'static>(&self, series: &str) -> Reply<Vec<(String, T)>> {
        let (path, series) = (self.path.clone(), series.to_owned());
        self.ask(move |backend| {
            backend.posts(&series)?.into_iter().map(|(key, text)| Ok((key, decode(&path, &text)?))).collect()
        })
    }

    pub fn save_post(&self, series: &str, key: &str, entry: &impl Serialize) {
        self.set_post(series, key, Some(encode(entry)));
    }

    /// For an entry that must be in the store before anything follows from it.
    pub fn keep_post(&self, series: &str, key: &str, entry: &impl Serialize) -> Reply<()> {
        let (series, key, entry) = (series.to_owned(), key.to_owned(), encode(entry));
        self.ask(move |backend| backend.set_post(&series, &key, Some(&entry)))
    }

    pub fn delete_post(&self, series: &str, key: &str) {
        self.set_post(series, key, None);
    }

    /// Nobody waits for it: a full disk must not keep people from being told.
    fn set_post(&self, series: &str, key: &str, entry: Option<String>) {
        let (series, key) = (series.to_owned(), key.to_owned());
        drop(self.ask(move |backend| {
            backend.set_post(&series, &key, entry.as_deref()).inspect_err(|error| {
                tracing::warn!(%error, "a restart would lose or repeat a notification or a status");
            })
        }));
    }
}
