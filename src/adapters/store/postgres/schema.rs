//! The tables. JSON is kept as text, since `jsonb` refuses an escaped NUL.

use super::{Result, Session};
use crate::adapters::store::StoreError;

/// Each brings the store from the format of its index to the next. Released ones never change.
const MIGRATIONS: &[&str] = &[FORMAT_1];

const FORMAT_1: &str = "
    CREATE TABLE noust_agent_format (version integer NOT NULL);
    INSERT INTO noust_agent_format VALUES (0);
    CREATE TABLE fingerprint_key (is_the_one boolean PRIMARY KEY DEFAULT true CHECK (is_the_one),
                                  key text NOT NULL, mask_check text);
    CREATE TABLE targets (name text PRIMARY KEY, is_removed boolean NOT NULL DEFAULT false, controls text, state text);
    CREATE TABLE last_plans (target text PRIMARY KEY, plan text);
    CREATE TABLE managers (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, server text NOT NULL,
                           target text NOT NULL, unnamed_fields bytea, UNIQUE (server, target));
    CREATE TABLE managed_resources (manager bigint NOT NULL REFERENCES managers ON DELETE CASCADE,
                                    resource text NOT NULL, fields text NOT NULL, PRIMARY KEY (manager, resource));
    CREATE TABLE history (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, target text NOT NULL, event text NOT NULL,
                          at bigint NOT NULL, open_drift text, digest bytea UNIQUE, entry text NOT NULL);
    CREATE INDEX history_in_order ON history (target, id);
    CREATE INDEX history_by_event ON history (target, event, id);
    CREATE TABLE refused_tokens (fingerprint text PRIMARY KEY);
    CREATE TABLE posts (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, series text NOT NULL, key text NOT NULL,
                        at bigint NOT NULL, entry text NOT NULL, UNIQUE (series, key));

    CREATE TABLE charter (is_the_one boolean PRIMARY KEY DEFAULT true CHECK (is_the_one), fingerprint text NOT NULL UNIQUE,
                          is_enrolled boolean NOT NULL DEFAULT false, leader bigint);
    CREATE TABLE agents (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL, version text NOT NULL,
                         fingerprint text NOT NULL, admitted_under text REFERENCES charter (fingerprint),
                         published bigint NOT NULL DEFAULT 0, expires_at timestamptz NOT NULL);
    ALTER TABLE charter ADD FOREIGN KEY (leader) REFERENCES agents ON DELETE SET NULL;
    CREATE TABLE leases (server text PRIMARY KEY, agent bigint NOT NULL REFERENCES agents ON DELETE CASCADE);
    CREATE INDEX leases_by_agent ON leases (agent);
    CREATE TABLE bulletins (subject text PRIMARY KEY, agent bigint NOT NULL REFERENCES agents ON DELETE CASCADE,
                            serial bigint NOT NULL, body text NOT NULL);
    CREATE INDEX bulletins_in_order ON bulletins (agent, serial);
    CREATE TABLE letters (recipient bigint REFERENCES agents ON DELETE CASCADE, sender bigint, serial bigint,
                          body text NOT NULL, PRIMARY KEY (recipient, sender, serial));
";

/// The number is "noust-ag" in ASCII.
const TAKE_THE_LOCK: &str = "SELECT pg_advisory_xact_lock(x'6e6f7573742d6167'::bigint)";

/// Within a transaction, to whose end any other agent that starts has to wait.
pub fn migrate(db: &mut Session) -> Result<()> {
    db.allow_long_statements()?;
    db.run(TAKE_THE_LOCK)?;
    check_encoding(db)?;
    for (version, migration) in (1_i32..).zip(MIGRATIONS).skip(format(db)?) {
        db.run(migration)?;
        db.execute("UPDATE noust_agent_format SET version = $1", &[&version])?;
    }
    Ok(())
}

/// 0 if there is no store yet. A newer one is refused.
pub fn format(db: &mut Session) -> Result<usize> {
    // A query of the catalogue sees what was committed during the wait for the lock, which `to_regclass` may not.
    let is_set_up = "SELECT EXISTS (SELECT FROM pg_tables
                                    WHERE tablename = 'noust_agent_format' AND schemaname = ANY (current_schemas(false)))";
    if !db.value::<bool>(is_set_up, &[])? {
        return Ok(0);
    }
    let version: i32 = db.value("SELECT version FROM noust_agent_format", &[])?;
    let known = usize::try_from(version).ok().filter(|version| *version <= MIGRATIONS.len());
    known.ok_or_else(|| StoreError::Newer(db.place().clone()))
}

/// Any other would refuse some commit's subject, long after the start.
pub fn check_encoding(db: &mut Session) -> Result<()> {
    match db.value::<String>("SELECT current_setting('server_encoding')", &[])?.as_str() {
        "UTF8" | "SQL_ASCII" => Ok(()),
        other => Err(db.place().refused(format!("its encoding is {other}: create it with ENCODING 'UTF8'"))),
    }
}
