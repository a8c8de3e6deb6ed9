//! Closed mappings and closed sets of words.

use serde_json::{Value, json};

use super::node::{Content, Node};
use super::reader::MAX_FAULTS;
use super::tree::ANCHORS_PREFIX;
use super::{FromYaml, Reader};
use crate::model::diagnostic::{likely_meant, suggest};

/// Declares a struct with its reader and its schema. The comment of a field is its description in editors.
macro_rules! record {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[doc = $doc:literal])+ $field:ident: $type:ty,)+ }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq)]
        pub struct $name {
            $($(#[doc = $doc])+ pub $field: $type,)+
        }

        impl $crate::documents::yaml::FromYaml for $name {
            const IS_SECTION: bool = true;

            fn read(node: &$crate::documents::yaml::Node, reader: &mut $crate::documents::yaml::Reader) -> Option<Self> {
                use $crate::documents::yaml::{Fields, key_of};

                let fields = Fields::open(node, const { &[$(key_of(stringify!($field))),+] }, reader)?;
                $(let $field = fields.read(const { key_of(stringify!($field)) }, reader);)+
                Some(Self { $($field: $field?),+ })
            }

            fn schema() -> serde_json::Value {
                $crate::documents::yaml::object_schema([$((
                    stringify!($field),
                    concat!($($doc),+),
                    <$type as $crate::documents::yaml::FromYaml>::schema(),
                    <$type as $crate::documents::yaml::FromYaml>::omitted().is_none(),
                )),+])
            }
        }
    };
}

/// Declares an enum of fixed words, for documents, flags, labels and JSON alike.
macro_rules! keywords {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$attribute:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$attribute])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|word| word.as_str().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| format!("must be one of: {}", [$($word),+].join(", ")))
            }
        }

        impl $crate::documents::yaml::FromYaml for $name {
            fn read(node: &$crate::documents::yaml::Node, reader: &mut $crate::documents::yaml::Reader) -> Option<Self> {
                reader.parse(node, str::parse)
            }

            fn schema() -> serde_json::Value {
                serde_json::json!({ "enum": [$($word),+] })
            }
        }
    };
}

pub(crate) use keywords;
pub(crate) use record;

/// A mapping whose unknown keys have been reported.
pub struct Fields<'n> {
    node: &'n Node,

    /// Keys that are missing because they were mistyped: one fault is enough for each.
    mistyped: Vec<&'static str>,
}

impl<'n> Fields<'n> {
    pub fn open(node: &'n Node, keys: &[&'static str], reader: &mut Reader) -> Option<Self> {
        let entries = reader.entries(node)?;
        let keys = keys.iter().copied();
        let mut mistyped = Vec::new();
        for entry in entries.iter().filter(|entry| !keys.clone().any(|key| *key == *entry.key)).take(MAX_FAULTS + 1) {
            let typed: String = entry.key.chars().take(64).collect();
            mistyped.extend(likely_meant(&typed, keys.clone()));
            let advice = match typed.contains(['\u{a0}', '\u{200b}', '\u{feff}']) {
                true => "it holds an invisible character, as text copied from a page does: type the line again".into(),
                false => suggest(&typed, keys.clone()),
            };
            let advice = match reader.is_at_top() && reader.anchor_holders.contains(&entry.key) {
                true => format!("a key that is only a place for anchors must begin with `{ANCHORS_PREFIX}`; {advice}"),
                false => advice,
            };
            reader.in_key(&entry.key, |reader| reader.fault_at(entry.position, format!("unknown key; {advice}")));
        }
        Some(Self { node, mistyped })
    }

    /// A faulty optional field reads as omitted, so that the checks across fields still run.
    pub fn read<T: FromYaml>(&self, key: &str, reader: &mut Reader) -> Option<T> {
        match self.node.get(key) {
            Some(node) => {
                let blank = match node.content {
                    Content::Null => T::null(),
                    _ if T::IS_SECTION && node.is_empty_section() => T::omitted(),
                    _ => None,
                };
                blank.or_else(|| reader.in_key(key, |reader| T::read(node, reader))).or_else(T::omitted)
            }
            None if self.mistyped.contains(&key) => T::omitted(),
            None => T::omitted().or_else(|| reader.in_key(key, |reader| reader.refuse(self.node, "is required"))),
        }
    }
}

/// A field's identifier may be raw.
pub const fn key_of(identifier: &str) -> &str {
    match identifier.as_bytes() {
        [b'r', b'#', ..] => identifier.split_at(2).1,
        _ => identifier,
    }
}

/// Each field is its identifier, its description, its schema, and whether it is required.
pub fn object_schema<const N: usize>(fields: [(&str, &str, Value, bool); N]) -> Value {
    let required: Vec<_> = fields.iter().filter(|field| field.3).map(|field| key_of(field.0)).collect();
    let mut schema = json!({ "type": "object", "additionalProperties": false });
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    for (name, description, mut field, _) in fields {
        field["description"] = description.trim().into();
        schema["properties"][key_of(name)] = field;
    }
    schema
}
