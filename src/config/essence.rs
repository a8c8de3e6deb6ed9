//! What agents that share a store must have alike, whatever the comments, the order and the layout of their files.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::documents::yaml::{self, Content, FromYaml, Node, Reader};
use crate::model::diagnostic::Faults;

const EACH_AGENTS_OWN: [&str; 4] = ["listen", "hooks_listen", "state_dir", "store"];

/// A hash. It is no more public than the file, which may hold a variable's value.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Essence(pub String);

impl Essence {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Faults> {
        yaml::read(file, bytes, |_, _| ()).map(|(essence, _)| essence)
    }
}

impl FromYaml for Essence {
    fn read(node: &Node, _: &mut Reader) -> Option<Self> {
        let mut whole = in_order(node);
        whole.as_object_mut()?.retain(|key, _| !EACH_AGENTS_OWN.contains(&key.as_str()));
        Some(Self(hex::encode(Sha256::digest(whole.to_string()))))
    }

    fn schema() -> Value {
        json!({})
    }
}

fn in_order(node: &Node) -> Value {
    match &node.content {
        Content::Null => Value::Null,
        Content::Scalar(text) | Content::Unfilled(text) => json!(**text),
        Content::List(items) => items.iter().map(in_order).collect(),
        Content::Map(entries) => {
            json!(BTreeMap::from_iter(entries.iter().map(|entry| (&*entry.key, in_order(&entry.value)))))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_said_of_the_shared_work_counts() {
        let of = |text: &str| Essence::parse("config.yaml", text.as_bytes()).unwrap();
        let plain = of("version: 1\ntargets: {a: {apply: auto, branch: main}}");
        let saved_otherwise = "\u{feff}# ours\r\nlisten: 10.0.0.2:1\r\ntargets:\r\n  a:\r\n    branch: 'main'\r\n    apply: auto\r\nversion: 1\r\n";
        assert_eq!(of(saved_otherwise), plain);
        assert_ne!(of("version: 1\ntargets: {a: {apply: never, branch: main}}"), plain);
    }
}
