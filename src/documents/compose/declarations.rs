//! The declarations that a manifest names, each read once and held against every application that names it.

use std::collections::BTreeMap;

use super::{FieldDigests, Files, digests, paths};
use crate::documents::declaration::{self, Declaration};
use crate::documents::manifest::Manifest;
use crate::documents::yaml::Reader;

/// By their paths as the manifest has them, which start at `folder`. With the digest of each file.
/// Those of their fields are added to `fields`.
pub fn read(
    files: &dyn Files,
    folder: &str,
    manifest: &Manifest,
    fields: &mut FieldDigests,
    reader: &mut Reader,
) -> (BTreeMap<String, Declaration>, BTreeMap<String, u64>) {
    let (mut read, mut of_files) = (BTreeMap::new(), BTreeMap::new());
    for application in manifest.applications.iter() {
        let Some(named) = &application.declaration else { continue };
        let declaration = read.entry(named.to_string()).or_insert_with(|| {
            let path = paths::join(folder, named);
            let bytes =
                files.read(&path, declaration::MAX_BYTES as u64).map_err(|why| reader.fault(&named.origin, why));
            let bytes = bytes.ok()?;
            of_files.insert(named.to_string(), digests::of_bytes(&bytes));
            fields.extend(Reader::new().open(&path, &bytes).iter().flat_map(|tree| digests::of_fields(named, tree)));
            Declaration::open(&path, &bytes, reader)
        });
        for conflict in declaration.iter().flat_map(|declaration| declaration.conflicts(application, manifest)) {
            reader.fault(&conflict.origin, conflict.message);
        }
    }
    (read.into_iter().filter_map(|(path, declaration)| Some((path, declaration?))).collect(), of_files)
}
