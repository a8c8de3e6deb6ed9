//! What a target may name on a server that it shares.

use super::Desired;
use crate::documents::manifest::Application;
use crate::documents::yaml::{NonEmpty, Text, record};
use crate::model::diagnostic::{Diagnostic, Faults, Origin};
use crate::model::names::{ResourceId, matches_any};

record! {
    pub struct Scope {
        /// Applications, their aliases and their placements; * stands for any text.
        domains: Option<NonEmpty<Text>>,
        /// Names of cron jobs and tasks, likewise.
        cron: Option<NonEmpty<Text>>,
        /// Names of databases, likewise. One without a name is its application's own.
        databases: Option<NonEmpty<Text>>,
    }
}

impl Scope {
    pub fn covers(&self, resource: &ResourceId) -> bool {
        match resource {
            ResourceId::Application(_, domain) | ResourceId::Placement(domain) => self.covers_domain(domain),
            ResourceId::Cron(_, name) => self.covers_job(name),
            ResourceId::Node(_) | ResourceId::Project(..) | ResourceId::Environment(..) => true,
        }
    }

    pub fn covers_domain(&self, domain: &str) -> bool {
        allows(self.domains.as_ref(), domain)
    }

    pub fn covers_job(&self, name: &str) -> bool {
        allows(self.cron.as_ref(), name)
    }

    /// Refuses all that the manifest names outside it.
    pub fn check(&self, desired: &Desired) -> Result<(), Faults> {
        let (manifest, mut faults) = (&desired.manifest, Vec::new());
        for application in manifest.applications.iter() {
            faults.extend(self.domain(&application.domain, &application.origin));
            faults.extend(self.parts_outside(application, desired));
        }
        for job in manifest.cron.iter() {
            faults.extend(self.job(&job.name, &job.origin));
            faults.extend(job.app.as_ref().and_then(|domain| self.domain(domain, &job.origin)));
        }
        faults.extend(manifest.placements.iter().filter_map(|placed| self.domain(&placed.domain, &placed.origin)));
        Faults::check(faults)
    }

    fn parts_outside(&self, application: &Application, desired: &Desired) -> Vec<Diagnostic> {
        let declared = desired.declaration_of(application).into_iter();
        let names = declared.clone().flat_map(|declared| declared.aliases().chain(declared.redirects()));
        let names = application.aliases().chain(names).filter_map(|name| self.domain(name, &name.origin));
        let tasks =
            declared.flat_map(|declared| declared.tasks()).filter_map(|task| self.job(&task.name, &task.origin));
        let databases = application.databases.iter().filter_map(|database| {
            refuse("databases", self.databases.as_ref(), database.name.as_deref()?, &database.origin)
        });
        names.chain(tasks).chain(databases).collect()
    }

    fn domain(&self, name: &str, origin: &Origin) -> Option<Diagnostic> {
        refuse("domains", self.domains.as_ref(), name, origin)
    }

    fn job(&self, name: &str, origin: &Origin) -> Option<Diagnostic> {
        refuse("cron", self.cron.as_ref(), name, origin)
    }
}

fn allows(patterns: Option<&NonEmpty<Text>>, name: &str) -> bool {
    patterns.is_none_or(|patterns| matches_any(patterns, name))
}

fn refuse(key: &str, patterns: Option<&NonEmpty<Text>>, name: &str, origin: &Origin) -> Option<Diagnostic> {
    let remedy = "remove it, or have the scope widened in the agent's configuration";
    (!allows(patterns, name)).then(|| origin.says(format!("{name} is outside the target's `scope.{key}`: {remedy}")))
}
