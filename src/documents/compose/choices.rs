//! What the host or the command line says about a manifest.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::documents::yaml::{FromYaml, Node, Reader};
use crate::model::names::VariableName;
use crate::model::secret::Secret;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choices {
    pub environment: Option<String>,
    /// They win over those of the files.
    pub variables: BTreeMap<VariableName, Given>,
    pub target: Option<String>,
    pub branch: Option<String>,
}

/// The value of a variable. It is literal: no `{{ … }}` in it is expanded.
#[derive(Debug, Clone, PartialEq)]
pub struct Given {
    pub text: Secret,
    /// Without quotes, so it may be a number or a truth value.
    pub is_bare: bool,
}

impl FromYaml for Given {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| Ok(Self { text: Secret::new(text), is_bare: node.is_bare }))
    }

    fn schema() -> Value {
        json!({ "type": ["string", "number", "boolean"] })
    }
}
