//! What all the agents of a store have in common.

use super::{Result, Session};
use crate::adapters::store::Identity;
use crate::adapters::store::key::{MaskedKey, StoredKey};
use crate::model::secret::Secret;

const KEY_IS_MISSING: &str = "it was set up with `store.key`: give this agent the same one";
const KEY_IS_WRONG: &str = "`store.key` is not the one that it was set up with: give this agent the same as the others";
const KEY_IS_UNEXPECTED: &str = "it was set up without `store.key`: remove that, or run `noust-agent state export` \
    without it and `noust-agent state import --replace` with it";

/// Makes the key if there is none. The caller holds the lock of the schema.
pub(super) fn establish(db: &mut Session, secret: Option<&Secret>) -> Result<Identity> {
    let key = match key(db, secret)? {
        Some(key) => key,
        None => {
            let key =
                StoredKey::generate().map_err(|error| db.place().refused(format!("no key can be made: {error}")))?;
            set_key(db, &key, secret).map(|()| key)?
        }
    };
    Ok(Identity { key, incarnation: incarnation(db)?.ok_or_else(|| db.place().damaged("it has no key"))? })
}

pub fn key(db: &mut Session, secret: Option<&Secret>) -> Result<Option<StoredKey>> {
    let mut keys = db.query("SELECT key, mask_check FROM fingerprint_key", &[], |row| {
        let (text, place): (String, _) = (row.get(0)?, row.place);
        match (row.get(1)?, secret) {
            (None, None) => StoredKey::parse(&text).ok_or_else(|| place.damaged("its key is not whole")),
            (Some(check), Some(secret)) => {
                MaskedKey { text, check }.unmasked(secret).ok_or_else(|| place.refused(KEY_IS_WRONG))
            }
            (Some(_), None) => Err(place.refused(KEY_IS_MISSING)),
            (None, Some(_)) => Err(place.refused(KEY_IS_UNEXPECTED)),
        }
    })?;
    Ok(keys.pop())
}

/// It begins a new incarnation.
pub fn set_key(db: &mut Session, key: &StoredKey, secret: Option<&Secret>) -> Result<()> {
    let masked = secret.map(|secret| key.masked(secret));
    let (text, check) = masked.as_ref().map_or((key.expose(), None), |masked| (&masked.text, Some(&masked.check)));
    db.run("DELETE FROM fingerprint_key")?;
    db.execute("INSERT INTO fingerprint_key (key, mask_check) VALUES ($1, $2)", &[&text, &check]).map(drop)
}

/// The cluster, the table, and the transaction that wrote the key. A restart and a standby keep these, and no dump does.
pub fn incarnation(db: &mut Session) -> Result<Option<String>> {
    let query =
        "SELECT concat_ws(' ', system_identifier, k.tableoid, k.xmin) FROM fingerprint_key k, pg_control_system()";
    Ok(db.query(query, &[], |row| row.get(0))?.pop())
}
