//! The keys of one document in a store. A value is given as it was written, or refused: never altered.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Number, Value};

use super::SecretError;
use crate::model::diagnostic::likely_meant;
use crate::model::secret::Secret;

pub const AS_A_NUMBER: &str = "is stored as a number, which may have lost digits: store it in quotes";
const AS_BYTES: &str = "is not UTF-8 text, so the store alters it: encode it as base64";
const NOT_SINGLE: &str = "is not a single value: name one of its keys, as in `database.password`";
const NOT_JSON: &str = "cannot be read: the value is not a JSON object; leave `key` out to read all of it";

#[derive(Clone)]
pub enum Contents {
    Keys(Arc<Keys>),
    /// It has keys if it is a JSON object.
    Text(Secret),
}

pub struct Keys(BTreeMap<String, Entry>);

pub enum Entry {
    Text(Secret),
    Nested(Keys),
    /// With the reason.
    Unusable(&'static str),
}

impl Contents {
    pub fn get(&self, key: Option<&str>) -> Result<Secret, SecretError> {
        match (self, key) {
            (Self::Keys(keys), Some(key)) => keys.get(key),
            (Self::Keys(_), None) => Err(SecretError::Invalid(NOT_SINGLE.into())),
            (Self::Text(text), None) => Ok(text.clone()),
            (Self::Text(text), Some(key)) => {
                // The parser's own error may quote the text.
                let object = serde_json::from_str::<Map<_, _>>(text.expose().trim_start_matches('\u{feff}'));
                Keys::from(object.map_err(|_| SecretError::Invalid(NOT_JSON.into()))?).get(key)
            }
        }
    }
}

impl Keys {
    /// A dot is part of a name, or leads into a nested mapping.
    pub fn get(&self, key: &str) -> Result<Secret, SecretError> {
        let invalid = |reason: &str| Err(SecretError::Invalid(reason.into()));
        match self.0.get(key).or_else(|| self.find(key)) {
            Some(Entry::Text(text)) => Ok(text.clone()),
            Some(Entry::Nested(_)) => invalid(NOT_SINGLE),
            Some(Entry::Unusable(reason)) => invalid(reason),
            None => Err(SecretError::Missing(match likely_meant(key, self.paths().iter().map(String::as_str)) {
                Some(meant) => format!("is not there; did you mean `{meant}`?"),
                None => "is not there".into(),
            })),
        }
    }

    pub fn entry_mut(&mut self, name: &str) -> Option<&mut Entry> {
        self.0.get_mut(name)
    }

    fn find(&self, key: &str) -> Option<&Entry> {
        let below = |(dot, _): (usize, &str)| match self.0.get(&key[..dot])? {
            Entry::Nested(keys) => keys.find(&key[dot + 1..]),
            _ => None,
        };
        key.match_indices('.').find_map(below).or_else(|| self.0.get(key))
    }

    fn paths(&self) -> Vec<String> {
        let of_entry = |(name, entry): (&String, &Entry)| match entry {
            Entry::Nested(keys) => keys.paths().iter().map(|path| format!("{name}.{path}")).collect(),
            _ => vec![name.clone()],
        };
        self.0.iter().flat_map(of_entry).collect()
    }
}

impl From<Map<String, Value>> for Keys {
    fn from(object: Map<String, Value>) -> Self {
        Self(object.into_iter().map(|(name, value)| (name, value.into())).collect())
    }
}

impl From<Value> for Entry {
    fn from(value: Value) -> Self {
        match value {
            // What Go's JSON puts in place of a byte that is not UTF-8.
            Value::String(text) if text.contains(char::REPLACEMENT_CHARACTER) => Self::Unusable(AS_BYTES),
            Value::String(text) => Self::Text(Secret::new(text)),
            Value::Null => Self::Text(Secret::new("")),
            Value::Bool(truth) => Self::Text(Secret::new(truth.to_string())),
            Value::Number(number) if is_exact(&number) => Self::Text(Secret::new(number.to_string())),
            Value::Number(_) => Self::Unusable(AS_A_NUMBER),
            Value::Array(_) => Self::Unusable("is a list, not a single value: store each item under a key of its own"),
            Value::Object(object) => Self::Nested(object.into()),
        }
    }
}

/// Vault and sops both pass a number of JSON through a double, which rounds what is larger.
fn is_exact(number: &Number) -> bool {
    number.as_i64().is_some_and(|whole| whole.unsigned_abs() < 1 << f64::MANTISSA_DIGITS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn get(document: &Value, key: &str) -> String {
        let found = Keys::from(document.as_object().unwrap().clone()).get(key);
        found.map_or_else(|error| error.to_string(), |value| value.expose().to_owned())
    }

    #[test]
    fn a_dot_may_be_part_of_a_name_at_any_depth() {
        let document = json!({
            "tls.key": "top", "tls": { "key": "nested", "crt": "crt" },
            "data": { "tls.key": "below", "shop.test": { "a.b": "deep" } },
        });
        for (key, value) in [
            ("tls.key", "top"),
            ("tls.crt", "crt"),
            ("data.tls.key", "below"),
            ("data.shop.test.a.b", "deep"),
            ("data.tls.kye", "is not there; did you mean `data.tls.key`?"),
        ] {
            assert_eq!(get(&document, key), value);
        }
    }

    #[test]
    fn what_a_store_may_have_altered_is_refused() {
        let document =
            json!({ "port": 5432, "rounded": 9_007_199_254_740_992_u64, "long": 1.2e24, "bytes": "\u{fffd}" });
        assert_eq!(
            ["port", "rounded", "long", "bytes"].map(|key| get(&document, key)),
            ["5432", AS_A_NUMBER, AS_A_NUMBER, AS_BYTES]
        );
    }
}
