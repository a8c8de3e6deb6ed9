//! What a manifest says of each application and field, as numbers. Where and in which order it is written does not count.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::merge;
use crate::documents::manifest::Manifest;
use crate::documents::yaml::{Content, Node};
use crate::model::names::{ResourceId, Site};

pub type Digests = BTreeMap<ResourceId, u64>;

/// Of each field, by the digest of the keys that lead to it.
pub type FieldDigests = BTreeMap<u64, u64>;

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

/// `document` tells it from the others. An entry of a list goes by its name, and a list without names is one field.
pub fn of_fields(document: &str, tree: &Node) -> FieldDigests {
    let mut fields = FieldDigests::new();
    gather(tree, of_bytes(document), &mut Vec::new(), &mut fields);
    fields
}

/// `keys` lack the names of entries, as merging has them.
fn gather<'a>(node: &'a Node, place: u64, keys: &mut Vec<&'a str>, fields: &mut FieldDigests) {
    let has_names = matches!(keys[..], [_] | ["applications", "files" | "databases" | "domains"]);
    let items = if has_names { node.items() } else { &[] };
    if items.is_empty() && node.entries().is_empty() {
        fields.insert(place, of_node(node));
    }
    for item in items {
        let server = item.get("server").and_then(Node::text).unwrap_or_default();
        // A declaration's lists are not merged, so only their own keys tell their entries apart.
        let name = item.get("name").and_then(Node::text).unwrap_or_default();
        let names = [server, name, &merge::identity(item, keys)].map(of_bytes);
        gather(item, of_all([place].into_iter().chain(names)), keys, fields);
    }
    for entry in node.entries() {
        keys.push(&entry.key);
        gather(&entry.value, of_all([place, of_bytes(&*entry.key)]), keys, fields);
        keys.pop();
    }
}

pub fn of_bytes(bytes: impl AsRef<[u8]>) -> u64 {
    Sha256::digest(bytes).iter().take(8).fold(0, |digest, byte| digest << 8 | u64::from(*byte))
}

fn of_all(digests: impl IntoIterator<Item = u64>) -> u64 {
    of_bytes(Vec::from_iter(digests.into_iter().flat_map(u64::to_be_bytes)))
}

pub fn of_node(node: &Node) -> u64 {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::documents::compose::tests::Repository;
    use crate::documents::compose::{Choices, InProcess, from_repository};

    fn fields(applications: &str, declaration: &str) -> FieldDigests {
        let manifest = format!("version: 1\napplications: [{applications}]");
        let files = [("m.yaml", &*manifest), ("d.yaml", declaration)];
        from_repository(&Repository(&files), "m.yaml", &Choices::default(), &InProcess).unwrap().fields
    }

    #[test]
    fn an_edit_changes_the_digest_of_its_own_field_alone() {
        let a = "{domain: a.test, revision: aaaaaaa, env: {A: x, B: x}, files: [{name: f, content: y}], \
                 declaration: d.yaml}";
        let (b, declaration) =
            ("{domain: b.test, domains: [c.test, d.test]}", "app: {health: {timeout: 10, path: /up}}");
        let (applications, before) = (format!("{a}, {b}"), fields(&format!("{b}, {a}"), declaration));
        assert_eq!(fields(&applications, declaration), before);
        for (old, new) in [("aaaaaaa", "bbbbbbb"), ("A: x", "A: z"), (": y", ": z"), ("c.test, ", ""), ("10", "20")] {
            let after = fields(&applications.replace(old, new), &declaration.replace(old, new));
            assert_eq!(before.iter().filter(|(place, was)| after.get(place) != Some(was)).count(), 1, "{old}");
        }
    }
}
