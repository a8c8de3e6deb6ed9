//! What the server does with a variable.

use crate::model::secret::Secret;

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
    /// Of its opening braces in the value.
    pub offset: usize,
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
        Some(ServerReference { scope, key, escaped: value[..start].ends_with('\\'), offset: start })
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
