//! Results go to standard output and all else to standard error. Colour is dropped in a pipe and under `NO_COLOR`.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use super::Error;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const BUSY: Style = AnsiColor::Cyan.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn say(text: impl Display) -> Result<(), Error> {
    said(writeln!(anstream::stdout(), "{text}"))
}

/// Byte for byte, for another program.
pub fn say_exactly(text: &str) -> Result<(), Error> {
    said(io::stdout().write_all(text.as_bytes()))
}

/// A reader that has left, as `head` does, is no failure. A full disk is.
fn said(outcome: io::Result<()>) -> Result<(), Error> {
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new("io", format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn say_json(value: &impl Serialize) -> Result<(), Error> {
    say(format_args!("{:#}", serde_json::json!(value)))
}

pub fn tell(text: impl Display) {
    // There is nowhere left to report that standard error failed.
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// `1 change`, `2 changes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
