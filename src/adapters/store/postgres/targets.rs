use super::{Result, Session, history};
use crate::adapters::store::backend::Move;
use crate::adapters::store::{StoredTarget, Update, decode, encode};
use crate::model::names::ConfigName;
use crate::policy::target::TargetState;

/// In one order for all agents, so that the moves which they make of it cannot deadlock.
pub fn names(db: &mut Session) -> Result<Vec<(ConfigName, bool)>> {
    db.query("SELECT name, is_removed FROM targets ORDER BY name", &[], |row| Ok((row.parsed(0)?, row.get(1)?)))
}

pub fn load(db: &mut Session, name: &ConfigName) -> Result<StoredTarget> {
    let query = "SELECT (SELECT state FROM targets WHERE name = $1), (SELECT controls FROM targets WHERE name = $1),
                        (SELECT plan FROM last_plans WHERE target = $1),
                        ARRAY(SELECT entry FROM history
                              WHERE target = $1 AND event = 'drift' AND open_drift IS NOT NULL ORDER BY id)";
    let mut found = db.query(query, &[&&**name], |row| {
        Ok(StoredTarget {
            state: TargetState { last_plan: row.json(2)?, ..row.json(0)? },
            controls: row.json(1)?,
            open_drifts: row.get::<Vec<&str>>(3)?.iter().map(|text| decode(row.place, text)).collect::<Result<_>>()?,
        })
    })?;
    Ok(found.pop().unwrap_or_default())
}

pub fn save(db: &mut Session, update: &Update) -> Result<()> {
    let (name, state, controls) =
        (&*update.target, update.state.as_ref().map(encode), update.controls.as_ref().map(encode));
    if state.is_some() || controls.is_some() {
        let upsert = "INSERT INTO targets (name, state, controls) VALUES ($1, $2, $3) ON CONFLICT (name)
                      DO UPDATE SET state = coalesce($2, targets.state), controls = coalesce($3, targets.controls)";
        db.execute(upsert, &[&name, &state, &controls])?;
    }
    if let Some(plan) = &update.last_plan {
        let upsert =
            "INSERT INTO last_plans (target, plan) VALUES ($1, $2) ON CONFLICT (target) DO UPDATE SET plan = $2";
        db.execute(upsert, &[&name, &encode(plan)])?;
    }
    Ok(())
}

pub fn carry_out(db: &mut Session, one: &Move) -> Result<()> {
    match one {
        Move::Mark { name, is_removed } => {
            db.execute("UPDATE targets SET is_removed = $2 WHERE name = $1", &[&&**name, is_removed]).map(drop)
        }
        Move::Replace { name, state } => {
            let upsert = "INSERT INTO targets (name, state) VALUES ($1, $2)
                          ON CONFLICT (name) DO UPDATE SET state = $2, controls = NULL, is_removed = false";
            db.execute(upsert, &[&&**name, &encode(state)])?;
            db.execute("DELETE FROM last_plans WHERE target = $1", &[&&**name]).map(drop)
        }
        Move::Rename { from, to } => rename(db, from, to),
    }
}

fn rename(db: &mut Session, from: &str, to: &str) -> Result<()> {
    // Another agent may have been quicker, and what it renamed must not be forgotten.
    if db.execute("SELECT FROM targets WHERE name = $1 FOR UPDATE", &[&from])? == 0 {
        return Ok(());
    }
    db.execute("DELETE FROM targets WHERE name = $1", &[&to])?;
    db.execute("DELETE FROM last_plans WHERE target = $1", &[&to])?;
    for statement in [
        "UPDATE targets SET name = $2, is_removed = false WHERE name = $1",
        "UPDATE last_plans SET target = $2 WHERE target = $1",
        "DELETE FROM managers WHERE target = $2 AND server IN (SELECT server FROM managers WHERE target = $1)",
        "UPDATE managers SET target = $2 WHERE target = $1",
    ] {
        db.execute(statement, &[&from, &to])?;
    }
    history::rename(db, from, to)
}
