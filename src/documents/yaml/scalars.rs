//! Text, numbers and truth values, in YAML 1.1's many spellings.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use serde_json::{Value, json};

use super::{FromYaml, Node, Reader};
use crate::model::names::Name;

impl<T: Name> FromYaml for T {
    const MAY_BE_BLANK: bool = <T as Name>::MAY_BE_BLANK;

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, str::parse)
    }

    fn schema() -> Value {
        json!({ "type": ["string", "number"], "pattern": T::PATTERN })
    }
}

/// One trimmed line that is not empty.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text<const MAX: usize = 253>(Box<str>);

impl<const MAX: usize> FromYaml for Text<MAX> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, str::parse)
    }

    fn schema() -> Value {
        json!({ "type": ["string", "number"], "minLength": 1, "maxLength": MAX })
    }
}

impl<const MAX: usize> std::str::FromStr for Text<MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() || text.chars().count() > MAX {
            Err(format!("must be text of 1 to {MAX} characters"))
        } else if text.contains(char::is_control) {
            Err("must be one line, without tabs or other control characters".into())
        } else {
            Ok(Self(text.into()))
        }
    }
}

impl<const MAX: usize> Deref for Text<MAX> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<const MAX: usize> fmt::Display for Text<MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromYaml for bool {
    /// A blank switch is more likely unfinished than meant to be left alone.
    const MAY_BE_BLANK: bool = false;

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| truth(text).ok_or_else(|| "must be true or false".into()))
    }

    fn schema() -> Value {
        json!({ "type": "boolean" })
    }
}

pub fn truth(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "y" => Some(true),
        "false" | "no" | "off" | "n" => Some(false),
        _ => None,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Int<const MIN: u32, const MAX: u32>(u32);

impl<const MIN: u32, const MAX: u32> Int<MIN, MAX> {
    pub fn get(&self) -> u32 {
        self.0
    }
}

impl<const MIN: u32, const MAX: u32> FromYaml for Int<MIN, MAX> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let (number, octal) = reader.parse(node, |text| {
            let found = whole_number(text).filter(|(number, _)| (MIN..=MAX).contains(number));
            found.ok_or_else(|| match MIN == MAX {
                true => format!("must be {MIN}"),
                false => {
                    format!("must be a whole number from {MIN} to {MAX}, without a unit, separator or leading zero")
                }
            })
        })?;
        if octal && number > 7 {
            let origin = reader.origin(node.position);
            reader.warn(
                &origin,
                format!("its leading zero makes it octal, so it is read as {number}, as Noust reads it"),
            );
        }
        Some(Self(number))
    }

    fn schema() -> Value {
        json!({ "type": "integer", "minimum": MIN, "maximum": MAX })
    }
}

/// The number, and whether a mere leading zero made it octal.
pub fn whole_number(text: &str) -> Option<(u32, bool)> {
    let text = text.trim().trim_start_matches('+').replace('_', "");
    let in_base = |digits: &str, base| u32::from_str_radix(digits, base).ok();
    let number = match text.split_at_checked(2) {
        Some(("0x", digits)) => in_base(digits, 16),
        Some(("0o", digits)) => in_base(digits, 8),
        Some(("0b", digits)) => in_base(digits, 2),
        Some(_) if text.starts_with('0') && in_base(&text, 8).is_some() => {
            return in_base(&text, 8).map(|number| (number, true));
        }
        _ if text.contains(':') => {
            text.split(':').try_fold(0u32, |sum, part| sum.checked_mul(60)?.checked_add(in_base(part, 10)?))
        }
        // Programs write `512.0`; `1.000` may be a thousand, so it is not guessed.
        _ => in_base(text.strip_suffix(".0").unwrap_or(&text), 10),
    };
    number.map(|number| (number, false))
}

/// A length of time, such as `90s` or `1h 30m`. A bare number counts seconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span(pub Duration);

impl std::str::FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const ALLOWED: std::ops::RangeInclusive<Duration> =
            Duration::from_millis(10)..=Duration::from_secs(366 * 86_400);
        let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        // The parser takes `M` for months, which nobody means by `15M`.
        let span = seconds.or_else(|| humantime::parse_duration(&text.trim().to_lowercase()).ok());
        span.filter(|span| ALLOWED.contains(span))
            .map(Self)
            .ok_or_else(|| "must be a duration from 10ms to a year, such as 90s or 15m".into())
    }
}

impl FromYaml for Span {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, str::parse)
    }

    fn schema() -> Value {
        json!({ "type": ["string", "number"] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_in_each_spelling() {
        for text in ["512", "+512", "5_12", "0x200", "0o1000", "01000", "0b1000000000", "8:32", "512.0", " 512 "] {
            assert_eq!(whole_number(text).map(|(number, _)| number), Some(512), "{text}");
        }
        for text in ["", "-1", "1.5", "1.000", "1,000", "512MB", "0x", "99999999999", "é1"] {
            assert_eq!(whole_number(text), None, "{text}");
        }
    }
}
