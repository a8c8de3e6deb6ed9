//! `only`: an application, a cron job or a database that some environments have, and the others do not.

use super::{merge, walk};
use crate::documents::yaml::{Content, Node, Reader};
use crate::model::diagnostic::suggest;

const KEY: &str = "only";
pub const PLACES: [&[&str]; 3] = [&["applications"], &["cron"], &["applications", "*", "databases"]];

pub struct Selector<'a> {
    pub environments: &'a [String],
    pub chosen: Option<&'a str>,
}

impl Selector<'_> {
    /// An entry of this environment loses the key. Any other keeps only that and its name, so that it needs no
    /// variable of the other environments, and takes along what other files say of it.
    pub fn mark(&self, tree: &Node, reader: &mut Reader) -> Option<Node> {
        let mut is_sound = true;
        let marked = PLACES.iter().fold(tree.clone(), |tree, place| {
            walk::at(&tree, &[place, &["*"][..]].concat(), reader, &mut |entry, reader| {
                let Some(only) = entry.get(KEY) else { return entry.clone() };
                let is_had = reader.in_key(KEY, |reader| self.has(only, reader));
                is_sound &= is_had.is_some();
                if is_had == Some(true) {
                    return walk::without(entry, &[KEY]);
                }
                let kept =
                    entry.entries().iter().filter(|part| &*part.key == KEY || merge::NAMING_KEYS.contains(&&*part.key));
                entry.with(Content::Map(kept.cloned().collect()))
            })
        });
        is_sound.then_some(marked)
    }

    /// A slip here would take the entry away from the environment that was meant.
    fn has(&self, only: &Node, reader: &mut Reader) -> Option<bool> {
        let listed = if only.text().is_some() { std::slice::from_ref(only) } else { only.items() };
        if listed.is_empty() {
            return reader.refuse(only, "must list the environments that have it, such as [production]");
        }
        if self.environments.is_empty() {
            return reader
                .refuse(only, "names environments, and the manifest has none: list them all in `environments`");
        }
        let names = listed.iter().map(|name| {
            reader.parse(name, |name| match self.environments.iter().find(|known| *known == name) {
                Some(known) => Ok(known.as_str()),
                None => Err(format!(
                    "names no environment; {}",
                    suggest(name, self.environments.iter().map(String::as_str))
                )),
            })
        });
        let names: Vec<_> = names.collect::<Option<_>>()?;
        match self.chosen {
            Some(chosen) => Some(names.contains(&chosen)),
            None => reader
                .refuse(only, "depends on the environment: choose with the target's `environment`, or --environment"),
        }
    }
}

/// Without the entries that are still marked once the files are merged. A cron job goes with its application.
pub fn drop_marked(tree: &Node) -> Node {
    let is_marked = |entry: &Node| entry.get(KEY).is_some();
    let applications = tree.get("applications").map_or(&[][..], Node::items);
    let has_lost_its_application = |job: &Node| {
        fn text(entry: &Node, key: &str) -> Option<String> {
            Some(entry.get(key)?.text()?.trim().to_ascii_lowercase())
        }
        let Some(domain) = text(job, "app") else { return false };
        let is_its = |application: &&Node| {
            text(application, "domain").as_ref() == Some(&domain) && text(application, "server") == text(job, "server")
        };
        let mut namesakes = applications.iter().filter(is_its).peekable();
        namesakes.peek().is_some() && namesakes.all(is_marked)
    };
    PLACES.iter().fold(tree.clone(), |tree, place| {
        walk::at(&tree, place, &mut Reader::new(), &mut |list, _| match &list.content {
            Content::List(entries) => {
                let kept = entries.iter().filter(|entry| !is_marked(entry) && !has_lost_its_application(entry));
                list.with(Content::List(kept.cloned().collect()))
            }
            _ => list.clone(),
        })
    })
}
