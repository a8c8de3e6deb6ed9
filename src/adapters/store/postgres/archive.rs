//! A database to records, and back.

use super::text::{escape, unescape};
use super::{Postgres, Result, Session, SharedStore, history, identity, schema};
use crate::adapters::store::archive::{Extent, IfNotEmpty, Record, Records, Sink};
use crate::adapters::store::{StoreError, encode};

/// All that an export holds, but for the key, and for the resources, which go with their managers.
const TABLES: [&str; 6] = ["targets", "last_plans", "managers", "history", "posts", "refused_tokens"];
/// Entries are most of a store, so they are sent together.
const BYTES_OF_ENTRIES_AT_ONCE: usize = 1024 * 1024;

pub fn export(shared: &SharedStore, extent: Extent, sink: Sink) -> Result<()> {
    Session::open(&shared.database)?.transaction(|db| {
        db.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")?;
        allow_a_slow_disk(db)?;
        let absent = || StoreError::Absent(shared.database.place().clone());
        if schema::format(db)? == 0 {
            return Err(absent());
        }
        sink(Record::Key(identity::key(db, shared.key.as_ref())?.ok_or_else(absent)?))?;
        read_all(db, extent, sink)
    })
}

/// In the order of SQLite, so that equal stores give equal files.
fn read_all(db: &mut Session, extent: Extent, sink: Sink) -> Result<()> {
    db.each(r#"SELECT name, is_removed, controls, state FROM targets ORDER BY name COLLATE "C""#, |row| {
        sink(Record::Target {
            name: row.parsed(0)?,
            is_removed: row.get(1)?,
            controls: row.get(2)?,
            state: row.get(3)?,
        })
    })?;
    db.each(r#"SELECT target, plan FROM last_plans ORDER BY target COLLATE "C""#, |row| {
        sink(Record::LastPlan { target: row.parsed(0)?, plan: row.get(1)? })
    })?;
    let managers =
        r#"SELECT server, target, unnamed_fields FROM managers ORDER BY server COLLATE "C", target COLLATE "C""#;
    db.each(managers, |row| {
        sink(Record::Manager { server: row.get(0)?, target: row.parsed(1)?, unnamed_fields: row.get(2)? })
    })?;
    let resources = r#"SELECT server, target, resource, fields FROM managers JOIN managed_resources ON manager = id
                       ORDER BY server COLLATE "C", target COLLATE "C", resource COLLATE "C""#;
    db.each(resources, |row| {
        let (server, target, resource) = (row.get(0)?, row.parsed(1)?, unescape(row.get(2)?));
        sink(Record::Resource { server, target, resource, fields: row.json(3)? })
    })?;
    if extent == Extent::Everything {
        db.each("SELECT entry FROM history ORDER BY id", |row| sink(Record::Entry(row.get(0)?)))?;
    }
    db.each("SELECT series, key, entry, at FROM posts ORDER BY id", |row| {
        let text = |index| row.get(index).map(unescape);
        sink(Record::Post { series: text(0)?, key: text(1)?, entry: text(2)?, at: row.get(3)? })
    })?;
    let refused = r#"SELECT fingerprint FROM refused_tokens ORDER BY fingerprint COLLATE "C""#;
    db.each(refused, |row| sink(Record::RefusedToken(row.get(0)?)))
}

pub fn import(shared: &SharedStore, if_not_empty: IfNotEmpty, records: Records) -> Result<()> {
    Session::open(&shared.database)?.transaction(|db| {
        schema::migrate(db)?;
        allow_a_slow_disk(db)?;
        make_room(db, if_not_empty)?;
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for record in records {
            match record? {
                Record::Entry(text) => {
                    bytes += text.len();
                    entries.push(text);
                }
                other => insert(db, shared, other)?,
            }
            if bytes >= BYTES_OF_ENTRIES_AT_ONCE {
                history::append(db, &std::mem::take(&mut entries))?;
                bytes = 0;
            }
        }
        history::append(db, &entries)
    })
}

fn make_room(db: &mut Session, if_not_empty: IfNotEmpty) -> Result<()> {
    // Asked before the lock too, which would hold running agents up.
    let check_is_unused = |db: &mut Session| match is_in_use(db)? {
        true => Err(StoreError::Busy(db.place().clone())),
        false => Ok(()),
    };
    check_is_unused(db)?;
    db.run(&format!("LOCK agents, {} IN EXCLUSIVE MODE", TABLES.join(", ")))?;
    check_is_unused(db)?;
    if if_not_empty == IfNotEmpty::Refuse && !is_empty(db)? {
        return Err(StoreError::Occupied(db.place().clone()));
    }
    // TRUNCATE would empty the snapshot of an export that is under way.
    ["agents", "charter"].iter().chain(&TABLES).try_for_each(|table| db.run(&format!("DELETE FROM {table}")))
}

fn insert(db: &mut Session, shared: &SharedStore, record: Record) -> Result<()> {
    let inserted = match record {
        Record::Key(key) => return identity::set_key(db, &key, shared.key.as_ref()),
        Record::Entry(text) => return history::append(db, &[text]),
        Record::Target { name, is_removed, controls, state } => db.execute(
            "INSERT INTO targets (name, is_removed, controls, state) VALUES ($1, $2, $3, $4)",
            &[&&*name, &is_removed, &controls, &state],
        ),
        Record::LastPlan { target, plan } => {
            db.execute("INSERT INTO last_plans (target, plan) VALUES ($1, $2)", &[&&*target, &plan])
        }
        Record::Manager { server, target, unnamed_fields } => db.execute(
            "INSERT INTO managers (server, target, unnamed_fields) VALUES ($1, $2, $3)",
            &[&server, &&*target, &unnamed_fields],
        ),
        Record::Resource { server, target, resource, fields } => db.execute(
            "INSERT INTO managed_resources (manager, resource, fields)
             VALUES ((SELECT id FROM managers WHERE server = $1 AND target = $2), $3, $4)",
            &[&server, &&*target, &escape(&resource), &encode(&fields)],
        ),
        Record::Post { series, key, at, entry } => db.execute(
            "INSERT INTO posts (series, key, at, entry) VALUES ($1, $2, $3, $4)",
            &[&escape(&series), &escape(&key), &at, &escape(&entry)],
        ),
        Record::RefusedToken(fingerprint) => db.execute("INSERT INTO refused_tokens VALUES ($1)", &[&fingerprint]),
    };
    inserted.map(drop)
}

/// The file is read or written between the statements.
fn allow_a_slow_disk(db: &mut Session) -> Result<()> {
    db.allow_long_statements()?;
    db.run("SET LOCAL idle_in_transaction_session_timeout = '1min'")
}

fn is_in_use(db: &mut Session) -> Result<bool> {
    db.value("SELECT EXISTS (SELECT FROM agents WHERE expires_at > now())", &[])
}

/// A key alone is nothing to lose.
fn is_empty(db: &mut Session) -> Result<bool> {
    let mut rows = 0;
    let one_of_each = TABLES.map(|table| format!("(SELECT 1 FROM {table} LIMIT 1)")).join(" UNION ALL ");
    db.each(&one_of_each, |_| {
        rows += 1;
        Ok(())
    })?;
    Ok(rows == 0)
}

impl Postgres {
    pub fn is_empty(&mut self) -> Result<bool> {
        self.connected(|db| db.transaction(is_empty))
    }
}

impl SharedStore {
    /// Whether an agent could keep its state there, be there a store yet or not. It changes nothing, and blocks.
    pub fn check_rights(&self) -> Result<()> {
        let db = &mut Session::open(&self.database)?;
        schema::check_encoding(db)?;
        let may_write = match schema::format(db)? {
            0 => "SELECT coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)",
            _ => {
                "SELECT bool_and(has_table_privilege('targets', act)) FROM unnest('{INSERT,UPDATE,DELETE}'::text[]) act"
            }
        };
        match db.value(may_write, &[])? {
            true => Ok(()),
            false => Err(db.place().refused("this user may not write there: make it the database's owner")),
        }
    }
}
