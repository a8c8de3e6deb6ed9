//! The targets that must prove a commit before another takes it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::check::declared;
use super::{Config, Target};
use crate::documents::yaml::{Content, FromYaml, List, Located, Node, Reader, Span, record};
use crate::model::names::ConfigName;

record! {
    pub struct Prerequisite {
        /// A target of the same repository.
        target: Located<ConfigName>,
        /// For how long it must have been in sync and healthy since it took the commit.
        r#for: Span,
    }
}

/// One prerequisite, or a list of them.
#[derive(Debug, Clone, PartialEq)]
pub struct After(pub(super) Vec<Prerequisite>);

impl FromYaml for After {
    const IS_SECTION: bool = true;

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        match node.content {
            Content::List(_) => List::<Prerequisite>::read(node, reader).map(|list| Self(list.0)),
            _ => Prerequisite::read(node, reader).map(|only| Self(vec![only])),
        }
    }

    fn schema() -> Value {
        json!({ "anyOf": [Prerequisite::schema(), List::<Prerequisite>::schema()] })
    }
}

pub(super) fn check(name: &ConfigName, target: &Target, config: &Config, reader: &mut Reader) {
    let is_known = |target: &Target| config.repositories.contains_key(&target.repository.value);
    let mut listed = BTreeSet::new();
    for Prerequisite { target: earlier, .. } in target.after() {
        let Some(theirs) = declared(config, earlier, reader) else { continue };
        let fault = if !listed.insert(&earlier.value) {
            "is listed twice: keep one of the two"
        } else if leads_to(name, earlier, config) {
            "leads back to this target, so it would wait for ever"
        } else if theirs.repository != target.repository && is_known(theirs) && is_known(target) {
            "names a target of another repository, which never has the same commit"
        } else if theirs.servers.is_some() && !theirs.applies() && config.targets.contains_key(earlier) {
            "names many `servers` that only report, and so finish no rollout: name one of them, as TARGET.SERVER"
        } else {
            continue;
        };
        reader.fault(&earlier.origin, fault);
    }
}

/// Whether `start` is `goal`, or comes after it by any way.
fn leads_to(goal: &ConfigName, start: &ConfigName, config: &Config) -> bool {
    let (mut reached, mut open) = (BTreeSet::from([start]), vec![start]);
    while let Some(name) = open.pop() {
        let Some((declared, target)) = config.declaration(name) else { continue };
        reached.insert(declared);
        let earlier = target.after().iter();
        open.extend(earlier.map(|earlier| &earlier.target.value).filter(|earlier| reached.insert(earlier)));
    }
    reached.contains(goal)
}
