//! From the roots to every file that they include, in the order in which they are laid over each other.

use std::collections::BTreeSet;

use super::paths::{self, Search};
use super::walk::Allowance;
use super::{Files, Root};
use crate::documents::yaml::{self, Content, FromYaml, Int, Node, Reader};

const MAX_FILES: usize = 1000;
const MAX_NESTING: usize = 8;
const MAX_TOTAL_BYTES: usize = 8 * 1024 * 1024;

/// Any of these in a root has its values expanded.
const SIGNS_OF_COMPOSING: [&str; 4] = ["vars", "includes", "environments", "shared"];

pub struct Layer {
    pub tree: Node,
    /// As seen from the folder of the first root.
    pub folder: String,
    pub is_composed: bool,
}

struct Gatherer<'a> {
    files: &'a dyn Files,
    allowance: &'a mut Allowance,
    search: Search,
    layers: Vec<Layer>,
    seen: BTreeSet<String>,
    /// The files that led to the one being read.
    chain: Vec<String>,
    bytes: usize,
}

/// The lowest first. A file that is included twice counts where it first appears.
pub fn layers(files: &dyn Files, roots: &[Root], allowance: &mut Allowance, reader: &mut Reader) -> Option<Vec<Layer>> {
    let (layers, seen, chain) = Default::default();
    let mut gatherer = Gatherer { files, allowance, search: Search::default(), layers, seen, chain, bytes: 0 };
    for root in roots {
        gatherer.add(&paths::join("", &root.path), &root.bytes, &root.folder, reader);
    }
    // A lone file is still worth reading after a fault; of several, a missing one would only bring false faults.
    let is_lone =
        roots.len() == 1 && matches!(gatherer.layers.as_slice(), [only] if only.tree.get("includes").is_none());
    (is_lone || !reader.has_faults()).then_some(gatherer.layers)
}

impl Gatherer<'_> {
    fn add(&mut self, path: &str, bytes: &[u8], folder: &str, reader: &mut Reader) -> Option<()> {
        self.seen.insert(path.into());
        let tree = reader.open(path, bytes)?;
        reader.entries(&tree)?;
        let is_inherited = !self.chain.is_empty() || self.layers.last().is_some_and(|below| below.is_composed);
        let is_composed = is_inherited || SIGNS_OF_COMPOSING.iter().any(|key| tree.get(key).is_some());
        if is_composed {
            self.allowance.pay_for(&tree, tree.position, reader)?;
        }
        if let Some(version) = tree.get("version") {
            reader.in_key("version", |reader| Int::<1, 1>::read(version, reader));
        }
        self.chain.push(path.into());
        for (index, entry) in tree.get("includes").into_iter().flat_map(listed).enumerate() {
            let found =
                reader.in_key("includes", |reader| reader.in_item(index, |reader| self.find(entry, path, reader)));
            for relative in found.unwrap_or_default() {
                self.include(
                    entry,
                    &paths::join(paths::folder_of(path), &relative),
                    &paths::join(folder, &relative),
                    reader,
                );
            }
        }
        self.chain.pop();
        self.layers.push(Layer { tree, folder: folder.into(), is_composed });
        Some(())
    }

    /// The files that an entry names, from the folder of `path`.
    fn find(&mut self, entry: &Node, path: &str, reader: &mut Reader) -> Option<Vec<String>> {
        let folder = paths::folder_of(path);
        reader.parse(entry, |pattern| {
            let pattern = pattern.trim();
            if pattern.starts_with(['/', '~']) || pattern.contains(char::is_control) || pattern.len() > 1024 {
                return Err("must be a path inside the repository, from the folder of this file".into());
            }
            if pattern.contains("{{") {
                return Err("cannot hold an expression: the variables are known only once all files are read".into());
            }
            if pattern.contains(['*', '?']) {
                return self.search.matches(self.files, folder, pattern);
            }
            let whole = paths::join(folder, pattern);
            match self.chain.iter().position(|earlier| *earlier == whole) {
                Some(start) => Err(format!("files include each other, {} → {whole}", self.chain[start..].join(" → "))),
                None => Ok(vec![pattern.into()]),
            }
        })
    }

    fn include(&mut self, entry: &Node, path: &str, from_first_root: &str, reader: &mut Reader) {
        if self.seen.contains(path) || self.allowance.is_overdrawn {
            return;
        }
        let read = if self.chain.len() > MAX_NESTING {
            Err(format!("is nested deeper than the limit of {MAX_NESTING} includes"))
        } else if self.seen.len() >= MAX_FILES || self.bytes > MAX_TOTAL_BYTES {
            self.allowance.is_overdrawn = true;
            Err("takes the manifest past the limit of 1,000 files or 8 MiB".into())
        } else {
            self.seen.insert(path.into());
            self.files.read(path, yaml::MAX_BYTES)
        };
        match read {
            Ok(bytes) => {
                self.bytes += bytes.len();
                self.add(path, &bytes, paths::folder_of(from_first_root), reader);
            }
            Err(reason) => reader.in_key("includes", |reader| reader.fault_at(entry.position, reason)),
        }
    }
}

/// One entry may stand for a list of one.
fn listed(includes: &Node) -> &[Node] {
    match &includes.content {
        Content::List(entries) => entries,
        _ if includes.is_empty_section() => &[],
        _ => std::slice::from_ref(includes),
    }
}
