//! The keys of one secret in Vault, or of one sops file.

use serde_json::{Map, Value};

use crate::model::diagnostic::likely_meant;
use crate::model::secret::Secret;

/// Has no `Debug`: it holds the values as they are.
pub struct Keys(pub Map<String, Value>);

impl Keys {
    /// A key with dots is tried as it is, and then as a way through nested mappings.
    pub fn get(&self, key: &str) -> Result<Secret, String> {
        let nested = || {
            let mut steps = key.split('.');
            let top = self.0.get(steps.next()?)?;
            steps.try_fold(top, |value, step| value.get(step))
        };
        match self.0.get(key).or_else(nested) {
            Some(Value::String(text)) => Ok(Secret::new(text)),
            Some(Value::Bool(truth)) => Ok(Secret::new(truth.to_string())),
            Some(Value::Number(number)) if !number.is_f64() => Ok(Secret::new(number.to_string())),
            Some(Value::Number(_)) => {
                Err("is stored as a fraction, which may have lost digits: store it in quotes".into())
            }
            Some(_) => Err("is not a single value: name one of its keys, as in `database.password`".into()),
            None => Err(match likely_meant(key, self.0.keys().map(String::as_str)) {
                Some(meant) => format!("is not there; did you mean `{meant}`?"),
                None => "is not there".into(),
            }),
        }
    }
}
