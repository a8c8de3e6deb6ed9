//! Commands, which are hidden like secrets because they often hold one.

use serde_json::{Value, json};

use crate::documents::yaml::{Content, FromYaml, Node, Reader, Text};
use crate::model::secret::Secret;

const UNCLOSED: &str = "has a quote that is never closed, or ends in a backslash";

/// A command that can only be written as one line.
#[derive(Debug, Clone, PartialEq)]
pub struct CommandLine(pub Secret);

impl FromYaml for CommandLine {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let line = Text::<4096>::read(node, reader)?;
        match split(&line) {
            Some(_) => Some(Self(Secret::new(&*line))),
            None => reader.refuse(node, UNCLOSED),
        }
    }

    fn schema() -> Value {
        Text::<4096>::schema()
    }
}

/// Written as a line or as a list of words, and kept as a line.
#[derive(Debug, Clone, PartialEq)]
pub struct Command(pub Secret);

impl Command {
    /// The same for any two spellings of the same words.
    pub fn normal_form(&self) -> String {
        join(&split(self.0.expose()).unwrap_or_default())
    }
}

impl FromYaml for Command {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let words = words(node, reader)?;
        let fault = match words.first() {
            Some(program) if program.split('/').any(|part| part == "..") => {
                "must name its program without `..`: by its path from the repository's root, or on the PATH"
            }
            Some(program) if !program.is_empty() => return Some(Self(Secret::new(join(&words)))),
            _ => "must name a program",
        };
        reader.refuse(node, fault)
    }

    fn schema() -> Value {
        words_schema()
    }
}

/// A line that is split as a shell would, or a list that is taken as it is.
pub fn words(node: &Node, reader: &mut Reader) -> Option<Vec<String>> {
    let words: Vec<_> = match &node.content {
        Content::List(items) => {
            items.iter().map(|item| reader.parse(item, |word| Ok(word.to_owned()))).collect::<Option<_>>()?
        }
        _ => reader.parse(node, |line| split(line).ok_or_else(|| UNCLOSED.into()))?,
    };
    if words.iter().any(|word| word.contains(|c: char| c.is_control() && !c.is_whitespace())) {
        return reader.refuse(node, "must not hold a control character");
    }
    Some(words)
}

pub fn words_schema() -> Value {
    json!({ "type": ["string", "array"], "items": { "type": ["string", "number"] } })
}

/// The server knows no comments or expansions, so their signs pass through the splitter in disguise.
fn split(line: &str) -> Option<Vec<String>> {
    const DISGUISES: [(&str, &str); 3] = [("#", "\u{fdd0}"), ("$", "\u{fdd1}"), ("`", "\u{fdd2}")];
    let disguised = DISGUISES.iter().fold(line.to_owned(), |line, (sign, mask)| line.replace(sign, mask));
    let unmask = |word: String| DISGUISES.iter().fold(word, |word, (sign, mask)| word.replace(mask, sign));
    Some(shlex::split(&disguised)?.into_iter().map(unmask).collect())
}

/// With single quotes alone, which every splitter reads alike.
fn join(words: &[String]) -> String {
    let quote = |word: &String| {
        let is_bare = !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || "'\"\\".contains(c));
        if is_bare { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_survive_being_joined_and_split() {
        let words = ["run", "", "it's", "a \"b\"", r"\$HOME", "#1", "`x`", "two\nlines"].map(String::from);
        assert_eq!(split(&join(&words)).unwrap(), words);
    }
}
