//! What people have been told, and what they are still to be told. Each series of entries is bounded.

use chrono::{TimeDelta, Utc};
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, StoreError, decode, encode};

const KEPT_IN_A_SERIES: u32 = 200;
/// So that the series of what was removed from the configuration go too.
const KEPT_FOR: TimeDelta = TimeDelta::days(400);

impl Store {
    pub fn post<T: DeserializeOwned>(&self, series: &str, key: &str) -> Result<Option<T>, StoreError> {
        let query = "SELECT entry FROM posts WHERE series = ?1 AND key = ?2";
        let text: Option<String> = self.with(|db| db.query_row(query, [series, key], |row| row.get(0)).optional())?;
        text.map(|text| decode(&self.path, &text)).transpose()
    }

    /// With their keys, in the order in which they were saved.
    pub fn posts<T: DeserializeOwned>(&self, series: &str) -> Result<Vec<(String, T)>, StoreError> {
        let query = "SELECT key, entry FROM posts WHERE series = ?1 ORDER BY id";
        let rows: Vec<(String, String)> =
            self.with(|db| db.prepare(query)?.query_map([series], |row| row.try_into())?.collect())?;
        rows.into_iter().map(|(key, text)| Ok((key, decode(&self.path, &text)?))).collect()
    }

    pub fn save_post(&self, series: &str, key: &str, entry: &impl Serialize) -> Result<(), StoreError> {
        let now = Utc::now();
        self.with(|db| {
            let transaction = db.transaction()?;
            transaction.execute(
                "INSERT OR REPLACE INTO posts VALUES (NULL, ?1, ?2, ?3, ?4)",
                params![series, key, now.timestamp(), encode(entry)],
            )?;
            let surplus = "SELECT id FROM posts WHERE series = ?1 ORDER BY id DESC LIMIT -1 OFFSET ?2";
            transaction
                .execute(&format!("DELETE FROM posts WHERE id IN ({surplus})"), params![series, KEPT_IN_A_SERIES])?;
            let oldest = "SELECT id FROM posts ORDER BY id LIMIT 10";
            let expired = format!("DELETE FROM posts WHERE id IN ({oldest}) AND at < ?1");
            transaction.execute(&expired, [(now - KEPT_FOR).timestamp()])?;
            transaction.commit()
        })
    }

    pub fn delete_post(&self, series: &str, key: &str) -> Result<(), StoreError> {
        self.with(|db| db.execute("DELETE FROM posts WHERE series = ?1 AND key = ?2", [series, key])).map(drop)
    }
}
