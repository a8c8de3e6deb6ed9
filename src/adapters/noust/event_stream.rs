//! Server-sent events, as the HTML standard defines them: bytes in, events out.

use std::mem::take;

/// Of one line, and of one event's data. The largest that a server sends are its figures, of some tens of KiB.
const MAX_BYTES: usize = 1024 * 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, PartialEq)]
pub struct Event {
    /// Empty if it has none.
    pub name: String,
    pub data: Vec<u8>,
}

#[derive(Debug, PartialEq)]
pub struct TooLong;

/// Gives the same events however the stream is cut into chunks.
#[derive(Default)]
pub struct EventParser {
    line: Vec<u8>,
    /// A line feed that comes next belongs to it.
    is_after_carriage_return: bool,
    name: String,
    /// Each of its lines with a line feed.
    data: Vec<u8>,
}

impl EventParser {
    /// Adds the events that the chunk completes. After an error the stream cannot be read further.
    pub fn push(&mut self, chunk: &[u8], events: &mut Vec<Event>) -> Result<(), TooLong> {
        for part in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            if take(&mut self.is_after_carriage_return) && part == b"\n" {
                continue;
            }
            let (text, ends_line) = match part {
                [text @ .., b'\r' | b'\n'] => (text, true),
                text => (text, false),
            };
            append(&mut self.line, text)?;
            if ends_line {
                self.is_after_carriage_return = part.ends_with(b"\r");
                events.extend(self.end_line()?);
            }
        }
        Ok(())
    }

    /// Whether a new parser could go on from here.
    pub fn is_between_events(&self) -> bool {
        self.line.is_empty() && self.name.is_empty() && self.data.is_empty()
    }

    fn end_line(&mut self) -> Result<Option<Event>, TooLong> {
        let line = take(&mut self.line);
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
        if line.is_empty() {
            let (name, mut data) = (take(&mut self.name), take(&mut self.data));
            return Ok(data.pop().map(|_line_feed| Event { name, data }));
        }
        let mut halves = line.splitn(2, |byte| *byte == b':');
        let (field, value) = (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"event" => self.name = String::from_utf8_lossy(value).into_owned(),
            b"data" => {
                append(&mut self.data, value)?;
                self.data.push(b'\n');
            }
            // A comment has no field's name, and the server sends no ids to resume from.
            _ => {}
        }
        Ok(None)
    }
}

fn append(buffer: &mut Vec<u8>, bytes: &[u8]) -> Result<(), TooLong> {
    if buffer.len() + bytes.len() > MAX_BYTES {
        return Err(TooLong);
    }
    buffer.extend_from_slice(bytes);
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Event>, TooLong> {
        let (mut parser, mut events) = (EventParser::default(), Vec::new());
        chunks.into_iter().try_for_each(|chunk| parser.push(chunk, &mut events)).map(|()| events)
    }

    fn event(name: &str, data: &str) -> Event {
        Event { name: name.into(), data: data.into() }
    }

    #[test]
    fn fields_are_read_in_any_order_and_comments_passed_over() {
        let stream =
            "\u{feff}data:  a\nevent: app\ndata\ndata:b:c\n\n: connected\n\nevent: lost\n\nid: 1\ndata:\n\ndata: cut\n";
        assert_eq!(parse([stream.as_bytes()]), Ok(vec![event("app", " a\n\nb:c"), event("", "")]));
    }

    #[test]
    fn an_endless_line_or_event_is_refused() {
        assert_eq!(parse(std::iter::repeat(&[b'x'; 4096][..])), Err(TooLong));
        let line = format!("data: {}\n", "x".repeat(4096));
        assert_eq!(parse(std::iter::repeat(line.as_bytes())), Err(TooLong));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_line_ending_and_any_chunking_give_the_events_that_were_sent(
            sent in prop::collection::vec(("[a-z]{0,3}", "[ :aé\n]{0,8}"), 0..5),
            ending in prop::sample::select(&["\n", "\r", "\r\n"][..]),
            cuts in prop::collection::vec(0..200_usize, 0..40),
        ) {
            let frame = |(name, data): &(String, String)| {
                format!(": ping\nevent: {name}\ndata: {}\n\n", data.replace('\n', "\ndata: ")).replace('\n', ending)
            };
            let stream = sent.iter().map(frame).collect::<String>().into_bytes();
            let mut cuts: Vec<_> = cuts.into_iter().filter(|cut| *cut < stream.len()).chain([0, stream.len()]).collect();
            cuts.sort();
            let chunks = cuts.windows(2).map(|ends| &stream[ends[0]..ends[1]]);
            prop_assert_eq!(parse(chunks), Ok(sent.iter().map(|(name, data)| event(name, data)).collect()));
        }
    }
}
