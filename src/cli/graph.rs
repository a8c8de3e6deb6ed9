use std::collections::BTreeSet;

use serde_json::json;

use super::console::{say, say_json};
use super::manifest_file::ManifestFile;
use super::{Error, Exit, Global};
use crate::documents::manifest::{Application, Database, Manifest, Referent, outputs_in};

/// Print what depends on what, as a Mermaid flowchart
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent graph noust-manifest.yaml --environment staging")]
pub struct Args {
    #[command(flatten)]
    file: ManifestFile,
}

#[derive(Default)]
struct Graph {
    /// The kind and the name of each.
    nodes: Vec<(&'static str, String)>,
    /// From what depends to what it depends on, and whether that is for outputs alone.
    edges: BTreeSet<(usize, usize, bool)>,
}

pub fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    let graph = Graph::of(&args.file.open()?.compose()?.manifest);
    if global.json {
        let nodes = graph.nodes.iter().map(|(kind, name)| json!({ "kind": kind, "name": name }));
        let edges = graph.edges.iter().map(|(from, to, outputs)| json!({ "from": from, "to": to, "outputs": outputs }));
        say_json(
            &json!({ "ok": true, "nodes": Vec::from_iter(nodes), "edges": Vec::from_iter(edges), "mermaid": graph.mermaid() }),
        )?;
    } else {
        say(graph.mermaid())?;
    }
    Ok(Exit::Done)
}

impl Graph {
    fn of(manifest: &Manifest) -> Self {
        let mut graph = Self::default();
        for application in manifest.applications.iter() {
            let user = graph.application(application);
            for database in application.databases.iter() {
                let linked = graph.database(application, database);
                graph.edges.insert((user, linked, false));
            }
            for (output, _) in application.inputs().flat_map(outputs_in) {
                let provider = match manifest.referent(application, output) {
                    Ok(Referent::Link(linker, database, _)) => graph.database(linker, database),
                    Ok(Referent::Application(other, _)) => graph.application(other),
                    Ok(Referent::Commit) | Err(_) => continue,
                };
                if !graph.edges.contains(&(user, provider, false)) {
                    graph.edges.insert((user, provider, true));
                }
            }
        }
        for job in manifest.cron.iter() {
            let from = graph.node("cron", job.site().qualify(&job.name));
            let to = job.app.as_ref().map(|domain| graph.node("application", job.site().qualify(domain)));
            graph.edges.extend(to.map(|to| (from, to, false)));
        }
        graph
    }

    fn application(&mut self, application: &Application) -> usize {
        self.node("application", application.resource().to_string())
    }

    fn database(&mut self, linker: &Application, database: &Database) -> usize {
        let name = database.name.as_deref().map_or_else(|| format!("of {}", linker.domain), str::to_owned);
        self.node("database", linker.site().qualify(format_args!("{} {name}", database.engine)))
    }

    fn node(&mut self, kind: &'static str, name: String) -> usize {
        let node = (kind, name);
        self.nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    fn mermaid(&self) -> String {
        let nodes = self.nodes.iter().enumerate().map(|(index, (kind, name))| match (*kind, label(name)) {
            ("database", label) => format!("  n{index}[(\"{label}\")]"),
            ("cron", label) => format!("  n{index}([\"cron {label}\"])"),
            (_, label) => format!("  n{index}[\"{label}\"]"),
        });
        let edges = self
            .edges
            .iter()
            .map(|(from, to, outputs)| format!("  n{from} {} n{to}", if *outputs { "-. outputs .->" } else { "-->" }));
        ["flowchart LR".to_owned()].into_iter().chain(nodes).chain(edges).collect::<Vec<_>>().join("\n")
    }
}

/// Mermaid reads `#35;` as the character of that number, and never as markup.
fn label(name: &str) -> String {
    let spell = |c: char| {
        if c.is_alphanumeric() || " ._-:@".contains(c) { c.to_string() } else { format!("#{};", u32::from(c)) }
    };
    name.chars().map(spell).collect()
}
