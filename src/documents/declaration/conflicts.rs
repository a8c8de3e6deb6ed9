//! What a declaration and its manifest say differently. Applying both would undo each with the other, for ever.

use super::{Declaration, Task};
use crate::documents::manifest::{Application, CronJob, Input, Manifest, same_command};
use crate::documents::yaml::Int;
use crate::model::diagnostic::Diagnostic;
use crate::model::names::Calendar;

impl Declaration {
    /// `application` is the one of `manifest` that names this declaration.
    pub fn conflicts(&self, application: &Application, manifest: &Manifest) -> Vec<Diagnostic> {
        let mut conflicts = self.conflicting_settings(application);
        conflicts.extend(self.conflicting_variables(application));
        conflicts.extend(self.conflicting_domains(application, manifest));
        for task in self.tasks() {
            let mut namesakes =
                manifest.cron.iter().filter(|job| job.server == application.server && job.name == task.name);
            if let Some(job) = namesakes.find(|job| !says_the_same(job, task, application)) {
                let place = format!("{}:{}", job.origin.file, job.origin.line);
                conflicts
                    .push(task.origin.says(format!("differs from the cron job of that name at {place}: keep one")));
            }
        }
        conflicts
    }

    fn conflicting_settings(&self, application: &Application) -> Vec<Diagnostic> {
        let mut fields = Vec::new();
        if let (Some(ours), Some(theirs)) = (self.health(), &application.health) {
            let path = differ(ours.path.wanted(|path| path.0.clone()), theirs.path.wanted(|path| path.to_string()));
            let expect = differ(ours.expect.wanted(Clone::clone), theirs.expect.wanted(Clone::clone));
            let timeout = differ(ours.timeout.wanted(Int::get), theirs.timeout.wanted(Int::get));
            fields
                .extend([("path", path), ("expect", expect), ("timeout", timeout)].map(|field| (&ours.origin, field)));
        }
        if let (Some(ours), Some(theirs)) = (self.limits(), &application.limits) {
            let memory = differ(ours.memory_max_mb.wanted(Int::get), theirs.memory_max_mb.wanted(Int::get));
            let cpu = differ(ours.cpu_quota_percent.wanted(Int::get), theirs.cpu_quota_percent.wanted(Int::get));
            let tasks = differ(ours.tasks_max.wanted(Int::get), theirs.tasks_max.wanted(Int::get));
            let limits = [("memory_max_mb", memory), ("cpu_quota_percent", cpu), ("tasks_max", tasks)];
            fields.extend(limits.map(|field| (&ours.origin, field)));
        }
        if let Some(port) = self.port() {
            fields.push((&port.origin, ("port", differ(Some(port.value), application.port))));
        }
        let differing = fields.into_iter().filter(|(_, (_, differs))| *differs);
        differing.map(|(origin, (key, _))| origin.says(set_differently(key, application))).collect()
    }

    fn conflicting_variables(&self, application: &Application) -> impl Iterator<Item = Diagnostic> {
        self.env.iter().filter_map(|(name, ours)| {
            let is_given = application.databases.iter().any(|database| database.variable() == *name)
                || application.files.iter().any(|file| file.variable.as_ref() == Some(name));
            let differs = application
                .env
                .get(name)
                .map_or(is_given, |theirs| !matches!(&theirs.value, Input::Written(text) if *text == ours.value.0));
            differs.then(|| ours.origin.says(set_differently(name, application)))
        })
    }

    fn conflicting_domains(&self, application: &Application, manifest: &Manifest) -> impl Iterator<Item = Diagnostic> {
        let names = self.aliases().map(|name| (name, true)).chain(self.redirects().map(|name| (name, false)));
        names.filter_map(|(name, is_alias)| {
            let mut neighbours = manifest.applications.iter().filter(|other| other.server == application.server);
            let holder =
                neighbours.find(|other| other.domain == name.value || other.aliases().any(|alias| alias == name))?;
            let message = if holder.domain == name.value {
                "is an application's own domain in the manifest: remove it here".into()
            } else if is_alias && holder.domain == application.domain {
                return None;
            } else {
                format!("is an alias of {} in the manifest: keep it in one of the two files", holder.domain)
            };
            Some(name.origin.says(message))
        })
    }
}

fn differ<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> bool {
    ours.zip(theirs).is_some_and(|(ours, theirs)| ours != theirs)
}

fn set_differently(field: &str, application: &Application) -> String {
    format!("the manifest sets `{field}` of {} differently: keep it in one of the two files", application.domain)
}

/// Whether the job says all that the task does, so that the task can be left to it.
fn says_the_same(job: &CronJob, task: &Task, application: &Application) -> bool {
    let spelled_out = |calendar: &Calendar| {
        let alias = Calendar::ALIASES.iter().find(|(alias, _)| **alias == **calendar);
        alias.map_or_else(|| calendar.to_string(), |(_, normal)| (*normal).into())
    };
    job.app.as_ref() == Some(&application.domain)
        && same_command(&job.command.0, &task.command.0)
        && job.schedule.as_ref().map(spelled_out) == Some(spelled_out(&task.schedule))
        && job.enabled.unwrap_or(true) == task.enabled.unwrap_or(true)
        && (task.user.is_none() || job.user == task.user)
        && (task.working_directory.is_none() || job.working_directory == task.working_directory)
}
