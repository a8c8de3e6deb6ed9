//! Series of entries, each of them bounded.

use chrono::{TimeDelta, Utc};
use rusqlite::{Connection, OptionalExtension, Result, params};

const KEPT_IN_A_SERIES: u32 = 200;
/// So that the series of what was removed from the configuration go too.
const KEPT_FOR: TimeDelta = TimeDelta::days(400);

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
    db.execute(&format!("DELETE FROM posts WHERE id IN ({surplus})"), params![series, KEPT_IN_A_SERIES])?;
    let oldest = "SELECT id FROM posts ORDER BY id LIMIT 10";
    db.execute(&format!("DELETE FROM posts WHERE id IN ({oldest}) AND at < ?1"), [(now - KEPT_FOR).timestamp()])
        .map(drop)
}
