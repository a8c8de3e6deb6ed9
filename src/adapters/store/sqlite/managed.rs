//! The table of managed fields. A manager is one target on one server.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::Arc;

use rusqlite::types::{FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::{Parsed, malformed};
use crate::adapters::store::ManagedEdit;
use crate::model::names::{ConfigName, ResourceId, ServerId};
use crate::plan::{Acquisition, FieldFingerprint, ManagedField, ManagedFields, SourceMark};

pub fn load(db: &Connection, server: &ServerId, target: &ConfigName) -> Result<ManagedFields> {
    let query = "SELECT id, unnamed_fields FROM managers WHERE server = ?1 AND target = ?2";
    let found = db.query_row(query, [server.as_str(), target], |row| <(i64, Option<Unnamed>)>::try_from(row));
    let Some((manager, unnamed)) = found.optional()? else { return Ok(ManagedFields::default()) };
    let mut query = db.prepare(
        "SELECT resource, field, fingerprint, provenance, acquired_in, previous, left_as, source
         FROM managed_fields WHERE manager = ?1",
    )?;
    let fields: Vec<_> = query.query_map([manager], field_of)?.collect::<Result<_>>()?;
    Ok(ManagedFields::restore(fields, unnamed.unwrap_or_default().0))
}

fn field_of(row: &Row) -> Result<(ResourceId, ManagedField)> {
    let (Key(resource), path, fulfilled, Parsed(provenance), Parsed(commit), previous, left_as, source) =
        <(_, String, Option<i64>, _, _, _, Option<i64>, i64)>::try_from(row)?;
    let [fulfilled, left_as] =
        [fulfilled, left_as].map(|signed| NonZeroU64::new(signed?.cast_unsigned()).map(FieldFingerprint));
    let (source, acquisition) =
        (SourceMark(source.cast_unsigned()), Arc::new(Acquisition { provenance, commit, previous }));
    Ok((resource, ManagedField { path: path.into(), fulfilled, left_as, source, acquisition }))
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
    let mut insert = db.prepare("INSERT INTO managed_fields VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)")?;
    for resource in edited {
        let key = resource.key();
        delete.execute(params![manager, key])?;
        for ManagedField { path, fulfilled, left_as, source, acquisition } in fields.of(resource) {
            let [fulfilled, left_as] = [fulfilled, left_as].map(|hash| hash.map(|hash| hash.0.get().cast_signed()));
            let (provenance, commit) = (acquisition.provenance.as_str(), acquisition.commit.to_string());
            insert.execute(params![
                manager,
                key,
                &**path,
                fulfilled,
                provenance,
                commit,
                acquisition.previous,
                left_as,
                source.0.cast_signed()
            ])?;
        }
    }
    Ok(())
}

struct Key(ResourceId);

impl FromSql for Key {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        ResourceId::from_key(value.as_str()?).map(Self).map_err(malformed)
    }
}

/// As format 1 had them: pairs of hashes, of a field's name and of its value.
#[derive(Default)]
struct Unnamed(BTreeMap<u64, u64>);

impl FromSql for Unnamed {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let (words, odd_bytes) = value.as_blob()?.as_chunks::<8>();
        let ((pairs, []), []) = (words.as_chunks::<2>(), odd_bytes) else {
            return Err(malformed("the fingerprints are cut short"));
        };
        Ok(Self(pairs.iter().map(|[name, value]| (u64::from_le_bytes(*name), u64::from_le_bytes(*value))).collect()))
    }
}
