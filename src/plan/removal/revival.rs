//! A retired application that git names again gets back what its retirement switched off.

use super::Switch;
use super::standby::{ALL_JOBS, AT_BOOT, REPLICAS, RUNNING, Standby, ZERO_DOWNTIME};
use crate::model::names::{CronName, Site};
use crate::plan::Write;
use crate::plan::facts::{Application, CronJob};
use crate::plan::managed::RETIRED;
use crate::plan::planner::{Comparison, Planner};
use crate::plan::resources::application::Subject;

impl Planner<'_> {
    pub fn revival(&mut self, subject: &Subject, found: &Application) {
        let Subject { wanted, site, resource, .. } = subject;
        let mark = self.options.managed.get(resource, RETIRED);
        if mark.is_none() && !found.is_off() {
            return;
        }
        let Some(pause) = self.need(resource, |facts| facts.pause(site, &wanted.domain)) else { return };
        let Some(record) = pause.as_deref().and_then(Standby::parse) else {
            return mark.into_iter().for_each(|mark| self.end_one(resource, mark));
        };
        let mut after = Vec::new();
        for (switch, copies) in self.switches_back(subject, found, &record).unwrap_or_default() {
            let comparison = Comparison { differences: vec![switch.difference(copies)], ..subject.compare() };
            after = Vec::from_iter(self.change(comparison, Write::Revive(switch), after).map(|change| change.step()));
        }
    }

    /// In their order, each with the number of copies that there are now. The record goes last.
    fn switches_back(
        &mut self,
        subject: &Subject,
        found: &Application,
        record: &Standby,
    ) -> Option<Vec<(Switch, u32)>> {
        let (site, resource, domain) = (&subject.site, &subject.resource, &subject.wanted.domain);
        let unit = found.unit.clone().filter(|_| record.has(AT_BOOT) && !found.starts_at_boot);
        let mut switches = Vec::from_iter(unit.map(|unit| (Switch::AtBoot(unit, true), 0)));
        switches.extend((record.has(RUNNING) && found.is_off()).then_some((Switch::Running(true), 0)));
        if let Some(&wanted) = record.parts.get(REPLICAS) {
            let copies = *self.need(resource, |facts| facts.replicas(site, domain))?;
            switches.extend((copies < wanted).then_some((Switch::Replicas(wanted), copies)));
        }
        switches.extend((record.has(ZERO_DOWNTIME) && !found.is_blue_green).then_some((Switch::ZeroDowntime(true), 0)));
        for (name, wanted) in
            record.parts.iter().filter_map(|(field, copies)| Some((field.strip_prefix("processes.")?, *copies)))
        {
            let is_off = self.need(resource, |facts| facts.processes(site, domain))?.get(name) == Some(&0);
            switches.extend(is_off.then(|| (Switch::Process(name.into(), wanted), 0)));
        }
        if record.parts.keys().any(|field| field.starts_with("cron.")) {
            let jobs = self.need(site, |facts| facts.cron_jobs(site))?.iter();
            let off = jobs.filter(|(_, job)| job.app.as_deref() == Some(domain) && !job.enabled);
            let off = off.filter_map(|(name, _)| name.parse().ok()).filter(|name| !self.is_kept_off(subject, name));
            let on = off
                .map(|name| Switch::Job(name, true))
                .filter(|switch| record.has(ALL_JOBS) || record.has(&switch.field()));
            switches.extend(on.map(|switch| (switch, 0)));
        }
        switches.push((record.earlier_pause.clone().map_or(Switch::Resume, Switch::Pause), 0));
        Some(switches)
    }

    fn is_kept_off(&self, subject: &Subject, name: &CronName) -> bool {
        let jobs = self
            .desired
            .manifest
            .cron
            .iter()
            .filter(|job| job.site() == subject.site)
            .map(|job| (&job.name, job.enabled));
        let tasks = self.declaration_of(subject).into_iter().flat_map(|declared| declared.tasks());
        jobs.chain(tasks.map(|task| (&task.name, task.enabled))).any(|named| named == (name, Some(false)))
    }

    /// The job as it will be once its application is back.
    pub fn as_revived(&self, site: &Site, name: &CronName, found: &CronJob) -> CronJob {
        let is_revived = || {
            let write = Write::Revive(Switch::Job(name.clone(), true));
            self.plan.changes.iter().any(|change| change.write == write && change.resource.site() == site)
        };
        CronJob { enabled: found.enabled || is_revived(), ..found.clone() }
    }
}
