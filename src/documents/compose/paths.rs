//! Paths in a repository, as text: joining them, and finding those that match a pattern.

use std::collections::{BTreeMap, BTreeSet};

use wildmatch::WildMatch;

use super::includes::Layer;
use super::{EntryKind, Files, walk};
use crate::documents::yaml::{Content, Node, Reader};

/// Of all patterns together, so that none can walk a huge tree.
const MAX_ENTRIES_SEARCHED: usize = 20_000;

pub fn folder_of(path: &str) -> &str {
    path.rfind('/').map_or("", |slash| &path[..slash.max(1)])
}

/// Without `.`, and without any `..` but those that it starts with.
pub fn join(folder: &str, path: &str) -> String {
    let folder = if path.starts_with('/') { "/" } else { folder };
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')).filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
            parts.push(part);
        }
    }
    format!("{}{}", if folder.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

#[derive(Default)]
pub struct Search {
    entries: usize,
}

impl Search {
    /// The files below `folder`, in order. `*` and `?` stay within a name and pass over hidden ones; `**` is any folders.
    pub fn matches(&mut self, files: &dyn Files, folder: &str, pattern: &str) -> Result<Vec<String>, String> {
        let parts: Vec<_> = pattern.split('/').collect();
        let mut found = BTreeSet::new();
        let mut open = vec![(String::new(), parts.as_slice())];
        while let Some((at, [part, deeper @ ..])) = open.pop() {
            let is_literal = !part.contains(['*', '?']);
            let listed = if is_literal && !deeper.is_empty() { Vec::new() } else { files.list(&join(folder, &at))? };
            self.entries += listed.len() + 1;
            if self.entries > MAX_ENTRIES_SEARCHED {
                return Err("searches more than the limit of 20,000 files and folders: narrow the pattern".into());
            }
            if !deeper.is_empty() && (is_literal || *part == "**") {
                open.push((if is_literal { join(&at, part) } else { at.clone() }, deeper));
            }
            let matcher = WildMatch::new(part);
            let is_visible = |name: &str| !name.starts_with('.') || part.starts_with('.');
            for entry in listed.iter().filter(|entry| is_visible(&entry.name) && matcher.matches(&entry.name)) {
                let path = join(&at, &entry.name);
                // A reference is tried as whatever the pattern needs, so that one which leads nowhere is refused by name.
                let is_folder = match entry.kind {
                    EntryKind::Reference if deeper.is_empty() => {
                        *part == "**" && !files.list(&join(folder, &path))?.is_empty()
                    }
                    kind => kind != EntryKind::File,
                };
                match (is_folder, deeper) {
                    (true, _) if *part == "**" => open.push((path, &parts[parts.len() - deeper.len() - 1..])),
                    (true, [_, ..]) => open.push((path, deeper)),
                    (false, []) => drop(found.insert(path)),
                    _ => {}
                }
            }
        }
        match found.is_empty() {
            true => Err("matches no file: correct the pattern, or remove it".into()),
            false => Ok(found.into_iter().collect()),
        }
    }
}

/// A relative path is written from the folder of its own file. This makes them all start at one.
pub fn from_first_root(tree: &Node, layers: &[Layer]) -> Node {
    const PLACES: [&[&str]; 5] = [
        &["declaration"],
        &["env", "*", "from_file"],
        &["env", "*", "sops", "file"],
        &["files", "*", "content", "from_file"],
        &["files", "*", "content", "sops", "file"],
    ];
    let folders: BTreeMap<_, _> = layers.iter().map(|layer| (layer.tree.position.file, &layer.folder)).collect();
    let mut rebase = |node: &Node, _: &mut Reader| match (node.text(), folders.get(&node.position.file)) {
        (Some(path), Some(folder)) if !folder.is_empty() && !path.starts_with(['/', '~']) => {
            node.with(Content::Scalar(join(folder, path.trim()).into()))
        }
        _ => node.clone(),
    };
    walk::at(tree, &["applications", "*"], &mut Reader::new(), &mut |application, reader| {
        PLACES.iter().fold(application.clone(), |application, keys| walk::at(&application, keys, reader, &mut rebase))
    })
}
