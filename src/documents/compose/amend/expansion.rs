//! A manifest and its declarations as composed trees, beside the files that they were made of.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use super::{Reading, Spot};
use crate::documents::compose::includes::Layer;
use crate::documents::compose::{Choices, Composer, Evaluator, Files, Root, merge, paths, variables};
use crate::documents::yaml::{self, Content, Node, Position, Reader};
use crate::model::names::ResourceId;

/// No key of an application, since it has a space.
const DECLARED: &str = "its declaration";

pub struct Expansion {
    tree: Node,
    /// By the application's entry.
    declarations: BTreeMap<Address, Node>,
    pub(super) layers: Vec<Layer>,
    pub(super) choices: Choices,
    /// Knows the name of each file.
    reader: Reader,
}

/// The keys that lead to a value. An entry of a list goes by its name, so no edit moves another.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(Vec<String>);

/// Every scalar but the nulls, which an emptied section turns into.
pub type Leaves = BTreeMap<Address, Rc<str>>;

pub struct Found<'a> {
    /// `None` for an item of a list.
    pub key: Option<Position>,
    pub value: &'a Node,
}

impl Expansion {
    pub fn of(
        files: &dyn Files,
        Reading { path, choices, .. }: &Reading,
        evaluator: &dyn Evaluator,
    ) -> Result<Self, String> {
        let roots = [Root { path: path.clone(), bytes: files.read(path, yaml::MAX_BYTES)?, folder: String::new() }];
        let mut reader = Reader::new();
        let Some((tree, layers)) = (Composer { files, roots: &roots, choices, evaluator }).tree(&mut reader) else {
            return Err(reader.finish(None::<()>).map_or_else(|faults| faults.to_string(), |_| String::new()));
        };
        let mut declarations = BTreeMap::new();
        for application in tree.get("applications").map_or(&[][..], Node::items) {
            let Some(named) = application.get("declaration").and_then(Node::text) else { continue };
            let file = paths::join(paths::folder_of(path), named);
            let address =
                Address(vec!["applications".into(), name_of(application, &["applications"]), DECLARED.into()]);
            declarations.extend(reader.open(&file, &files.read(&file, yaml::MAX_BYTES)?).map(|tree| (address, tree)));
        }
        Ok(Self { tree, declarations, layers, choices: choices.clone(), reader })
    }

    pub(super) fn environments(&self) -> Vec<String> {
        variables::environments(&self.layers)
    }

    pub(super) fn file_of(&self, position: Position) -> Arc<str> {
        self.reader.origin(position).file
    }

    pub fn text_at(&self, spot: &Spot) -> Option<&str> {
        self.find(spot)?.value.text()
    }

    /// Whether both say the same of the spot, and of all that is inside it.
    pub fn agrees_with(&self, other: &Self, spot: &Spot) -> bool {
        let inside = |expansion: &Self| {
            let mut leaves = Leaves::new();
            expansion.find(spot).inspect(|found| gather(found.value, &mut Address::of(spot), &mut leaves));
            leaves
        };
        inside(self) == inside(other)
    }

    pub(super) fn find(&self, spot: &Spot) -> Option<Found<'_>> {
        let Address(keys) = Address::of(spot);
        let (root, done) = match spot.is_declared {
            true => (self.declarations.get(&Address(keys[..3].to_vec()))?, 3),
            false => (&self.tree, 0),
        };
        (done..keys.len()).try_fold(Found { key: None, value: root }, |Found { value, .. }, step| {
            children(value, &keys[..step]).into_iter().find(|(name, _)| *name == keys[step]).map(|(_, found)| found)
        })
    }

    pub(super) fn leaves(&self) -> Leaves {
        let mut leaves = Leaves::new();
        gather(&self.tree, &mut Address(Vec::new()), &mut leaves);
        self.declarations.iter().for_each(|(address, tree)| gather(tree, &mut address.clone(), &mut leaves));
        leaves
    }
}

pub fn differing<'a>(before: &'a Leaves, after: &'a Leaves) -> impl Iterator<Item = &'a Address> {
    before.keys().chain(after.keys()).filter(|address| before.get(address) != after.get(address))
}

impl Address {
    pub fn of(Spot { resource, is_declared, keys }: &Spot) -> Self {
        let (section, name) = match resource {
            ResourceId::Cron(..) => ("cron", resource.qualified_name()),
            ResourceId::Node(node) => ("servers", node.to_string()),
            ResourceId::Placement(domain) => ("placements", domain.to_string()),
            _ => ("applications", resource.qualified_name()),
        };
        let entry = [section.into(), name].into_iter().chain(is_declared.then(|| DECLARED.into()));
        Self(entry.chain(keys.iter().cloned()).collect())
    }

    pub fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [_, entry, keys @ ..] if !keys.is_empty() => write!(f, "{} of {entry}", keys.join(".")),
            keys => f.write_str(&keys.join(".")),
        }
    }
}

fn gather(node: &Node, address: &mut Address, leaves: &mut Leaves) {
    if let Content::Scalar(text) | Content::Unfilled(text) = &node.content {
        leaves.insert(address.clone(), text.clone());
    }
    for (name, Found { value, .. }) in children(node, &address.0) {
        address.0.push(name);
        gather(value, address, leaves);
        address.0.pop();
    }
}

fn children<'a>(node: &'a Node, keys: &[String]) -> Vec<(String, Found<'a>)> {
    let entries = node
        .entries()
        .iter()
        .map(|entry| (entry.key.to_string(), Found { key: Some(entry.position), value: &entry.value }));
    // Without the names of entries, as merging has them.
    let place = Vec::from_iter(keys.iter().step_by(2).map(String::as_str));
    let is_of_names = keys.last().is_some_and(|key| ["domains", "aliases", "redirects"].contains(&key.as_str()));
    let items = node.items().iter().enumerate().map(|(index, value)| {
        let name = if is_of_names || keys.len() == 1 { name_of(value, &place) } else { index.to_string() };
        (name, Found { key: None, value })
    });
    entries.chain(items).collect()
}

fn name_of(entry: &Node, place: &[&str]) -> String {
    let name = merge::identity(entry, place);
    entry.get("server").and_then(Node::text).map_or_else(|| name.clone(), |server| format!("{}:{name}", server.trim()))
}
