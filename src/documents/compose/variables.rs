//! The variables of all files, each expanded when it is first used.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::Choices;
use super::expressions::{Failure, Meter};
use super::includes::Layer;
use super::shield::shield;
use super::values::{json_of, node_of};
use super::walk::{self, Allowance};
use crate::documents::yaml::{Content, Entry, Node, Position, Reader};
use crate::model::diagnostic::{likely_meant, suggest};
use crate::model::names::VariableName;

/// The scopes of Noust's own references, which pass through to the server.
const RESERVED: [&str; 5] = ["app", "team", "project", "environment", "server"];
/// `validate` composes each.
pub const MAX_ENVIRONMENTS: usize = 50;
const LONGEST_CHAIN: usize = 16;

enum Variable {
    Written(Node),
    Expanded(Node),
    /// Its fault has been told.
    Faulty,
}

pub struct Variables<'a> {
    known: BTreeMap<Rc<str>, Variable>,
    /// Those of the target or the command line that nothing has asked for yet.
    unused: BTreeSet<String>,
    /// Those that are being expanded, outermost first.
    chain: Vec<String>,
    allowance: Allowance,
    meter: Meter<'a>,
}

pub fn environments(layers: &[Layer]) -> Vec<String> {
    let names: BTreeSet<_> = sections(layers, "environments").flat_map(Node::entries).map(|entry| &entry.key).collect();
    names.into_iter().map(ToString::to_string).collect()
}

fn sections<'a>(layers: &'a [Layer], key: &'a str) -> impl Iterator<Item = &'a Node> {
    layers.iter().filter_map(move |layer| layer.tree.get(key)).filter(|section| !section.is_empty_section())
}

/// The definitions that count for the chosen environment. Of those with one name, the last wins.
pub fn written<'a>(layers: &'a [Layer], choices: &Choices, reader: &mut Reader) -> Vec<&'a Entry> {
    let mut written = Vec::new();
    for section in sections(layers, "vars") {
        written.extend(reader.in_key("vars", |reader| definitions(section, reader)));
    }
    for section in sections(layers, "environments") {
        reader.in_key("environments", |reader| {
            for Entry { key, value, .. } in reader.entries(section).unwrap_or_default() {
                let found = reader.in_key(key, |reader| {
                    definitions(value.get("vars").filter(|_| value.entries().len() == 1).unwrap_or(value), reader)
                });
                written.extend(found.into_iter().filter(|_| choices.environment.as_deref() == Some(key)));
            }
        });
    }
    written
}

impl<'a> Variables<'a> {
    /// From the lowest to the highest: `vars`, the chosen environment, and what was given.
    pub fn gather(
        layers: &[Layer],
        choices: &Choices,
        allowance: Allowance,
        meter: Meter<'a>,
        reader: &mut Reader,
    ) -> Option<Self> {
        let written = written(layers, choices, reader);
        check_environment(layers, choices, reader)?;
        let mut known: BTreeMap<_, _> =
            written.into_iter().map(|entry| (entry.key.clone(), Variable::Written(entry.value.clone()))).collect();
        for (name, given) in &choices.variables {
            let node = Node {
                position: Position::START,
                content: Content::Scalar(given.text.expose().into()),
                is_bare: given.is_bare,
            };
            known.insert((**name).into(), Variable::Expanded(node));
        }
        // Null says that another file must give the value.
        known.retain(|_, variable| !matches!(variable, Variable::Written(Node { content: Content::Null, .. })));
        let unused = choices.variables.keys().map(ToString::to_string).collect();
        Some(Self { known, unused, chain: Vec::new(), allowance, meter })
    }

    pub fn warn_of_unused(&self, reader: &mut Reader) {
        for name in &self.unused {
            reader.warn(&reader.start(), format!("the variable {name} was given, and no expression uses it"));
        }
    }

    pub fn expand(&mut self, tree: &Node, reader: &mut Reader) -> Option<Node> {
        walk::scalars(tree, reader, &mut |node, text, reader| match shield(text) {
            Some(source) => self.evaluate(node, &source, reader),
            None => Some(node.clone()),
        })
    }

    fn evaluate(&mut self, node: &Node, source: &str, reader: &mut Reader) -> Option<Node> {
        if self.allowance.is_overdrawn {
            return None;
        }
        let result = match self.lone_variable(node, source, reader)? {
            Some(whole) => Ok(Node { position: node.position, ..whole }),
            None => match self.meter.ask(source, None, 0) {
                Ok(answer) => {
                    let mut context = BTreeMap::new();
                    for name in answer.names {
                        context.extend(self.variable(&name, node, reader)?.map(|value| (name, json_of(&value))));
                    }
                    let bytes = context.values().map(|value| value.to_string().len()).sum();
                    self.meter.ask(source, Some(context), bytes).map(|answer| node_of(answer.value, node))
                }
                Err(failure) => Err(failure),
            },
        };
        match result {
            Ok(value) => self.allowance.pay_for(&value, node.position, reader).map(|()| value),
            Err(failure) => reader.refuse(node, self.explain(failure)),
        }
    }

    /// What `{{ name.key }}` names, as it was written: `False` and `1.10` keep their spelling.
    fn lone_variable(&mut self, node: &Node, source: &str, reader: &mut Reader) -> Option<Option<Node>> {
        let mut steps =
            source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).unwrap_or_default().trim().split('.');
        let variable = self.variable(steps.next().unwrap_or_default(), node, reader)?;
        let found = variable.and_then(|whole| steps.try_fold(&whole, |part, key| part.get(key)).cloned());
        Some(found.filter(|found| !matches!(found.content, Content::Null)))
    }

    /// `None` after a fault, and `Some(None)` if there is no such variable.
    fn variable(&mut self, name: &str, user: &Node, reader: &mut Reader) -> Option<Option<Node>> {
        self.unused.remove(name);
        let written = match self.known.get(name) {
            None => return Some(None),
            Some(Variable::Faulty) => return None,
            Some(Variable::Expanded(node)) => return Some(Some(node.clone())),
            Some(Variable::Written(node)) => node.clone(),
        };
        if let Some(start) = self.chain.iter().position(|earlier| earlier == name) {
            return reader
                .refuse(user, format!("variables go in a circle, {} → {name}", self.chain[start..].join(" → ")));
        }
        if self.chain.len() == LONGEST_CHAIN {
            return reader.refuse(user, format!("leads through more than the limit of {LONGEST_CHAIN} variables"));
        }
        self.chain.push(name.into());
        let expanded = reader.elsewhere("vars", |reader| reader.in_key(name, |reader| self.expand(&written, reader)));
        self.chain.pop();
        self.known.insert(name.into(), expanded.clone().map_or(Variable::Faulty, Variable::Expanded));
        expanded.map(Some)
    }

    fn explain(&mut self, failure: Failure) -> String {
        match failure {
            Failure::Undefined(name) if RESERVED.contains(&name.as_str()) => {
                format!(
                    "`{name}` is a scope of Noust's own references, and no variable: the chosen environment is `${{context.environment}}`"
                )
            }
            Failure::Undefined(name) => match likely_meant(&name, self.known.keys().map(|known| &**known)) {
                Some(meant) => format!("the variable `{name}` is undefined, or null; did you mean `{meant}`?"),
                None => format!(
                    "the variable `{name}` is undefined, or null: give it a value in `vars`, in the environment, in the target or with --var"
                ),
            },
            Failure::Runaway => {
                self.allowance.is_overdrawn = true;
                "takes more work than the limit for expressions allows".into()
            }
            Failure::Other(message) => message,
        }
    }
}

fn definitions<'a>(section: &'a Node, reader: &mut Reader) -> Vec<&'a Entry> {
    let entries = if section.is_empty_section() { &[] } else { reader.entries(section).unwrap_or_default() };
    for entry in entries {
        let fault = match entry.key.parse::<VariableName>() {
            Ok(name) if RESERVED.contains(&&*name) => {
                "is a scope of Noust's own references: choose another name".into()
            }
            Ok(_) => continue,
            Err(expected) => format!("the key {expected}"),
        };
        reader.in_key(&entry.key, |reader| reader.fault_at(entry.position, fault));
    }
    entries.iter().collect()
}

/// A mistyped environment would get the defaults, which may be another's values.
fn check_environment(layers: &[Layer], choices: &Choices, reader: &mut Reader) -> Option<()> {
    let Some(section) = sections(layers, "environments").last() else { return Some(()) };
    let names = environments(layers);
    reader.in_key("environments", |reader| match &choices.environment {
        _ if names.len() > MAX_ENVIRONMENTS => {
            reader.refuse(section, format!("has more than the limit of {MAX_ENVIRONMENTS}"))
        }
        Some(name) if names.contains(name) => Some(()),
        Some(name) => {
            reader.refuse(section, format!("has no {name:?}; {}", suggest(name, names.iter().map(String::as_str))))
        }
        None => {
            let advice =
                "none is chosen, so only `vars` count: choose with the target's `environment`, or --environment";
            reader.warn(&reader.origin(section.position), advice);
            Some(())
        }
    })
}
