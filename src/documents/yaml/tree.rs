//! The parser's events as a tree with positions, aliases shared and merge keys resolved.

use std::collections::{BTreeMap, HashMap};

use saphyr_parser::{Event, ScalarStyle, Tag};

use super::Reader;
use super::encoding::UNDECODED;
use super::events::Events;
use super::node::{Content, Entry, Node, Position, Weight};

/// The deepest valid document has six levels; the rest is room for merges.
pub const MAX_DEPTH: usize = 32;

pub const ANCHORS_PREFIX: &str = "x-";

struct Builder<'a> {
    events: Events<'a>,
    reader: &'a mut Reader,
    anchors: HashMap<usize, (Node, Weight)>,
    spent: Weight,
}

pub fn parse(text: &str, reader: &mut Reader) -> Option<Node> {
    Builder { events: Events::of(text), reader, anchors: HashMap::new(), spent: Weight::default() }.stream()
}

impl<'a> Builder<'a> {
    fn stream(&mut self) -> Option<Node> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => break,
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd | Event::Nothing, _) => {}
                (event, position) => match self.node(event, position, 0)? {
                    // A stray `---` at either end opens a document with nothing in it.
                    Node { content: Content::Null, .. } => {}
                    _ if root.is_some() => {
                        return self.stop(position, "starts a second document: join the two into one");
                    }
                    node => root = Some(node),
                },
            }
        }
        root.or_else(|| self.stop(self.reader.position(1), "is empty: it must at least say `version: 1`"))
    }

    fn next(&mut self) -> Option<(Event<'a>, Position)> {
        let file = self.reader.newest_file();
        match self.events.next() {
            Ok((event, position)) => Some((event, Position { file, ..position })),
            Err((message, position)) => self.stop(Position { file, ..position }, message),
        }
    }

    fn stop<T>(&mut self, position: Position, message: impl Into<String>) -> Option<T> {
        self.reader.fault_at(position, message);
        None
    }

    fn spend(&mut self, weight: Weight, position: Position) -> Option<()> {
        if !self.spent.add(weight) {
            return self.stop(position, "is past the limit of 200,000 values or 8 MiB, with its aliases expanded");
        }
        Some(())
    }

    fn node(&mut self, event: Event<'a>, position: Position, depth: usize) -> Option<Node> {
        if depth > MAX_DEPTH {
            return self.stop(position, format!("is nested deeper than the limit of {MAX_DEPTH} levels"));
        }
        let before = self.spent;
        self.spend(Weight { nodes: 1, bytes: 0 }, position)?;
        let is_bare = matches!(&event, Event::Scalar(_, ScalarStyle::Plain, _, tag) if tag.as_ref().is_none_or(|tag| tag.suffix != "str"));
        let (content, anchor, tag) = match event {
            Event::Alias(anchor) => {
                let Some((node, weight)) = self.anchors.get(&anchor).cloned() else {
                    return self.stop(position, "has an alias inside the value that it names");
                };
                self.spend(weight, position)?;
                return Some(node);
            }
            Event::Scalar(text, style, anchor, tag) => {
                (self.scalar(&text, style, tag.as_deref(), position)?, anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => (self.list(depth)?, anchor, tag),
            Event::MappingStart(anchor, tag) => (self.map(depth)?, anchor, tag),
            _ => return self.stop(position, "is not valid YAML: a value is missing"),
        };
        if tag.is_some_and(|tag| !is_understood(&tag)) {
            self.reader.fault_at(
                position,
                "has a tag that means nothing here: if the `!` is part of the value, quote the value",
            );
        }
        let node = Node { position, content, is_bare };
        if anchor != 0 {
            let weight = Weight { nodes: self.spent.nodes - before.nodes, bytes: self.spent.bytes - before.bytes };
            self.anchors.insert(anchor, (node.clone(), weight));
        }
        Some(node)
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>, position: Position) -> Option<Content> {
        self.spend(Weight { nodes: 0, bytes: text.len() }, position)?;
        if !text.is_ascii() && text.contains(UNDECODED) {
            self.reader.fault_at(
                position,
                "has bytes that are not UTF-8, which mean other letters in each code page: save the file as UTF-8",
            );
        }
        let null = match tag {
            Some(tag) => tag.suffix == "null",
            None => style == ScalarStyle::Plain && spells_null(text),
        };
        Some(if null { Content::Null } else { Content::Scalar(text.into()) })
    }

    fn list(&mut self, depth: usize) -> Option<Content> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Some(Content::List(items.into())),
                (event, position) => items.push(self.node(event, position, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Option<Content> {
        let (mut entries, mut merges) = (Vec::new(), Vec::new());
        let mut lines = BTreeMap::new();
        loop {
            let (event, position) = self.next()?;
            if matches!(event, Event::MappingEnd) {
                break;
            }
            let key = self.key(event, position, depth + 1)?;
            let (event, start) = self.next()?;
            let anchors_before = self.anchors.len();
            let mut value = self.node(event, start, depth + 1)?;
            if matches!(value.content, Content::Null) {
                // The parser places a missing value at whatever follows it.
                value.position = position;
            }
            if let Content::Scalar(key) = &key.content
                && depth == 0
                && self.anchors.len() > anchors_before
            {
                // As in Compose files, such a key is only a place for anchors.
                if key.starts_with(ANCHORS_PREFIX) {
                    continue;
                }
                self.reader.anchor_holders.insert(key.clone());
            }
            match key.content {
                Content::Scalar(key) if &*key == "<<" => merges.push(self.merged(&value)),
                Content::Scalar(key) => match lines.insert(key.clone(), position.line) {
                    Some(line) => {
                        self.reader.fault_at(position, format!("repeats the key of line {line}: keep one of the two"))
                    }
                    None => entries.push(Entry { key, position, value }),
                },
                _ => self
                    .reader
                    .fault_at(position, "has a key that is not text: quote a value that starts with `{` or `[`"),
            }
        }
        // As Noust reads it: a map's own keys win, then its last `<<`, and within one `<<` the first mapping.
        entries.extend(merges.into_iter().rev().flatten().filter(|entry| lines.insert(entry.key.clone(), 0).is_none()));
        Some(Content::Map(entries.into()))
    }

    /// A key is always text: a variable may be called NULL.
    fn key(&mut self, event: Event<'a>, position: Position, depth: usize) -> Option<Node> {
        match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, tag) if spells_null(&text) => {
                self.node(Event::Scalar(text, ScalarStyle::SingleQuoted, anchor, tag), position, depth)
            }
            event => self.node(event, position, depth),
        }
    }

    fn merged(&mut self, value: &Node) -> Vec<Entry> {
        let mut merged = Vec::new();
        let sources = if let Content::List(items) = &value.content { items } else { std::slice::from_ref(value) };
        for source in sources {
            match &source.content {
                Content::Map(entries) => merged.extend(entries.iter().cloned()),
                _ => self.reader.fault_at(source.position, "`<<` merges a mapping, or a list of mappings"),
            }
        }
        merged
    }
}

fn spells_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

fn is_understood(tag: &Tag) -> bool {
    const CORE: [&str; 9] = ["str", "int", "float", "bool", "null", "map", "seq", "timestamp", "merge"];
    tag.is_yaml_core_schema() && CORE.contains(&tag.suffix.as_str())
}
