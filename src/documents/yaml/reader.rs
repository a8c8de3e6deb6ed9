//! Walks the tree, knowing where it is, and gathers faults instead of stopping at the first.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::node::{Content, Entry, Node, Position};
use super::{MAX_BYTES, encoding, tree};
use crate::documents::stand_in;
use crate::model::diagnostic::{Diagnostic, Faults, KeyPath, Origin};

/// More than anyone reads; it keeps a hostile file from costing more than its size.
pub const MAX_FAULTS: usize = 500;

/// A type that a document can hold. One declaration gives both the reader and the schema, so they cannot disagree.
pub trait FromYaml: Sized {
    /// Whether `{}`, `[]` and `""` mean the same as leaving the key out.
    const IS_SECTION: bool = false;
    /// Whether a key left blank may stand for an omitted one.
    const MAY_BE_BLANK: bool = true;

    /// `None` only after telling the reader of a fault.
    fn read(node: &Node, reader: &mut Reader) -> Option<Self>;

    fn schema() -> Value;

    /// What leaving the key out means; `None` makes it required.
    fn omitted() -> Option<Self> {
        None
    }

    /// What `null` means.
    fn null() -> Option<Self> {
        Self::omitted().filter(|_| Self::MAY_BE_BLANK)
    }
}

#[derive(Default)]
pub struct Reader {
    files: Vec<Arc<str>>,
    /// Where it is, as a [`KeyPath`] holds it.
    shape: String,
    index: Option<u32>,
    /// One path of each shape that was given out, for the others to share.
    shapes: RefCell<BTreeMap<Box<str>, KeyPath>>,
    /// Keys at the top of a file whose values define an anchor.
    pub(super) anchor_holders: BTreeSet<Rc<str>>,
    faults: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Reader {
    pub fn new() -> Self {
        Self::default()
    }

    /// The tree of one more file. `file` is only for messages.
    pub fn open(&mut self, file: &str, bytes: &[u8]) -> Option<Node> {
        self.files.push(file.into());
        if bytes.len() as u64 > MAX_BYTES {
            self.fault_at(self.position(1), "is larger than the limit of 1 MiB");
            return None;
        }
        stand_in::refuse(bytes).map_err(|reason| self.fault_at(self.position(1), reason)).ok()?;
        let text = encoding::decode(bytes, self)?;
        tree::parse(&text, self)
    }

    /// Gives what was read with its warnings, unless there was a fault.
    pub fn finish<T>(mut self, value: Option<T>) -> Result<(T, Vec<Diagnostic>), Faults> {
        let unreadable = self.start().says("cannot be read");
        self.warnings.sort();
        self.warnings.dedup();
        Faults::check(self.faults)?;
        value.map(|value| (value, self.warnings)).ok_or_else(|| unreadable.into())
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    /// No further fault would be listed, so none is worth looking for.
    pub fn is_full(&self) -> bool {
        self.faults.len() > MAX_FAULTS
    }

    pub(super) fn is_at_top(&self) -> bool {
        self.shape.is_empty()
    }

    pub(super) fn newest_file(&self) -> usize {
        self.files.len().saturating_sub(1)
    }

    /// The start of a line of the newest file.
    pub(super) fn position(&self, line: usize) -> Position {
        Position { file: self.newest_file(), ..Position::new(line, 1) }
    }

    pub fn origin(&self, Position { file, line, column }: Position) -> Origin {
        Origin { file: self.files.get(file).cloned().unwrap_or_default(), line, column, path: self.path() }
    }

    fn path(&self) -> KeyPath {
        let mut shapes = self.shapes.borrow_mut();
        shapes.get(&*self.shape).map(|known| known.in_entry(self.index)).unwrap_or_else(|| {
            let path = KeyPath::new(&self.shape, self.index);
            shapes.insert(self.shape.as_str().into(), path.clone());
            path
        })
    }

    /// The first file as a whole.
    pub fn start(&self) -> Origin {
        Origin { path: KeyPath::default(), ..self.origin(Position::START) }
    }

    pub fn fault(&mut self, origin: &Origin, message: impl Into<String>) {
        match self.faults.len() {
            ..MAX_FAULTS => self.faults.push(origin.says(message)),
            MAX_FAULTS => {
                self.faults.push(origin.says(format!("has more faults than the {MAX_FAULTS} that are listed")))
            }
            _ => {}
        }
    }

    pub fn warn(&mut self, origin: &Origin, message: impl Into<String>) {
        if self.warnings.len() < MAX_FAULTS {
            self.warnings.push(origin.says(message));
        }
    }

    /// Lets a check tell a key that was left out from one that could not be read.
    pub fn has_faults_in(&self, origin: &Origin) -> bool {
        self.faults.iter().any(|fault| origin.path.contains(&fault.origin.path))
    }

    pub fn fault_at(&mut self, position: Position, message: impl Into<String>) {
        self.fault(&self.origin(position), message);
    }

    pub fn refuse<T>(&mut self, node: &Node, message: impl Into<String>) -> Option<T> {
        self.fault_at(node.position, message);
        None
    }

    /// The scalar's text, as `parse` reads it.
    pub fn parse<T>(&mut self, node: &Node, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        match &node.content {
            Content::Scalar(text) => parse(text).map_err(|message| self.fault_at(node.position, message)).ok(),
            Content::Null => self
                .refuse(node, "has no value: write one, or remove the key (quote \"\" or \"null\" to mean that text)"),
            Content::Unfilled(_) => {
                self.refuse(node, "cannot hold a resource's output: only `env`, `files` and `outputs` can")
            }
            Content::List(_) => self.refuse(node, "must be a single value, not a list"),
            Content::Map(_) => self
                .refuse(node, "must be a single value, not a mapping: quote text that holds `: ` or starts with `{`"),
        }
    }

    pub fn entries<'n>(&mut self, node: &'n Node) -> Option<&'n [Entry]> {
        match &node.content {
            Content::Map(entries) => Some(entries),
            Content::List(_) => self.refuse(node, "must be a mapping of `key: value` lines, not a list"),
            _ => self.refuse(node, "must be a mapping of `key: value` lines, each with a plain space after its colon"),
        }
    }

    pub fn in_key<T>(&mut self, key: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        // A slip such as `PASSWORD=hunter2` makes a key of a value, and that must not be shown.
        let is_a_word = key.len() <= 64
            && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.'));
        let outer = (self.shape.len(), self.index);
        if !self.shape.is_empty() {
            self.shape.push('.');
        }
        self.shape.push_str(if is_a_word { key } else { "<key>" });
        self.read_and_return_to(outer, read)
    }

    pub fn in_item<T>(&mut self, index: usize, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.shape.len(), self.index);
        if self.index.is_none() {
            self.index = Some(index.try_into().unwrap_or(u32::MAX));
            self.shape.push_str(KeyPath::INDEX);
        } else {
            // Writing to a String cannot fail.
            let _ = write!(self.shape, "[{index}]");
        }
        self.read_and_return_to(outer, read)
    }

    /// Reads a part that is under another key at the top of the document.
    pub fn elsewhere<T>(&mut self, key: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let here = (std::mem::replace(&mut self.shape, key.into()), self.index.take());
        let value = read(self);
        (self.shape, self.index) = here;
        value
    }

    fn read_and_return_to<T>(&mut self, (length, index): (usize, Option<u32>), read: impl FnOnce(&mut Self) -> T) -> T {
        let value = read(self);
        self.shape.truncate(length);
        self.index = index;
        value
    }
}
