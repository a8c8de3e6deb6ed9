use rusqlite::{Connection, Result, params};

use super::Json;
use crate::adapters::store::limits::{ENTRIES_KEPT, KEPT_FOR, OLDEST_LOOKED_AT};
use crate::adapters::store::rows::{drift, is_same_drift, kind_of, open_drift};
use crate::adapters::store::{Cursor, encode};
use crate::model::names::ConfigName;
use crate::policy::target::Entry;

pub fn read(
    db: &Connection,
    target: Option<&ConfigName>,
    before: Option<Cursor>,
    take: &mut dyn FnMut(Cursor, String) -> bool,
) -> Result<()> {
    // With `OR`, SQLite would not use the index.
    let of_target = if target.is_some() { "target = ?1" } else { "?1 IS NULL" };
    let mut query =
        db.prepare(&format!("SELECT id, entry FROM history WHERE {of_target} AND id < ?2 ORDER BY id DESC"))?;
    let mut rows = query.query(params![target.map(|name| &**name), before.map_or(i64::MAX, |cursor| cursor.0)])?;
    while let Some(row) = rows.next()?
        && take(Cursor(row.get(0)?), row.get(1)?)
    {}
    Ok(())
}

pub fn open_drifts(db: &Connection, target: &str) -> Result<Vec<Entry>> {
    let mut query =
        db.prepare("SELECT entry FROM history WHERE target = ?1 AND event = 'drift' AND open = 1 ORDER BY id")?;
    query.query_map([target], |row| row.get(0).map(|Json(entry)| entry))?.collect()
}

pub fn record(db: &Connection, entry: &Entry) -> Result<()> {
    let (target, event, text) = (&*entry.target, kind_of(entry), encode(entry));
    if let Some(id) = place_of(db, entry)? {
        let revise = "UPDATE history SET open = ?2, entry = ?3 WHERE id = ?1";
        return db.execute(revise, params![id, open_drift(entry).is_some(), text]).map(drop);
    }
    insert(db, entry, &text)?;

    let closed =
        "SELECT id FROM history WHERE target = ?1 AND event = ?2 AND open = 0 ORDER BY id DESC LIMIT -1 OFFSET ?3";
    db.execute(&format!("DELETE FROM history WHERE id IN ({closed})"), params![target, event, ENTRIES_KEPT])?;
    let oldest = format!("SELECT id FROM history ORDER BY id LIMIT {OLDEST_LOOKED_AT}");
    db.execute(&format!("DELETE FROM history WHERE id IN ({oldest}) AND at < ?1"), [(entry.at - KEPT_FOR).timestamp()])
        .map(drop)
}

/// Of a drift that is stored already.
fn place_of(db: &Connection, entry: &Entry) -> Result<Option<i64>> {
    let Some(drift) = drift(entry) else { return Ok(None) };
    let mut query = db.prepare(
        "SELECT id, entry FROM history WHERE target = ?1 AND event = 'drift' AND at = ?2 AND instr(entry, ?3)",
    )?;
    let values = params![&*entry.target, entry.at.timestamp(), encode(&drift.resource)];
    let alike: Vec<(i64, Json<Entry>)> = query.query_map(values, |row| row.try_into())?.collect::<Result<_>>()?;
    Ok(alike.into_iter().find(|(_, Json(stored))| is_same_drift(stored, entry)).map(|(id, _)| id))
}

pub fn insert(db: &Connection, entry: &Entry, text: &str) -> Result<()> {
    let values = params![&*entry.target, kind_of(entry), entry.at.timestamp(), open_drift(entry).is_some(), text];
    db.execute("INSERT INTO history VALUES (NULL, ?1, ?2, ?3, ?4, ?5)", values).map(drop)
}
