//! How one application is run: Noust's declaration, checked as the server would check it.

mod blocks;
mod check;
mod command;
mod compose;
mod conflicts;
mod exported;
mod forms;
mod secrecy;

#[cfg(test)]
mod tests;

pub use blocks::{Block, Keys};
use blocks::{Build, Hooks, SourceOptions};
use command::CommandLine;
use compose::Compose;
pub use exported::{Contents, Exported};
use forms::{HealthPath, Stated, Unjudged, VariableValue};
pub use secrecy::{looks_secret, refusal};

use crate::documents::manifest::{Limits, StatusCodes};
use crate::documents::yaml::{FromYaml, Int, List, Located, Map, Reader, Setting, Text, record};
use crate::model::diagnostic::{Faults, Origin};
use crate::model::names::{Calendar, CronName, Domain, VariableName};
use crate::model::secret::Secret;

/// The server's own limits.
pub const MAX_BYTES: usize = 64 * 1024;
const MAX_ITEMS: usize = 200;

record! {
    pub struct Declaration {
        /// What every activation asks of it, what it may use, and how many releases it keeps.
        app: Option<Settings>,
        /// How its repository is fetched.
        source: Option<SourceOptions>,
        /// For a Docker Compose stack.
        compose: Option<Compose>,
        /// The operator's build block, which replaces the repository's whole.
        build: Option<Stated<Build>>,
        /// The operator's hooks, which replace the repository's whole.
        hooks: Option<Stated<Hooks>>,
        /// Variables that are not secret, merged into those that it has.
        env: Map<VariableName, Located<VariableValue>, MAX_ITEMS>,
        /// Other domains that it answers on.
        domains: Option<Stated<Domains>>,
        /// Its cron jobs.
        tasks: Option<Stated<List<Located<Task>, MAX_ITEMS>>>,
        /// Read from the application's own repository, and left alone here.
        backup: Option<Unjudged>,
        /// Read from the application's own repository, and left alone here.
        processes: Option<Unjudged>,
    }
}

record! {
    pub struct Settings {
        /// What a new release must answer before it is served.
        health: Option<Located<Health>>,
        /// What its processes may use.
        limits: Option<Located<Limits>>,
        /// How many releases stay on disk.
        keep_releases: Option<Int<1, 50>>,
        /// Checked, and never changed.
        port: Option<Located<Int<1, 65535>>>,
    }
}

record! {
    pub struct Health {
        /// The path that is asked; null means /.
        path: Setting<HealthPath>,
        /// Status codes and ranges, such as "200-299,304"; null means any below 500.
        expect: Setting<StatusCodes>,
        /// Seconds to wait for the answer; null means 30.
        timeout: Setting<Int<5, 600>>,
    }
}

record! {
    pub struct Domains {
        /// Names that serve the application too.
        aliases: List<Located<Domain>, MAX_ITEMS>,
        /// Names that send their visitors to the application's own.
        redirects: List<Located<Domain>, MAX_ITEMS>,
    }
}

record! {
    pub struct Task {
        /// Unique among the server's cron jobs.
        name: CronName,
        /// hourly, daily, weekly, monthly or a systemd calendar.
        schedule: Calendar,
        /// Split into words as a shell would, and run without one.
        command: CommandLine,
        /// The account that runs it: for a new task, the application's.
        user: Option<Text<64>>,
        /// An absolute path: for a new task, that of the application's code.
        working_directory: Option<Located<Text<1024>>>,
        /// Whether its timer runs; true by default.
        enabled: Option<bool>,
    }
}

impl Declaration {
    /// `file` is only for messages.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Faults> {
        let mut reader = Reader::new();
        let declaration = Self::open(file, bytes, &mut reader);
        Ok(reader.finish(declaration)?.0)
    }

    /// As [`Self::parse`], for one file among others.
    pub fn open(file: &str, bytes: &[u8], reader: &mut Reader) -> Option<Self> {
        if bytes.len() > MAX_BYTES {
            reader.fault(&Origin::start_of(file), "is larger than the limit of 64 KiB");
            return None;
        }
        let says_nothing = |line: &str| matches!(line, "" | "---") || line.starts_with('#');
        let is_blank = String::from_utf8_lossy(bytes).lines().map(str::trim).all(says_nothing);
        let declaration = Self::read(&reader.open(file, if is_blank { b"{}" } else { bytes })?, reader)?;
        check::across_fields(&declaration, reader);
        Some(declaration)
    }

    pub fn health(&self) -> Option<&Located<Health>> {
        self.app.as_ref()?.health.as_ref()
    }

    pub fn limits(&self) -> Option<&Located<Limits>> {
        self.app.as_ref()?.limits.as_ref()
    }

    pub fn port(&self) -> Option<&Located<Int<1, 65535>>> {
        self.app.as_ref()?.port.as_ref()
    }

    pub fn aliases(&self) -> impl Iterator<Item = &Located<Domain>> {
        self.domains.iter().flat_map(|domains| domains.aliases.iter())
    }

    pub fn redirects(&self) -> impl Iterator<Item = &Located<Domain>> {
        self.domains.iter().flat_map(|domains| domains.redirects.iter())
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Located<Task>> {
        self.tasks.iter().flat_map(|tasks| tasks.iter())
    }

    /// Its values and commands, which the server may quote in a refusal.
    pub fn hidden(&self) -> impl Iterator<Item = &Secret> {
        // Hiding every `1` and `on` would leave no message readable.
        let values = self.env.values().map(|value| &value.value.0).filter(|value| value.expose().len() >= 4);
        let build = self.build.iter().flat_map(|build| [&build.install, &build.build, &build.start]).flatten();
        let hooks = self.hooks.iter().flat_map(|hooks| hooks.all()).map(|hook| &hook.run);
        let tasks = self.tasks().map(|task| &task.command.0);
        values.chain(build.chain(hooks).map(|command| &command.0)).chain(tasks)
    }
}
