//! A declaration's tasks, which are the application's cron jobs. The server rewrites a task whole.

use serde_json::{Value as Json, json};

use crate::documents::declaration::{Declaration, Task};
use crate::documents::manifest::same_command;
use crate::plan::change::Value;
use crate::plan::facts::{ByName, CronJob};
use crate::plan::planner::{Comparison, Planner};
use crate::plan::resources::application::Subject;
use crate::plan::{Kind, NoteKind};

impl Planner<'_> {
    pub(super) fn declared_tasks(&mut self, subject: &Subject, declaration: &Declaration) {
        let site = &subject.site;
        let jobs = declaration.tasks.as_ref().and_then(|_| self.need(site, |facts| facts.cron_jobs(site)));
        let Some(jobs) = jobs else { return };
        let notes = self.plan.notes.len();

        let (mut comparison, mut tasks) = (subject.compare(), Vec::new());
        for task in declaration.tasks() {
            if self.manifest_names_job(site, &task.name) {
                continue;
            }
            let mut own = subject.compare();
            if let Some(written) = self.task_to_write(subject, &mut own, task, jobs) {
                comparison.differences.extend(own.differences);
                tasks.push(written);
            }
        }
        self.declare(subject, comparison, Kind::DeclarationTasks, &json!({ "tasks": tasks }), Vec::new());
        // The job that would go may be the one that a blocked task is to replace.
        if self.plan.notes[notes..].iter().all(|note| !matches!(note.kind, NoteKind::Blocked | NoteKind::Unread)) {
            self.prune_tasks(subject, declaration, jobs);
        }
    }

    fn task_to_write(
        &mut self,
        subject: &Subject,
        comparison: &mut Comparison,
        task: &Task,
        jobs: &ByName<CronJob>,
    ) -> Option<Json> {
        let (name, resource) = (&task.name, &subject.resource);
        let (field, namesake) = (format!("tasks.{name}"), jobs.get(&**name));
        let own = namesake.filter(|job| job.app.as_deref() == Some(&subject.wanted.domain));
        let found = own.map(|job| self.as_revived(&subject.site, name, job));
        if self.manage(comparison, &field, Value::Unset, Value::shown("task"), found.is_some()) {
            comparison.is_new = true;
            if namesake.is_some() || self.rival_for(subject, Kind::DeclarationTasks, &field).is_some() {
                self.block(resource, format_args!("the cron job {name} is not this application's: rename the task"));
                return None;
            }
        } else if found.is_none() {
            self.skipped_fields = true;
            return None;
        }

        let job = self.overlay_task(comparison, task, found.as_ref())?;
        if comparison.differences.is_empty() {
            return None;
        }
        if job.timeout.is_some() || job.service.is_some() {
            let remedy = "describe it under the manifest's `cron` instead";
            self.block(resource, format_args!("rewriting the task {name} would drop its timeout or service: {remedy}"));
            return None;
        }
        Some(json!({
            "name": name, "schedule": job.calendar, "command": job.command.expose(),
            "user": job.user, "working_directory": job.working_directory, "enabled": job.enabled,
        }))
    }

    fn overlay_task(&mut self, comparison: &mut Comparison, task: &Task, found: Option<&CronJob>) -> Option<CronJob> {
        let field = |key: &str| format!("tasks.{}.{key}", task.name);
        let command = &task.command.0;
        // The server compares what it is sent with the timer's normal form, so any other spelling never converges.
        let calendar = self.normal_calendar(comparison.resource, &task.schedule)?;
        let mut job = found.cloned().unwrap_or_else(|| CronJob::new(command.clone()));

        let fulfilled = found.is_some_and(|found| self.options.untrusted || same_command(&found.command, command));
        let (old, new) = (Value::Hidden(Some(job.command.clone())), Value::Hidden(Some(command.clone())));
        if self.manage(comparison, &field("command"), old, new, fulfilled) {
            job.command = command.clone();
        }
        self.replace(comparison, &field("schedule"), &mut job.calendar, Some(calendar.into()));
        self.overlay(comparison, &field("user"), &mut job.user, task.user.as_ref().map(|user| Some(user.to_string())));
        let directory = task.working_directory.as_ref().map(|path| Some(path.to_string()));
        self.overlay(comparison, &field("working_directory"), &mut job.working_directory, directory);
        self.replace(comparison, &field("enabled"), &mut job.enabled, Some(task.enabled.unwrap_or(true)));
        if found.is_none() {
            comparison.forget_defaults();
        }
        Some(job)
    }
}
