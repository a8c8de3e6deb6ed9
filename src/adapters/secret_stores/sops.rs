//! Files that sops encrypted, through the sops program.
//!
//! A file names its own key services, and sops would call any of them with whatever credentials it finds. So it only
//! sees files whose recipients are all age, and gets no environment but the identities.

mod encrypted;
mod program;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use encrypted::Encrypted;
use serde_json::{Map, Value};

use super::cache::Cache;
use super::document::Keys;
use super::host::{setting, text_at};
use super::{SecretError, with_home};
use crate::model::secret::{HashKey, Secret};

/// By a hash of the file and the identities, which are all that the result depends on.
static DECRYPTED: Cache<String, Result<Arc<Keys>, SecretError>> = Cache::new(Duration::from_secs(3600));

#[derive(Debug, Clone)]
pub struct Sops {
    /// One on each line.
    identities: Secret,
}

impl Sops {
    /// `None` without an identity.
    pub fn new(identities: impl IntoIterator<Item = Secret>) -> Option<Self> {
        let lines: Vec<_> = identities.into_iter().map(|identity| identity.expose().to_owned()).collect();
        (!lines.is_empty()).then(|| Self { identities: Secret::new(lines.join("\n")) })
    }

    pub(super) fn by_environment() -> Result<Self, SecretError> {
        let usual =
            setting("XDG_CONFIG_HOME").map_or_else(|| with_home("~/.config"), PathBuf::from).join("sops/age/keys.txt");
        let files = setting("SOPS_AGE_KEY_FILE").map(PathBuf::from).into_iter().chain([usual]);
        let identities = files.filter_map(|path| text_at(&path)).chain(setting("SOPS_AGE_KEY").map(Secret::new));
        let none = "cannot be read: give an age identity in SOPS_AGE_KEY or SOPS_AGE_KEY_FILE";
        Self::new(identities).ok_or_else(|| SecretError::Missing(none.into()))
    }

    pub(super) fn decrypt(&self, name: &str, file: &[u8], asked_at: Instant) -> Result<Arc<Keys>, SecretError> {
        // The same bytes must be the same text to sops and to us.
        let text = str::from_utf8(file).map_err(|_| SecretError::Invalid("is not UTF-8, as sops writes it".into()))?;
        let text = text.trim_start_matches('\u{feff}');
        let format = if name.to_ascii_lowercase().ends_with(".json") { "json" } else { "yaml" };
        let key = HashKey::derive(&self.identities, "sops").start().add(format).add(text).hex();
        // A failure may be the host's, and mended since.
        DECRYPTED.get(key, |last| last.result.is_ok() || last.began_at >= asked_at, || self.open(text, format))
    }

    fn open(&self, text: &str, format: &str) -> Result<Arc<Keys>, SecretError> {
        let encrypted = Encrypted::parse(text)?;
        let object = serde_json::from_slice::<Map<_, _>>(&program::decrypt(text, format, &self.identities)?)
            .map_err(|_| SecretError::Invalid("cannot be read: sops gave no mapping".into()))?;
        if format == "json" {
            return Ok(Arc::new(object.into()));
        }
        let mut keys = merged(object).into();
        encrypted.refuse_respelled(&mut keys);
        Ok(Arc::new(keys))
    }
}

/// sops leaves YAML's `<<` as a key. A mapping's own keys win over merged ones, and an earlier merge over a later one.
fn merged(mut mapping: Map<String, Value>) -> Map<String, Value> {
    let sources = match mapping.remove("<<") {
        Some(Value::Array(sources)) => sources,
        source => Vec::from_iter(source),
    };
    for value in mapping.values_mut() {
        if let Value::Object(nested) = value {
            *nested = merged(std::mem::take(nested));
        }
    }
    for source in sources {
        let Value::Object(source) = source else { continue };
        for (key, value) in merged(source) {
            mapping.entry(key).or_insert(value);
        }
    }
    mapping
}
