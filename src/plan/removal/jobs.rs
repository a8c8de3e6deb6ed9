//! Leftovers among cron jobs, and among the tasks of declarations.

use super::doubt::worst;
use super::settings::Fate;
use super::{Doubt, Leftovers, gone};
use crate::model::names::{Calendar, CronName, Domain, ResourceId};
use crate::plan::facts::{Application, ByName, CronJob};
use crate::plan::planner::{Comparison, Planner};
use crate::plan::{Difference, Value, Write};

/// The account of a job that belongs to no application.
const WEB_USER: &str = "www-data";

impl<'a> Planner<'a> {
    pub(super) fn leftovers_of_job(&mut self, left: &Leftovers<'a>) {
        let resource @ ResourceId::Cron(site, name) = left.resource else { return };
        let Some(jobs) = self.need(site, |facts| facts.cron_jobs(site)) else { return };
        let Some(applications) = self.need(site, |facts| facts.applications(site)) else { return };
        let Some(found) = jobs.get(&**name) else { return self.end(left) };
        if self.is_pruned_as_task(resource) {
            return;
        }
        let next_application = match (self.planned_value(resource, "app"), left.get("app")) {
            (Some(planned), _) => planned.text(),
            (None, Some(dropped)) => dropped.acquisition.previous.as_deref(),
            (None, None) => found.app.as_deref(),
        };
        let fresh = fresh_job(found, next_application.and_then(|domain| applications.get(domain)));
        let untouched = untouched_job(found, applications);
        let command = self.planned_value(resource, "command").cloned();
        let change = match self.fate(left, left.get("name"), found, &fresh) {
            Fate::PutBack(mut job) => {
                if let Some(Value::Hidden(Some(command))) = command {
                    job.settings.command = command;
                }
                // The server gave it that folder when it was given the application.
                if job.settings.app.is_none() && self.options.managed.get(resource, "working_directory").is_none() {
                    job.settings.working_directory.take_if(|own| untouched.working_directory.as_ref() == Some(own));
                }
                self.restore(resource, job, Write::Cron)
            }
            Fate::Deleted(identity, doubt) => {
                let doubt = doubt.or_else(|| self.doubt_about_job(resource, "", found, &untouched));
                self.remove(resource, gone(identity, Value::shown(name)), Write::RemoveCron(name.clone()), doubt)
            }
        };
        change.into_iter().for_each(|change| change.applications = vec![found.app.clone()]);
    }

    /// They are kept among the fields of their application.
    pub(super) fn leftover_tasks(&mut self, left: &Leftovers<'a>, domain: &Domain) {
        let (resource, site) = (left.resource, left.resource.site());
        let Some(jobs) = left.fields.first().and_then(|_| self.need(site, |facts| facts.cron_jobs(site))) else {
            return;
        };
        let Some(applications) = self.need(site, |facts| facts.applications(site)) else { return };
        let own = |name: &str| jobs.get(name).filter(|job| job.app.as_deref() == Some(domain));
        for (key, field) in left.entries("tasks") {
            match (own(key), key.parse::<CronName>()) {
                (Some(_), Ok(name)) if self.is_pruned_as_task(&ResourceId::Cron(site.clone(), name.clone())) => {}
                (Some(found), Ok(name)) => {
                    let untouched = CronJob { app: found.app.clone(), ..untouched_job(found, applications) };
                    let edit = self.doubt_about_job(resource, &format!("tasks.{name}."), found, &untouched);
                    let doubt = worst([edit, self.doubt_about_origin(field)]);
                    self.remove(resource, gone(field, Value::shown("task")), Write::RemoveCron(name), doubt);
                }
                // One key of a task, which goes with that.
                _ if key.rsplit_once('.').is_some_and(|(task, _)| own(task).is_some()) => {}
                _ => self.end_one(resource, field),
            }
        }
    }

    fn is_pruned_as_task(&self, job: &ResourceId) -> bool {
        self.plan.changes.iter().any(|change| change.write == Write::RemoveTask && change.resource == *job)
    }

    /// `prefix` comes before the names of the job's fields.
    fn doubt_about_job(
        &self,
        resource: &ResourceId,
        prefix: &str,
        found: &CronJob,
        untouched: &CronJob,
    ) -> Option<Doubt> {
        let (command, current) = (
            self.options.managed.get(resource, &format!("{prefix}command")),
            Value::Hidden(Some(found.command.clone())),
        );
        let of_command =
            command.map_or(Some(Doubt::Uncompared), |field| self.doubt_about_value(resource, field, &current));
        worst([of_command, self.doubt_about_edits(resource, prefix, found, untouched)])
    }

    /// Putting a job's settings back switches it on, and we may have been stopped before switching it off again.
    pub(super) fn jobs_left_on(&mut self) {
        let pending =
            self.options.pending.iter().filter(|(job, pending)| pending.switch_off && !self.desired.describes(job));
        for (resource, _) in pending.collect::<Vec<_>>() {
            let site = resource.site();
            let Some(jobs) = self.need(site, |facts| facts.cron_jobs(site)) else { continue };
            if !jobs.get(&resource.name()).is_some_and(|job| job.enabled) {
                self.plan.activated.push(resource.clone());
                continue;
            }
            let switch = Difference {
                field: "enabled".into(),
                old: Value::shown(true),
                new: Value::shown(false),
                drifted: false,
            };
            let comparison = Comparison { differences: vec![switch], ..Comparison::of(resource, false) };
            self.change(comparison, Write::CronEnabled(false), Vec::new());
        }
    }
}

/// As the server would make the job, given only its command and its application.
fn fresh_job(found: &CronJob, application: Option<&Application>) -> CronJob {
    CronJob {
        calendar: Calendar::NORMAL_DAILY.into(),
        user: Some(application.and_then(|own| own.account.clone()).unwrap_or_else(|| WEB_USER.into())),
        working_directory: application.and_then(|own| own.folder.clone()),
        ..CronJob::new(found.command.clone())
    }
}

/// With all of its settings that the server may have chosen. It keeps those of the first application that it had.
fn untouched_job(found: &CronJob, applications: &ByName<Application>) -> CronJob {
    let by_account = applications.values().find(|one| one.account.is_some() && one.account == found.user);
    let by_folder = applications.values().find(|one| one.folder == found.working_directory);
    CronJob { working_directory: fresh_job(found, by_folder).working_directory, ..fresh_job(found, by_account) }
}
