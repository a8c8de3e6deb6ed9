use std::sync::Arc;

use super::{Database, Input, StatusCodes};
use crate::documents::yaml::{Int, List, Located, Map, Setting, Text, record};
use crate::model::names::{Calendar, Domain, FilePath, Id, NodeName, ResourceId, Revision, Site, Slug, VariableName};

record! {
    pub struct Application {
        /// The domain that names the application.
        domain: Domain,
        /// Where its code comes from. Needed to create it, unless it has a recipe.
        source: Option<Text<1024>>,
        /// A recipe of the server's catalogue, in place of a source.
        recipe: Option<Text<64>>,
        /// Such as static, python or nodejs; detected by default.
        r#type: Option<Text<40>>,
        /// The branch that it deploys.
        branch: Option<Text<255>>,
        /// Exactly what it runs: a commit of its repository, or the tag or digest of its image.
        revision: Option<Located<Revision>>,
        /// The port that it is created on; chosen by the server by default.
        port: Option<Int<1, 65535>>,
        /// Whether it is created with a certificate; true by default.
        ssl: Option<bool>,
        /// Its team, which must exist.
        team: Option<Slug>,
        /// Its project, which is created if it is missing.
        project: Option<Slug>,
        /// Its environment, which is created if it is missing.
        environment: Option<Slug>,
        /// The server of the fleet that it lives on, reached through this central.
        server: Option<NodeName>,
        /// Variables, merged into those that it has.
        env: Map<VariableName, Located<Input>, 200>,
        /// Other domains that it answers on.
        domains: List<Located<Domain>>,
        /// What its processes may use.
        limits: Option<Limits>,
        /// What a new release must answer before it is served.
        health: Option<Arc<Health>>,
        /// Databases that are created for it and linked to it.
        databases: List<Located<Database>>,
        /// Its backup schedule.
        backups: Option<Backups>,
        /// What `${applications.ID.outputs.…}` calls it; its domain by default.
        id: Option<Id>,
        /// Text files that are kept for it on the server.
        files: List<Located<File>, 50>,
        /// A declaration in this repository. The path starts at the folder of the file that names it.
        declaration: Option<Arc<Located<Text<1024>>>>,
        /// What `apply --result` writes down.
        outputs: Map<VariableName, Located<Input>, 200>,
    }
}

record! {
    pub struct Limits {
        /// Memory in megabytes; null removes the limit.
        memory_max_mb: Setting<Int<64, 1_048_576>>,
        /// 100 is one core; null removes the limit.
        cpu_quota_percent: Setting<Int<1, 6400>>,
        /// Processes and threads; null removes the limit.
        tasks_max: Setting<Int<16, 10_000_000>>,
    }
}

record! {
    pub struct Health {
        /// The path that is asked, starting with a slash; null means /.
        path: Setting<Located<Text>>,
        /// Status codes and ranges, such as 200 or "200-299,304"; null means any below 500.
        expect: Setting<StatusCodes>,
        /// Seconds to wait for the answer; null means 30.
        timeout: Setting<Int<5, 600>>,
    }
}

record! {
    pub struct File {
        /// Its path in the application's folder; in a container, an absolute path.
        name: FilePath,
        /// Text, or a reference to a secret.
        content: Located<Input>,
        /// A variable that gets the file's path.
        variable: Option<VariableName>,
    }
}

record! {
    pub struct Backups {
        /// hourly, daily, weekly, monthly or a systemd calendar.
        schedule: Calendar,
        /// How many backups are kept: 7 for a new schedule; null for no limit.
        retention_count: Setting<Int<1, 365>>,
        /// For how many days they are kept: 30 for a new schedule; null for no limit.
        retention_days: Setting<Int<1, 3650>>,
        /// Whether its databases are backed up too: true for a new schedule.
        include_databases: Option<bool>,
    }
}

impl Application {
    pub fn site(&self) -> Site {
        Site(self.server.clone())
    }

    pub fn resource(&self) -> ResourceId {
        ResourceId::Application(self.site(), self.domain.clone())
    }

    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or(&self.domain)
    }

    /// Of its variables and files.
    pub fn inputs(&self) -> impl Iterator<Item = &Located<Input>> {
        self.env.values().chain(self.files.iter().map(|file| &file.content))
    }

    /// The type, unless it is left to detection.
    pub fn fixed_type(&self) -> Option<&str> {
        self.r#type.as_deref().filter(|name| *name != "auto")
    }

    /// The name of its image, if its source is one and no repository.
    pub fn image(&self) -> Option<&str> {
        let source = self.source.as_deref().filter(|_| self.is_container())?;
        (!is_address(source)).then(|| Revision::split_image(source).0)
    }

    /// Whether the manifest alone shows that its code is no image from a registry.
    pub fn is_built(&self) -> bool {
        self.source.as_deref().is_some_and(is_address) || (self.fixed_type().is_some() && !self.is_container())
    }

    fn is_container(&self) -> bool {
        self.fixed_type().is_some_and(|name| name.eq_ignore_ascii_case("container"))
    }

    /// Without repeats and without its own domain.
    pub fn aliases(&self) -> impl Iterator<Item = &Located<Domain>> {
        let mut seen = std::collections::BTreeSet::from([&self.domain]);
        self.domains.iter().filter(move |alias| seen.insert(&alias.value))
    }
}

/// Of a repository, an archive or a folder.
fn is_address(source: &str) -> bool {
    source.contains("://")
        || source.ends_with(".git")
        || source.starts_with(['/', '.', '~'])
        || source.starts_with("git@")
}
