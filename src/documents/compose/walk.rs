//! Going through a tree, at a bounded cost.

use crate::documents::yaml::{Content, MAX_DEPTH, Node, Position, Reader, Weight};

/// The tree with each scalar as `change` gives it. It goes on after a fault, so that all of them are told.
pub fn scalars(
    node: &Node,
    reader: &mut Reader,
    change: &mut impl FnMut(&Node, &str, &mut Reader) -> Option<Node>,
) -> Option<Node> {
    match &node.content {
        Content::Scalar(text) => change(node, text, reader),
        Content::List(items) => {
            let item = |(index, item)| reader.in_item(index, |reader| scalars(item, reader, change));
            let items: Vec<_> = items.iter().enumerate().map(item).collect();
            Some(node.with(Content::List(items.into_iter().collect::<Option<_>>()?)))
        }
        Content::Map(entries) => {
            let entries: Vec<_> = entries
                .iter()
                .map(|entry| {
                    Some(entry.with(reader.in_key(&entry.key, |reader| scalars(&entry.value, reader, change))?))
                })
                .collect();
            Some(node.with(Content::Map(entries.into_iter().collect::<Option<_>>()?)))
        }
        Content::Null | Content::Unfilled(_) => Some(node.clone()),
    }
}

/// The tree with `change` made at each place that the keys lead to. `*` is any key, or any item of a list.
pub fn at(
    node: &Node,
    keys: &[&str],
    reader: &mut Reader,
    change: &mut impl FnMut(&Node, &mut Reader) -> Node,
) -> Node {
    let Some((key, deeper)) = keys.split_first() else { return change(node, reader) };
    match &node.content {
        Content::List(items) if *key == "*" => {
            let item = |(index, item)| reader.in_item(index, |reader| at(item, deeper, reader, change));
            node.with(Content::List(items.iter().enumerate().map(item).collect()))
        }
        Content::Map(entries) => {
            let entries = entries.iter().map(|entry| match *key == "*" || **key == *entry.key {
                true => entry.with(reader.in_key(&entry.key, |reader| at(&entry.value, deeper, reader, change))),
                false => entry.clone(),
            });
            node.with(Content::Map(entries.collect()))
        }
        _ => node.clone(),
    }
}

pub fn without(mapping: &Node, keys: &[&str]) -> Node {
    mapping.with(Content::Map(mapping.entries().iter().filter(|entry| !keys.contains(&&*entry.key)).cloned().collect()))
}

/// What all the files may come to, with each variable counted wherever it is used.
#[derive(Default)]
pub struct Allowance {
    spent: Weight,
    pub is_overdrawn: bool,
}

impl Allowance {
    /// Tells of the fault once, and refuses everything after it.
    pub fn pay_for(&mut self, node: &Node, at: Position, reader: &mut Reader) -> Option<()> {
        if !self.is_overdrawn && !self.weigh(node, 0) {
            self.is_overdrawn = true;
            reader
                .fault_at(at, "takes the manifest past the limit of 200,000 values, 8 MiB or 32 levels, once expanded");
        }
        (!self.is_overdrawn).then_some(())
    }

    fn weigh(&mut self, node: &Node, depth: usize) -> bool {
        let keys: usize = node.entries().iter().map(|entry| entry.key.len()).sum();
        depth <= MAX_DEPTH
            && self.spent.add(Weight { nodes: 1, bytes: keys + node.text().map_or(0, str::len) })
            && node.children().all(|child| self.weigh(child, depth + 1))
    }
}
