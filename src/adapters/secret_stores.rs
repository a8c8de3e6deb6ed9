//! Turns references into values, and keeps a manifest within what it was granted.

mod document;
mod grant;
mod host;
mod sops;
mod vault;

use std::collections::{BTreeMap, BTreeSet};

use document::Keys;
pub use grant::{Grant, OwnSecrets};
pub use host::{Host, credential, read_bounded, read_file, with_home};
use parking_lot::Mutex;
pub use vault::{Login, Vault, VaultAddress};

use crate::documents::manifest::{Document, Input, Manifest, Source, Values, refusal};
use crate::model::diagnostic::Faults;
use crate::model::names::{FileName, VaultPath};
use crate::model::secret::Secret;

/// Linux passes no larger variable to a process.
const MAX_BYTES: usize = 128 * 1024;
/// Each may be a process of sops.
const DOCUMENTS_AT_ONCE: usize = 4;

/// What may be read, and how. Each error goes on from the name of the source: "… is not set".
pub trait SecretAccess: Sync {
    fn variable(&self, name: &str) -> Result<Secret, String>;
    fn file(&self, path: &str) -> Result<Vec<u8>, String>;
    fn credential(&self, name: &FileName) -> Result<Vec<u8>, String>;
    fn vault(&self, mount: &VaultPath, path: &VaultPath) -> Result<&Vault, String>;
    fn age_identities(&self) -> Result<&[Secret], String>;

    /// Has the last word on each value.
    fn screen(&self, value: Secret) -> Result<Secret, String> {
        Ok(value)
    }
}

/// Reports all that fail together. It blocks.
pub fn resolve(manifest: &Manifest, reach: &impl SecretAccess) -> Result<Values, Faults> {
    let references = || {
        let inputs = manifest.applications.iter().flat_map(|application| application.inputs());
        inputs
            .filter_map(|input| if let Input::Reference(source) = &input.value { Some((source, input)) } else { None })
    };
    let found = read_all(references().map(|(source, _)| source), reach);
    let missing = references().filter_map(|(source, input)| {
        found.get(source)?.as_ref().err().map(|reason| input.origin.says(format!("{source} {reason}")))
    });
    let mut faults: Vec<_> = missing.collect();
    let values = Values(found.into_iter().filter_map(|(source, value)| Some((source, value.ok()?))).collect());
    for (name, input) in manifest.applications.iter().flat_map(|application| application.env.iter()) {
        if let Input::Reference(source) = &input.value
            && let Some(reason) = values.of(input).and_then(|value| refusal(name, &value))
        {
            faults.push(input.origin.says(format!("{source}: {reason}")));
        }
    }
    Faults::check(faults).map(|()| values)
}

/// Reads each source once, and each document once however many of its keys are wanted.
pub fn read_all<'a>(
    sources: impl IntoIterator<Item = &'a Source>,
    reach: &impl SecretAccess,
) -> BTreeMap<Source, Result<Secret, String>> {
    let sources: BTreeSet<_> = sources.into_iter().collect();
    let stored = sources
        .iter()
        .filter_map(|source| if let Source::Stored(document, _) = source { Some(document) } else { None });
    let documents = open_all(stored.collect(), reach);
    let read = |source: &Source| {
        let value = match source {
            Source::Env(name) => reach.variable(name)?,
            Source::File(path) => text_of(&reach.file(path)?)?,
            Source::Credential(name) => text_of(&reach.credential(name)?)?,
            Source::Stored(document, key) => documents[document].as_ref().map_err(String::clone)?.get(key)?,
        };
        match value.expose() {
            // A pipeline gives a missing secret as an empty one, and a file is empty while it is rewritten.
            text if text.trim_end_matches(['\r', '\n']).is_empty() => {
                Err("is empty, which is taken for missing".into())
            }
            text if text.len() > MAX_BYTES => Err(TOO_LARGE.into()),
            text if text.contains('\0') => Err(NOT_TEXT.into()),
            _ => reach.screen(value),
        }
    };
    sources.iter().map(|source| ((*source).clone(), read(source))).collect()
}

const TOO_LARGE: &str = "is larger than the limit of 128 KiB";
const NOT_TEXT: &str = "is not UTF-8 text: save it as UTF-8, or encode it as base64";

/// On threads of their own, where a client may block whatever the caller's thread is.
fn open_all<'a>(
    documents: BTreeSet<&'a Document>,
    reach: &impl SecretAccess,
) -> BTreeMap<&'a Document, Result<Keys, String>> {
    let (threads, left, opened) =
        (documents.len().min(DOCUMENTS_AT_ONCE), Mutex::new(documents), Mutex::new(BTreeMap::new()));
    let outage = vault::Outage::default();
    let open = |document: &Document| match document {
        Document::Vault { mount, path } => reach.vault(mount, path)?.read(mount, path, &outage),
        Document::Sops(file) => sops::decrypt(file, reach.age_identities()?, &reach.file(file)?),
    };
    let next = || left.lock().pop_first();
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some(document) = next() {
                    let keys = open(document);
                    opened.lock().insert(document, keys);
                }
            });
        }
    });
    std::mem::take(&mut opened.lock())
}

fn text_of(bytes: &[u8]) -> Result<Secret, String> {
    match str::from_utf8(bytes) {
        _ if bytes.len() > MAX_BYTES => Err(TOO_LARGE.into()),
        Ok(text) => Ok(Secret::new(text.trim_start_matches('\u{feff}'))),
        Err(_) => Err(NOT_TEXT.into()),
    }
}
