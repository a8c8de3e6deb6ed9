use rusqlite::{Connection, OptionalExtension, Result, params};
use serde::de::DeserializeOwned;

use super::{Json, Parsed, history};
use crate::adapters::store::backend::Move;
use crate::adapters::store::{StoredTarget, Update, encode};
use crate::model::names::ConfigName;
use crate::policy::target::TargetState;

pub fn names(db: &Connection) -> Result<Vec<(ConfigName, bool)>> {
    let mut query = db.prepare("SELECT name, is_removed FROM targets")?;
    query.query_map([], |row| Ok((row.get::<_, Parsed<_>>(0)?.0, row.get(1)?)))?.collect()
}

pub fn load(db: &Connection, name: &ConfigName) -> Result<StoredTarget> {
    fn one<T: DeserializeOwned + Default>(db: &Connection, query: &str, name: &str) -> Result<T> {
        let found: Option<Option<Json<T>>> = db.query_row(query, [name], |row| row.get(0)).optional()?;
        Ok(found.flatten().map(|json| json.0).unwrap_or_default())
    }
    let last_plan = one(db, "SELECT plan FROM last_plans WHERE target = ?1", name)?;
    Ok(StoredTarget {
        state: TargetState { last_plan, ..one(db, "SELECT state FROM targets WHERE name = ?1", name)? },
        controls: one(db, "SELECT controls FROM targets WHERE name = ?1", name)?,
        open_drifts: history::open_drifts(db, name)?,
    })
}

pub fn save(db: &Connection, update: &Update) -> Result<()> {
    let (name, state, controls) =
        (&*update.target, update.state.as_ref().map(encode), update.controls.as_ref().map(encode));
    if state.is_some() || controls.is_some() {
        let upsert = "INSERT INTO targets (name, state, controls) VALUES (?1, ?2, ?3)
                      ON CONFLICT DO UPDATE SET state = coalesce(?2, state), controls = coalesce(?3, controls)";
        db.execute(upsert, params![name, state, controls])?;
    }
    if let Some(plan) = &update.last_plan {
        db.execute("INSERT OR REPLACE INTO last_plans VALUES (?1, ?2)", [name, &encode(plan)])?;
    }
    Ok(())
}

pub fn carry_out(db: &Connection, one: &Move) -> Result<()> {
    match one {
        Move::Mark { name, is_removed } => {
            db.execute("UPDATE targets SET is_removed = ?2 WHERE name = ?1", params![&**name, is_removed]).map(drop)
        }
        Move::Replace { name, state } => {
            forget(db, name)?;
            db.execute("INSERT INTO targets (name, state) VALUES (?1, ?2)", [&**name, &encode(state)]).map(drop)
        }
        Move::Rename { from, to } => {
            forget(db, to)?;
            let statements = [
                "UPDATE targets SET name = ?2, is_removed = 0 WHERE name = ?1",
                "UPDATE last_plans SET target = ?2 WHERE target = ?1",
                "UPDATE OR REPLACE managers SET target = ?2 WHERE target = ?1",
                "UPDATE history SET target = ?2, entry = json_set(entry, '$.target', ?2) WHERE target = ?1",
            ];
            statements.into_iter().try_for_each(|statement| db.execute(statement, [&**from, &**to]).map(drop))
        }
    }
}

fn forget(db: &Connection, name: &str) -> Result<()> {
    db.execute("DELETE FROM targets WHERE name = ?1", [name])?;
    db.execute("DELETE FROM last_plans WHERE target = ?1", [name]).map(drop)
}
