//! Follows a composed value back, through variables, to the text that it comes from.

use super::{Expansion, Spot};
use crate::documents::compose::{placeholders, shield, variables};
use crate::documents::yaml::{Content, Node, Position, Reader};

const COMPUTED: &str = "an expression works it out, which cannot be reversed: change it by hand";

impl Expansion {
    /// Where to write, and what, for `value` to come out as `wanted`.
    pub(super) fn trace(&self, value: &Node, wanted: &str) -> Result<(Position, String), String> {
        match value.content {
            Content::Scalar(_) | Content::Null => self.follow(value.position, wanted, &[]),
            Content::Unfilled(_) => Err("git has it from an output of another resource".into()),
            Content::Map(_) => {
                Err("git refers to a secret there, and no secret is written: change it in its store".into())
            }
            Content::List(_) => Err("it is a list: change it by hand".into()),
        }
    }

    pub(super) fn source_of(&self, spot: &Spot) -> Option<Position> {
        let value = self.find(spot)?.value;
        Some(self.trace(value, value.text()?).ok()?.0)
    }

    /// `keys` lead on from what is written there. Composing has shown that variables go in no circle.
    fn follow(&self, position: Position, wanted: &str, keys: &[&str]) -> Result<(Position, String), String> {
        let layer = self.layers.iter().find(|layer| layer.tree.position.file == position.file);
        let Some(layer) = layer.filter(|layer| layer.is_composed) else { return Ok((position, wanted.into())) };
        let written = scalar_at(&layer.tree, position).and_then(Node::text).unwrap_or_default();
        if written.replace("$${", "").contains("${context.") {
            return Err(COMPUTED.into());
        }
        if shield::shield(written).is_none() || is_only_escaped(written) {
            return Ok((position, shield::escape(&placeholders::escape(wanted))));
        }
        let (before, name, after) = around_a_variable(written).ok_or(COMPUTED)?;
        let inner = wanted.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).ok_or(COMPUTED)?;
        let mut steps: Vec<_> = name.split('.').chain(keys.iter().copied()).collect();
        let variable = steps.remove(0);
        if self.choices.variables.keys().any(|given| **given == *variable) {
            return Err(format!("it is the variable {variable} of the target: change it in the agent's configuration"));
        }
        let definitions = variables::written(&self.layers, &self.choices, &mut Reader::new());
        let mut node = &definitions.iter().rfind(|entry| *entry.key == *variable).ok_or(COMPUTED)?.value;
        while let Some(deeper) = steps.first().and_then(|key| node.get(key)) {
            node = deeper;
            steps.remove(0);
        }
        if node.is_scalar() { self.follow(node.position, inner, &steps) } else { Err(COMPUTED.into()) }
    }
}

fn scalar_at(node: &Node, position: Position) -> Option<&Node> {
    let is_it = node.is_scalar() && node.position == position;
    is_it.then_some(node).or_else(|| node.children().find_map(|child| scalar_at(child, position)))
}

/// As an earlier edit may have written it.
fn is_only_escaped(written: &str) -> bool {
    shield::escape(&written.replace("{{ '{%' }}", "{%").replace("{{ '{{' }}", "{{")) == written
}

/// The parts of `before{{ name }}after`, if that is all there is to it.
fn around_a_variable(written: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = written.split_once("{{")?;
    let (name, after) = rest.split_once("}}")?;
    let is_name = name.trim().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    (is_name && ![before, after].iter().any(|text| text.contains('{'))).then_some((before, name.trim(), after))
}
