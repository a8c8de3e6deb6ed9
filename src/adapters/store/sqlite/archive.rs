//! The folder's store to records, and back.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, Row};

use super::{Parsed, classify, history, managed, schema};
use crate::adapters::store::archive::{Extent, IfNotEmpty, Record, Records, Sink};
use crate::adapters::store::{Place, StateDir, StoreError, decode};

type Result<T> = std::result::Result<T, StoreError>;

/// It reads a copy in `scratch`. So a running agent waits only while that is made, and an older format is converted
/// there alone.
pub fn export(folder: &StateDir, scratch: &Path, extent: Extent, sink: Sink) -> Result<()> {
    let (path, copy) = (folder.database(), scratch.join("state.db"));
    let Some(original) = open_as_it_is(&path)? else { return Err(StoreError::Absent((*path).into())) };
    sink(Record::Key(folder.read_key()?))?;
    if path.metadata().is_ok_and(|file| file.len() == 0) {
        return Err(Place::from(&*path).damaged("it is empty"));
    }
    original.execute("VACUUM INTO ?1", [copy.to_string_lossy()]).map_err(|error| classify(&path, &error))?;
    let db = schema::open(&copy, false).map_err(|error| match error {
        StoreError::Newer(_) => StoreError::Newer((*path).into()),
        StoreError::Damaged { reason, .. } => Place::from(&*path).damaged(reason),
        other => other,
    })?;
    read_all(&db, &path, extent, sink)
}

fn read_all(db: &Connection, path: &Path, extent: Extent, sink: Sink) -> Result<()> {
    let failed = |error| classify(path, &error);
    let mut each = |query: &str, read: &dyn Fn(&Row) -> rusqlite::Result<Record>| {
        let mut query = db.prepare(query).map_err(failed)?;
        query.query_map([], read).map_err(failed)?.try_for_each(|record| sink(record.map_err(failed)?))
    };
    each("SELECT name, is_removed, controls, state FROM targets ORDER BY name", &|row| {
        let (Parsed(name), is_removed, controls, state) = row.try_into()?;
        Ok(Record::Target { name, is_removed, controls, state })
    })?;
    each("SELECT target, plan FROM last_plans ORDER BY target", &|row| {
        row.try_into().map(|(Parsed(target), plan)| Record::LastPlan { target, plan })
    })?;
    each("SELECT server, target, unnamed_fields FROM managers ORDER BY server, target", &|row| {
        let (server, Parsed(target), unnamed_fields) = row.try_into()?;
        Ok(Record::Manager { server, target, unnamed_fields })
    })?;
    let resources = "SELECT DISTINCT server, target, resource, id FROM managers JOIN managed_fields ON manager = id
                     ORDER BY server, target, resource";
    each(resources, &|row| {
        let (server, Parsed(target), resource, manager): (_, _, String, _) = row.try_into()?;
        Ok(Record::Resource { server, target, fields: managed::rows_of(db, manager, &resource)?, resource })
    })?;
    if extent == Extent::Everything {
        each("SELECT entry FROM history ORDER BY id", &|row| row.get(0).map(Record::Entry))?;
    }
    each("SELECT series, key, at, entry FROM posts ORDER BY id", &|row| {
        row.try_into().map(|(series, key, at, entry)| Record::Post { series, key, at, entry })
    })?;
    each("SELECT fingerprint FROM refused_tokens ORDER BY fingerprint", &|row| row.get(0).map(Record::RefusedToken))
}

/// It builds a new store beside the old, which may be damaged.
pub fn import(folder: &StateDir, if_not_empty: IfNotEmpty, records: Records) -> Result<()> {
    let _lock = folder.lock_for_replacement()?;
    if if_not_empty == IfNotEmpty::Refuse && has_content(&folder.database())? {
        return Err(StoreError::Occupied((*folder.database()).into()));
    }
    folder.replace_store(|new| {
        let failed = |error| classify(&new.database(), &error);
        let mut db = schema::open(&new.database(), true)?;
        let transaction = db.transaction().map_err(failed)?;
        for record in records {
            insert(&transaction, new, record?)?;
        }
        transaction.commit().map_err(failed)
    })
}

fn insert(db: &Connection, folder: &StateDir, record: Record) -> Result<()> {
    let inserted = match record {
        Record::Key(key) => return folder.write_key(&key),
        Record::Target { name, is_removed, controls, state } => {
            db.execute("INSERT INTO targets VALUES (?1, ?2, ?3, ?4)", (&*name, is_removed, controls, state)).map(drop)
        }
        Record::LastPlan { target, plan } => {
            db.execute("INSERT INTO last_plans VALUES (?1, ?2)", (&*target, plan)).map(drop)
        }
        Record::Manager { server, target, unnamed_fields } => {
            db.execute("INSERT INTO managers VALUES (NULL, ?1, ?2, ?3)", (server, &*target, unnamed_fields)).map(drop)
        }
        Record::Resource { server, target, resource, fields } => db
            .query_row("SELECT id FROM managers WHERE server = ?1 AND target = ?2", (server, &*target), |row| {
                row.get(0)
            })
            .and_then(|manager| managed::insert(db, manager, &resource, fields)),
        Record::Entry(text) => history::insert(db, &decode(&(*folder.database()).into(), &text)?, &text),
        Record::Post { series, key, at, entry } => {
            db.execute("INSERT INTO posts VALUES (NULL, ?1, ?2, ?3, ?4)", (series, key, at, entry)).map(drop)
        }
        Record::RefusedToken(fingerprint) => {
            db.execute("INSERT INTO refused_tokens VALUES (?1)", [fingerprint]).map(drop)
        }
    };
    inserted.map_err(|error| classify(&folder.database(), &error))
}

/// Whether any table has a row, whatever the format.
pub fn has_content(path: &Path) -> Result<bool> {
    let Some(db) = open_as_it_is(path)? else { return Ok(false) };
    let look = || {
        let mut tables =
            db.prepare("SELECT format('SELECT 1 FROM \"%w\"', name) FROM sqlite_schema WHERE type = 'table'")?;
        let mut queries = tables.query_map([], |row| row.get::<_, String>(0))?;
        queries.try_fold(false, |found, query| Ok(found || db.prepare(&query?)?.exists([])?))
    };
    look().map_err(|error| classify(path, &error))
}

/// Not read-only, so that what a crash has left half-written can be rolled back.
fn open_as_it_is(path: &Path) -> Result<Option<Connection>> {
    if path.try_exists().is_ok_and(|exists| !exists) {
        return Ok(None);
    }
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)
        .map(Some)
        .map_err(|error| classify(path, &error))
}
