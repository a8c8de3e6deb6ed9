//! What a server should hold: Noust's manifest, version 1.

mod application;
mod check;
mod cron;
mod fleet;
mod health;
mod variable;

#[cfg(test)]
mod tests;

use crate::diagnostic::{Diagnostic, Faults};
use crate::names::{Resource, Slug};
use crate::yaml::{self, Int, List, Located, Text, record};

pub use application::{Application, Database};
pub use cron::{CronJob, same_command};
pub use fleet::{Placement, Serial, Server};
pub use health::StatusCodes;
pub use variable::{Input, ServerReference, Source, Values, is_reserved, refusal, server_references};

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

impl Manifest {
    /// The manifest and its warnings. `file` is only for messages.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<(Self, Vec<Diagnostic>), Faults> {
        yaml::read(file, bytes, check::across_fields)
    }

    /// The resources that two manifests could describe differently.
    pub fn claims(&self) -> impl Iterator<Item = Resource> {
        let applications = self.applications.iter().map(|application| application.resource());
        let servers = self.servers.iter().map(|server| Resource::Node(server.name.clone()));
        let placements = self.placements.iter().map(|placement| Resource::Placement(placement.domain.clone()));
        applications.chain(self.cron.iter().map(|job| job.resource())).chain(servers).chain(placements)
    }
}
