//! Series of entries, each of them bounded. Their age is by the database's clock.

use super::text::{escape, unescape};
use super::{Result, Session};
use crate::adapters::store::limits::{KEPT_FOR, OLDEST_LOOKED_AT, POSTS_KEPT_IN_A_SERIES};

pub fn one(db: &mut Session, series: &str, key: &str) -> Result<Option<String>> {
    let query = "SELECT entry FROM posts WHERE series = $1 AND key = $2";
    Ok(db.query(query, &[&escape(series), &escape(key)], |row| row.get(0).map(unescape))?.pop())
}

pub fn all(db: &mut Session, series: &str) -> Result<Vec<(String, String)>> {
    let query = "SELECT key, entry FROM posts WHERE series = $1 ORDER BY id";
    db.query(query, &[&escape(series)], |row| Ok((unescape(row.get(0)?), unescape(row.get(1)?))))
}

pub fn set(db: &mut Session, series: &str, key: &str, entry: Option<&str>) -> Result<()> {
    let (series, key) = (escape(series), escape(key));
    let Some(entry) = entry else {
        return db.execute("DELETE FROM posts WHERE series = $1 AND key = $2", &[&series, &key]).map(drop);
    };
    let upsert = "INSERT INTO posts (series, key, at, entry) VALUES ($1, $2, extract(epoch FROM now()), $3)
                  ON CONFLICT (series, key) DO UPDATE SET id = DEFAULT, at = excluded.at, entry = $3";
    db.execute(upsert, &[&series, &key, &escape(entry)])?;

    // Tidying waits for no other agent, so it cannot deadlock with one.
    let tidy = "DELETE FROM posts WHERE id IN (
                    SELECT id FROM posts
                    WHERE id = ANY (ARRAY(SELECT id FROM posts WHERE series = $1 ORDER BY id DESC OFFSET $2)
                                    || ARRAY(SELECT id FROM (SELECT id, at FROM posts ORDER BY id LIMIT $3) AS oldest
                                             WHERE at < extract(epoch FROM now())::bigint - $4))
                    FOR UPDATE SKIP LOCKED)";
    let [kept, oldest] = [POSTS_KEPT_IN_A_SERIES, OLDEST_LOOKED_AT].map(i64::from);
    db.execute(tidy, &[&series, &kept, &oldest, &KEPT_FOR.num_seconds()]).map(drop)
}
