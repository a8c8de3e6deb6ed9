//! Series of entries, each of them bounded.

use chrono::Utc;
use rusqlite::{Connection, OptionalExtension, Result, params};

use crate::adapters::store::limits::{KEPT_FOR, OLDEST_LOOKED_AT, POSTS_KEPT_IN_A_SERIES};

pub fn one(db: &Connection, series: &str, key: &str) -> Result<Option<String>> {
    db.query_row("SELECT entry FROM posts WHERE series = ?1 AND key = ?2", [series, key], |row| row.get(0)).optional()
}

pub fn all(db: &Connection, series: &str) -> Result<Vec<(String, String)>> {
    db.prepare("SELECT key, entry FROM posts WHERE series = ?1 ORDER BY id")?
        .query_map([series], |row| row.try_into())?
        .collect()
}

pub fn set(db: &Connection, series: &str, key: &str, entry: Option<&str>) -> Result<()> {
    let Some(entry) = entry else {
        return db.execute("DELETE FROM posts WHERE series = ?1 AND key = ?2", [series, key]).map(drop);
    };
    let now = Utc::now();
    db.execute(
        "INSERT OR REPLACE INTO posts VALUES (NULL, ?1, ?2, ?3, ?4)",
        params![series, key, now.timestamp(), entry],
    )?;

    let surplus = "SELECT id FROM posts WHERE series = ?1 ORDER BY id DESC LIMIT -1 OFFSET ?2";
    db.execute(&format!("DELETE FROM posts WHERE id IN ({surplus})"), params![series, POSTS_KEPT_IN_A_SERIES])?;
    let oldest = format!("SELECT id FROM posts ORDER BY id LIMIT {OLDEST_LOOKED_AT}");
    db.execute(&format!("DELETE FROM posts WHERE id IN ({oldest}) AND at < ?1"), [(now - KEPT_FOR).timestamp()])
        .map(drop)
}
