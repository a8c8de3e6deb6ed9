//! The small pieces that all pages are made of. Each is a template, so its text is escaped once, where it is written.

use askama::Template;
use askama::filters::HtmlSafe;
use chrono::{DateTime, TimeDelta, Utc};

use crate::documents::yaml::keywords;
use crate::model::names::Commit;

keywords! {
    /// How a thing stands, the worst first. Each has a shape as well as a colour.
    #[derive(Default)]
    pub enum Tone {
        Bad = "bad",
        Caution = "caution",
        #[default]
        Unknown = "unknown",
        Busy = "busy",
        /// Nothing is wrong with it, and it does not show that anything is live.
        Plain = "plain",
        /// Verified and live, and nothing else.
        Good = "good",
    }
}

impl Tone {
    /// An SVG path, within a circle of 16 units.
    pub fn glyph(self) -> &'static str {
        match self {
            Self::Bad => "M5.5 5.5l5 5m0-5l-5 5",
            Self::Caution => "M8 4.4v4.2m0 2.9v.1",
            Self::Unknown => "M6.1 6.2a1.9 1.9 0 1 1 2.8 1.7q-.9.4-.9 1.1m0 2.7v.1",
            Self::Busy => "M8 4.4V8l2.4 1.6",
            Self::Plain => "M7.1 8a.9 .9 0 1 0 1.8 0a.9 .9 0 1 0-1.8 0",
            Self::Good => "M4.8 8.3l2.2 2.2 4.2-4.7",
        }
    }

    pub fn needs_a_person(self) -> bool {
        self <= Self::Caution
    }

    pub fn icon(self) -> Icon {
        Icon { tone: self }
    }

    pub fn badge(self, label: &'static str) -> Badge {
        Badge { tone: self, label }
    }
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r##"<svg class="icon {{ tone }}" aria-hidden="true"><use href="#icon-{{ tone }}"/></svg>"##
)]
pub struct Icon {
    tone: Tone,
}

#[derive(Template, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[template(ext = "html", source = r#"<span class="badge {{ tone }}">{{ tone.icon() }}{{ label }}</span>"#)]
pub struct Badge {
    pub tone: Tone,
    pub label: &'static str,
}

#[derive(Template)]
#[template(ext = "html", source = r#"<a href="{{ href }}">{{ text }}</a>"#)]
pub struct Link {
    pub text: String,
    pub href: String,
}

#[derive(Template)]
#[template(path = "commit.html", whitespace = "minimize")]
pub struct CommitLine {
    pub commit: Commit,
    /// On the forge.
    pub url: Option<String>,
}

/// The first few, and the rest to be opened.
#[derive(Template)]
#[template(path = "lines.html", whitespace = "minimize")]
pub struct Lines {
    shown: Vec<Prose>,
    folded: Vec<Prose>,
}

impl Lines {
    pub fn new(lines: impl IntoIterator<Item = impl Into<Prose>>, unfolded: usize) -> Self {
        let mut shown: Vec<_> = lines.into_iter().map(Into::into).collect();
        // "1 more" would take as much room as what it stands for.
        let folded = if shown.len() > unfolded + 1 { shown.split_off(unfolded) } else { Vec::new() };
        Self { shown, folded }
    }
}

/// A message, with what it puts in backticks as code.
#[derive(Template)]
#[template(
    ext = "html",
    source = "{% for piece in self.pieces() %}\
              {% if loop.index0 % 2 == 1 %}<code>{{ piece }}</code>{% else %}{{ piece }}{% endif %}{% endfor %}"
)]
pub struct Prose {
    text: String,
}

impl Prose {
    /// Every second one is code.
    fn pieces(&self) -> Vec<&str> {
        let is_balanced = self.text.matches('`').count().is_multiple_of(2);
        if is_balanced { self.text.split('`').collect() } else { vec![&self.text] }
    }
}

impl<T: Into<String>> From<T> for Prose {
    fn from(text: T) -> Self {
        Self { text: text.into() }
    }
}

/// A time as its distance from now, and by the clock.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ at.format("%FT%TZ") }}">{{ words }} <small>({{ clock }} UTC)</small></time>"#
)]
pub struct Moment {
    at: DateTime<Utc>,
    words: String,
    clock: String,
}

impl Moment {
    /// "3 min ago", or "in 2 h".
    pub fn relative(at: DateTime<Utc>, now: DateTime<Utc>) -> Self {
        let words = match now - at {
            past if past < -TimeDelta::seconds(1) => format!("in {}", span(-past)),
            past if past < TimeDelta::minutes(1) => "just now".into(),
            past => format!("{} ago", span(past)),
        };
        let form = if at.date_naive() == now.date_naive() { "%T" } else { "%F %T" };
        Self { at, words, clock: at.format(form).to_string() }
    }

    /// "3 min".
    pub fn elapsed(at: DateTime<Utc>, now: DateTime<Utc>) -> Self {
        let clock = format!("since {}", Self::relative(at, now).clock);
        Self { at, words: span(now - at), clock }
    }
}

impl HtmlSafe for Icon {}
impl HtmlSafe for Badge {}
impl HtmlSafe for Link {}
impl HtmlSafe for CommitLine {}
impl HtmlSafe for Lines {}
impl HtmlSafe for Prose {}
impl HtmlSafe for Moment {}

/// Never in seconds, so that a page at rest stays the same for a minute.
pub fn span(length: TimeDelta) -> String {
    match (length.num_days(), length.num_hours(), length.num_minutes()) {
        (days @ 2.., ..) => format!("{days} days"),
        (_, hours @ 2.., _) => format!("{hours} h"),
        (.., minutes @ 1..) => format!("{minutes} min"),
        _ => "under a minute".into(),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// As much of a message as fits where a link leads to all of it.
pub fn gist(message: &str) -> Prose {
    const LONGEST: usize = 240;
    let message = message.trim_end();
    let start: String = message.chars().take_while(|c| *c != '\n').take(LONGEST).collect();
    if start.len() < message.len() { format!("{start} …").into() } else { start.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_told_from_now_in_both_directions() {
        let now = DateTime::UNIX_EPOCH;
        let words = [0, -59, -60, -7199, -7200, -172_800, 30, 600]
            .map(|seconds| Moment::relative(now + TimeDelta::seconds(seconds), now).words);
        assert_eq!(
            words.join(", "),
            "just now, just now, 1 min ago, 119 min ago, 2 h ago, 2 days ago, in under a minute, in 10 min"
        );
    }

    #[test]
    fn a_time_of_another_day_has_its_date() {
        let at = DateTime::UNIX_EPOCH;
        let clocks = [1, 25].map(|hours| Moment::relative(at, at + TimeDelta::hours(hours)).clock);
        assert_eq!(clocks, ["00:00:00", "1970-01-01 00:00:00"]);
    }

    #[test]
    fn prose_is_escaped_inside_and_outside_its_code() {
        assert_eq!(Prose::from("<a> `<b>`").to_string(), "&#60;a&#62; <code>&#60;b&#62;</code>");
        assert_eq!(Prose::from("one ` alone").to_string(), "one ` alone");
    }
}
