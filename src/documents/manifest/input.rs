//! Where the value of a variable or the content of a file comes from.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Manifest, Source, Template};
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
        self.source()?.file()
    }

    pub fn source(&self) -> Option<&Source> {
        if let Self::Reference(source) = self { Some(source) } else { None }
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
pub struct Values(pub BTreeMap<Source, Secret>, BTreeMap<Source, Outage>);

/// Of a secret whose store is unavailable.
#[derive(Debug, Clone, PartialEq)]
struct Outage {
    reason: String,
    /// Only for hiding it: the server still has it, and may quote it.
    last_known: Option<Secret>,
}

impl Values {
    pub fn insert(&mut self, source: Source, value: Secret) {
        self.0.insert(source, value);
    }

    /// `reason` goes on from the name of the source.
    pub fn insert_outage(&mut self, source: Source, reason: String) {
        self.1.insert(source, Outage { reason, last_known: None });
    }

    /// Goes on hiding what `earlier` knew of the secrets that are unavailable now.
    pub fn succeeding(mut self, earlier: &Self) -> Self {
        for (source, outage) in &mut self.1 {
            outage.last_known = earlier.0.get(source).or_else(|| earlier.1.get(source)?.last_known.as_ref()).cloned();
        }
        self
    }

    /// Every secret, in a fixed order. `None` during an outage, when nothing can be said of a rotation.
    pub fn complete(&self) -> Option<impl ExactSizeIterator<Item = &Secret>> {
        self.1.is_empty().then(|| self.0.values())
    }

    /// Every secret, with the last that was known of those whose store is unavailable.
    pub fn ever_known(&self) -> impl Iterator<Item = &Secret> {
        self.0.values().chain(self.1.values().filter_map(|outage| outage.last_known.as_ref()))
    }

    /// Why the input is not known, if its store is unavailable.
    pub fn outage(&self, input: &Input) -> Option<String> {
        let (source, outage) = self.1.get_key_value(input.source()?)?;
        Some(format!("{source} {}", outage.reason))
    }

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
        written.chain(self.ever_known().cloned()).chain(commands).for_each(|value| scrubber.hide(&value));
        scrubber
    }
}
