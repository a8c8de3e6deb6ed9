//! What git has stopped naming, and the target still owns: it is removed, put back as it was found, or only noted.
//!
//! Removals are always planned. Where none may be made, each then becomes an `orphaned` note.

mod doubt;
mod entries;
mod jobs;
mod retirement;
mod revival;
mod settings;
mod slots;
mod standby;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use doubt::Doubt;
pub use standby::Switch;

use super::managed::RETIRED;
use super::named::{identity, is_removable};
use super::planner::{Comparison, Planner};
use super::{Change, Desired, Difference, Kind, ManagedField, NoteKind, Provenance, Scope, SourceMark, Value, Write};
use crate::model::names::{ConfigName, FieldPath, ResourceId};

/// What a plan needs to know of its target, and of the others on the server, to take things away.
#[derive(Debug, Clone, Default)]
pub struct Ownership {
    /// Otherwise leftovers are only noted.
    pub removes: bool,
    /// Then whatever someone else changes or retires is theirs.
    pub only_reports: bool,
    pub source: SourceMark,
    pub scope: Option<Scope>,
    /// What the manifest describes, and another target owns.
    pub yielded: BTreeSet<ResourceId>,
    pub neighbours: Vec<Neighbour>,
    /// The whole manifest, where only a part of it is planned.
    pub whole: Option<Arc<Desired>>,
}

/// Another target on the same server.
#[derive(Debug, Clone)]
pub struct Neighbour {
    pub name: ConfigName,
    /// The last that it could read.
    pub manifest: Option<Arc<Desired>>,
    /// Its newest commit may name more: it cannot be fetched or used, or a pin keeps it back.
    pub is_unclear: bool,
    pub scope: Option<Scope>,
}

/// What makes a change a removal.
#[derive(Debug, Clone, PartialEq)]
pub struct Removal {
    /// Why it takes a person.
    pub doubt: Option<Doubt>,
    /// Another change needs the name that it frees, so it runs first.
    pub makes_room: bool,
    /// It is part of going back from a failed version, and so waits for nothing else.
    pub undoes: bool,
}

/// Those of a resource's managed fields that git no longer names.
struct Leftovers<'a> {
    resource: &'a ResourceId,
    fields: Vec<&'a ManagedField>,
}

impl<'a> Leftovers<'a> {
    fn get(&self, path: &str) -> Option<&'a ManagedField> {
        self.fields.iter().copied().find(|field| *field.path == *path)
    }

    /// Each with its key there.
    fn entries(&self, section: &'a str) -> impl Iterator<Item = (&'a str, &'a ManagedField)> {
        self.fields.iter().filter_map(move |field| Some((field.path.key_in(section)?, *field)))
    }

    fn only(&self, keep: impl Fn(&ManagedField) -> bool) -> Self {
        Self { resource: self.resource, fields: self.fields.iter().copied().filter(|field| keep(field)).collect() }
    }

    fn section(&self, section: &str) -> Self {
        self.only(|field| field.path.key_in(section).is_some())
    }
}

impl<'a> Planner<'a> {
    /// After all that the manifest names has been planned.
    pub fn removals(&mut self) {
        if !self.facts.missing.is_empty() {
            return;
        }
        // Cron jobs first: the retirement of their application depends on what becomes of them.
        let mut resources: Vec<_> = self.options.managed.resources().collect();
        resources.sort_by_key(|resource| resource.is_application());
        resources.into_iter().for_each(|resource| self.remove_from(resource));
        self.jobs_left_on();
        self.follow_room_makers();
        if !self.options.ownership.removes {
            self.withhold_removals("`prune` removes it, and `release` keeps it");
        } else if !self.plan.sees_all() || self.plan.has(NoteKind::Blocked) {
            self.withhold_removals("it stays until all of the manifest can be planned");
        }
    }

    fn whole_manifest(&self) -> &'a Desired {
        self.options.ownership.whole.as_deref().unwrap_or(self.desired)
    }

    /// Whether the field is ours to remove, should git not name it.
    pub fn is_to_go(&self, resource: &ResourceId, path: &str) -> bool {
        let field = self.options.managed.get(resource, path).filter(|_| self.options.ownership.removes);
        field.is_some_and(|field| field.provenance() != Provenance::Released)
    }

    fn remove_from(&mut self, resource: &'a ResourceId) {
        let left = self.leftovers(resource);
        if left.fields.is_empty() {
            return;
        }
        let (notes, is_described) = (self.plan.notes.len(), self.whole_manifest().describes(resource));
        self.plan.watched.insert(resource.clone());
        match resource {
            _ if !is_described && identity(resource).is_some_and(|identity| left.get(identity).is_none()) => {
                self.end(&left)
            }
            _ if self.has_lost_node(resource) => self.end(&left),
            _ if !self.reach(resource.site()) => {}
            ResourceId::Application(..) => self.leftovers_of_application(&left, is_described),
            ResourceId::Cron(..) => self.leftovers_of_job(&left),
            ResourceId::Placement(_) => self.leftovers_of_placement(&left),
            ResourceId::Node(_) => self.leftover_labels(&left),
            ResourceId::Project(..) | ResourceId::Environment(..) => {}
        }
        // What is only reported must not make the target's state unknown.
        if !self.options.ownership.removes
            && !self.options.quarantine.kept.contains_key(resource)
            && self.plan.notes.extract_if(notes.., |note| note.kind != NoteKind::Orphaned).count() > 0
        {
            self.note(NoteKind::Orphaned, resource, "what git no longer names of it could not be looked for");
        }
    }

    /// Without those that another target names, or whose ownership has ended.
    fn leftovers(&mut self, resource: &'a ResourceId) -> Leftovers<'a> {
        let (Ownership { scope, yielded, neighbours, .. }, manifest) = (self.options.ownership, self.whole_manifest());
        let theirs = || neighbours.iter().filter_map(|neighbour| Some((&neighbour.name, neighbour.manifest.as_ref()?)));
        let is_described = manifest.describes(resource);
        let all = Leftovers { resource, fields: self.options.managed.of(resource).iter().collect() };
        if yielded.contains(resource) || (!is_described && theirs().any(|(_, theirs)| theirs.describes(resource))) {
            return all.only(|_| false);
        }
        let undo = self.options.quarantine.kept.get(resource);
        let candidates = all.only(|field| undo.is_none_or(|undo| undo.get(&field.path) == Some(&true)));
        let unnamed = candidates.only(|field| {
            let path = &field.path;
            let is_named = || self.plan.sightings.has(resource, path) || manifest.names(resource, path);
            if **path == *RETIRED { !is_described } else { is_removable(resource, path) && !is_named() }
        });
        let is_outside = scope.as_ref().is_some_and(|scope| !scope.covers(resource));
        let has_ended = |field: &ManagedField| {
            is_outside || field.provenance() == Provenance::Released || self.is_ignored(resource, &field.path)
        };
        let (ended, mut left) = (unnamed.only(has_ended), unnamed.only(|field| !has_ended(field)));
        self.end(&ended);
        left.fields.retain(|field| match theirs().find(|(_, theirs)| theirs.names(resource, &field.path)) {
            Some((name, _)) if is_described => {
                let message =
                    format_args!("{} is no longer in git, and stays because the target {name} names it", field.path);
                self.note(NoteKind::Orphaned, resource, message);
                false
            }
            Some(_) => false,
            None => self.planned_value(resource, &field.path).is_none(),
        });
        left
    }

    /// Whether the server is known not to manage the resource's node any longer.
    fn has_lost_node(&mut self, resource: &ResourceId) -> bool {
        let (node, here) = match resource {
            ResourceId::Node(node) => (Some(node), resource.site()),
            _ => (resource.site().node(), &crate::model::names::Site::HERE),
        };
        node.is_some_and(|node| self.facts.nodes(here).known().is_some_and(|nodes| !nodes.contains_key(&**node)))
    }

    fn leftovers_of_application(&mut self, left: &Leftovers<'a>, is_described: bool) {
        let ResourceId::Application(site, domain) = left.resource else { return };
        let Some(jobs) = self.need(site, |facts| facts.active_jobs(site)) else { return };
        let Some(applications) = self.need(site, |facts| facts.applications(site)) else { return };
        if let Some(job) = jobs.iter().find(|job| job.domain.as_deref() == Some(domain)) {
            return self.note(NoteKind::Busy, left.resource, format_args!("left alone while job {} runs", job.id));
        }
        match applications.get(&**domain) {
            None => self.end(left),
            Some(found) if is_described => {
                self.leftover_entries(left, domain, true);
                self.leftover_settings(left, domain, found);
            }
            Some(found) => self.retirement(left, domain, found),
        }
    }

    /// What an earlier change of this plan gives the field.
    fn planned_value(&self, resource: &ResourceId, path: &str) -> Option<&Value> {
        let earlier = self.plan.changes.iter().filter(|change| change.resource == *resource);
        earlier.flat_map(|change| &change.differences).find(|made| *made.field == *path).map(|made| &made.new)
    }

    fn end(&mut self, left: &Leftovers) {
        left.fields.iter().for_each(|field| self.end_one(left.resource, field));
    }

    fn end_one(&mut self, resource: &ResourceId, field: &ManagedField) {
        self.plan.sightings.ended.push((resource.clone(), field.path.clone()));
    }

    /// `doubt` is what is particular to these fields.
    fn remove(
        &mut self,
        resource: &ResourceId,
        differences: Vec<Difference>,
        write: Write,
        doubt: Option<Doubt>,
    ) -> Option<&mut Change> {
        if self.options.ownership.only_reports && doubt == Some(Doubt::Edited) {
            self.plan.sightings.ended.extend(differences.into_iter().map(|gone| (resource.clone(), gone.field)));
            return None;
        }
        let undoes = self.options.quarantine.kept.contains_key(resource);
        let doubt = match undoes {
            // We wrote it a moment ago, whatever else may be said.
            true => doubt.filter(|doubt| !matches!(doubt, Doubt::Uncompared | Doubt::OtherSource)),
            false => doubt.or_else(|| self.doubt_about_the_manifest(resource)),
        };
        if undoes && doubt.is_some() {
            self.plan.irreversible.extend(differences.into_iter().map(|stays| (resource.clone(), stays.field)));
            return None;
        }
        let removal = Removal { doubt, makes_room: false, undoes };
        let change = self.change(Comparison { differences, ..Comparison::of(resource, false) }, write, Vec::new())?;
        change.removal = Some(removal);
        Some(change)
    }

    /// Whatever takes over a name comes after the removal that frees it.
    fn follow_room_makers(&mut self) {
        let makers = self.plan.changes.iter().filter(|change| change.makes_room());
        let freed: Vec<_> =
            makers.flat_map(|maker| maker.differences.iter().map(|gone| (gone.field.clone(), maker.step()))).collect();
        for (name, step) in freed {
            let takes_it = |change: &Change| match change.kind() {
                Kind::AppCreate => name == FieldPath::entry("domains", change.resource.name()),
                _ => change.removal.is_none() && change.differences.iter().any(|made| made.field == name),
            };
            self.plan
                .changes
                .iter_mut()
                .filter(|change| takes_it(change))
                .for_each(|change| change.after.push(step.clone()));
        }
    }

    /// Leaves a note in place of each, and drops what needed one of them.
    fn withhold_removals(&mut self, outlook: &str) {
        let mut dropped = Vec::new();
        self.plan.changes.sort_by_key(Change::turn);
        for change in std::mem::take(&mut self.plan.changes) {
            if change.prunes() {
                self.orphan(&change, outlook);
            } else if !dropped.iter().any(|step| change.comes_after(step)) {
                self.plan.changes.push(change);
                continue;
            }
            dropped.push(change.step());
        }
    }

    fn orphan(&mut self, Change { resource, differences, write, .. }: &Change, outlook: &str) {
        for Difference { field, .. } in differences {
            let is_whole = write.kind() == Kind::AppRetire || identity(resource) == Some(field);
            let what = if is_whole { String::new() } else { format!("{field} ") };
            self.note(NoteKind::Orphaned, resource, format_args!("{what}is no longer in git: {outlook}"));
        }
    }
}

/// Of a field that is taken away.
fn gone(field: &ManagedField, old: Value) -> Vec<Difference> {
    vec![Difference { field: field.path.clone(), old, new: Value::Unset, drifted: false }]
}
