//! Leftovers among settings that the server replaces together. Each write builds on the plan's earlier ones.

use std::collections::BTreeMap;

use super::doubt::worst;
use super::slots::Settings;
use super::{Doubt, Leftovers, gone};
use crate::model::names::{Domain, ResourceId};
use crate::plan::facts::{Application, BackupSchedule, HealthGate, Limits, Placement};
use crate::plan::planner::Planner;
use crate::plan::{Change, Difference, ManagedField, NoteKind, Provenance, Value, Write};

/// Settings with their leftovers put back.
pub(super) struct PutBack<S> {
    pub settings: S,
    differences: Vec<Difference>,
    doubt: Option<Doubt>,
}

/// What is to become of something that git no longer names at all.
pub(super) enum Fate<'a, S> {
    /// With the field that stands for it, and the doubt about its origin.
    Deleted(&'a ManagedField, Option<Doubt>),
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
            Fate::PutBack(back) => {
                let is_dropped = |name: &str| back.differences.iter().any(|gone| *gone.field == *name);
                let lowers = |name, old: Option<u32>, new: Option<u32>| {
                    is_dropped(name) && new.is_some_and(|new| old.is_none_or(|old| new < old))
                };
                let keeps_fewer =
                    lowers("backups.retention_count", found.retention_count, back.settings.retention_count)
                        || lowers("backups.retention_days", found.retention_days, back.settings.retention_days);
                let doubt = worst([back.doubt.clone(), keeps_fewer.then_some(Doubt::FewerBackups)]);
                self.restore(resource, PutBack { doubt, ..back }, Write::Backups);
            }
            Fate::Deleted(identity, doubt) => {
                let additions = (found.timezone.is_some() || !found.kept.is_blank()).then_some(Doubt::Edited);
                let doubt = doubt
                    .or(additions)
                    .or_else(|| self.doubt_about_edits(resource, "", found, &BackupSchedule::fresh()));
                self.remove(resource, gone(identity, Value::shown(&found.calendar)), Write::RemoveBackups, doubt);
            }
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
            Fate::Deleted(identity, doubt) => {
                let doubt = doubt.or_else(|| self.doubt_about_edits(resource, "", found, &Placement::fresh()));
                self.remove(resource, gone(identity, Value::shown(resource.name())), Write::RemovePlacement, doubt);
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
    pub(super) fn fate<S: Settings>(
        &mut self,
        left: &Leftovers<'a>,
        identity: Option<&'a ManagedField>,
        found: &S,
        fresh: &S,
    ) -> Fate<'a, S> {
        let Some(identity) = identity else { return Fate::PutBack(self.put_back(left, found, fresh)) };
        let written = left.only(|field| matches!(field.provenance(), Provenance::Created | Provenance::Changed));
        let overwritten = written
            .fields
            .iter()
            .filter_map(|field| self.doubt_about_origin(field))
            .find(|doubt| *doubt == Doubt::Overwritten);
        if identity.provenance() == Provenance::Created || written.fields.is_empty() || overwritten.is_some() {
            return Fate::Deleted(identity, worst([overwritten, self.doubt_about_origin(identity)]));
        }
        let back = self.put_back(&written, found, fresh);
        if back.differences.is_empty() {
            self.end(left);
        }
        Fate::PutBack(back)
    }

    /// Of something that is to be deleted whole: a setting that git never named counts too.
    pub(super) fn doubt_about_edits<S: Settings>(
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

    pub(super) fn restore<S>(
        &mut self,
        resource: &ResourceId,
        back: PutBack<S>,
        write: impl FnOnce(S) -> Write,
    ) -> Option<&mut Change> {
        self.remove(resource, back.differences, write(back.settings), back.doubt)
    }
}
