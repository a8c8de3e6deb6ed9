//! Leftovers among settings that the server replaces together. Each write builds on the plan's earlier ones.

use std::collections::BTreeMap;

use super::doubt::worst;
use super::slots::Settings;
use super::{Doubt, Leftovers, gone};
use crate::model::names::{Calendar, CronName, Domain, ResourceId, Site};
use crate::plan::facts::{Application, BackupSchedule, CronJob, HealthGate, Limits, Placement};
use crate::plan::planner::{Comparison, Planner};
use crate::plan::{Change, Difference, ManagedField, NoteKind, Provenance, Value, Write};

/// The account of a job that belongs to no application.
const WEB_USER: &str = "www-data";

/// Settings with their leftovers put back.
struct PutBack<S> {
    settings: S,
    differences: Vec<Difference>,
    doubt: Option<Doubt>,
}

/// What is to become of something that git no longer names at all.
enum Fate<S> {
    /// With the doubt about that.
    Deleted(Option<Doubt>),
    /// It was there before, and git only changed it.
    PutBack(PutBack<S>),
}

impl<'a> Planner<'a> {
    pub(super) fn leftover_settings(&mut self, left: &Leftovers<'a>, domain: &Domain, found: &Application) {
        let (resource, site) = (left.resource, left.resource.site());
        let limits = self.put_back(left, &found.limits, &Limits::default());
        self.restore(resource, limits, Write::Limits);
        let gate = self.put_back(left, &found.gate, &HealthGate::default());
        if !gate.differences.is_empty()
            && let Some(kept) = self.need(resource, |facts| facts.health(site, domain))
        {
            self.restore(resource, gate, |gate| Write::Health(gate, kept.clone()));
        }
        self.leftover_backups(&left.section("backups"), domain);
        self.leftover_tasks(&left.section("tasks"), domain);
    }

    fn leftover_backups(&mut self, left: &Leftovers<'a>, domain: &Domain) {
        let (resource, site) = (left.resource, left.resource.site());
        if left.fields.is_empty() {
            return;
        }
        let Some(schedules) = self.need(site, |facts| facts.backups(site)) else { return };
        let is_named = self.whole_manifest().application(resource).is_some_and(|wanted| wanted.backups.is_some());
        let (found, identity) = (schedules.get(&**domain), left.get("backups.schedule"));
        let Some(found) = found.filter(|_| is_named || identity.is_some()) else { return self.end(left) };
        match self.fate(left, identity, found, &BackupSchedule::fresh()) {
            Fate::PutBack(schedule) => drop(self.restore(resource, schedule, Write::Backups)),
            Fate::Deleted(doubt) => {
                let has_additions = found.timezone.is_some() || !found.kept.is_blank();
                let differences = identity.map_or_else(Vec::new, |field| gone(field, Value::shown(&found.calendar)));
                self.remove(
                    resource,
                    differences,
                    Write::RemoveBackups,
                    worst([doubt, has_additions.then_some(Doubt::Edited)]),
                );
            }
        }
    }

    pub(super) fn leftovers_of_job(&mut self, left: &Leftovers<'a>) {
        let resource @ ResourceId::Cron(site, name) = left.resource else { return };
        let Some(jobs) = self.need(site, |facts| facts.cron_jobs(site)) else { return };
        let Some(found) = jobs.get(&**name) else { return self.end(left) };
        let Some(fresh) = self.fresh_job(site, found).filter(|_| !self.is_pruned_as_task(resource)) else { return };
        let command = self.planned_value(resource, "command").cloned();
        let change = match self.fate(left, left.get("name"), found, &fresh) {
            Fate::PutBack(mut job) => {
                if let Some(Value::Hidden(Some(command))) = command {
                    job.settings.command = command;
                }
                // The server gave it that folder when it was given the application.
                if job.settings.app.is_none() && self.options.managed.get(resource, "working_directory").is_none() {
                    job.settings.working_directory.take_if(|own| fresh.working_directory.as_ref() == Some(own));
                }
                self.restore(resource, job, Write::Cron)
            }
            Fate::Deleted(doubt) => {
                let doubt = worst([doubt, self.doubt_about_command(resource, "", found)]);
                let differences = left.get("name").map_or_else(Vec::new, |field| gone(field, Value::shown(name)));
                self.remove(resource, differences, Write::RemoveCron(name.clone()), doubt)
            }
        };
        change.into_iter().for_each(|change| change.applications = vec![found.app.clone()]);
    }

    /// A declaration's tasks are kept among the fields of their application.
    fn leftover_tasks(&mut self, left: &Leftovers<'a>, domain: &Domain) {
        let (resource, site) = (left.resource, left.resource.site());
        let Some(jobs) = left.fields.first().and_then(|_| self.need(site, |facts| facts.cron_jobs(site))) else {
            return;
        };
        let own = |name: &str| jobs.get(name).filter(|job| job.app.as_deref() == Some(domain));
        for (key, field) in left.entries("tasks") {
            let (Some(found), Ok(name)) = (own(key), key.parse::<CronName>()) else {
                if key.rsplit_once('.').is_none_or(|(task, _)| own(task).is_none()) {
                    self.end_one(resource, field);
                }
                continue;
            };
            let is_pruned = self.is_pruned_as_task(&ResourceId::Cron(site.clone(), name.clone()));
            let Some(fresh) = self.fresh_job(site, found).filter(|_| !is_pruned) else { continue };
            let prefix = &format!("tasks.{name}.");
            let edits = [
                self.doubt_about_edits(resource, prefix, found, &fresh),
                self.doubt_about_command(resource, prefix, found),
            ];
            let doubt = worst(edits.into_iter().chain([self.doubt_about_origin(field)]));
            self.remove(resource, gone(field, Value::shown("task")), Write::RemoveCron(name), doubt);
        }
    }

    fn is_pruned_as_task(&self, job: &ResourceId) -> bool {
        self.plan.changes.iter().any(|change| change.write == Write::RemoveTask && change.resource == *job)
    }

    fn doubt_about_command(&self, resource: &ResourceId, prefix: &str, found: &CronJob) -> Option<Doubt> {
        let field = self.options.managed.get(resource, &format!("{prefix}command"))?;
        self.doubt_about_value(resource, field, &Value::Hidden(Some(found.command.clone())))
    }

    /// As the server would have made the job, given only its command and its application.
    fn fresh_job(&mut self, site: &Site, found: &CronJob) -> Option<CronJob> {
        let application = match &found.app {
            Some(domain) => self.need(site, |facts| facts.applications(site))?.get(domain),
            None => None,
        };
        Some(CronJob {
            calendar: Calendar::NORMAL_DAILY.into(),
            user: Some(application.and_then(|own| own.account.clone()).unwrap_or_else(|| WEB_USER.into())),
            working_directory: application.and_then(|own| own.folder.clone()),
            ..CronJob::new(found.command.clone())
        })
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

    pub(super) fn leftovers_of_placement(&mut self, left: &Leftovers<'a>) {
        let (resource, site) = (left.resource, left.resource.site());
        let Some(placements) = self.need(site, |facts| facts.placements(site)) else { return };
        let Some(found) = placements.get(&resource.name()) else { return self.end(left) };
        match self.fate(left, left.get("domain"), found, &Placement::fresh()) {
            Fate::PutBack(back) if back.settings.nodes.is_empty() && back.settings.labels.is_empty() => {
                let message = "its `servers` or `labels` are no longer in git, and stay because it needs one of them";
                self.note(NoteKind::Orphaned, resource, message);
            }
            Fate::PutBack(placement) => drop(self.restore(resource, placement, Write::Placement)),
            Fate::Deleted(doubt) => {
                let differences =
                    left.get("domain").map_or_else(Vec::new, |field| gone(field, Value::shown(resource.name())));
                self.remove(resource, differences, Write::RemovePlacement, doubt);
            }
        }
    }

    pub(super) fn leftover_labels(&mut self, left: &Leftovers<'a>) {
        let (resource, site) = (left.resource, left.resource.site());
        let Some(found) = self.need(site, |facts| facts.nodes(site)).and_then(|nodes| nodes.get(&resource.name()))
        else {
            return;
        };
        let planned = self
            .plan
            .changes
            .iter()
            .filter(|change| change.resource == *resource)
            .flat_map(|change| &change.differences);
        let fields = planned.map(|made| &made.field).chain(left.fields.iter().map(|field| &field.path));
        let mut labels: BTreeMap<_, _> =
            fields.filter(|field| field.key_in("labels").is_some()).map(|field| (field.to_string(), None)).collect();
        labels.extend(found.labels.iter().map(|(key, value)| (format!("labels.{key}"), Some(value.clone()))));
        let back = self.put_back(left, &labels, &labels.keys().map(|field| (field.clone(), None)).collect());
        self.restore(resource, back, |labels| {
            let set = labels
                .into_iter()
                .filter_map(|(field, value)| Some((field.strip_prefix("labels.")?.to_owned(), value?)));
            Write::NodeLabels(set.collect())
        });
    }

    /// `identity` stands for the thing itself, and is `None` while git still names that.
    fn fate<S: Settings>(
        &mut self,
        left: &Leftovers<'a>,
        identity: Option<&ManagedField>,
        found: &S,
        fresh: &S,
    ) -> Fate<S> {
        let Some(identity) = identity else { return Fate::PutBack(self.put_back(left, found, fresh)) };
        let written = left.only(|field| matches!(field.provenance(), Provenance::Created | Provenance::Changed));
        let overwritten = written
            .fields
            .iter()
            .filter_map(|field| self.doubt_about_origin(field))
            .find(|doubt| *doubt == Doubt::Overwritten);
        if identity.provenance() == Provenance::Created {
            return Fate::Deleted(worst([
                self.doubt_about_edits(left.resource, "", found, fresh),
                self.doubt_about_origin(identity),
            ]));
        }
        if written.fields.is_empty() || overwritten.is_some() {
            return Fate::Deleted(overwritten.or_else(|| self.doubt_about_origin(identity)));
        }
        let back = self.put_back(&written, found, fresh);
        if back.differences.is_empty() {
            self.end(left);
        }
        Fate::PutBack(back)
    }

    /// Of something that the target created: a setting that git never named counts too.
    fn doubt_about_edits<S: Settings>(
        &self,
        resource: &ResourceId,
        prefix: &str,
        found: &S,
        fresh: &S,
    ) -> Option<Doubt> {
        worst(found.texts().into_iter().zip(fresh.texts()).map(|((name, current), (_, default))| {
            match self.options.managed.get(resource, &format!("{prefix}{name}")) {
                Some(field) => self.doubt_about_value(resource, field, &Value::of(current)),
                None => (current != default).then_some(Doubt::Edited),
            }
        }))
    }

    /// `fresh` has what a field would be if git had never named it, unless it had a value before.
    fn put_back<S: Settings>(&mut self, left: &Leftovers, found: &S, fresh: &S) -> PutBack<S> {
        let (mut settings, mut differences, mut doubt) = (found.clone(), Vec::new(), None);
        for ((name, slot), (_, default)) in settings.slots().into_iter().zip(fresh.texts()) {
            if let Some(planned) = self.planned_value(left.resource, name) {
                slot.set(planned.text());
            }
            let Some(field) = left.get(name) else { continue };
            let previous =
                field.acquisition.previous.clone().map_or(default, |text| Some(text).filter(|text| !text.is_empty()));
            if slot.text() == previous {
                self.end_one(left.resource, field);
                continue;
            }
            let old = Value::of(slot.text());
            doubt = worst([doubt, self.doubt_about(left.resource, field, &old)]);
            slot.set(previous.as_deref());
            differences.push(Difference { field: field.path.clone(), old, new: Value::of(previous), drifted: false });
        }
        PutBack { settings, differences, doubt }
    }

    fn restore<S>(
        &mut self,
        resource: &ResourceId,
        back: PutBack<S>,
        write: impl FnOnce(S) -> Write,
    ) -> Option<&mut Change> {
        self.remove(resource, back.differences, write(back.settings), back.doubt)
    }
}
