//! Text with `${…}` placeholders.

use std::fmt;
use std::str::FromStr;

use crate::documents::yaml::keywords;
use crate::model::secret::Secret;

const SCOPES: [&str; 4] = ["resources.", "shared.", "applications.", "context."];

#[derive(Debug, PartialEq)]
pub enum Token<'a> {
    Text(&'a str),
    /// What is between the braces.
    Placeholder(&'a str),
}

/// `$${` is an escaped `${`, and a `${…}` of any scope but ours is text.
pub fn tokens(text: &str) -> Result<Vec<Token<'_>>, String> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        let words = after
            .trim_start()
            .split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
            .next()
            .unwrap_or_default();
        // With a mistyped scope, it would reach the application as it is.
        let is_ours = SCOPES.iter().any(|scope| words.starts_with(scope)) || words.contains(".outputs.");
        rest = after;
        match before.strip_suffix('$') {
            None if is_ours => {
                let (inside, after) = after.split_once('}').ok_or("has a `${` that is never closed")?;
                tokens.extend([Token::Text(before), Token::Placeholder(inside.trim())]);
                rest = after;
            }
            unescaped => tokens.extend([Token::Text(unescaped.unwrap_or(before)), Token::Text("${")]),
        }
    }
    tokens.push(Token::Text(rest));
    Ok(tokens)
}

#[derive(Debug, Clone, PartialEq)]
pub struct Template(pub Vec<Piece>);

#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Text(Secret),
    Output(Output),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Output {
    /// Of a database of the same application.
    ResourceId(String, DatabaseOutput),
    Shared(String, DatabaseOutput),
    Application(String, ApplicationOutput),
    Commit,
}

keywords! {
    pub enum DatabaseOutput {
        Host = "host",
        Port = "port",
        Name = "name",
        User = "user",
        Password = "password",
        Url = "url",
    }
}

keywords! {
    pub enum ApplicationOutput {
        Url = "url",
        Domain = "domain",
    }
}

impl DatabaseOutput {
    pub fn is_secret(self) -> bool {
        matches!(self, Self::Password | Self::Url)
    }
}

impl Output {
    fn of_database(&self) -> Option<DatabaseOutput> {
        if let Self::ResourceId(_, name) | Self::Shared(_, name) = self { Some(*name) } else { None }
    }
}

impl Template {
    pub fn outputs(&self) -> impl Iterator<Item = &Output> {
        self.0.iter().filter_map(|piece| if let Piece::Output(output) = piece { Some(output) } else { None })
    }

    pub fn needs_a_link(&self) -> bool {
        self.outputs().any(|output| output.of_database().is_some())
    }

    pub fn is_secret(&self) -> bool {
        self.outputs().filter_map(Output::of_database).any(DatabaseOutput::is_secret)
    }

    /// With each output as `fill` gives it.
    pub fn fill(&self, mut fill: impl FnMut(&Output) -> Secret) -> Secret {
        let mut text = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(written) => text.push_str(written.expose()),
                Piece::Output(output) => text.push_str(fill(output).expose()),
            }
        }
        Secret::new(text)
    }

    /// With its placeholders left in.
    pub fn expression(&self) -> Secret {
        self.fill(|output| Secret::new(output.to_string()))
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let piece = |token| match token {
            Token::Text(text) => Ok(Piece::Text(Secret::new(text))),
            Token::Placeholder(inside) => inside.parse().map(Piece::Output),
        };
        tokens(text)?.into_iter().map(piece).collect::<Result<_, _>>().map(Self)
    }
}

impl FromStr for Output {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scope, rest) = text.split_once('.').unwrap_or_default();
        if scope == "context" {
            let unknown = || "`${context.…}` has target, environment, branch and commit".into();
            return (rest == "commit").then_some(Self::Commit).ok_or_else(unknown);
        }
        if !matches!(scope, "resources" | "shared" | "applications") {
            return Err("has a placeholder, and its scope must be resources, shared, applications or context".into());
        }
        let (id, name) = rest
            .rsplit_once(".outputs.")
            .filter(|(id, _)| id.len() <= 253 && id.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)))
            .ok_or_else(|| format!("a placeholder is written `${{{scope}.ID.outputs.NAME}}`"))?;
        let unknown = |choices: String| format!("the output of `{scope}.{id}` {choices}");
        Ok(match scope {
            "resources" => Self::ResourceId(id.into(), name.parse().map_err(unknown)?),
            "shared" => Self::Shared(id.into(), name.parse().map_err(unknown)?),
            _ => Self::Application(id.into(), name.parse().map_err(unknown)?),
        })
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ResourceId(id, name) => write!(f, "${{resources.{id}.outputs.{name}}}"),
            Self::Shared(id, name) => write!(f, "${{shared.{id}.outputs.{name}}}"),
            Self::Application(id, name) => write!(f, "${{applications.{id}.outputs.{name}}}"),
            Self::Commit => f.write_str("${context.commit}"),
        }
    }
}
