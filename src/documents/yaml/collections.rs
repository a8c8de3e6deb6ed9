//! Lists, open mappings, and the ways in which a key can be left out.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::{Value, json};

use super::node::{Content, Node};
use super::{FromYaml, Reader};
use crate::model::diagnostic::Origin;
use crate::model::names::Name;

/// For a large section that is mostly left out.
impl<T: FromYaml> FromYaml for Arc<T> {
    const IS_SECTION: bool = T::IS_SECTION;
    const MAY_BE_BLANK: bool = T::MAY_BE_BLANK;

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        T::read(node, reader).map(Self::new)
    }

    fn schema() -> Value {
        T::schema()
    }
}

impl<T: FromYaml> FromYaml for Option<T> {
    const IS_SECTION: bool = T::IS_SECTION;
    const MAY_BE_BLANK: bool = T::MAY_BE_BLANK;

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        T::read(node, reader).map(Some)
    }

    fn schema() -> Value {
        T::schema()
    }

    fn omitted() -> Option<Self> {
        Some(None)
    }
}

/// A field that `null` clears.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Setting<T> {
    Omitted,
    Cleared,
    Set(T),
}

impl<T> Setting<T> {
    pub fn is_written(&self) -> bool {
        !matches!(self, Self::Omitted)
    }

    /// The value that the field should have, unless it is omitted.
    pub fn wanted<U>(&self, convert: impl FnOnce(&T) -> U) -> Option<Option<U>> {
        match self {
            Self::Omitted => None,
            Self::Cleared => Some(None),
            Self::Set(value) => Some(Some(convert(value))),
        }
    }
}

impl<T: FromYaml> FromYaml for Setting<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        T::read(node, reader).map(Self::Set)
    }

    fn schema() -> Value {
        json!({ "anyOf": [T::schema(), { "type": "null" }] })
    }

    fn omitted() -> Option<Self> {
        Some(Self::Omitted)
    }

    fn null() -> Option<Self> {
        Some(Self::Cleared)
    }
}

/// A value that remembers where it was written, for faults that are found later.
#[derive(Debug, Clone)]
pub struct Located<T> {
    pub value: T,
    pub origin: Origin,
}

/// Moving a value in its file does not change it.
impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: FromYaml> FromYaml for Located<T> {
    const IS_SECTION: bool = T::IS_SECTION;
    const MAY_BE_BLANK: bool = T::MAY_BE_BLANK;

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        T::read(node, reader).map(|value| Self { value, origin: reader.origin(node.position) })
    }

    fn schema() -> Value {
        T::schema()
    }
}

/// As many entries as the file's size allows.
const UNBOUNDED: usize = usize::MAX;

#[derive(Debug, Clone, PartialEq)]
pub struct List<T, const MAX: usize = UNBOUNDED>(pub Vec<T>);

impl<T, const MAX: usize> Default for List<T, MAX> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T, const MAX: usize> Deref for List<T, MAX> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: FromYaml, const MAX: usize> FromYaml for List<T, MAX> {
    const IS_SECTION: bool = true;

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let Content::List(items) = &node.content else {
            return reader.refuse(node, "must be a list: start each entry with `- `, or write [a, b]");
        };
        if items.len() > MAX {
            return reader.refuse(node, format!("has {} entries, and the limit is {MAX}", items.len()));
        }
        let read = |(index, item)| reader.in_item(index, |reader| T::read(item, reader));
        let mut values = Vec::with_capacity(items.len());
        values.extend(items.iter().enumerate().filter_map(read));
        Some(Self(values))
    }

    fn schema() -> Value {
        bounded(json!({ "type": "array", "items": T::schema() }), "maxItems", MAX)
    }

    fn omitted() -> Option<Self> {
        Some(Self::default())
    }
}

/// A list that restricts something. Left empty by mistake, it would restrict nothing, so that is refused.
#[derive(Debug, Clone, PartialEq)]
pub struct NonEmpty<T>(Vec<T>);

impl<T> Deref for NonEmpty<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: FromYaml> FromYaml for NonEmpty<T> {
    const MAY_BE_BLANK: bool = false;

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        if node.is_empty_section() {
            return reader.refuse(node, "must list at least one entry: to restrict nothing, remove the key");
        }
        List::<T>::read(node, reader).map(|list| Self(list.0))
    }

    fn schema() -> Value {
        bounded(List::<T>::schema(), "minItems", 1)
    }
}

/// A mapping whose keys are the writer's to choose. It is a sorted list: most are small, and a manifest has hundreds.
#[derive(Debug, Clone, PartialEq)]
pub struct Map<K, V, const MAX: usize = UNBOUNDED>(Box<[(K, V)]>);

impl<K, V, const MAX: usize> Default for Map<K, V, MAX> {
    fn default() -> Self {
        Self(Box::default())
    }
}

impl<K: Borrow<str>, V, const MAX: usize> Map<K, V, MAX> {
    pub fn get(&self, key: &str) -> Option<&V> {
        self.0.binary_search_by(|(known, _)| known.borrow().cmp(key)).ok().map(|index| &self.0[index].1)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> + Clone {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> + Clone {
        self.iter().map(|(_, value)| value)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K, V, const MAX: usize> From<BTreeMap<K, V>> for Map<K, V, MAX> {
    fn from(sorted: BTreeMap<K, V>) -> Self {
        Self(sorted.into_iter().collect())
    }
}

impl<K: Name + Ord, V: FromYaml, const MAX: usize> FromYaml for Map<K, V, MAX> {
    const IS_SECTION: bool = true;

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let entries = reader.entries(node)?;
        if entries.len() > MAX {
            return reader.refuse(node, format!("has {} entries, and the limit is {MAX}", entries.len()));
        }
        let mut map = BTreeMap::new();
        for entry in entries {
            reader.in_key(&entry.key, |reader| match entry.key.parse::<K>() {
                Ok(key) if map.contains_key(&key) => {
                    reader.fault_at(entry.position, "repeats a key: keep one of the two")
                }
                Ok(key) => map.extend(V::read(&entry.value, reader).map(|value| (key, value))),
                Err(expected) => reader.fault_at(entry.position, format!("the key {expected}")),
            });
        }
        Some(map.into())
    }

    fn schema() -> Value {
        let schema = json!({ "type": "object", "propertyNames": { "pattern": K::PATTERN }, "additionalProperties": V::schema() });
        bounded(schema, "maxProperties", MAX)
    }

    fn omitted() -> Option<Self> {
        Some(Self::default())
    }
}

fn bounded(mut schema: Value, keyword: &str, max: usize) -> Value {
    if max != UNBOUNDED {
        schema[keyword] = max.into();
    }
    schema
}
