//! Managed fields, in a row for each resource. A manager is one target on one server.

use super::session::Columns;
use super::text::{escape, unescape};
use super::{Result, Session};
use crate::adapters::store::rows::{FieldRow, unnamed_fields};
use crate::adapters::store::{ManagedEdit, encode};
use crate::model::names::{ConfigName, ResourceId, ServerId};
use crate::plan::{ManagedField, ManagedFields};

pub fn load(db: &mut Session, server: &ServerId, target: &ConfigName) -> Result<ManagedFields> {
    let query = "WITH this AS (SELECT id, unnamed_fields FROM managers WHERE server = $1 AND target = $2)
                 SELECT resource, fields, NULL FROM managed_resources JOIN this ON manager = id
                 UNION ALL SELECT NULL, NULL, unnamed_fields FROM this WHERE unnamed_fields IS NOT NULL";
    let rows = db.query(query, &[&server.as_str(), &&**target], |row| match row.get(2)? {
        Some(bytes) => Ok((Vec::new(), unnamed_fields(bytes).map_err(|reason| row.place.damaged(reason))?)),
        None => Ok((fields_of(&row)?, Default::default())),
    })?;
    let (fields, unnamed): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    Ok(ManagedFields::restore(fields.into_iter().flatten(), unnamed.into_iter().flatten().collect()))
}

fn fields_of(row: &Columns) -> Result<Vec<(ResourceId, ManagedField)>> {
    let resource = resource_of(row)?;
    let field = |field: FieldRow| Ok((resource.clone(), field.try_into().map_err(|reason| row.place.damaged(reason))?));
    row.json::<Vec<FieldRow>>(1)?.into_iter().map(field).collect()
}

fn resource_of(row: &Columns) -> Result<ResourceId> {
    ResourceId::from_key(&unescape(row.get(0)?)).map_err(|reason| row.place.damaged(reason))
}

/// The resources that the server's other targets manage, each with its target.
pub fn of_others(db: &mut Session, server: &ServerId, target: &ConfigName) -> Result<Vec<(ConfigName, ResourceId)>> {
    let query = "SELECT resource, target FROM managers JOIN managed_resources ON manager = id WHERE server = $1 AND target != $2";
    db.query(query, &[&server.as_str(), &&**target], |row| Ok((row.parsed(1)?, resource_of(&row)?)))
}

pub fn save(db: &mut Session, target: &ConfigName, ManagedEdit { server, fields, edited }: &ManagedEdit) -> Result<()> {
    let upsert = "INSERT INTO managers (server, target) VALUES ($1, $2) ON CONFLICT (server, target)
                  DO UPDATE SET unnamed_fields = CASE WHEN $3 THEN managers.unnamed_fields END RETURNING id";
    let manager: i64 = db.value(upsert, &[&server.as_str(), &&**target, &fields.has_unnamed()])?;
    let keys: Vec<_> = edited.iter().map(|resource| escape(&resource.key())).collect();
    db.execute("DELETE FROM managed_resources WHERE manager = $1 AND resource = ANY ($2)", &[&manager, &keys])?;

    let text_of = |resource| {
        let mut rows: Vec<_> = fields.of(resource).iter().map(FieldRow::from).collect();
        // As SQLite gives them back, so that both stores make the same plan.
        rows.sort_by(|one, other| one.field.cmp(&other.field));
        (!rows.is_empty()).then(|| encode(&rows))
    };
    let insert = "INSERT INTO managed_resources (manager, resource, fields)
                  SELECT $1, * FROM unnest($2::text[], $3::text[]) AS given (resource, fields) WHERE fields IS NOT NULL";
    db.execute(insert, &[&manager, &keys, &edited.iter().map(text_of).collect::<Vec<_>>()]).map(drop)
}
