//! The backup schedule. A write replaces all of it, destinations included.

use crate::model::names::ResourceId;
use std::collections::BTreeMap;

use super::application::Subject;
use super::calendar::names_a_zone;
use crate::documents::manifest::Application;
use crate::documents::yaml::Int;
use crate::plan::Write;
use crate::plan::change::Value;
use crate::plan::facts::BackupSchedule;
use crate::plan::planner::Planner;

/// By application, as last seen. The server does not list a schedule whose timer is disabled, though it keeps its
/// destinations: healing that from the defaults would wipe them.
pub type Schedules = BTreeMap<ResourceId, BackupSchedule>;

impl Planner<'_> {
    /// The list is the slowest of all reads, so it is asked for before the application is known to need it.
    pub fn foresee_backups(&mut self, wanted: &Application) {
        if let Some(backups) = &wanted.backups {
            self.facts.backups(&wanted.site());
            self.facts.calendar(&wanted.site(), &backups.schedule);
        }
    }

    pub fn backups(&mut self, subject: &Subject) {
        let Subject { site, resource, .. } = subject;
        let Some(wanted) = &subject.wanted.backups else {
            // One that git names again later is a new one.
            return self.plan.schedules.extend(self.options.schedules.get(resource).map(|_| (resource.clone(), None)));
        };
        let schedules = self.need(site, |facts| facts.backups(site));
        let (Some(normal), Some(schedules)) = (self.normal_calendar(resource, &wanted.schedule), schedules) else {
            return;
        };
        let found = schedules.get(&*subject.wanted.domain);
        let fresh = BackupSchedule::fresh();
        let mut schedule = found.or(self.options.schedules.get(resource)).unwrap_or(&fresh).clone();
        if let Some(found) = found {
            let settings = |schedule: &BackupSchedule| {
                (schedule.retention_count, schedule.retention_days, schedule.include_databases)
            };
            let is_plain = settings(found) == settings(&fresh) && found.timezone.is_none() && found.kept.is_blank();
            self.plan.schedules.insert(resource.clone(), (!is_plain).then(|| found.clone()));
        }

        let mut comparison = subject.compare();
        let zoned = schedule.timezone.as_ref().map(|zone| format!("{} {zone}", schedule.calendar));
        let fulfilled = found.is_some() && (schedule.calendar == normal || zoned.as_deref() == Some(normal));
        let old = Value::of(found.map(|found| &found.calendar));
        if self.manage(&mut comparison, "backups.schedule", old, Value::shown(&wanted.schedule), fulfilled) {
            schedule.calendar = wanted.schedule.to_string();
            schedule.timezone.take_if(|_| names_a_zone(normal));
        } else if found.is_none() {
            self.skipped_fields = true;
            return;
        }
        comparison.is_new |= found.is_none();
        self.overlay(
            &mut comparison,
            "backups.retention_count",
            &mut schedule.retention_count,
            wanted.retention_count.wanted(Int::get),
        );
        self.overlay(
            &mut comparison,
            "backups.retention_days",
            &mut schedule.retention_days,
            wanted.retention_days.wanted(Int::get),
        );
        self.replace(
            &mut comparison,
            "backups.include_databases",
            &mut schedule.include_databases,
            wanted.include_databases,
        );
        match found {
            None => comparison.forget_defaults(),
            // Were "no limit" put back as the default, backups would be deleted.
            Some(_) => {
                let unlimited = comparison.differences.iter_mut().filter(|made| made.old == Value::Unset);
                unlimited.for_each(|made| made.old = Value::Cleared);
            }
        }
        self.change(comparison, Write::Backups(schedule), subject.after_creation());
    }
}
