//! The parser's events with their positions, at a bounded cost in memory.
//!
//! A `[` or `{` may turn out to start a key, so the parser holds every token up to its end, at some 200 bytes each.
//! Left alone, a megabyte of `[a,a,…` costs 200 MiB before the first event.

use std::cell::Cell;
use std::rc::Rc;

use saphyr_parser::{Event, Marker, Parser, ScanError, Span};

use super::node::Position;

/// Commas, colons and brackets that the parser may read past its last event. An application has about a thousand.
const MAX_MARKS_AHEAD: usize = 30_000;
/// After this, on the same line, no key can start: a document in JSON is then not held whole.
const DOCUMENT_START: &str = "--- ";

const UNKNOWN_ANCHOR: &str =
    "is not valid YAML: an alias needs its anchor above it, in the same file; quote text that starts with `*`";

pub struct Events<'a> {
    parser: Box<dyn Iterator<Item = Result<(Event<'a>, Span), ScanError>> + 'a>,
    text: &'a str,
    marks_ahead: Rc<Cell<usize>>,
    /// The line that was given a document start.
    shifted_line: Option<usize>,
}

impl<'a> Events<'a> {
    pub fn of(text: &'a str) -> Self {
        let is_preamble = |line: &&str| matches!(line.trim(), "" | "---") || line.trim_start().starts_with('#');
        let preamble: Vec<_> = text.split_inclusive('\n').take_while(is_preamble).map(str::len).collect();
        let (before, body) = text.split_at(preamble.iter().sum());
        let shifted_line = body.trim_start().starts_with('{').then_some(preamble.len() + 1);
        let inserted = if shifted_line.is_some() { DOCUMENT_START } else { "" };

        let marks_ahead = Rc::new(Cell::new(0));
        // Few files have enough marks to be watched, and the parser is far quicker on a whole text.
        if shifted_line.is_none() && text.bytes().filter(|byte| is_mark(char::from(*byte))).count() <= MAX_MARKS_AHEAD {
            return Self { parser: Box::new(Parser::new_from_str(text)), text, marks_ahead, shifted_line };
        }
        let marks = marks_ahead.clone();
        let characters = before.chars().chain(inserted.chars()).chain(body.chars()).take_while(move |character| {
            marks.set(marks.get() + usize::from(is_mark(*character)));
            marks.get() <= MAX_MARKS_AHEAD
        });
        Self { parser: Box::new(Parser::new_from_iter(characters.fuse())), text, marks_ahead, shifted_line }
    }

    pub fn next(&mut self) -> Result<(Event<'a>, Position), (String, Position)> {
        let (outcome, marker) = match self.parser.next() {
            Some(Ok((event, span))) => (Ok(event), span.start),
            Some(Err(error)) if error.info().contains("unknown anchor") => {
                (Err(UNKNOWN_ANCHOR.into()), *error.marker())
            }
            Some(Err(error)) => {
                (Err(format!("is not valid YAML: {}{}", error.info(), self.explain(error.marker()))), *error.marker())
            }
            None => return Ok((Event::StreamEnd, Position::START)),
        };
        let shift = if self.shifted_line == Some(marker.line()) { DOCUMENT_START.len() } else { 0 };
        let position = Position::new(marker.line(), marker.col().saturating_sub(shift) + 1);
        if self.marks_ahead.replace(0) > MAX_MARKS_AHEAD {
            return Err((
                "has one value that is past the limit of 30,000 commas, colons and brackets".into(),
                position,
            ));
        }
        outcome.map(|event| (event, position)).map_err(|message| (message, position))
    }

    /// The parser often trips on the next line that has content.
    fn explain(&self, marker: &Marker) -> String {
        let has_content = |(_, line): &(usize, &str)| !line.trim().is_empty() && !line.trim_start().starts_with('#');
        let lines = || (1..).zip(self.text.lines());
        let earlier = lines().take(marker.line().saturating_sub(1)).filter(has_content).last();
        let mut suspects = lines().find(|(number, _)| *number == marker.line()).into_iter().chain(earlier);
        let found = suspects.find_map(|(number, line)| Some((number, likely_cause(line)?)));
        found.map(|(number, cause)| format!(" (line {number} {cause})")).unwrap_or_default()
    }
}

fn is_mark(character: char) -> bool {
    matches!(character, ',' | ':' | '[' | ']' | '{' | '}' | '?' | '&' | '*' | '!')
}

/// Names what an eye cannot see on the line, without quoting it.
fn likely_cause(line: &str) -> Option<&'static str> {
    let indent = &line[..line.len() - line.trim_start().len()];
    let starts_with_any = |marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
    [
        (indent.contains('\t'), "is indented with a tab: use spaces"),
        (line.contains('\u{a0}'), "has a no-break space, as text copied from a page does: use plain spaces"),
        (starts_with_any(&["```"]), "is a Markdown fence: remove it, and the one at the end"),
        (starts_with_any(&["<<<<<<<", "=======", ">>>>>>>"]), "is the marker of a merge conflict: resolve it"),
    ]
    .into_iter()
    .find_map(|(applies, cause)| applies.then_some(cause))
}
