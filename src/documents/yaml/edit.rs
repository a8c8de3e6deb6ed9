//! Changes one part of a file, and keeps every other byte: comments, quoting, anchors and line ends.

mod layout;

use std::ops::Range;

use layout::{Part, Shape};
use saphyr_parser::ScalarStyle;

use super::{Position, emit};

/// Goes on from the name of the file.
pub type Obstacle = &'static str;

const NOT_ONE_VALUE: Obstacle = "does not hold it as one value";
const ODD_LAYOUT: Obstacle = "lays it out in a way that cannot be edited safely";

#[derive(Debug, Clone, Copy)]
pub enum Scalar<'a> {
    Text(&'a str),
    /// A number, a truth value or `null`, which has no quotes.
    Typed(&'a str),
}

/// Each edit gives the whole new text.
pub struct Editor<'a> {
    text: &'a str,
    root: Part,
}

/// A part, among those of its mapping or list.
#[derive(Clone, Copy)]
struct Found<'a> {
    parent: &'a Part,
    index: usize,
}

impl<'a> Editor<'a> {
    pub fn of(bytes: &'a [u8]) -> Result<Self, Obstacle> {
        let text = str::from_utf8(bytes).map_err(|_| "is not UTF-8: save it as that")?;
        Ok(Self { text, root: layout::survey(text).ok_or(ODD_LAYOUT)? })
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    pub fn replace(&self, value: Position, new: Scalar) -> Result<String, Obstacle> {
        let part = self.scalar_at(value)?;
        let written = spell(new, part.shape);
        let old = &self.text[part.bytes.clone()];
        Ok(self.splice(
            part.bytes.clone(),
            &match part.shape {
                _ if old.is_empty() => format!(" {written}"),
                Shape::Scalar(ScalarStyle::Literal | ScalarStyle::Folded) => {
                    let header = &old[..old.find(['\r', '\n']).unwrap_or(old.len())];
                    written + header.find([' ', '\t']).map_or("", |comment| &header[comment..])
                }
                _ => written,
            },
        ))
    }

    /// Puts a new entry after the one whose key is at `key`.
    pub fn insert_after(&self, key: Position, name: &str, new: Scalar) -> Result<String, Obstacle> {
        let (key, value) = self.find(key, Found::is_key)?.ends();
        let entry = format!("{}: {}", spell(Scalar::Text(name), key.shape), spell(new, key.shape));
        let (at, before) = match key.is_in_flow {
            true => (value.bytes.end, ", ".into()),
            false => {
                let line_break = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
                (self.line_end(value.bytes.end), format!("{line_break}{}", " ".repeat(key.reported_at.1 - 1)))
            }
        };
        Ok(self.splice(at..at, &(before + &entry)))
    }

    /// Takes out the entry whose key is there.
    pub fn remove_entry(&self, key: Position) -> Result<String, Obstacle> {
        self.remove(self.find(key, Found::is_key)?, "")
    }

    pub fn remove_item(&self, item: Position) -> Result<String, Obstacle> {
        self.remove(self.find(item, |found| found.parent.shape == Shape::List)?, "-")
    }

    /// The comment that ends the value's line, if nothing else follows the value.
    pub fn remark(&self, value: Position) -> Option<&'a str> {
        Some(self.text[self.after(value)?].trim().strip_prefix('#')?.trim())
    }

    /// `None` where the line goes on after the value.
    pub fn with_remark(&self, value: Position, remark: Option<&str>) -> Option<String> {
        let rest = self.after(value)?;
        let gap = self.text[rest.clone()].split_once('#').map_or(" ", |(gap, _)| gap);
        Some(self.splice(rest, &remark.map(|remark| format!("{gap}# {remark}")).unwrap_or_default()))
    }

    fn after(&self, value: Position) -> Option<Range<usize>> {
        let end = self.scalar_at(value).ok()?.bytes.end;
        let rest = end..self.line_end(end);
        self.text[rest.clone()].trim().chars().next().is_none_or(|next| next == '#').then_some(rest)
    }

    /// `sign` is what stands before it on its line, outside brackets.
    fn remove(&self, found: Found, sign: &str) -> Result<String, Obstacle> {
        let (first, last) = found.ends();
        let (start, end) = (first.bytes.start, last.bytes.end);
        let line = self.text[..start].rfind(['\r', '\n']).map_or(0, |at| at + 1);
        let (before, rest) = (self.text[line..start].trim(), self.text[end..self.line_end(end)].trim_start());
        let rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
        let is_alone = before == if first.is_in_flow { "" } else { sign } && (rest.is_empty() || rest.starts_with('#'));
        let previous = found.index.checked_sub(1).map(|index| &found.parent.parts[index]);
        let comma = self.text[end..].trim_start().strip_prefix(',');
        let gone = match (comma.filter(|_| first.is_in_flow), previous) {
            // JSON allows no comma at the end.
            (None, Some(previous)) if first.is_in_flow && !self.text[previous.bytes.end..start].contains('#') => {
                previous.bytes.end..end
            }
            _ if is_alone => line..self.text[end..].find('\n').map_or(self.text.len(), |at| end + at + 1),
            (Some(after), _) => start..self.text.len() - after.trim_start_matches(' ').len(),
            _ if first.is_in_flow => start..end,
            _ => return Err(ODD_LAYOUT),
        };
        Ok(self.splice(gone, ""))
    }

    fn scalar_at(&self, value: Position) -> Result<&Part, Obstacle> {
        let is_scalar = |part: &Part| matches!(part.shape, Shape::Scalar(_));
        // A null in a mapping has the position of its key.
        Ok(self.find(value, |found| is_scalar(found.ends().0) && is_scalar(found.ends().1))?.ends().1)
    }

    fn find(&self, position: Position, is_wanted: impl Fn(Found) -> bool) -> Result<Found<'_>, Obstacle> {
        let (place, mut open) = ((position.line as usize, position.column as usize), vec![&self.root]);
        while let Some(parent) = open.pop() {
            let there =
                parent.parts.iter().enumerate().filter(|(_, part)| part.reported_at == place && !part.bytes.is_empty());
            if let Some(found) = there.map(|(index, _)| Found { parent, index }).find(|found| is_wanted(*found)) {
                return Ok(found);
            }
            open.extend(&parent.parts);
        }
        Err(NOT_ONE_VALUE)
    }

    fn line_end(&self, from: usize) -> usize {
        self.text[from..].find(['\r', '\n']).map_or(self.text.len(), |at| from + at)
    }

    fn splice(&self, old: Range<usize>, new: &str) -> String {
        [&self.text[..old.start], new, &self.text[old.end..]].concat()
    }
}

impl<'a> Found<'a> {
    fn is_key(found: Found) -> bool {
        found.parent.shape == Shape::Map && found.index.is_multiple_of(2)
    }

    /// Of a key: itself and its value. Of anything else: itself twice.
    fn ends(self) -> (&'a Part, &'a Part) {
        (&self.parent.parts[self.index], &self.parent.parts[self.index + usize::from(Self::is_key(self))])
    }
}

/// In the quotes of what was there, where they can hold it.
fn spell(new: Scalar, like: Shape) -> String {
    let (Scalar::Text(text) | Scalar::Typed(text)) = new;
    let is_one_line = || emit::quoted(text).replace("\\\"", "\"").replace("\\\\", "\\") == format!("\"{text}\"");
    // No reader of YAML changes a whole number, or takes a commit for one.
    let is_number = text.parse::<u32>().is_ok_and(|number| number.to_string() == text);
    let is_commit =
        text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) && text.contains(['a', 'c', 'd', 'f']);
    match (new, like) {
        (Scalar::Typed(_), _) => text.into(),
        (_, Shape::Scalar(ScalarStyle::Plain)) if is_number || is_commit => text.into(),
        (_, Shape::Scalar(ScalarStyle::Plain)) => emit::scalar(text),
        (_, Shape::Scalar(ScalarStyle::SingleQuoted)) if is_one_line() => format!("'{}'", text.replace('\'', "''")),
        _ => emit::quoted(text),
    }
}
