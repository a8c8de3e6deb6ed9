//! An entry keeps the number that it was given, so paging by it repeats none, and misses none that was committed
//! before the first page, however many agents write meanwhile.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use super::{Result, Session};
use crate::adapters::store::limits::{ENTRIES_KEPT, KEPT_FOR, OLDEST_LOOKED_AT};
use crate::adapters::store::rows::{drift, is_same_drift, kind_of, open_drift};
use crate::adapters::store::{Cursor, decode, encode};
use crate::model::names::ConfigName;
use crate::policy::target::{Drift, Entry};

/// Few enough to hold in memory, if each is a pass with hundreds of changes.
pub const BATCH: usize = 25;

/// Newest first.
pub fn batch(db: &mut Session, target: Option<&ConfigName>, before: Option<Cursor>) -> Result<Vec<(Cursor, String)>> {
    // With `OR`, PostgreSQL would not use the index.
    let query = match target {
        Some(_) => "SELECT id, entry FROM history WHERE target = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
        None => "SELECT id, entry FROM history WHERE $1::text IS NULL AND id < $2 ORDER BY id DESC LIMIT $3",
    };
    let (target, before) = (target.map(|name| &**name), before.map_or(i64::MAX, |cursor| cursor.0));
    db.query(query, &[&target, &before, &(BATCH as i64)], |row| Ok((Cursor(row.get(0)?), row.get(1)?)))
}

pub fn open_drifts(db: &mut Session, target: &str) -> Result<Vec<Entry>> {
    let query =
        "SELECT entry FROM history WHERE target = $1 AND event = 'drift' AND open_drift IS NOT NULL ORDER BY id";
    db.query(query, &[&target], |row| decode(row.place, row.get(0)?))
}

/// Entries that are here already are left out: a caller that has lost the answer to a commit sends them again.
pub fn record(db: &mut Session, entries: &[Entry]) -> Result<()> {
    let mut repeats = BTreeMap::<_, u64>::new();
    for entry in entries {
        let text = encode(entry);
        if let Some(id) = place_of(db, entry)? {
            let revise = "UPDATE history SET open_drift = $2, entry = $3 WHERE id = $1";
            db.execute(revise, &[&id, &open_drift(entry).map(subject), &text])?;
        } else {
            // Equal entries of one update are told apart by their count.
            let hash = Sha256::digest(&text);
            let count = repeats.entry(hash).and_modify(|count| *count += 1).or_default();
            insert(db, entry, &text, &Sha256::new().chain_update(hash).chain_update(count.to_le_bytes()).finalize())?;
        }
    }
    tidy(db, entries)
}

fn insert(db: &mut Session, entry: &Entry, text: &str, digest: &[u8]) -> Result<()> {
    let insert = "INSERT INTO history (target, event, at, open_drift, digest, entry) VALUES ($1, $2, $3, $4, $5, $6)
                  ON CONFLICT (digest) DO NOTHING";
    let (at, open_drift) = (entry.at.timestamp(), open_drift(entry).map(subject));
    db.execute(insert, &[&&*entry.target, &kind_of(entry), &at, &open_drift, &digest, &text]).map(drop)
}

/// Entries as another store had them, in their order.
pub fn append(db: &mut Session, texts: &[String]) -> Result<()> {
    let (mut targets, mut events, mut times, mut open_drifts) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for text in texts {
        let entry: Entry = decode(db.place(), text)?;
        targets.push(entry.target.to_string());
        events.push(kind_of(&entry));
        times.push(entry.at.timestamp());
        open_drifts.push(open_drift(&entry).map(subject));
    }
    let insert = "INSERT INTO history (target, event, at, open_drift, entry)
                  SELECT target, event, at, open_drift, entry
                  FROM unnest($1::text[], $2::text[], $3::bigint[], $4::text[], $5::text[])
                       WITH ORDINALITY AS given (target, event, at, open_drift, entry, place) ORDER BY place";
    db.execute(insert, &[&targets, &events, &times, &open_drifts, &texts]).map(drop)
}

/// Of a drift that is stored already.
fn place_of(db: &mut Session, entry: &Entry) -> Result<Option<i64>> {
    let Some(drift) = drift(entry) else { return Ok(None) };
    let query =
        "SELECT id, entry FROM history WHERE target = $1 AND event = 'drift' AND at = $2 AND strpos(entry, $3) > 0";
    let (at, resource) = (entry.at.timestamp(), encode(&drift.resource));
    let alike: Vec<(i64, Entry)> =
        db.query(query, &[&&*entry.target, &at, &resource], |row| Ok((row.get(0)?, decode(row.place, row.get(1)?)?)))?;
    Ok(alike.into_iter().find(|(_, stored)| is_same_drift(stored, entry)).map(|(id, _)| id))
}

/// What marks an entry as that of an open drift.
fn subject(drift: &Drift) -> String {
    encode(&(drift.kind.as_str(), &drift.resource))
}

fn tidy(db: &mut Session, added: &[Entry]) -> Result<()> {
    let Some(newest) = added.iter().map(|entry| entry.at.timestamp()).max() else { return Ok(()) };
    let surplus = "DELETE FROM history WHERE id = ANY (ARRAY(
                       SELECT id FROM history WHERE target = $1 AND event = $2 AND open_drift IS NULL
                       ORDER BY id DESC OFFSET $3))";
    for (target, event) in added.iter().map(|entry| (&*entry.target, kind_of(entry))).collect::<BTreeSet<_>>() {
        db.execute(surplus, &[&target, &event, &i64::from(ENTRIES_KEPT)])?;
    }
    // These are of any target. So it waits for no other agent, and one whose clock is ahead does not age them.
    let aged = "DELETE FROM history WHERE id IN (
                    SELECT id FROM history WHERE id = ANY (ARRAY(SELECT id FROM history ORDER BY id LIMIT $1))
                    AND at < least($2, extract(epoch FROM now())::bigint) - $3 FOR UPDATE SKIP LOCKED)";
    let oldest = i64::from(OLDEST_LOOKED_AT) * added.len() as i64;
    db.execute(aged, &[&oldest, &newest, &KEPT_FOR.num_seconds()]).map(drop)
}

/// As text, since the functions for JSON refuse an escaped NUL. `target` is an entry's first key.
pub fn rename(db: &mut Session, from: &str, to: &str) -> Result<()> {
    let rename = r#"UPDATE history SET target = $2, entry = regexp_replace(entry, '"target":"[^"]*"', '"target":"' || $2 || '"')
                    WHERE target = $1"#;
    db.execute(rename, &[&from, &to]).map(drop)
}
