//! Where the value of a variable or the content of a file comes from.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Document, Manifest, Source, Template};
use crate::documents::yaml::{Content, FromYaml, Node, Reader};
use crate::model::secret::{Scrubber, Secret};

#[derive(Debug, Clone, PartialEq)]
pub enum Input {
    /// Plain values are never shown either: people do commit passwords.
    Written(Secret),
    Reference(Source),
    /// Built from what the server says of other resources.
    Derived(Template),
}

impl Input {
    /// The path of the file that it refers to, as it is written.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::Reference(Source::File(path) | Source::Stored(Document::Sops(path), _)) => Some(path),
            _ => None,
        }
    }

    pub fn template(&self) -> Option<&Template> {
        if let Self::Derived(template) = self { Some(template) } else { None }
    }
}

impl FromYaml for Input {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        match &node.content {
            Content::Map(_) => Source::read(node, reader).map(Self::Reference),
            Content::Unfilled(text) => match text.parse() {
                Ok(template) => Some(Self::Derived(template)),
                Err(fault) => reader.refuse(node, fault),
            },
            _ => reader.parse(node, |text| Ok(Self::Written(Secret::new(text)))),
        }
    }

    fn schema() -> Value {
        json!({ "anyOf": [{ "type": ["string", "number", "boolean"] }, Source::schema()] })
    }
}

/// The secrets that a manifest refers to, exactly as their sources hold them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Values(pub BTreeMap<Source, Secret>);

impl Values {
    /// As the content of a file. `None` for what is derived.
    pub fn exact<'a>(&'a self, input: &'a Input) -> Option<&'a Secret> {
        match input {
            Input::Written(value) => Some(value),
            Input::Reference(source) => self.0.get(source),
            Input::Derived(_) => None,
        }
    }

    /// As the value of a variable. Noust reads a file for that with LF for CRLF, and without its last line ends.
    pub fn of(&self, input: &Input) -> Option<Secret> {
        let exact = self.exact(input)?;
        Some(match input {
            Input::Reference(Source::File(_) | Source::Credential(_)) => {
                Secret::new(exact.expose().replace("\r\n", "\n").trim_end_matches('\n'))
            }
            _ => exact.clone(),
        })
    }

    /// Hides all that the manifest could make the server quote.
    pub fn scrubber(&self, manifest: &Manifest) -> Scrubber {
        // Hiding every `1` and `on` that is in git anyway would leave no message readable.
        const SHORTEST_PLAIN_VALUE: usize = 4;
        let inputs = manifest.applications.iter().flat_map(|application| application.inputs());
        let written =
            inputs.filter_map(|input| self.of(input)).filter(|value| value.expose().len() >= SHORTEST_PLAIN_VALUE);
        let commands = manifest.cron.iter().map(|job| job.command.0.clone());
        let mut scrubber = Scrubber::default();
        written.chain(self.0.values().cloned()).chain(commands).for_each(|value| scrubber.hide(&value));
        scrubber
    }
}
