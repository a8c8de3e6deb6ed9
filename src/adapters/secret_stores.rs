//! Turns references into values, and keeps a manifest within what it was granted.

mod aws;
mod cache;
mod document;
mod error;
mod grant;
mod host;
mod outage;
mod readers;
mod sops;
mod stores;
mod vault;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

pub use aws::Aws;
pub use error::SecretError;
pub use grant::{Grant, OwnSecrets};
pub use host::{Host, cache_folder, credential, read_bounded, read_file, with_home};
pub use sops::Sops;
pub use stores::Stores;
pub use vault::{AppRole, Expiry, Login, Vault, VaultAddress};

use crate::documents::manifest::{Document, Input, Manifest, Source, Values, refusal};
use crate::documents::yaml::Located;
use crate::model::diagnostic::{Diagnostic, Faults};
use crate::model::names::FileName;
use crate::model::secret::Secret;

/// Linux passes no larger variable to a process.
const MAX_BYTES: usize = 128 * 1024;
const TOO_LARGE: &str = "is larger than the limit of 128 KiB";
const NOT_TEXT: &str = "is not UTF-8 text: save it as UTF-8, or encode it as base64";

/// What may be read, and how.
pub trait SecretAccess: Sync {
    fn variable(&self, name: &str) -> Result<Secret, SecretError>;
    fn file(&self, path: &str) -> Result<Vec<u8>, SecretError>;
    fn credential(&self, name: &FileName) -> Result<Vec<u8>, SecretError>;
    /// The stores, if the document may be read from them.
    fn stores_for(&self, document: &Document) -> Result<&Stores, SecretError>;

    /// Has the last word on each value.
    fn screen(&self, value: Secret) -> Result<Secret, SecretError> {
        Ok(value)
    }
}

/// Every secret, or else all that fail. It blocks.
pub fn resolve(manifest: &Manifest, access: &impl SecretAccess) -> Result<Values, Faults> {
    let values = resolve_available(manifest, access, Instant::now())?;
    require_all(manifest, &values).map(|()| values)
}

pub fn require_all(manifest: &Manifest, values: &Values) -> Result<(), Faults> {
    Faults::check(outages(manifest, values).collect())
}

/// As [`resolve`], but a store that is unavailable is no fault: the values say what it leaves unknown.
///
/// What a store gave to anyone after `asked_at` is not read again.
pub fn resolve_available(manifest: &Manifest, access: &impl SecretAccess, asked_at: Instant) -> Result<Values, Faults> {
    let found = read_since(references(manifest).map(|(source, _)| source), access, asked_at);
    let (mut values, mut faults) = (Values::default(), Vec::new());
    for (source, input) in references(manifest) {
        match &found[source] {
            Ok(value) => values.insert(source.clone(), value.clone()),
            Err(error @ SecretError::Unavailable(_)) => values.insert_outage(source.clone(), error.to_string()),
            Err(error) => faults.push(input.origin.says(format!("{source} {error}"))),
        }
    }
    for (name, input) in manifest.applications.iter().flat_map(|application| application.env.iter()) {
        if let Input::Reference(source) = &input.value
            && let Some(reason) = values.of(input).and_then(|value| refusal(name, &value))
        {
            faults.push(input.origin.says(format!("{source}: {reason}")));
        }
    }
    if !faults.is_empty() {
        faults.extend(outages(manifest, &values));
    }
    Faults::check(faults).map(|()| values)
}

/// Reads each source once, and each document once however many of its keys are wanted.
pub fn read_all<'a>(
    sources: impl IntoIterator<Item = &'a Source>,
    access: &impl SecretAccess,
) -> BTreeMap<Source, Result<Secret, SecretError>> {
    read_since(sources, access, Instant::now())
}

fn read_since<'a>(
    sources: impl IntoIterator<Item = &'a Source>,
    access: &impl SecretAccess,
    asked_at: Instant,
) -> BTreeMap<Source, Result<Secret, SecretError>> {
    let sources: BTreeSet<_> = sources.into_iter().collect();
    let documents: BTreeSet<_> = sources.iter().filter_map(|source| source.document()).collect();
    let opened =
        BTreeMap::from_iter(readers::map(documents, |document| (document, stores::open(document, access, asked_at))));
    let read = |source: &Source| {
        let value = match source {
            Source::Env(name) => access.variable(name)?,
            Source::File(path) => text_of(&access.file(path)?)?,
            Source::Credential(name) => text_of(&access.credential(name)?)?,
            Source::Stored(document, key) => opened[document].clone()?.get(key.as_deref())?,
        };
        match value.expose() {
            // A pipeline gives a missing secret as an empty one, and a file is empty while it is rewritten.
            text if text.trim_end_matches(['\r', '\n']).is_empty() => {
                Err(SecretError::Missing("is empty, which is taken for missing".into()))
            }
            text if text.len() > MAX_BYTES => Err(SecretError::Invalid(TOO_LARGE.into())),
            text if text.contains('\0') => Err(SecretError::Invalid(NOT_TEXT.into())),
            _ => access.screen(value),
        }
    };
    sources.iter().map(|source| ((*source).clone(), read(source))).collect()
}

fn references(manifest: &Manifest) -> impl Iterator<Item = (&Source, &Located<Input>)> {
    let inputs = manifest.applications.iter().flat_map(|application| application.inputs());
    inputs.filter_map(|input| Some((input.source()?, input)))
}

fn outages(manifest: &Manifest, values: &Values) -> impl Iterator<Item = Diagnostic> {
    references(manifest).filter_map(|(_, input)| Some(input.origin.says(values.outage(input)?)))
}

fn text_of(bytes: &[u8]) -> Result<Secret, SecretError> {
    match str::from_utf8(bytes) {
        _ if bytes.len() > MAX_BYTES => Err(SecretError::Invalid(TOO_LARGE.into())),
        Ok(text) => Ok(Secret::new(text.trim_start_matches('\u{feff}'))),
        Err(_) => Err(SecretError::Invalid(NOT_TEXT.into())),
    }
}
