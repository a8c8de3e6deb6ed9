use chrono::TimeDelta;
use rusqlite::{Connection, Result, params};

use super::Json;
use crate::adapters::store::{Cursor, encode};
use crate::model::names::ConfigName;
use crate::policy::target::{Entry, Event};

/// Of each kind of event, for each target.
pub const ENTRIES_KEPT: u32 = 1000;
/// So that the history of a target that was removed goes too.
pub const KEPT_FOR: TimeDelta = TimeDelta::days(400);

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
    let mut query = db.prepare("SELECT entry FROM history WHERE target = ?1 AND event = 'drift' AND open = 1")?;
    query.query_map([target], |row| row.get(0).map(|Json(entry)| entry))?.collect()
}

pub fn record(db: &Connection, entry: &Entry) -> Result<()> {
    let (target, text) = (&*entry.target, encode(entry));
    let (event, is_open) = match &entry.event {
        Event::Pass(_) => ("pass", false),
        Event::Command(_) => ("command", false),
        Event::Drift(drift) if drift.ended_at.is_none() => ("drift", true),
        Event::Drift(drift) => {
            let close = "UPDATE history SET open = 0, entry = ?4 WHERE target = ?1 AND event = 'drift' AND open = 1
                         AND entry ->> 'kind' = ?2 AND entry ->> 'resource' = ?3";
            return db.execute(close, [target, drift.kind.as_str(), &drift.resource, &text]).map(drop);
        }
    };
    db.execute(
        "INSERT INTO history VALUES (NULL, ?1, ?2, ?3, ?4, ?5)",
        params![target, event, entry.at.timestamp(), is_open, text],
    )?;

    let closed =
        "SELECT id FROM history WHERE target = ?1 AND event = ?2 AND open = 0 ORDER BY id DESC LIMIT -1 OFFSET ?3";
    db.execute(&format!("DELETE FROM history WHERE id IN ({closed})"), params![target, event, ENTRIES_KEPT])?;
    let oldest = "SELECT id FROM history ORDER BY id LIMIT 10";
    db.execute(&format!("DELETE FROM history WHERE id IN ({oldest}) AND at < ?1"), [(entry.at - KEPT_FOR).timestamp()])
        .map(drop)
}
