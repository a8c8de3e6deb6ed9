//! Writes a server down: the manifest that would plan empty on it, and rebuild it on another.

mod application;
mod declaration;

use std::collections::BTreeSet;
use std::fmt::Display;

pub use declaration::{Declared, declaration};
use serde_json::{Value, json};

use crate::documents::yaml;
use crate::model::names::{Calendar, Site, Slug};
use crate::model::secret::printable;
use crate::plan::facts::CronJob;
use crate::plan::{Lookup, Observation, Query, Reading};

pub struct Export {
    pub document: Value,
    /// The environment variables that its secrets are to be read from.
    pub secrets: BTreeSet<String>,
    /// What the server has and the manifest does not say.
    pub left_out: BTreeSet<String>,
    /// What could not be read, though the token may read it.
    pub unread: BTreeSet<String>,
}

struct Exporter<'a> {
    facts: Lookup<'a>,
    export: Export,
}

/// The export, or what must be read before there can be one.
pub fn draft(observation: &Observation) -> Result<Export, BTreeSet<Query>> {
    let export =
        Export { document: Value::Null, secrets: BTreeSet::new(), left_out: BTreeSet::new(), unread: BTreeSet::new() };
    let mut exporter = Exporter { facts: observation.lookup(), export };
    let document = exporter.document();
    let Exporter { facts, export } = exporter;
    if facts.missing.is_empty() { Ok(Export { document, ..export }) } else { Err(facts.missing) }
}

impl Export {
    pub fn text(&self) -> String {
        let mut text = String::from(
            "# Exported by noust-agent. Read it before you commit it: plain values and commands are as the server has them.\n",
        );
        for (title, lines) in [
            ("Secrets, to be set in the environment of whatever applies it:", &self.secrets),
            ("Left out:", &self.left_out),
        ] {
            if !lines.is_empty() {
                text.extend(
                    [format!("#\n# {title}\n")].into_iter().chain(lines.iter().map(|line| format!("#   {line}\n"))),
                );
            }
        }
        text + &yaml::emit(&self.document)
    }
}

impl<'a> Exporter<'a> {
    fn document(&mut self) -> Value {
        let here = &Site::HERE;
        if self.read("the server", |facts| facts.permissions(here)).is_none() {
            return Value::Null;
        }
        let nodes = self.read("the fleet", |facts| facts.nodes(here)).into_iter().flatten();
        let sites: Vec<_> = [Site::HERE]
            .into_iter()
            .chain(nodes.clone().filter_map(|(name, _)| Some(Site(Some(name.parse().ok()?)))))
            .collect();
        let servers: Vec<_> = nodes
            .map(|(name, node)| pruned(json!({ "name": name, "labels": node.labels, "team": node.team })))
            .collect();
        let placements =
            if servers.is_empty() { None } else { self.read("placements", |facts| facts.placements(here)) };
        let placements = placements.into_iter().flatten().map(|(domain, placed)| {
            pruned(json!({
                "domain": domain, "servers": placed.nodes, "labels": placed.labels, "serial": placed.serial,
                "max_failures": placed.max_failures, "canary": placed.canary, "rollback_on_failure": placed.rollback_on_failure,
            }))
        });
        pruned(json!({
            "version": 1,
            "projects": self.projects(),
            "applications": sites.iter().flat_map(|site| self.applications(site)).collect::<Vec<_>>(),
            "cron": sites.iter().flat_map(|site| self.cron_jobs(site)).collect::<Vec<_>>(),
            "servers": servers,
            "placements": placements.collect::<Vec<_>>(),
        }))
    }

    fn read<T>(&mut self, what: impl Display, look: impl FnOnce(&mut Lookup<'a>) -> Reading<'a, T>) -> Option<&'a T> {
        let reading = look(&mut self.facts);
        match reading {
            Reading::Unread(unread) if unread.forbidden => self.leave_out(what, "the token may not read it"),
            Reading::Unread(unread) => drop(self.export.unread.insert(format!("{what}: {}", unread.reason))),
            _ => {}
        }
        reading.known()
    }

    fn leave_out(&mut self, what: impl Display, why: &str) {
        // It becomes a comment, which any kind of line end would close.
        self.export.left_out.insert(printable(&format!("{what}: {why}")).replace(['\n', '\u{2028}', '\u{2029}'], " "));
    }

    /// Without the one that every team starts with, unless it has been added to.
    fn projects(&mut self) -> Vec<Value> {
        let projects = self.read("projects", |facts| facts.projects(&Site::HERE)).into_iter().flatten();
        let own =
            projects.filter(|((_, slug), project)| *slug != Slug::default_owner() || project.environments.len() > 1);
        own.map(|((team, slug), project)| {
            pruned(json!({ "team": team, "project": slug, "name": project.name, "environments": project.environments }))
        })
        .collect()
    }

    fn cron_jobs(&mut self, site: &Site) -> Vec<Value> {
        let jobs = self.read(site.qualify("cron jobs"), |facts| facts.cron_jobs(site)).into_iter().flatten();
        let job = |(name, job): (&String, &CronJob)| {
            pruned(json!({
                "name": name, "server": site.node(), "command": job.command.expose(), "schedule": self.schedule(site.qualify(name), &job.calendar),
                "user": job.user, "working_directory": job.working_directory, "app": job.app, "timeout": job.timeout,
                "service": job.service, "enabled": job.enabled,
            }))
        };
        jobs.map(job).collect()
    }

    fn schedule(&mut self, owner: impl Display, calendar: &str) -> Option<String> {
        let alias = Calendar::ALIASES.iter().find(|(_, normal)| *normal == calendar).map(|(alias, _)| *alias);
        let schedule = alias.unwrap_or(calendar).parse::<Calendar>().ok().map(|calendar| calendar.to_string());
        if schedule.is_none() {
            self.leave_out(format_args!("the schedule of {owner}"), "a manifest cannot spell it");
        }
        schedule
    }
}

/// Without the keys that would say nothing.
fn pruned(mut mapping: Value) -> Value {
    if let Some(fields) = mapping.as_object_mut() {
        fields.retain(|_, value| !(value.is_null() || *value == json!([]) || *value == json!({})));
    }
    mapping
}
