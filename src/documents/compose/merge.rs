//! Lays trees over each other: the upper wins, mappings merge by key, and lists by the identity of their entries.

use std::collections::HashMap;
use std::mem::discriminant;

use crate::documents::yaml::{Content, Node, Reader};
use crate::model::names::Engine;

/// The lowest first.
pub fn merge(layers: &[Node], reader: &mut Reader) -> Option<Node> {
    merged(&layers.iter().collect::<Vec<_>>(), &mut Vec::new(), reader)
}

/// `keys` lead to the place, leaving out the indices of lists.
fn merged<'n>(layers: &[&'n Node], keys: &mut Vec<&'n str>, reader: &mut Reader) -> Option<Node> {
    let top = *layers.last()?;
    let is_one_value = matches!(
        keys[..],
        ["applications", "env" | "outputs", _] | ["applications", "files", "content"] | ["applications", "health", _]
    );
    // A section that is left blank is an omitted one.
    let written: Vec<_> = layers.iter().copied().filter(|layer| !layer.is_empty_section()).collect();
    let Some(upper) = written.last().filter(|_| layers.len() > 1 && !is_one_value) else { return Some(top.clone()) };
    let alike = written.iter().rposition(|layer| discriminant(&layer.content) != discriminant(&upper.content));
    let alike = &written[alike.map_or(0, |last_other| last_other + 1)..];
    let content = match upper.content {
        Content::Map(_) => mapping(alike, keys, reader),
        Content::List(_) if keys[..] == ["placements", "servers"] => upper.content.clone(),
        Content::List(_) => list(alike, keys, reader),
        _ => return Some(top.clone()),
    };
    Some(upper.with(content))
}

fn mapping<'n>(layers: &[&'n Node], keys: &mut Vec<&'n str>, reader: &mut Reader) -> Content {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for entry in layers.iter().flat_map(|layer| layer.entries()) {
        let place = *places.entry(&entry.key).or_insert_with(|| {
            groups.push((entry, Vec::new()));
            groups.len() - 1
        });
        groups[place].0 = entry;
        groups[place].1.push(&entry.value);
    }
    let entries = groups.into_iter().filter_map(|(upper, values)| {
        keys.push(&upper.key);
        let value = merged(&values, keys, reader);
        keys.pop();
        Some(upper.with(value?))
    });
    Content::Map(entries.collect())
}

/// The entries of a list that describe one thing.
struct Group<'n> {
    entries: Vec<&'n Node>,
    server: Option<&'n str>,
    last_layer: usize,
}

/// Two entries of one file are never joined: that is a fault for the manifest to report.
fn list<'n>(layers: &[&'n Node], keys: &mut Vec<&'n str>, reader: &mut Reader) -> Content {
    // No valid list comes near this, and it keeps the search for an entry's twin short.
    const MOST_NAMESAKES: usize = 200;
    let mut groups: Vec<Group> = Vec::new();
    let mut namesakes = HashMap::<String, Vec<usize>>::new();
    for (layer, entry) in
        layers.iter().enumerate().flat_map(|(index, layer)| layer.items().iter().map(move |entry| (index, entry)))
    {
        let server = entry.get("server").and_then(Node::text);
        let namesakes = namesakes.entry(identity(entry, keys)).or_default();
        let lower = || namesakes.iter().copied().take(MOST_NAMESAKES).filter(|index| groups[*index].last_layer < layer);
        let mut unplaced = lower().filter(|index| server.is_none() || groups[*index].server.is_none());
        let twin = lower().find(|index| groups[*index].server == server).or_else(|| {
            let first = unplaced.next();
            if unplaced.next().is_some() {
                reader.fault_at(entry.position, "has the name of entries on several servers: say which with `server`");
            }
            first
        });
        match twin.and_then(|index| groups.get_mut(index)) {
            Some(group) => {
                group.entries.push(entry);
                (group.server, group.last_layer) = (server.or(group.server), layer);
            }
            None => {
                namesakes.push(groups.len());
                groups.push(Group { entries: vec![entry], server, last_layer: layer });
            }
        }
    }
    Content::List(groups.iter().filter_map(|group| merged(&group.entries, keys, reader)).collect())
}

/// All that tells the entries of a list apart.
pub const NAMING_KEYS: [&str; 5] = ["domain", "name", "server", "engine", "shared"];

pub fn identity(entry: &Node, keys: &[&str]) -> String {
    let field = |key| entry.get(key).and_then(Node::text).unwrap_or_default().trim();
    match keys {
        ["applications" | "placements"] => field("domain").to_ascii_lowercase(),
        ["projects"] => format!("{}/{}", field("team"), field("project")).to_ascii_lowercase(),
        ["cron"] => field("name").to_ascii_lowercase(),
        ["servers"] | ["applications", "files"] => field("name").into(),
        ["applications", "databases"] => {
            let engine = field("engine").parse::<Engine>().map(|engine| engine.to_string()).unwrap_or_default();
            format!("{}/{engine}/{}", field("shared"), field("name"))
        }
        _ => entry.text().unwrap_or_default().trim().to_ascii_lowercase(),
    }
}
