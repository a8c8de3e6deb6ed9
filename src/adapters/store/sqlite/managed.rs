//! The table of managed fields. A manager is one target on one server.

use std::collections::BTreeMap;

use rusqlite::types::{FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::{Parsed, malformed};
use crate::adapters::store::ManagedEdit;
use crate::adapters::store::rows::{FieldRow, unnamed_fields};
use crate::model::names::{ConfigName, ResourceId, ServerId};
use crate::plan::{ManagedField, ManagedFields};

const COLUMNS: &str = "resource, field, fingerprint, provenance, acquired_in, previous, left_as, source";

pub fn load(db: &Connection, server: &ServerId, target: &ConfigName) -> Result<ManagedFields> {
    let query = "SELECT id, unnamed_fields FROM managers WHERE server = ?1 AND target = ?2";
    let found = db.query_row(query, [server.as_str(), target], |row| <(i64, Option<Unnamed>)>::try_from(row));
    let Some((manager, unnamed)) = found.optional()? else { return Ok(ManagedFields::default()) };
    let mut query = db.prepare(&format!("SELECT {COLUMNS} FROM managed_fields WHERE manager = ?1"))?;
    let fields: Vec<_> = query.query_map([manager], field_of)?.collect::<Result<_>>()?;
    Ok(ManagedFields::restore(fields, unnamed.unwrap_or_default().0))
}

fn field_of(row: &Row) -> Result<(ResourceId, ManagedField)> {
    Ok((row.get::<_, Key>(0)?.0, field_row(row)?.try_into().map_err(|reason: String| malformed(reason))?))
}

pub fn rows_of(db: &Connection, manager: i64, resource: &str) -> Result<Vec<FieldRow>> {
    let query = format!("SELECT {COLUMNS} FROM managed_fields WHERE manager = ?1 AND resource = ?2 ORDER BY field");
    db.prepare(&query)?.query_map((manager, resource), field_row)?.collect()
}

fn field_row(row: &Row) -> Result<FieldRow> {
    let (_, field, fingerprint, provenance, acquired_in, previous, left_as, source): (String, _, _, _, _, _, _, _) =
        row.try_into()?;
    Ok(FieldRow { field, fingerprint, provenance, acquired_in, previous, left_as, source })
}

/// The resources that the server's other targets manage, each with its target.
pub fn of_others(db: &Connection, server: &ServerId, target: &ConfigName) -> Result<Vec<(ConfigName, ResourceId)>> {
    let mut query = db.prepare(
        "SELECT DISTINCT target, resource FROM managers JOIN managed_fields ON manager = id WHERE server = ?1 AND target != ?2",
    )?;
    let entry = |row: &Row| row.try_into().map(|(Parsed(target), Key(resource))| (target, resource));
    query.query_map([server.as_str(), target], entry)?.collect()
}

pub fn save(db: &Connection, target: &ConfigName, ManagedEdit { server, fields, edited }: &ManagedEdit) -> Result<()> {
    let upsert = "INSERT INTO managers (server, target) VALUES (?1, ?2)
                  ON CONFLICT DO UPDATE SET unnamed_fields = iif(?3, unnamed_fields, NULL) RETURNING id";
    let manager: i64 =
        db.query_row(upsert, params![server.as_str(), &**target, fields.has_unnamed()], |row| row.get(0))?;
    let mut delete = db.prepare("DELETE FROM managed_fields WHERE manager = ?1 AND resource = ?2")?;
    for resource in edited {
        let key = resource.key();
        delete.execute(params![manager, key])?;
        insert(db, manager, &key, fields.of(resource).iter().map(FieldRow::from))?;
    }
    Ok(())
}

pub fn insert(db: &Connection, manager: i64, resource: &str, rows: impl IntoIterator<Item = FieldRow>) -> Result<()> {
    let mut insert = db.prepare("INSERT INTO managed_fields VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)")?;
    for FieldRow { field, fingerprint, provenance, acquired_in, previous, left_as, source } in rows {
        insert.execute((manager, resource, field, fingerprint, provenance, acquired_in, previous, left_as, source))?;
    }
    Ok(())
}

struct Key(ResourceId);

impl FromSql for Key {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        ResourceId::from_key(value.as_str()?).map(Self).map_err(malformed)
    }
}

#[derive(Default)]
struct Unnamed(BTreeMap<u64, u64>);

impl FromSql for Unnamed {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        unnamed_fields(value.as_blob()?).map(Self).map_err(malformed)
    }
}
