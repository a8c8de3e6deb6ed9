use chrono::{DateTime, TimeDelta, Utc};
use rusqlite::{Connection, OptionalExtension, params};

use super::{Store, StoreError, decode, encode};
use crate::model::names::ConfigName;
use crate::policy::target::{Drift, Entry, Event};

/// Of each kind of event, for each target.
const ENTRIES_KEPT: u32 = 1000;
/// So that the history of a target that was removed goes too.
const KEPT_FOR: TimeDelta = TimeDelta::days(400);

impl Store {
    pub fn append(&self, entry: &Entry) -> Result<(), StoreError> {
        self.with(|db| {
            let transaction = db.transaction()?;
            insert(&transaction, entry)?;
            transaction.commit()
        })
    }

    /// Newest first.
    pub fn history(&self, target: Option<&ConfigName>, limit: u32) -> Result<Vec<Entry>, StoreError> {
        self.map_history(target, limit, |entry| entry)
    }

    /// Holds one whole entry at a time: a pass with 200 changes takes half a megabyte.
    pub fn map_history<T>(
        &self,
        target: Option<&ConfigName>,
        limit: u32,
        keep: impl Fn(Entry) -> T,
    ) -> Result<Vec<T>, StoreError> {
        let query = "SELECT id FROM history WHERE ?1 IS NULL OR target = ?1 ORDER BY id DESC LIMIT ?2";
        let ids: Vec<i64> = self.with(|db| {
            db.prepare(query)?.query_map(params![target.map(|name| &**name), limit], |row| row.get(0))?.collect()
        })?;
        let mut kept = Vec::new();
        for id in ids {
            // It may have been pruned meanwhile.
            let text: Option<String> = self.with(|db| {
                db.query_row("SELECT entry FROM history WHERE id = ?1", [id], |row| row.get(0)).optional()
            })?;
            if let Some(text) = text {
                kept.push(keep(decode(&self.path, &text)?));
            }
        }
        Ok(kept)
    }

    /// Opens the drifts that are new, and gives them. `ending` says of one that is gone whether the agent healed it,
    /// or `None` if it may only be out of sight.
    pub fn track_drifts(
        &self,
        target: &ConfigName,
        current: Vec<Drift>,
        ending: impl Fn(&Drift) -> Option<bool>,
        now: DateTime<Utc>,
    ) -> Result<Vec<Drift>, StoreError> {
        let query = "SELECT id, entry FROM history WHERE target = ?1 AND event = 'drift' AND open = 1";
        let rows: Vec<(i64, String)> =
            self.with(|db| db.prepare(query)?.query_map([&**target], |row| row.try_into())?.collect())?;
        let mut new = current;
        let mut ended = Vec::new();
        for (id, text) in rows {
            let mut entry: Entry = decode(&self.path, &text)?;
            let Event::Drift(open) = &mut entry.event else { continue };
            let count = new.len();
            new.retain(|drift| (drift.kind, &drift.resource) != (open.kind, &open.resource));
            if let Some(healed) = ending(open).filter(|_| new.len() == count) {
                (open.ended_at, open.healed) = (Some(now), healed);
                ended.push((id, entry));
            }
        }
        self.with(|db| {
            let transaction = db.transaction()?;
            for (id, entry) in &ended {
                transaction
                    .execute("UPDATE history SET open = 0, entry = ?2 WHERE id = ?1", params![id, encode(entry)])?;
            }
            for drift in &new {
                insert(&transaction, &Entry { target: target.clone(), at: now, event: Event::Drift(drift.clone()) })?;
            }
            transaction.commit()
        })?;
        Ok(new)
    }
}

fn insert(db: &Connection, entry: &Entry) -> rusqlite::Result<()> {
    let (event, open) = match entry.event {
        Event::Pass(_) => ("pass", false),
        Event::Drift(_) => ("drift", true),
        Event::Command(_) => ("command", false),
    };
    let target = &*entry.target;
    db.execute(
        "INSERT INTO history VALUES (NULL, ?1, ?2, ?3, ?4, ?5)",
        params![target, event, entry.at.timestamp(), open, encode(entry)],
    )?;
    let closed =
        "SELECT id FROM history WHERE target = ?1 AND event = ?2 AND open = 0 ORDER BY id DESC LIMIT -1 OFFSET ?3";
    db.execute(&format!("DELETE FROM history WHERE id IN ({closed})"), params![target, event, ENTRIES_KEPT])?;
    let oldest = "SELECT id FROM history ORDER BY id LIMIT 10";
    db.execute(&format!("DELETE FROM history WHERE id IN ({oldest}) AND at < ?1"), [(entry.at - KEPT_FOR).timestamp()])
        .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapters::store::StateDir;
    use crate::policy::target::Action;

    #[test]
    fn history_is_bounded_by_count_and_by_age() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&StateDir(folder.path().into())).unwrap();
        let entry = |target: &str, at| {
            let action = Action { command: "sync".into(), subject: None, by: "test".into(), reason: None, until: None };
            Entry { target: target.parse().unwrap(), at, event: Event::Command(action) }
        };
        let now = DateTime::UNIX_EPOCH + KEPT_FOR * 2;
        store.append(&entry("removed", DateTime::UNIX_EPOCH)).unwrap();
        store.append(&entry("quiet", now)).unwrap();
        let filled = store.with(|db| {
            let transaction = db.transaction()?;
            (0..ENTRIES_KEPT + 50).try_for_each(|_| insert(&transaction, &entry("busy", now)))?;
            transaction.commit()
        });
        filled.unwrap();
        let kept = |target: &str| store.history(Some(&target.parse().unwrap()), u32::MAX).unwrap().len();
        assert_eq!(["removed", "quiet", "busy"].map(kept), [0, 1, ENTRIES_KEPT as usize]);
    }
}
