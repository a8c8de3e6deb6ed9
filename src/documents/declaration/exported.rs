//! The declaration that a server writes for one of its applications.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::blocks::{Build, Hooks, SourceOptions};
use super::compose::Compose;
use super::{Block, Keys};
use crate::documents::yaml::{self, Content, FromYaml, Int, Node, Reader};
use crate::model::diagnostic::Faults;
use crate::model::secret::Secret;

#[derive(Debug, Clone)]
pub struct Exported {
    pub text: Secret,
    /// A key that is not known here is a fault, since writing its block would erase it.
    pub contents: Result<Contents, Faults>,
}

/// What no other route tells. The rest of an export is lossy, and may hold what a declaration must not.
#[derive(Debug, Clone, Default)]
pub struct Contents {
    /// `None` for an application that is updated in place.
    pub keep_releases: Option<u32>,
    pub blocks: BTreeMap<Block, Keys>,
}

impl Exported {
    pub fn new(text: Secret) -> Self {
        let contents = yaml::read("its export", text.expose().as_bytes(), |_, _| ()).map(|(contents, _)| contents);
        Self { text, contents }
    }

    /// The text, with these variables in the place of those that the server wrote.
    pub fn with_variables(&self, variables: Map<String, Value>) -> String {
        let mut lines = self.text.expose().split_inclusive('\n').peekable();
        let mut text: String = lines.by_ref().take_while(|line| line.trim_end() != "env:").collect();
        if lines.peek().is_some() && !variables.is_empty() {
            text += &yaml::emit(&json!({ "env": variables }));
        }
        text.extend(lines.skip_while(|line| line.starts_with(char::is_whitespace)));
        text
    }
}

impl FromYaml for Contents {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        if !matches!(node.content, Content::Map(_)) {
            return reader.refuse(node, "is not a mapping");
        }
        let mut blocks = BTreeMap::new();
        for block in Block::ALL {
            let keys = match block {
                Block::Source => under(node, "source").map(|node| Some(SourceOptions::read(node, reader)?.keys())),
                Block::Compose => under(node, "compose").map(|node| Some(Compose::read(node, reader)?.keys())),
                Block::Build => under(node, "build").map(|node| Some(Build::read(node, reader)?.keys())),
                Block::Hooks => under(node, "hooks").map(|node| Some(Hooks::read(node, reader)?.keys())),
            };
            blocks.extend(keys.flatten().map(|keys| (block, keys)));
        }
        let kept = under(node, "app").and_then(|app| under(app, "keep_releases"));
        let keep_releases = kept.and_then(|node| Int::<1, { u32::MAX }>::read(node, reader)).map(|kept| kept.get());
        Some(Self { keep_releases, blocks })
    }

    fn schema() -> Value {
        json!({ "type": "object" })
    }
}

fn under<'n>(node: &'n Node, key: &str) -> Option<&'n Node> {
    let Content::Map(entries) = &node.content else { return None };
    let value = entries.iter().find(|entry| *entry.key == *key).map(|entry| &entry.value);
    value.filter(|value| !matches!(value.content, Content::Null))
}
