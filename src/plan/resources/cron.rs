//! Cron jobs. A write replaces all of a job and switches it on.

use std::collections::BTreeSet;

use crate::documents::manifest::{CronJob, same_command};
use crate::model::names::{ResourceId, Site};
use crate::plan::change::Value;
use crate::plan::planner::{Comparison, Planner};
use crate::plan::{Change, Kind, NoteKind, StepId, Write, facts};

impl Planner<'_> {
    pub fn cron_job(&mut self, wanted: &CronJob) {
        let (site, resource) = (&wanted.site(), &wanted.resource());
        if !self.reach(site) {
            return;
        }
        if let Some(schedule) = &wanted.schedule {
            // Asked beside the list, which is slow, and not after it.
            self.facts.calendar(site, schedule);
        }
        let Some(jobs) = self.need(site, |facts| facts.cron_jobs(site)) else { return };
        let found = jobs.get(&*wanted.name).map(|job| self.as_revived(site, &wanted.name, job));
        let found = found.as_ref();
        let Some((comparison, mut job)) = self.overlay_job(resource, wanted, found) else { return };

        let mut state = Comparison::of(resource, found.is_none());
        let pending = self.options.pending.get(resource);
        let left_on = pending.is_some_and(|pending| pending.switch_off);
        if pending.is_some() && (!left_on || !job.enabled || wanted.enabled == Some(true)) {
            self.plan.activated.push(resource.clone());
        }
        state.is_new |= left_on;
        self.replace(&mut state, "enabled", &mut job.enabled, wanted.enabled.or(left_on.then_some(false)));
        if found.is_none() {
            state.forget_defaults();
        }
        let (enabled, owners, planned) =
            (job.enabled, vec![found.unwrap_or(&job).app.clone(), job.app.clone()], self.plan.changes.len());
        if !comparison.differences.is_empty() {
            if !enabled && self.is_restricted("apps.operate") {
                let reason = "writing it switches it on, and the server's approval policy would keep the agent from switching it off again";
                return self.block(resource, format_args!("{reason}: make this change in Noust"));
            }
            let Some(after) = self.application_of(wanted, resource) else { return };
            self.change(comparison, Write::Cron(job), after);
        }
        self.change(state, Write::CronEnabled(enabled), vec![StepId::of(Kind::CronSet, resource.clone())]);
        self.plan.changes[planned..].iter_mut().for_each(|change| change.applications.clone_from(&owners));
    }

    fn overlay_job<'r>(
        &mut self,
        resource: &'r ResourceId,
        wanted: &CronJob,
        found: Option<&facts::CronJob>,
    ) -> Option<(Comparison<'r>, facts::CronJob)> {
        let command = &wanted.command.0;
        let mut job = found.cloned().unwrap_or_else(|| facts::CronJob::new(command.clone()));
        let mut comparison = Comparison::of(resource, false);
        if self.manage(&mut comparison, "name", Value::Unset, Value::shown(&wanted.name), found.is_some()) {
            comparison.is_new = true;
        } else if found.is_none() {
            self.skipped_fields = true;
            return None;
        }

        let fulfilled = found.is_some_and(|found| self.options.untrusted || same_command(&found.command, command));
        if self.manage(
            &mut comparison,
            "command",
            Value::Hidden(Some(job.command.clone())),
            Value::Hidden(Some(command.clone())),
            fulfilled,
        ) {
            job.command = command.clone();
        }
        if let Some(schedule) = &wanted.schedule {
            let fulfilled = self.normal_calendar(resource, schedule)? == job.calendar;
            if self.manage(&mut comparison, "schedule", Value::shown(&job.calendar), Value::shown(schedule), fulfilled)
            {
                job.calendar = schedule.to_string();
            }
        }
        let set = |text: Option<&str>| text.map(|text| Some(text.to_owned()));
        self.overlay(&mut comparison, "user", &mut job.user, set(wanted.user.as_deref()));
        self.overlay(
            &mut comparison,
            "working_directory",
            &mut job.working_directory,
            set(wanted.working_directory.as_ref().map(|path| &*path.value)),
        );
        self.overlay(&mut comparison, "app", &mut job.app, set(wanted.app.as_deref()));
        self.overlay(&mut comparison, "timeout", &mut job.timeout, wanted.timeout.map(|seconds| Some(seconds.get())));
        self.overlay(&mut comparison, "service", &mut job.service, set(wanted.service.as_deref()));
        if found.is_none() {
            comparison.forget_defaults();
        }
        Some((comparison, job))
    }

    /// The steps that bring about the job's application, unless it cannot be had.
    fn application_of(&mut self, wanted: &CronJob, job: &ResourceId) -> Option<Vec<StepId>> {
        let Some(domain) = &wanted.app else { return Some(Vec::new()) };
        let site = job.site();
        let resource = ResourceId::Application(site.clone(), domain.clone());
        let jobs = self.need(site, |facts| facts.active_jobs(site))?;
        let exists = self.need(site, |facts| facts.applications(site))?.contains_key(&**domain);
        if self.is_planned(Kind::AppCreate, &resource) {
            return Some(vec![StepId::of(Kind::AppCreate, resource)]);
        }
        if jobs.iter().any(|active| active.creates && (!exists || active.domain.as_deref() == Some(domain))) {
            self.note(NoteKind::Busy, job, format_args!("waits for {domain} to be created"));
            return None;
        }
        if !exists {
            let is_named = self.desired.manifest.claims().any(|named| named == resource);
            let remedy =
                if is_named { "see why it cannot be created" } else { "add it to the manifest, or correct `app`" };
            self.block(job, format_args!("its application {domain} does not exist: {remedy}"));
        }
        exists.then(Vec::new)
    }

    pub fn unmanaged_cron_jobs(&mut self) {
        let desired = self.desired;
        let mut named: BTreeSet<_> = desired.manifest.cron.iter().map(|job| (job.site(), &*job.name)).collect();
        for application in desired.manifest.applications.iter() {
            let tasks = desired.declaration_of(application).into_iter().flat_map(|declaration| declaration.tasks());
            named.extend(tasks.map(|task| (application.site(), &*task.name)));
        }
        let sites: BTreeSet<_> = named.iter().map(|(site, _)| site.clone()).chain([Site::HERE]).collect();
        for site in sites {
            let listed = self.reach(&site).then(|| self.consult(&site, |facts| facts.cron_jobs(&site))).flatten();
            for name in listed.into_iter().flat_map(|jobs| jobs.keys()) {
                let is_removed = |change: &Change| match &change.write {
                    Write::RemoveTask => *change.resource.site() == site && change.resource.name() == *name,
                    Write::RemoveCron(removed) => *change.resource.site() == site && **removed == **name,
                    _ => false,
                };
                let is_in_scope = self.options.ownership.scope.as_ref().is_none_or(|scope| scope.covers_job(name));
                if !named.contains(&(site.clone(), name)) && is_in_scope && !self.plan.changes.iter().any(is_removed) {
                    self.note(NoteKind::Unmanaged, format!("cron:{}", site.qualify(name)), "");
                }
            }
        }
    }
}
