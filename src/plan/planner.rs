//! What the files for each kind of resource share: looking facts up, comparing fields, and taking notes.

use std::fmt::Display;

use super::change::{Difference, Value};
use super::observation::{Lookup, Reading};
use super::{
    About, Change, Desired, Draft, FieldFingerprint, Kind, Note, NoteKind, Observation, Options, Plan, StepId, Write,
};
use crate::model::names::{ResourceId, Site};
use crate::model::secret::Scrubber;

pub struct Planner<'a> {
    pub desired: &'a Desired,
    pub options: Options<'a>,
    pub facts: Lookup<'a>,
    pub plan: Plan,
    /// Some of the manifest's fields were not looked at, so what was settled of them must not be forgotten.
    pub skipped_fields: bool,
    /// The manifest puts something on a node that the server does not manage.
    pub lacks_a_node: bool,
}

/// Compares the fields of one change. A field that is to stay keeps the server's value.
pub struct Comparison<'a> {
    pub resource: &'a ResourceId,
    /// What is about to be created has no drift to leave alone and no other owner.
    pub is_new: bool,
    pub differences: Vec<Difference>,
    /// The steps that make its new values known.
    pub awaits: Vec<StepId>,
}

impl<'a> Comparison<'a> {
    pub fn of(resource: &'a ResourceId, is_new: bool) -> Self {
        Self { resource, is_new, differences: Vec::new(), awaits: Vec::new() }
    }

    /// The defaults that a new thing starts from are nothing that it ever had.
    pub fn forget_defaults(&mut self) {
        self.differences.iter_mut().for_each(|difference| difference.old = Value::Unset);
    }
}

impl<'a> Planner<'a> {
    pub fn new(desired: &'a Desired, observation: &'a Observation, options: Options<'a>) -> Self {
        let mut planner = Self {
            desired,
            options,
            facts: observation.lookup(),
            plan: Plan::default(),
            skipped_fields: false,
            lacks_a_node: false,
        };
        for warning in &desired.warnings {
            let origin = &warning.origin;
            planner.note(
                NoteKind::Warning,
                format!("{}:{}: {}", origin.file, origin.line, origin.path),
                &warning.message,
            );
        }
        planner
    }

    pub fn finish(mut self) -> Draft {
        let mut changes = std::mem::take(&mut self.plan.changes);
        changes.sort_by_key(Change::turn);
        changes.iter_mut().for_each(|change| self.assess(change));
        let Self { mut plan, facts, skipped_fields, .. } = self;
        plan.changes = changes;
        plan.notes.sort_by_cached_key(|note| (note.kind, note.about.to_string(), note.message.clone()));
        plan.notes.dedup();
        let doubts = [NoteKind::Unread, NoteKind::Busy, NoteKind::Blocked, NoteKind::Unverified];
        plan.sightings.is_whole = !skipped_fields && !doubts.into_iter().any(|kind| plan.has(kind));
        Draft {
            outcome: if facts.missing.is_empty() { Ok(plan) } else { Err(facts.missing) },
            consulted: facts.consulted,
        }
    }

    pub fn note(&mut self, kind: NoteKind, about: impl Into<About>, message: impl Display) {
        self.plan.notes.push(Note { kind, about: about.into(), message: plain(message) });
    }

    pub fn block(&mut self, resource: &ResourceId, message: impl Display) {
        self.note(NoteKind::Blocked, resource, message);
    }

    /// A fact without which `about` cannot be planned.
    pub fn need<T>(
        &mut self,
        about: impl Into<About>,
        look: impl FnOnce(&mut Lookup<'a>) -> Reading<'a, T>,
    ) -> Option<&'a T> {
        let reading = look(&mut self.facts);
        if let Reading::Unread(unread) = reading {
            self.plan.lacks_a_right |= unread.forbidden;
            self.note(NoteKind::Unread, about, &unread.reason);
        }
        reading.known()
    }

    /// A fact that only foresees a refusal. Without the right to read it, the plan is still true.
    pub fn consult<T>(
        &mut self,
        about: impl Into<About>,
        look: impl FnOnce(&mut Lookup<'a>) -> Reading<'a, T>,
    ) -> Option<&'a T> {
        match look(&mut self.facts) {
            Reading::Unread(unread) if unread.forbidden => None,
            reading => self.need(about, |_| reading),
        }
    }

    /// Whether the site can be planned at all.
    pub fn reach(&mut self, site: &Site) -> bool {
        site.node().is_none_or(|node| self.managed_node(node).is_some())
            && self.need(site, |facts| facts.permissions(site)).is_some()
    }

    /// Whether what a list lacks is known not to exist. A token that is bound to a team sees only a part.
    pub fn absence_is_certain(&mut self, site: &Site, about: impl Into<About>, otherwise: impl Display) -> bool {
        let sees_all = self.need(site, |facts| facts.sees_all(site));
        if sees_all == Some(&false) {
            self.note(NoteKind::Unread, about, otherwise);
        }
        sees_all == Some(&true)
    }

    pub fn is_ignored(&self, resource: &ResourceId, field: &str) -> bool {
        self.options.ignore.iter().any(|rule| rule.covers(resource, field))
    }

    pub fn was_settled(&self, resource: &ResourceId, field: &str, value: &Value) -> bool {
        self.options.managed.sight(self.options.key, resource, field, value).was_fulfilled
    }

    /// Records that the manifest asks for `new` in `field`, and says whether the field is to be changed.
    pub fn manage(
        &mut self,
        comparison: &mut Comparison,
        field: &str,
        old: Value,
        new: Value,
        fulfilled: bool,
    ) -> bool {
        let (resource, key) = (comparison.resource, self.options.key);
        let mut sighting = self.options.managed.sight(key, resource, field, &new);
        let (drifted, is_ignored) = (sighting.was_fulfilled, self.is_ignored(resource, field));
        (sighting.is_new, sighting.is_ignored) = (comparison.is_new, is_ignored);
        sighting.fulfilled_as = fulfilled.then(|| match &old {
            Value::Shown(_) | Value::Hidden(Some(_)) if old != new => FieldFingerprint::of(key, resource, field, &old),
            _ => sighting.fingerprint,
        });
        if !self.options.ownership.yielded.contains(resource) {
            self.plan.sightings.add(resource, sighting);
        }
        let left_alone = is_ignored || (drifted && !self.options.heal);
        if fulfilled || (left_alone && !comparison.is_new) {
            return false;
        }
        comparison.differences.push(Difference { field: field.into(), old, new, drifted });
        true
    }

    /// Lays `wanted` over `value`, unless it is omitted or to be left alone.
    pub fn overlay<T: PartialEq + Display>(
        &mut self,
        comparison: &mut Comparison,
        field: &str,
        value: &mut Option<T>,
        wanted: Option<Option<T>>,
    ) {
        if let Some(wanted) = wanted
            && self.manage(comparison, field, Value::of(value.as_ref()), Value::of(wanted.as_ref()), *value == wanted)
        {
            *value = wanted;
        }
    }

    /// As [`Self::overlay`], for a field that always has a value.
    pub fn replace<T: PartialEq + Display>(
        &mut self,
        comparison: &mut Comparison,
        field: &str,
        value: &mut T,
        wanted: Option<T>,
    ) {
        if let Some(wanted) = wanted
            && self.manage(comparison, field, Value::shown(&*value), Value::shown(&wanted), *value == wanted)
        {
            *value = wanted;
        }
    }

    /// Plans the write, if the comparison found a difference.
    pub fn change(&mut self, comparison: Comparison, write: Write, after: Vec<StepId>) -> Option<&mut Change> {
        if comparison.differences.is_empty() {
            return None;
        }
        let Comparison { resource, differences, awaits, .. } = comparison;
        let after = [after, awaits].concat();
        let applications =
            vec![matches!(resource, ResourceId::Application(..) | ResourceId::Placement(_)).then(|| resource.name())];
        let change = Change {
            resource: resource.clone(),
            applications,
            write,
            differences,
            after,
            unverified: false,
            lacks: Vec::new(),
            freeze: None,
            removal: None,
        };
        self.plan.changes.push(change);
        self.plan.changes.last_mut()
    }

    pub fn is_planned(&self, kind: Kind, resource: &ResourceId) -> bool {
        self.plan.changes.iter().any(|change| change.kind() == kind && change.resource == *resource)
    }
}

/// Text that may come from the server, on one line and safe to print.
pub fn plain(text: impl Display) -> String {
    Scrubber::default().scrub(&text.to_string()).trim_end().replace('\n', " ")
}
