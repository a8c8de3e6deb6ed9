//! The `{{…}}` references inside a variable's value.

use crate::simulator::wire::Refusal;

pub enum Reference<'a> {
    /// `{{app.URL}}`
    Own { property: &'a str },
    /// `{{peer:DOMAIN/URL}}`
    Peer { domain: &'a str, property: &'a str },
    /// `{{project.NAME}}`, and likewise for a team, an environment and the server.
    Shared { level: &'a str, name: &'a str },
    /// `{{secret:PROVIDER/PATH}}`
    Secret,
}

impl<'a> Reference<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        if let Some(rest) = text.strip_prefix("peer:") {
            return rest.split_once('/').map(|(domain, property)| Self::Peer { domain, property });
        }
        if text.starts_with("secret:") {
            return Some(Self::Secret);
        }
        match text.split_once('.')? {
            ("app", property) => Some(Self::Own { property }),
            (level @ ("server" | "team" | "project" | "environment"), name) => Some(Self::Shared { level, name }),
            _ => None,
        }
    }
}

/// Replaces each reference. Other braces are text, and so is a reference after a backslash, which is dropped.
pub fn expand(text: &str, resolve: impl Fn(Reference) -> Result<String, Refusal>) -> Result<String, Refusal> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("{{") {
        let found = after.split_once("}}").and_then(|(inner, tail)| Some((Reference::parse(inner.trim())?, tail)));
        let (kept, inserted, tail) = match (found, before.strip_suffix('\\')) {
            (Some((reference, tail)), None) => (before, resolve(reference)?, tail),
            (Some(_), Some(unescaped)) => (unescaped, "{{".to_owned(), after),
            (None, _) => (before, "{{".to_owned(), after),
        };
        expanded.extend([kept, &inserted]);
        rest = tail;
    }
    Ok(expanded + rest)
}
