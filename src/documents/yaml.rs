//! From the bytes of a file to typed values, with every fault found on the way.
//!
//! A scalar stays text until a field says what it is, so `ssl: no` is false while a variable's `no` is two letters.

mod collections;
pub mod edit;
mod emit;
mod encoding;
mod events;
mod node;
mod reader;
mod record;
mod scalars;
mod tree;

pub use collections::{List, Located, Map, NonEmpty, Setting};
pub use emit::emit;
pub use encoding::UNDECODED;
pub use node::{Content, Entry, Node, Position, Weight};
pub use reader::{FromYaml, Reader};
pub use record::{Fields, key_of, object_schema};
pub(crate) use record::{keywords, record};
pub use scalars::{Int, Span, Text, truth, whole_number};
pub use tree::MAX_DEPTH;

use crate::model::diagnostic::{Diagnostic, Faults};

/// Noust's own limit for a manifest.
pub const MAX_BYTES: u64 = 1024 * 1024;

/// Reads a document, and lets `check` look at as much of it as could be read. Gives the warnings too.
pub fn read<T: FromYaml>(
    file: &str,
    bytes: &[u8],
    check: impl FnOnce(&T, &mut Reader),
) -> Result<(T, Vec<Diagnostic>), Faults> {
    let mut reader = Reader::new();
    let value = reader.open(file, bytes).and_then(|root| T::read(&root, &mut reader));
    if let Some(value) = &value {
        check(value, &mut reader);
    }
    reader.finish(value)
}

/// The JSON Schema of a whole document.
pub fn schema(title: &str, body: serde_json::Value) -> serde_json::Value {
    let mut schema = serde_json::json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": title });
    if let (Some(head), serde_json::Value::Object(body)) = (schema.as_object_mut(), body) {
        head.extend(body);
    }
    schema["patternProperties"][format!("^{}", tree::ANCHORS_PREFIX)] =
        serde_json::json!({ "description": "A place for anchors." });
    schema
}
