//! Gives each `{shared: ID}` of an application the keys of the database that it names.

use std::collections::BTreeMap;

use super::walk;
use crate::documents::yaml::{Content, Node, Reader};
use crate::model::diagnostic::suggest;

pub fn spell_out(tree: &Node, reader: &mut Reader) -> Option<Node> {
    let declared = tree.get("shared").map_or(&[][..], Node::entries);
    let by_id: BTreeMap<_, _> = declared.iter().map(|database| (&*database.key, database)).collect();
    let mut is_sound = true;
    let tree = walk::at(tree, &["applications", "*", "databases", "*"], reader, &mut |link, reader| {
        let Some(id) = link.get("shared").and_then(Node::text) else { return link.clone() };
        let fault = match by_id.get(id.trim()) {
            _ if ["engine", "name", "params"].iter().any(|key| link.get(key).is_some()) => {
                "takes its engine, name and params from `shared`: remove them here".into()
            }
            Some(database) => {
                return link
                    .with(Content::Map(link.entries().iter().chain(database.value.entries()).cloned().collect()));
            }
            None if reader.is_full() => String::new(),
            None if declared.is_empty() => "names a shared database, and the manifest has no `shared`".into(),
            None => format!("names no database of `shared`; {}", suggest(id, declared.iter().map(|known| &*known.key))),
        };
        reader.fault_at(link.position, fault);
        is_sound = false;
        link.clone()
    });
    is_sound.then_some(tree)
}
