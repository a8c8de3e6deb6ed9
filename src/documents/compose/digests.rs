//! What a manifest says of each application, as one number. Where, and in which order, it is written does not count.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::documents::manifest::Manifest;
use crate::documents::yaml::{Content, Node};
use crate::model::names::{ResourceId, Site};

pub type Digests = BTreeMap<ResourceId, u64>;

/// An application's covers its entry, its cron jobs and its declaration. `declarations` has those of the files.
pub fn of_applications(tree: &Node, manifest: &Manifest, declarations: &BTreeMap<String, u64>) -> Digests {
    let mut parts = BTreeMap::<ResourceId, Vec<u64>>::new();
    for (section, key) in [("applications", "domain"), ("cron", "app")] {
        for entry in tree.get(section).map_or(&[][..], Node::items) {
            if let Some(application) = application_of(entry, key) {
                parts.entry(application).or_default().push(of_node(entry));
            }
        }
    }
    let digests = manifest.applications.iter().map(|application| {
        let mut parts = parts.remove(&application.resource()).unwrap_or_default();
        parts.extend(application.declaration.as_ref().and_then(|path| declarations.get(&*path.value)));
        parts.sort_unstable();
        (application.resource(), of_all(parts))
    });
    digests.collect()
}

/// Of the manifest with all of its declarations.
pub fn of_whole(tree: &Node, declarations: &BTreeMap<String, u64>) -> u64 {
    of_all(declarations.values().copied().chain([of_node(tree)]))
}

pub fn of_bytes(bytes: impl AsRef<[u8]>) -> u64 {
    Sha256::digest(bytes).iter().take(8).fold(0, |digest, byte| digest << 8 | u64::from(*byte))
}

fn of_all(digests: impl IntoIterator<Item = u64>) -> u64 {
    of_bytes(Vec::from_iter(digests.into_iter().flat_map(u64::to_be_bytes)))
}

fn of_node(node: &Node) -> u64 {
    match &node.content {
        Content::Null => 0,
        Content::Scalar(text) => of_bytes(&**text),
        Content::Unfilled(text) => of_all([of_bytes(&**text)]),
        Content::List(items) => of_all(items.iter().map(of_node)),
        Content::Map(entries) => {
            let sorted: BTreeMap<_, _> = entries.iter().map(|entry| (&entry.key, of_node(&entry.value))).collect();
            of_all(sorted.into_iter().flat_map(|(key, value)| [of_bytes(&**key), value]))
        }
    }
}

fn application_of(entry: &Node, key: &str) -> Option<ResourceId> {
    let node = entry.get("server").and_then(Node::text).and_then(|name| name.parse().ok());
    Some(ResourceId::Application(Site(node), entry.get(key)?.text()?.parse().ok()?))
}
