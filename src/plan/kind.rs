//! The kinds of change, and in one place all that is true of each.

use super::Topic;
use crate::documents::yaml::keywords;

keywords! {
    /// In the order in which they run. Removals run after all others, in the reverse order.
    pub enum Kind {
        ServerTeam = "server.team",
        ServerLabels = "server.labels",
        ProjectCreate = "project.create",
        EnvironmentCreate = "environment.create",
        AppCreate = "app.create",
        AppRetire = "app.retire",
        AppMove = "app.move",
        AppBranch = "app.branch",
        AppLimits = "app.limits",
        AppHealth = "app.health",
        AppDomain = "app.domain",
        AppDatabase = "app.database",
        AppEnv = "app.env",
        AppFile = "app.file",
        AppBackups = "app.backups",
        DeclarationHealth = "declaration.health",
        DeclarationLimits = "declaration.limits",
        DeclarationKeepReleases = "declaration.keep_releases",
        DeclarationSource = "declaration.source",
        DeclarationCompose = "declaration.compose",
        DeclarationBuild = "declaration.build",
        DeclarationHooks = "declaration.hooks",
        DeclarationEnv = "declaration.env",
        /// Before the names are added, so that an alias can become a redirect.
        DeclarationPrune = "declaration.prune",
        DeclarationDomains = "declaration.domains",
        DeclarationTasks = "declaration.tasks",
        AppRevive = "app.revive",
        /// After the application's settings, so that one deployment makes them all live.
        AppRevision = "app.revision",
        CronSet = "cron.set",
        CronState = "cron.state",
        CronRemove = "cron.remove",
        PlacementSet = "placement.set",
        PlacementRemove = "placement.remove",
    }
}

pub struct KindSpec {
    /// What a person calls it.
    pub title: &'static str,
    /// What the token needs for it.
    pub permission: &'static str,
    pub needs_sudo: bool,
    /// It sets a declaration's commands, which takes a person's or the target's consent.
    pub needs_consent: bool,
    /// The running application only gets it by a restart or a rebuild.
    pub needs_restart: bool,
    /// A server with four-eyes approval may hold it for a second person.
    pub may_need_second_person: bool,
    /// It is a section of a declaration, and goes through the server's route for those.
    pub is_declared: bool,
    /// Its write holds fields as they were read, which would undo a later change to them.
    pub sends_back: bool,
    /// It takes several calls, so a refusal may come after a part was written.
    pub takes_several_calls: bool,
    /// A plan has one for each entry, such as each alias, and not one for the resource.
    pub is_per_entry: bool,
    /// The lists of the site that it is planned from, beside its application's own facts.
    pub lists: &'static [Topic],
    pub trace: Trace,
    /// What an `ignore` rule may name of it. One that ends in a dot takes any key.
    pub fields: &'static [&'static str],
}

/// Where the audit log shows that someone else changed the same thing.
pub enum Trace {
    Application,
    /// Only there, whatever is done to an application.
    List(Topic),
    Databases,
    Places,
}

impl Kind {
    pub fn spec(self) -> KindSpec {
        let setting = |title, fields| KindSpec {
            title,
            permission: "apps.manage",
            needs_sudo: true,
            needs_consent: false,
            needs_restart: false,
            may_need_second_person: false,
            is_declared: false,
            sends_back: false,
            takes_several_calls: false,
            is_per_entry: false,
            lists: &[],
            trace: Trace::Application,
            fields,
        };
        let as_root = |title, fields| KindSpec {
            permission: "root_equivalent",
            may_need_second_person: true,
            ..setting(title, fields)
        };
        let declared = |title, fields| KindSpec { is_declared: true, ..as_root(title, fields) };
        let commands = |title, fields| KindSpec { needs_consent: true, sends_back: true, ..declared(title, fields) };
        let of_fleet = |title| KindSpec {
            permission: "fleet.manage",
            needs_sudo: false,
            sends_back: true,
            lists: &[Topic::Nodes, Topic::Teams],
            trace: Trace::List(Topic::Nodes),
            ..setting(title, &[])
        };
        let of_places = |title, fields| KindSpec {
            lists: &[Topic::Projects, Topic::Teams],
            trace: Trace::Places,
            ..setting(title, fields)
        };
        let new_place = |title| KindSpec { permission: "teams.manage", needs_sudo: false, ..of_places(title, &[]) };
        let standby = |title| KindSpec { is_per_entry: true, lists: &[Topic::CronJobs], ..setting(title, &[]) };
        match self {
            Self::ServerTeam => KindSpec { needs_sudo: true, sends_back: false, ..of_fleet("Server's team") },
            Self::ServerLabels => of_fleet("Server's labels"),
            Self::ProjectCreate => new_place("New project"),
            Self::EnvironmentCreate => new_place("New environment"),
            Self::AppCreate => KindSpec {
                needs_sudo: false,
                may_need_second_person: true,
                lists: &[Topic::AllDatabases],
                ..setting("New application", &["source", "recipe", "type", "port"])
            },
            Self::AppRetire => standby("Retirement"),
            Self::AppRevive => standby("Return"),
            Self::AppMove => KindSpec { sends_back: true, ..of_places("Move", &["team", "project", "environment"]) },
            Self::AppBranch => setting("Branch", &["branch"]),
            Self::AppRevision => KindSpec {
                permission: "apps.deploy",
                needs_sudo: false,
                is_per_entry: true,
                ..setting("Revision", &["revision"])
            },
            Self::AppLimits => KindSpec {
                sends_back: true,
                needs_restart: true,
                ..setting("Limits", &["limits.memory_max_mb", "limits.cpu_quota_percent", "limits.tasks_max"])
            },
            Self::AppHealth => KindSpec {
                sends_back: true,
                ..setting("Health check", &["health.path", "health.expect", "health.timeout"])
            },
            Self::AppDomain => KindSpec { needs_sudo: false, is_per_entry: true, ..setting("Domains", &["domains."]) },
            Self::AppDatabase => KindSpec {
                permission: "databases.write",
                needs_sudo: false,
                needs_restart: true,
                is_per_entry: true,
                lists: &[Topic::AllDatabases],
                trace: Trace::Databases,
                ..setting("Databases", &["databases."])
            },
            Self::AppEnv => KindSpec { needs_restart: true, ..setting("Variables", &["env."]) },
            Self::AppFile => {
                KindSpec { needs_restart: true, takes_several_calls: true, ..setting("Files", &["files."]) }
            }
            Self::AppBackups => KindSpec {
                sends_back: true,
                lists: &[Topic::Backups],
                trace: Trace::List(Topic::Backups),
                ..as_root(
                    "Backups",
                    &[
                        "backups.schedule",
                        "backups.retention_count",
                        "backups.retention_days",
                        "backups.include_databases",
                    ],
                )
            },
            Self::DeclarationHealth => KindSpec { sends_back: true, ..declared("Health check", &[]) },
            Self::DeclarationLimits => KindSpec { sends_back: true, needs_restart: true, ..declared("Limits", &[]) },
            Self::DeclarationKeepReleases => declared("Kept releases", &["keep_releases"]),
            Self::DeclarationSource => declared("Source options", SOURCE_FIELDS),
            Self::DeclarationCompose => KindSpec { sends_back: false, ..commands("Compose settings", COMPOSE_FIELDS) },
            Self::DeclarationBuild => KindSpec { needs_restart: true, ..commands("Build", BUILD_FIELDS) },
            Self::DeclarationHooks => commands("Hooks", HOOK_FIELDS),
            Self::DeclarationEnv => KindSpec { needs_restart: true, ..declared("Variables", &[]) },
            Self::DeclarationPrune => {
                KindSpec { is_per_entry: true, lists: &[Topic::CronJobs], ..setting("Removal", &[]) }
            }
            Self::DeclarationDomains => declared("Domains", &[]),
            Self::DeclarationTasks => KindSpec { lists: &[Topic::CronJobs], ..commands("Tasks", &["tasks."]) },
            Self::CronSet => KindSpec {
                sends_back: true,
                takes_several_calls: true,
                lists: &[Topic::CronJobs],
                trace: Trace::List(Topic::CronJobs),
                ..as_root(
                    "Cron job",
                    &["command", "schedule", "user", "working_directory", "app", "timeout", "service"],
                )
            },
            Self::CronState => KindSpec {
                permission: "apps.operate",
                needs_sudo: false,
                lists: &[Topic::CronJobs],
                trace: Trace::List(Topic::CronJobs),
                ..setting("Cron job", &["enabled"])
            },
            Self::CronRemove => {
                KindSpec { lists: &[Topic::CronJobs], trace: Trace::List(Topic::CronJobs), ..setting("Cron job", &[]) }
            }
            Self::PlacementSet | Self::PlacementRemove => {
                KindSpec { lists: &[Topic::Placements], ..of_fleet("Placement") }
            }
        }
    }

    /// Whether its fields are those of a cron job, and not of an application.
    pub fn is_of_cron_job(self) -> bool {
        matches!(self.spec().trace, Trace::List(Topic::CronJobs))
    }
}

const SOURCE_FIELDS: &[&str] = &[
    "source_options.submodules",
    "source_options.lfs",
    "source_options.shallow",
    "source_options.watch_paths",
    "source_options.skip_markers",
];
const COMPOSE_FIELDS: &[&str] =
    &["compose.file", "compose.profiles", "compose.build_args", "compose.up_args", "compose.services"];
const BUILD_FIELDS: &[&str] = &[
    "build.base_directory",
    "build.install",
    "build.build",
    "build.start",
    "build.publish_directory",
    "build.runtime",
    "build.cache",
    "build.timeout",
];
const HOOK_FIELDS: &[&str] =
    &["hooks.pre_deploy", "hooks.post_deploy", "hooks.preview_post_create", "hooks.preview_pre_destroy"];
