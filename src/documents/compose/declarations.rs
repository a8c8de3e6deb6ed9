//! The declarations that a manifest names, each read once and held against every application that names it.

use std::collections::BTreeMap;

use super::{Files, paths};
use crate::documents::declaration::{self, Declaration};
use crate::documents::manifest::Manifest;
use crate::documents::yaml::Reader;

/// By their paths as the manifest has them, which start at `folder`.
pub fn read(
    files: &dyn Files,
    folder: &str,
    manifest: &Manifest,
    reader: &mut Reader,
) -> BTreeMap<String, Declaration> {
    let mut read = BTreeMap::new();
    for application in manifest.applications.iter() {
        let Some(named) = &application.declaration else { continue };
        let declaration = read.entry(named.to_string()).or_insert_with(|| {
            let path = paths::join(folder, named);
            let bytes =
                files.read(&path, declaration::MAX_BYTES as u64).map_err(|why| reader.fault(&named.origin, why));
            Declaration::open(&path, &bytes.ok()?, reader)
        });
        for conflict in declaration.iter().flat_map(|declaration| declaration.conflicts(application, manifest)) {
            reader.fault(&conflict.origin, conflict.message);
        }
    }
    read.into_iter().filter_map(|(path, declaration)| Some((path, declaration?))).collect()
}
