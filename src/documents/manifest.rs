//! What a server should hold: Noust's manifest, version 1.

mod application;
mod check;
mod cron;
mod database;
mod fleet;
mod graph;
mod health;
mod input;
mod source;
mod template;
mod variable;

#[cfg(test)]
mod tests;

pub use application::{Application, Limits};
pub use cron::{CronJob, same_command};
pub use database::{Database, SharedDatabase};
pub use fleet::{Placement, Serial, Server};
pub use graph::{Referent, outputs_in};
pub use health::StatusCodes;
pub use input::{Input, Values};
pub use source::{Document, Source};
pub use template::{ApplicationOutput, DatabaseOutput, Output, Template, Token, tokens};
pub use variable::{ServerReference, is_reserved, refusal, server_references};

use crate::documents::yaml::{FromYaml, Int, List, Located, Map, Node, Reader, Text, record};
use crate::model::diagnostic::{Diagnostic, Faults};
use crate::model::names::{Id, ResourceId, Slug};

record! {
    pub struct Manifest {
        /// The version of the format.
        version: Int<1, 1>,
        /// A title, for people.
        name: Option<Text<120>>,
        /// Projects and environments that should exist.
        projects: List<Project>,
        /// Applications. Those that are not named are left alone.
        applications: List<Located<Application>, 200>,
        /// Cron jobs. Those that are not named are left alone.
        cron: List<Located<CronJob>, 200>,
        /// On a central: servers that it already manages.
        servers: List<Located<Server>, 200>,
        /// On a central: where applications run across the fleet.
        placements: List<Located<Placement>, 200>,
        /// Databases that several applications use.
        shared: Map<Id, Located<SharedDatabase>, 200>,
        /// Other files of this repository, by path or by pattern. This file wins over them.
        includes: Consumed,
        /// Variables for `{{ … }}`.
        vars: Consumed,
        /// For each environment, variables that win over `vars`.
        environments: Consumed,
    }
}

record! {
    pub struct Project {
        /// The team, which must exist.
        team: Slug,
        /// The project's short name.
        project: Slug,
        /// Its title when it has to be created; the short name by default.
        name: Option<Text<80>>,
        /// Its environments. Every project starts with production.
        environments: List<Slug>,
    }
}

/// A key that composing has dealt with before the manifest is read.
#[derive(Debug, Clone, PartialEq)]
pub struct Consumed;

impl FromYaml for Consumed {
    fn read(_: &Node, _: &mut Reader) -> Option<Self> {
        Some(Self)
    }

    fn schema() -> serde_json::Value {
        serde_json::json!({})
    }

    fn omitted() -> Option<Self> {
        Some(Self)
    }
}

impl Manifest {
    /// One file, in which every character is literal, with its warnings. `file` is only for messages.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<(Self, Vec<Diagnostic>), Faults> {
        let mut reader = Reader::new();
        let manifest = reader.open(file, bytes).and_then(|tree| Self::from_tree(&tree, &mut reader));
        reader.finish(manifest)
    }

    pub fn from_tree(tree: &Node, reader: &mut Reader) -> Option<Self> {
        let mut manifest = Self::read(tree, reader)?;
        let databases = manifest.applications.0.iter_mut().flat_map(|application| &mut application.value.databases.0);
        databases.for_each(|database| database.value.settle_engine());
        check::across_fields(&manifest, reader);
        manifest.sort_applications(reader);
        Some(manifest)
    }

    /// The resources that two manifests could describe differently.
    pub fn claims(&self) -> impl Iterator<Item = ResourceId> {
        let applications = self.applications.iter().map(|application| application.resource());
        let servers = self.servers.iter().map(|server| ResourceId::Node(server.name.clone()));
        let placements = self.placements.iter().map(|placement| ResourceId::Placement(placement.domain.clone()));
        applications.chain(self.cron.iter().map(|job| job.resource())).chain(servers).chain(placements)
    }
}
