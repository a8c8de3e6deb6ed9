//! An application that git no longer names is switched off so that it stays off. Nothing of it is deleted.

use super::doubt::worst;
use super::standby::{ALL_JOBS, RUNNING, Standby};
use super::{Doubt, Leftovers, Switch};
use crate::model::names::{CronName, Domain, ResourceId};
use crate::plan::facts::Application;
use crate::plan::managed::RETIRED;
use crate::plan::planner::{Comparison, Planner};
use crate::plan::{NoteKind, RunState, StepId, Value, Write};

const BY_HAND: &str = "`destroy` deletes it, and `release` keeps it";

/// What is still on, each with its number of copies.
type Switches = Vec<(Switch, u32)>;

impl<'a> Planner<'a> {
    pub(super) fn retirement(&mut self, left: &Leftovers<'a>, domain: &Domain, found: &Application) {
        let (resource, ownership) = (left.resource, self.options.ownership);
        let was_retired = left.get(RETIRED).is_some_and(|mark| mark.left_as.is_some());
        if ownership.only_reports && found.is_stopped() && left.get(RETIRED).is_none() {
            return self.end(left);
        }
        self.plan.unnamed.insert(resource.clone());
        if was_retired && found.is_off() && !found.starts_at_boot {
            return self.plan.retired.push(resource.clone());
        }
        // A monorepo has units that the server does not tell of.
        if found.is_static() || found.r#type == "monorepo" {
            return self
                .stays(resource, &format!("an application of the type {} cannot be retired: {BY_HAND}", found.r#type));
        }
        if !ownership.removes {
            return self.stays(resource, "`prune` retires it, and `release` keeps it");
        }
        let Some(switches) = self.switches(resource, domain, found) else { return };
        if !switches.is_empty() {
            let edit = if was_retired { Some(Doubt::Edited) } else { self.doubt_about_parts(left, domain, found) };
            let doubt = worst([edit, left.get("domain").and_then(|field| self.doubt_about_origin(field))]);
            self.switch_off(resource, switches, doubt);
        } else if found.starts_at_boot {
            let why = "it is stopped, but would start with the server, which can change that only while it answers";
            self.stays(resource, &format!("{why}, and for a token that sees all teams: {BY_HAND}"));
        } else {
            self.manage(&mut Comparison::of(resource, false), RETIRED, Value::Unset, Value::shown(true), true);
            self.plan.retired.push(resource.clone());
        }
    }

    fn stays(&mut self, resource: &ResourceId, outlook: &str) {
        self.note(NoteKind::Orphaned, resource, format_args!("is no longer in git: {outlook}"));
    }

    /// In their order, the record first.
    fn switches(&mut self, resource: &ResourceId, domain: &Domain, found: &Application) -> Option<Switches> {
        let site = resource.site();
        let pause = self.need(resource, |facts| facts.pause(site, domain));
        let processes = self.need(resource, |facts| facts.processes(site, domain));
        let replicas =
            if found.is_blue_green { Some(&1) } else { self.need(resource, |facts| facts.replicas(site, domain)) };
        let (jobs, can_stay_off) = (self.own_jobs(resource, domain), self.can_stay_off(resource, domain, found));
        let (pause, processes, &replicas, jobs, can_stay_off) = (pause?, processes?, replicas?, jobs?, can_stay_off?);
        let recorded = pause.as_deref().and_then(Standby::parse);

        let jobs_on = jobs.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| (Switch::Job(name.clone(), false), 1));
        let workers = processes.iter().filter(|(_, copies)| **copies > 0);
        let unit = found.unit.clone().filter(|_| can_stay_off && found.starts_at_boot);
        let mut switches: Switches = jobs_on.collect();
        switches.extend(workers.map(|(name, copies)| (Switch::Process(name.clone(), 0), *copies)));
        switches.extend((found.is_blue_green && can_stay_off).then_some((Switch::ZeroDowntime(false), 1)));
        switches.extend((replicas > 1).then_some((Switch::Replicas(1), replicas)));
        switches.extend((!found.is_off()).then_some((Switch::Running(false), 1)));
        switches.extend(unit.map(|unit| (Switch::AtBoot(unit, false), 1)));

        let mut record =
            recorded.clone().unwrap_or_else(|| Standby { earlier_pause: pause.clone(), ..Standby::default() });
        let has_all_jobs = record.has(ALL_JOBS);
        for (switch, copies) in
            switches.iter().filter(|(switch, _)| !has_all_jobs || !matches!(switch, Switch::Job(..)))
        {
            record.parts.entry(switch.field()).or_insert(*copies);
        }
        record.parts.extend((found.status == RunState::Failed).then(|| (RUNNING.into(), 1)));
        if record.reason().is_none() && jobs.iter().all(|(_, is_on)| *is_on) {
            record.parts.retain(|field, _| !field.starts_with("cron."));
            record.parts.insert(ALL_JOBS.into(), 1);
        }
        let Some(reason) = record.reason() else {
            self.stays(resource, &format!("it has too many cron jobs and processes to record which are on: {BY_HAND}"));
            return None;
        };
        if pause.as_ref() != Some(&reason) {
            switches.insert(0, (Switch::Pause(reason), 1));
        }
        Some(switches)
    }

    /// Each with whether it is on. Those that are about to be removed, or that git keeps on, are not among them.
    fn own_jobs(&mut self, application: &ResourceId, domain: &Domain) -> Option<Vec<(CronName, bool)>> {
        let site = application.site();
        if !*self.need(site, |facts| facts.sees_all(site))? {
            return Some(Vec::new());
        }
        let neighbours = self.options.ownership.neighbours.iter().filter_map(|neighbour| neighbour.manifest.as_deref());
        let named = neighbours.chain([self.whole_manifest()]).flat_map(|desired| desired.manifest.cron.iter());
        let kept_on: Vec<_> =
            named.filter(|job| job.enabled == Some(true) && job.site() == *site).map(|job| &job.name).collect();
        let own = self
            .need(site, |facts| facts.cron_jobs(site))?
            .iter()
            .filter(|(_, job)| job.app.as_deref() == Some(domain));
        let is_removed = |name: &CronName| {
            self.plan
                .changes
                .iter()
                .any(|change| change.resource.site() == site && change.write == Write::RemoveCron(name.clone()))
        };
        let own = own.filter_map(|(name, job)| Some((name.parse().ok()?, job.enabled)));
        Some(own.filter(|(name, _)| !kept_on.contains(&name) && !is_removed(name)).collect())
    }

    /// The server cannot keep the units of blue/green deployment from starting at boot. Leaving that mode starts the
    /// application, and succeeds only if it answers.
    fn can_stay_off(&mut self, resource: &ResourceId, domain: &Domain, found: &Application) -> Option<bool> {
        let site = resource.site();
        let sees_all = *self.need(site, |facts| facts.sees_all(site))?;
        if !sees_all || !found.is_blue_green {
            return Some(sees_all);
        }
        Some(
            found.status == RunState::Running
                && self.need(resource, |facts| facts.vitals(site, domain))?.complaint.is_none(),
        )
    }

    /// Whether someone has edited anything that git gave the application. It all stays, so the removals are dropped.
    fn doubt_about_parts(&mut self, left: &Leftovers<'a>, domain: &Domain, found: &Application) -> Option<Doubt> {
        if left.get(RETIRED).is_some() {
            return None;
        }
        let (changes, ended) = (self.plan.changes.len(), self.plan.sightings.ended.len());
        self.leftover_entries(left, domain, false);
        self.leftover_settings(left, domain, found);
        self.plan.sightings.ended.truncate(ended);
        self.plan
            .changes
            .drain(changes..)
            .filter_map(|change| change.removal?.doubt)
            .find(|doubt| *doubt == Doubt::Edited)
    }

    /// Each step needs the one before, and the first needs the removal of the application's cron jobs.
    fn switch_off(&mut self, resource: &ResourceId, switches: Switches, doubt: Option<Doubt>) {
        let own = [Some(resource.name())];
        let jobs = self
            .plan
            .changes
            .iter()
            .filter(|change| matches!(&change.resource, ResourceId::Cron(site, _) if site == resource.site()));
        let mut after: Vec<StepId> =
            jobs.filter(|change| change.removes() && change.applications == own).map(|change| change.step()).collect();
        for (switch, copies) in switches {
            if let Some(change) =
                self.remove(resource, vec![switch.difference(copies)], Write::Retire(switch), doubt.clone())
            {
                change.after = std::mem::replace(&mut after, vec![change.step()]);
            }
        }
    }
}
