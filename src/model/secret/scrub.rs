//! The second line of defence: text from outside may quote what we sent.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Secret;

const MASK: &str = "***";

/// A shorter value is hidden only as a whole word, or `on` would shred `connection`.
const HIDDEN_INSIDE_WORDS_FROM: usize = 6;

#[derive(Debug, Clone, Default)]
pub struct Scrubber {
    /// Longest first, so that a value goes whole before any value that it contains.
    forms: BTreeSet<(Reverse<usize>, Secret)>,
}

impl Scrubber {
    /// Also hides each line of the value, and the value as JSON, Python or a URL would quote it.
    pub fn hide(&mut self, secret: &Secret) {
        let text = secret.expose();
        let json = serde_json::Value::from(text).to_string();
        let quoted = [
            json[1..json.len() - 1].to_owned(),
            text.replace('\\', "\\\\").replace('\n', "\\n").replace('\'', "\\'"),
            utf8_percent_encode(text, NON_ALPHANUMERIC).to_string(),
        ];
        let lines = text.lines().map(|line| line.trim().to_owned());
        let forms = lines.chain(quoted).filter(|form| !form.trim().is_empty());
        self.forms.extend(forms.map(|form| (Reverse(form.len()), Secret::new(form))));
    }

    /// Also drops the passwords of URLs, and whatever could steer a terminal.
    pub fn scrub(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (_, form) in &self.forms {
            if text.contains(form.expose()) {
                text = mask(&text, form.expose());
            }
        }
        printable(&mask_url_credentials(&text))
    }
}

/// Keeps line ends and tabs; any other control character becomes U+FFFD.
pub fn printable(text: &str) -> String {
    let steers = |c: char| c.is_control() && c != '\n' && c != '\t';
    text.replace("\r\n", "\n").replace(steers, "\u{fffd}")
}

fn mask(text: &str, value: &str) -> String {
    if value.len() >= HIDDEN_INSIDE_WORDS_FROM {
        return text.replace(value, MASK);
    }
    let mut masked = String::new();
    let mut done = 0;
    for (start, _) in text.match_indices(value) {
        let end = start + value.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            masked.push_str(&text[done..start]);
            masked.push_str(MASK);
            done = end;
        }
    }
    masked + &text[done..]
}

fn mask_url_credentials(text: &str) -> String {
    let mut masked = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        masked.push_str(before);
        masked.push_str("://");
        let authority = after.split(|c: char| c == '/' || c.is_whitespace()).next().unwrap_or_default();
        // Over http a lone user name is usually a token; over ssh it is an account.
        let may_be_token = before.ends_with("http") || before.ends_with("https");
        rest = match authority.rfind('@') {
            Some(at) if may_be_token || authority[..at].contains(':') => {
                masked.push_str(MASK);
                &after[at..]
            }
            _ => after,
        };
    }
    masked + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrub(secrets: &[&str], text: &str) -> String {
        let mut scrubber = Scrubber::default();
        secrets.iter().for_each(|secret| scrubber.hide(&Secret::new(*secret)));
        scrubber.scrub(text)
    }

    #[test]
    fn hides_a_value_however_it_is_quoted() {
        assert_eq!(
            scrub(&["p@ss \"word\""], r#"a p@ss "word" b p@ss \"word\" c p%40ss%20%22word%22"#),
            "a *** b *** c ***"
        );
        assert_eq!(scrub(&["first line\nsecond line"], "got: second line"), "got: ***");
        assert_eq!(scrub(&["hunter2", "hunter2-long"], "hunter2-long"), "***");
    }

    #[test]
    fn hides_a_short_value_only_as_a_word() {
        assert_eq!(scrub(&["on", ""], "connection is 'on'"), "connection is '***'");
    }

    #[test]
    fn hides_credentials_in_urls() {
        assert_eq!(
            scrub(&[], "postgresql://u:pw@db/x https://token@host/r ssh://git@host/r http://host/a@b"),
            "postgresql://***@db/x https://***@host/r ssh://git@host/r http://host/a@b"
        );
    }

    #[test]
    fn disarms_terminal_escapes() {
        assert_eq!(scrub(&[], "a\x1b[2Jb\r\nc"), "a\u{fffd}[2Jb\nc");
    }
}
