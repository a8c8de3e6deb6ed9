//! Which bytes of a text each part of its document takes.

use std::ops::Range;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Span};

pub struct Part {
    /// Without its anchor and its tag.
    pub bytes: Range<usize>,
    /// The line and the column at which the parser reports it, and so a [`crate::documents::yaml::Node`] has it.
    pub reported_at: (usize, usize),
    pub shape: Shape,
    /// It is inside brackets or braces.
    pub is_in_flow: bool,
    /// A list's items, or a mapping's keys and values in turn.
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Scalar(ScalarStyle),
    Alias,
    List,
    Map,
}

struct Surveyor<'a> {
    text: &'a str,
    events: std::vec::IntoIter<(Event<'a>, Span)>,
    line_starts: Vec<usize>,
    /// The end of the last part.
    done: usize,
}

/// The text must have been read as a document before, which bounds its size and its depth.
pub fn survey(text: &str) -> Option<Part> {
    let body = text.trim_start_matches('\u{feff}');
    let events: Vec<_> = Parser::new_from_str(body).collect::<Result<_, _>>().ok()?;
    let ends = text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
    let line_starts = [text.len() - body.len()].into_iter().chain(ends.map(|(at, _)| at + 1)).collect();
    let mut surveyor = Surveyor { text, events: events.into_iter(), line_starts, done: 0 };
    let (event, span) = surveyor.events.find(|(event, _)| matches!(event, Event::MappingStart(..)))?;
    surveyor.part(event, span, false)
}

impl Surveyor<'_> {
    fn part(&mut self, event: Event, span: Span, is_in_flow: bool) -> Option<Part> {
        let (start, end, mut parts) =
            (self.past_properties(self.offset(span.start)), self.offset(span.end), Vec::new());
        let (shape, bytes) = match event {
            Event::Scalar(text, style, ..) => (Shape::Scalar(style), self.scalar(&text, style, start..end)?),
            Event::Alias(_) => (Shape::Alias, start..end),
            _ => {
                let (shape, bracket) =
                    if matches!(event, Event::MappingStart(..)) { (Shape::Map, '{') } else { (Shape::List, '[') };
                let is_flow = self.text[start..].starts_with(bracket);
                self.done = start;
                let closing = loop {
                    match self.events.next()? {
                        (Event::MappingEnd | Event::SequenceEnd, span) => break self.offset(span.start),
                        (event, span) => parts.push(self.part(event, span, is_in_flow || is_flow)?),
                    }
                };
                let bracket_ends = || Some(closing + self.text[closing..].find([']', '}'])? + 1);
                (shape, start..if is_flow { bracket_ends()? } else { self.done })
            }
        };
        self.done = bytes.end;
        Some(Part { bytes, reported_at: (span.start.line(), span.start.col() + 1), shape, is_in_flow, parts })
    }

    /// The parser's span leaves out the header of a block, and may take in what follows a value.
    fn scalar(&self, value: &str, style: ScalarStyle, span: Range<usize>) -> Option<Range<usize>> {
        let trimmed = |start: usize| Some(start..start + self.text.get(start..span.end)?.trim_end().len());
        let rest = &self.text[self.done..];
        match style {
            ScalarStyle::Plain if !value.is_empty() && self.text[span.start..].starts_with(value.chars().next()?) => {
                trimmed(span.start)
            }
            // Nothing is written, so it is just after its key's colon.
            ScalarStyle::Plain => {
                let at = rest
                    .trim_start_matches(' ')
                    .strip_prefix(':')
                    .map_or(self.done, |after| self.text.len() - after.len());
                Some(at..at)
            }
            ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => {
                Some(span.start..span.start + quoted_length(&self.text[span.start..])?)
            }
            _ => trimmed(self.done + rest.find(['|', '>'])?),
        }
    }

    /// Past an anchor and a tag.
    fn past_properties(&self, start: usize) -> usize {
        let mut rest = &self.text[start..];
        while let Some(sign) = rest.chars().next().filter(|sign| "&!#".contains(*sign)) {
            let ends = |next: char| if sign == '#' { "\r\n".contains(next) } else { next.is_whitespace() };
            rest = rest[rest.find(ends).unwrap_or(rest.len())..].trim_start();
        }
        self.text.len() - rest.len()
    }

    fn offset(&self, marker: Marker) -> usize {
        let line = self.line_starts.get(marker.line().saturating_sub(1)).copied().unwrap_or(self.text.len());
        self.text[line..].char_indices().nth(marker.col()).map_or(self.text.len(), |(column, _)| line + column)
    }
}

fn quoted_length(text: &str) -> Option<usize> {
    let mut characters = text.char_indices().peekable();
    let (_, quote) = characters.next()?;
    loop {
        match characters.next()? {
            (_, '\\') if quote == '"' => drop(characters.next()),
            (_, '\'') if quote == '\'' && characters.next_if(|(_, next)| *next == '\'').is_some() => {}
            (at, character) if character == quote => return Some(at + 1),
            _ => {}
        }
    }
}
