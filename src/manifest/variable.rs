//! Where a variable's value comes from, and what the server does with it.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use super::Manifest;
use crate::secret::{Scrubber, Secret};
use crate::yaml::{Content, FromYaml, Node, Reader, Text, record};

#[derive(Debug, Clone, PartialEq)]
pub enum Input {
    /// Plain values are never shown either: people do commit passwords.
    Written(Secret),
    Reference(Source),
}

/// Where a secret is to be found. Inert until it is resolved.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Env(String),
    File(String),
    Credential(String),
}

record! {
    pub struct SourceKeys {
        /// A variable of the environment that the agent runs in.
        from_env: Option<Text<1024>>,
        /// A file. A relative path starts at the folder of the file that names it.
        from_file: Option<Text<1024>>,
        /// A credential that systemd passes to the service.
        from_credential: Option<Text>,
    }
}

impl FromYaml for Source {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let Content::Map(entries) = &node.content else {
            return reader
                .refuse(node, "must be {from_env: NAME} or {from_file: PATH}: a secret is never written here");
        };
        match SourceKeys::read(node, reader)? {
            SourceKeys { from_env: Some(name), from_file: None, from_credential: None } => {
                Some(Self::Env(name.to_string()))
            }
            SourceKeys { from_env: None, from_file: Some(path), from_credential: None } => {
                Some(Self::File(path.to_string()))
            }
            SourceKeys { from_env: None, from_file: None, from_credential: Some(name) } => {
                Some(Self::Credential(name.to_string()))
            }
            // Its one key has been reported.
            _ if entries.len() == 1 && !matches!(entries[0].value.content, Content::Null) => None,
            _ => {
                reader.refuse(node, "needs exactly one of from_env and from_file (quote a value that starts with `{`)")
            }
        }
    }

    fn schema() -> Value {
        let mut schema = SourceKeys::schema();
        schema["minProperties"] = 1.into();
        schema["maxProperties"] = 1.into();
        schema
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "the environment variable {name}"),
            Self::File(path) => write!(f, "the file {path}"),
            Self::Credential(name) => write!(f, "the credential {name}"),
        }
    }
}

impl FromYaml for Input {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        match node.content {
            Content::Map(_) => Source::read(node, reader).map(Self::Reference),
            _ => reader.parse(node, |text| Ok(Self::Written(Secret::new(text)))),
        }
    }

    fn schema() -> Value {
        json!({ "anyOf": [{ "type": ["string", "number", "boolean"] }, Source::schema()] })
    }
}

/// The secrets that a manifest refers to.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Values(pub BTreeMap<Source, Secret>);

impl Values {
    pub fn of<'a>(&'a self, input: &'a Input) -> Option<&'a Secret> {
        match input {
            Input::Written(value) => Some(value),
            Input::Reference(source) => self.0.get(source),
        }
    }

    /// Hides all that the manifest could make the server quote.
    pub fn scrubber(&self, manifest: &Manifest) -> Scrubber {
        // Hiding every `1` and `on` that is in git anyway would leave no message readable.
        const SHORTEST_PLAIN_VALUE: usize = 4;
        let inputs = manifest.applications.iter().flat_map(|application| application.env.values());
        let written =
            inputs.filter_map(|input| self.of(input)).filter(|value| value.expose().len() >= SHORTEST_PLAIN_VALUE);
        let mut scrubber = Scrubber::default();
        written
            .chain(self.0.values())
            .chain(manifest.cron.iter().map(|job| &job.command.0))
            .for_each(|value| scrubber.hide(value));
        scrubber
    }
}

/// Whether the server sets this variable itself, and refuses to be sent it.
pub fn is_reserved(name: &str) -> bool {
    const NAMES: [&str; 7] =
        ["PORT", "NODE_ENV", "NOUST_URL", "NOUST_DOMAIN", "NOUST_BRANCH", "NOUST_COMMIT", "NOUST_RELEASE"];
    NAMES.contains(&name)
}

/// Why the server would never give the variable this value.
pub fn refusal(name: &str, value: &Secret) -> Option<&'static str> {
    let value = value.expose();
    match name {
        "NODE_ENV" if value == "production" => None,
        "NODE_ENV" => Some("Noust always sets NODE_ENV to production: remove it, or use another name"),
        "PORT" => Some("Noust sets PORT itself: remove it, and use the application's `port` if it matters"),
        _ if is_reserved(name) => Some("Noust sets this variable itself: remove it"),
        _ if value.contains(|c: char| c.is_ascii_control() && c != '\n') => {
            Some("Noust refuses a value with a tab or another control character: encode it, for instance as base64")
        }
        _ if value.contains('\n') && value.contains('\'') => {
            Some("Noust refuses a value that has both a line end and a single quote: encode it, for instance as base64")
        }
        _ => None,
    }
}

/// One of Noust's own `{{scope.KEY}}` or `{{scope:KEY}}`, which the server expands.
#[derive(Debug, PartialEq)]
pub struct ServerReference<'a> {
    pub scope: &'a str,
    pub key: &'a str,
    pub escaped: bool,
}

pub fn server_references(value: &str) -> impl Iterator<Item = ServerReference<'_>> {
    value.match_indices("}}").filter_map(|(end, _)| {
        let start = value[..end].rfind(['{', '}'])?.checked_sub(1)?;
        let inner = value.get(start..end)?.strip_prefix("{{")?.trim();
        let (scope, rest) = inner.split_at(inner.find(['.', ':'])?);
        let key = match scope {
            "app" | "team" | "project" | "environment" | "server" => rest.strip_prefix('.'),
            "peer" | "secret" => rest.strip_prefix(':'),
            _ => None,
        };
        let key = key.filter(|key| !key.is_empty() && !key.contains(char::is_whitespace))?;
        Some(ServerReference { scope, key, escaped: value[..start].ends_with('\\') })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_own_scopes_are_references() {
        let text = r"é{}} {{ app.URL }} {{user.name}} {{x}} \{{project.A}} {{{peer:a.test/URL}}} }} {{team.a b}}";
        let found: Vec<_> = server_references(text).map(|found| (found.scope, found.key, found.escaped)).collect();
        assert_eq!(found, [("app", "URL", false), ("project", "A", true), ("peer", "a.test/URL", false)]);
    }
}
