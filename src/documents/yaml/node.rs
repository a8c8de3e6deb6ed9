//! A document as a tree whose every part knows where it was written.

use std::rc::Rc;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Position {
    /// Counts the files that the reader has been given.
    pub file: usize,
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self { file: 0, line: 1, column: 1 };

    pub fn new(line: usize, column: usize) -> Self {
        Self { file: 0, line: line.try_into().unwrap_or(u32::MAX), column: column.try_into().unwrap_or(u32::MAX) }
    }
}

#[derive(Clone)]
pub struct Node {
    pub position: Position,
    pub content: Content,
    /// A scalar without quotes, which an expression may take for a number or a truth value.
    pub is_bare: bool,
}

#[derive(Clone)]
pub enum Content {
    Null,
    Scalar(Rc<str>),
    /// Text with `${…}` placeholders that only a server can fill. Only composing makes it.
    Unfilled(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[Entry]>),
}

#[derive(Clone)]
pub struct Entry {
    pub key: Rc<str>,
    pub position: Position,
    pub value: Node,
}

impl Node {
    pub fn is_empty_section(&self) -> bool {
        match &self.content {
            Content::Null => true,
            Content::Scalar(text) | Content::Unfilled(text) => text.is_empty(),
            Content::List(items) => items.is_empty(),
            Content::Map(entries) => entries.is_empty(),
        }
    }

    /// Null counts as one.
    pub fn is_scalar(&self) -> bool {
        matches!(self.content, Content::Null | Content::Scalar(_))
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Scalar(text) = &self.content { Some(text) } else { None }
    }

    /// Nothing, unless it is a list.
    pub fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    /// Nothing, unless it is a mapping.
    pub fn entries(&self) -> &[Entry] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    pub fn children(&self) -> impl Iterator<Item = &Node> {
        self.items().iter().chain(self.entries().iter().map(|entry| &entry.value))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| *entry.key == *key).map(|entry| &entry.value)
    }

    /// Other content in the same place.
    pub fn with(&self, content: Content) -> Self {
        Self { position: self.position, content, is_bare: false }
    }
}

impl Entry {
    pub fn with(&self, value: Node) -> Self {
        Self { key: self.key.clone(), position: self.position, value }
    }
}

/// What a tree costs once all that it shares is written out.
#[derive(Clone, Copy, Default)]
pub struct Weight {
    pub nodes: usize,
    pub bytes: usize,
}

impl Weight {
    /// Says whether the sum is within the limit, which fits 200 applications of 200 variables, all of them references.
    #[must_use]
    pub fn add(&mut self, more: Self) -> bool {
        self.nodes += more.nodes;
        self.bytes += more.bytes;
        self.nodes <= 200_000 && self.bytes <= 8 * 1024 * 1024
    }
}
