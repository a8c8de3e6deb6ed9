//! Which of the fields that can be removed a manifest names.
//!
//! It is told from the manifest alone. So nothing that cannot be read, on the server or in a secret store, ever looks
//! as if git had dropped it.

use std::collections::BTreeSet;

use super::Desired;
use super::managed::RETIRED;
use super::resources::databases;
use super::resources::revision::AUTOMATIC_DEPLOYS;
use crate::documents::manifest::{Application, CronJob, Limits, Placement};
use crate::documents::yaml::Setting;
use crate::model::names::{FieldPath, ResourceId};

/// The field that stands for the resource itself.
pub fn identity(resource: &ResourceId) -> Option<&'static str> {
    match resource {
        ResourceId::Application(..) | ResourceId::Placement(_) => Some("domain"),
        ResourceId::Cron(..) => Some("name"),
        ResourceId::Node(_) | ResourceId::Project(..) | ResourceId::Environment(..) => None,
    }
}

/// Any other field stays as it is when git stops naming it.
pub fn is_removable(resource: &ResourceId, path: &FieldPath) -> bool {
    const SECTIONS: [&str; 8] = ["env", "domains", "files", "limits", "health", "backups", "databases", "tasks"];
    match (resource, path.parts()) {
        (ResourceId::Application(..), Some((section, _))) => SECTIONS.contains(&section),
        (ResourceId::Application(..), None) => matches!(&**path, "domain" | RETIRED),
        (ResourceId::Node(_), parts) => parts.is_some(),
        (ResourceId::Cron(..) | ResourceId::Placement(_), _) => true,
        (ResourceId::Project(..) | ResourceId::Environment(..), _) => false,
    }
}

impl Desired {
    pub fn describes(&self, resource: &ResourceId) -> bool {
        self.claims.binary_search(resource).is_ok()
    }

    pub fn application(&self, resource: &ResourceId) -> Option<&Application> {
        self.manifest.applications.iter().map(|named| &named.value).find(|named| named.resource() == *resource)
    }

    /// A cron job counts as named whether it is a declaration's task or the manifest's own.
    pub fn names(&self, resource: &ResourceId, path: &FieldPath) -> bool {
        let is_job = |name: &str| {
            name.parse().is_ok_and(|name| self.describes(&ResourceId::Cron(resource.site().clone(), name)))
        };
        match (path.key_in("tasks"), self.fields_of(resource)) {
            (Some(task), _) => {
                is_job(task)
                    || task.rsplit_once('.').is_some_and(|(name, key)| TASK_KEYS.contains(&key) && is_job(name))
            }
            (None, Some(fields)) => fields.contains(path),
            (None, None) => self.describes(resource),
        }
    }

    pub fn all_fields(&self) -> impl Iterator<Item = (ResourceId, FieldPath)> {
        self.claims
            .iter()
            .flat_map(|resource| self.fields_of(resource).into_iter().flatten().map(|path| (resource.clone(), path)))
    }

    fn fields_of(&self, resource: &ResourceId) -> Option<BTreeSet<FieldPath>> {
        let manifest = &self.manifest;
        Some(match resource {
            ResourceId::Application(..) => self.of_application(self.application(resource)?),
            ResourceId::Cron(..) => of_job(manifest.cron.iter().find(|job| job.resource() == *resource)?),
            ResourceId::Placement(domain) => {
                of_placement(manifest.placements.iter().find(|one| one.domain == *domain)?)
            }
            ResourceId::Node(name) => {
                let server = manifest.servers.iter().find(|server| server.name == *name)?;
                server.labels.keys().map(|key| FieldPath::entry("labels", key)).collect()
            }
            ResourceId::Project(..) | ResourceId::Environment(..) => return None,
        })
    }

    fn of_application(&self, application: &Application) -> BTreeSet<FieldPath> {
        let (declaration, files) = (self.declaration_of(application), application.files.iter());
        let variables = (application.env.keys())
            .chain(files.clone().filter_map(|file| file.variable.as_ref()))
            .chain(declaration.into_iter().flat_map(|declared| declared.env.keys()));
        let declared_names =
            declaration.into_iter().flat_map(|declared| declared.aliases().chain(declared.redirects()));
        let tasks = declaration.into_iter().flat_map(|declared| declared.tasks());

        let mut fields = BTreeSet::from(["domain".into()]);
        fields.extend(application.revision.as_ref().map(|_| AUTOMATIC_DEPLOYS.into()));
        fields.extend(variables.map(|name| FieldPath::entry("env", name)));
        fields.extend(application.aliases().chain(declared_names).map(|name| FieldPath::entry("domains", &name.value)));
        fields.extend(files.map(|file| FieldPath::entry("files", &file.name)));
        fields.extend(application.databases.iter().map(|database| databases::field(database).into()));
        fields.extend(tasks.map(|task| FieldPath::entry("tasks", &task.name)));
        let declared_limits = declaration.and_then(|declared| declared.limits()).map(|limits| &limits.value);
        fields.extend(application.limits.iter().chain(declared_limits).flat_map(of_limits));
        fields.extend(application.health.iter().flat_map(|gate| of_health(&gate.path, &gate.expect, &gate.timeout)));
        let declared_health = declaration.and_then(|declared| declared.health()).into_iter();
        fields.extend(declared_health.flat_map(|gate| of_health(&gate.path, &gate.expect, &gate.timeout)));
        fields.extend(application.backups.iter().flat_map(|backups| {
            written([
                ("backups.schedule", true),
                ("backups.retention_count", backups.retention_count.is_written()),
                ("backups.retention_days", backups.retention_days.is_written()),
                ("backups.include_databases", backups.include_databases.is_some()),
            ])
        }));
        fields
    }
}

const TASK_KEYS: [&str; 5] = ["command", "schedule", "user", "working_directory", "enabled"];

fn of_limits(limits: &Limits) -> BTreeSet<FieldPath> {
    written([
        ("limits.memory_max_mb", limits.memory_max_mb.is_written()),
        ("limits.cpu_quota_percent", limits.cpu_quota_percent.is_written()),
        ("limits.tasks_max", limits.tasks_max.is_written()),
    ])
}

fn of_health<P, E, T>(path: &Setting<P>, expect: &Setting<E>, timeout: &Setting<T>) -> BTreeSet<FieldPath> {
    written([
        ("health.path", path.is_written()),
        ("health.expect", expect.is_written()),
        ("health.timeout", timeout.is_written()),
    ])
}

fn of_job(job: &CronJob) -> BTreeSet<FieldPath> {
    written([
        ("name", true),
        ("command", true),
        ("schedule", job.schedule.is_some()),
        ("user", job.user.is_some()),
        ("working_directory", job.working_directory.is_some()),
        ("app", job.app.is_some()),
        ("timeout", job.timeout.is_some()),
        ("service", job.service.is_some()),
        ("enabled", job.enabled.is_some()),
    ])
}

fn of_placement(placement: &Placement) -> BTreeSet<FieldPath> {
    written([
        ("domain", true),
        ("servers", !placement.servers.is_empty()),
        ("labels", !placement.labels.is_empty()),
        ("serial", placement.serial.is_some()),
        ("max_failures", placement.max_failures.is_some()),
        ("canary", placement.canary.is_some()),
        ("rollback_on_failure", placement.rollback_on_failure.is_some()),
    ])
}

fn written<const N: usize>(keys: [(&str, bool); N]) -> BTreeSet<FieldPath> {
    keys.into_iter().filter(|(_, is_written)| *is_written).map(|(key, _)| key.into()).collect()
}
