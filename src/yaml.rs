//! From the bytes of a file to typed values, with every fault found on the way.
//!
//! A scalar stays text until a field says what it is, so `ssl: no` is false while a variable's `no` is two letters.

mod collections;
mod emit;
mod encoding;
mod events;
mod reader;
mod record;
mod scalars;
mod tree;

use crate::diagnostic::{Diagnostic, Faults, Origin};

pub use collections::{List, Located, Map, NonEmpty, Setting};
pub use emit::emit;
pub use reader::{FromYaml, Reader};
pub use record::{Fields, object_schema};
pub(crate) use record::{keywords, record};
pub use scalars::{Int, Span, Text};
pub use tree::{Content, Node};

/// Noust's own limit for a manifest.
pub const MAX_BYTES: u64 = 1024 * 1024;

/// Reads a document, and lets `check` look at as much of it as could be read. Gives the warnings too.
pub fn read<T: FromYaml>(
    file: &str,
    bytes: &[u8],
    check: impl FnOnce(&T, &mut Reader),
) -> Result<(T, Vec<Diagnostic>), Faults> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Origin::start_of(file).says("is larger than the limit of 1 MiB").into());
    }
    let mut reader = Reader::new(file);
    let root = encoding::decode(bytes, &mut reader).and_then(|text| tree::parse(&text, &mut reader));
    let value = root.and_then(|root| T::read(&root, &mut reader));
    if let Some(value) = &value {
        check(value, &mut reader);
    }
    let warnings = reader.finish()?;
    value.map(|value| (value, warnings)).ok_or_else(|| Origin::start_of(file).says("cannot be read").into())
}

/// The JSON Schema of a whole document.
pub fn schema<T: FromYaml>(title: &str) -> serde_json::Value {
    let mut schema = serde_json::json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": title });
    if let (Some(head), serde_json::Value::Object(body)) = (schema.as_object_mut(), T::schema()) {
        head.extend(body);
    }
    schema
}
