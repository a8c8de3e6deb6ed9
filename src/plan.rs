//! From a manifest and an observation to the changes that would make them equal.
//!
//! The planner also decides what is read: where the observation lacks a fact, it asks for it instead of guessing.

mod activation;
pub mod capture;
mod change;
pub mod counterparts;
pub mod export;
pub mod facts;
mod health;
mod ignore;
mod invalidation;
mod kind;
mod liveness;
mod managed;
mod named;
mod note;
mod observation;
mod outages;
mod outputs;
mod packing;
mod planner;
pub mod preview;
mod quarantine;
mod removal;
mod request;
mod resources;
mod rights;
mod rollout;
mod scope;
mod step;
#[cfg(test)]
mod tests;
mod values;
mod version;
mod view;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use activation::{Activation, PendingActivation, PendingActivations, Way};
pub use change::{Change, Difference, Value};
pub use health::{Condition, Health, RunState, Symptom};
pub use ignore::IgnoreRule;
pub use invalidation::Invalidation;
pub use kind::{Kind, Trace};
pub use managed::{
    Acquisition, FieldFingerprint, ManagedField, ManagedFields, Naming, OwnedField, Provenance, Release, Sightings,
    SourceMark,
};
pub use named::is_removable;
pub use note::{About, Note, NoteKind};
pub use observation::{Fact, Lookup, Observation, Query, Reading, Topic, Unread};
pub use outputs::Outputs;
use planner::Planner;
pub use quarantine::Quarantine;
pub use removal::{Doubt, Neighbour, Ownership, Removal, Switch};
pub use request::{Request, RequestKind};
pub use resources::backups::Schedules;
pub use rollout::{Deployment, REVISION, Rollout, Seed};
pub use scope::Scope;
pub use step::{ActivationKind, Operation, StepId};
pub use values::{FieldValues, Screen, Shown, Values};
pub use version::{Earlier, Version};
pub use view::{ChangeView, FieldView, PlanView};
pub use write::{Files, NewApplication, NewDatabase, Write};

use crate::documents::compose::{Composed, Digests, FieldDigests};
use crate::documents::declaration::Declaration;
use crate::documents::manifest::{self, Application, Manifest};
use crate::documents::yaml::Located;
use crate::model::diagnostic::Diagnostic;
use crate::model::names::{CommitId, FieldPath, ResourceId, Site};
use crate::model::secret::{HashKey, Scrubber};

/// A valid manifest with its secrets resolved.
#[derive(Debug, Clone, PartialEq)]
pub struct Desired {
    pub manifest: Manifest,
    /// By their paths as the manifest has them.
    pub declarations: BTreeMap<String, Declaration>,
    pub digests: Digests,
    pub fields: FieldDigests,
    /// Of all that it says, but for the values of its secrets.
    pub digest: u64,
    pub values: manifest::Values,
    pub warnings: Vec<Diagnostic>,
    /// In order: the resources that two targets could describe differently, the tasks of declarations included.
    pub claims: Arc<[ResourceId]>,
}

impl Desired {
    pub fn new(values: manifest::Values, composed: Composed) -> Self {
        let Composed { manifest, declarations, digests, fields, digest, warnings, .. } = composed;
        let desired =
            Self { manifest, declarations, digests, fields, digest, values, warnings, claims: Arc::default() };
        Self { claims: desired.named(), ..desired }
    }

    pub fn declaration_of(&self, application: &Application) -> Option<&Declaration> {
        self.declarations.get(&*application.declaration.as_ref()?.value)
    }

    fn named(&self) -> Arc<[ResourceId]> {
        let tasks = self.manifest.applications.iter().flat_map(|application| {
            let tasks = self.declaration_of(application).into_iter().flat_map(Declaration::tasks);
            tasks.map(|task| ResourceId::Cron(application.site(), task.name.clone()))
        });
        BTreeSet::from_iter(self.manifest.claims().chain(tasks)).into_iter().collect()
    }

    /// Hides all that the manifest and its declarations could make the server quote.
    pub fn scrubber(&self) -> Scrubber {
        let mut scrubber = self.values.scrubber(&self.manifest);
        self.declarations.values().flat_map(Declaration::hidden).for_each(|text| scrubber.hide(text));
        scrubber
    }
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Makes the fingerprints in [`ManagedFields`].
    pub key: &'a HashKey,
    /// Also asks each application whether what is saved is live.
    pub live: bool,
    /// Plans the secrets that cannot be compared, instead of only noting them.
    pub plan_unverified: bool,
    pub restart: bool,
    pub deploy: bool,
    /// Otherwise another `revision` than the live one is planned, and held.
    pub ships_revisions: bool,
    /// Whether an application must be up for its restart to count as done.
    pub awaits_answers: bool,
    /// Removes the names and tasks that a declaration leaves out.
    pub prune: bool,
    /// For a stranger's manifest: no command is compared, and the server is asked to inspect or try nothing.
    pub untrusted: bool,
    pub ignore: &'a [Located<IgnoreRule>],
    pub managed: &'a ManagedFields,
    pub ownership: &'a Ownership,
    pub quarantine: &'a Quarantine,
    /// Whether a field is written again after the server moved away from it.
    pub heal: bool,
    pub pending: &'a PendingActivations,
    pub schedules: &'a Schedules,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    /// In the order in which they run.
    pub changes: Vec<Change>,
    pub notes: Vec<Note>,
    /// Of the applications that exist and could be looked at.
    pub conditions: BTreeMap<ResourceId, Condition>,
    /// Restarts and deployments that are due for earlier writes.
    pub activations: Vec<Activation>,
    /// Resources whose pending activations need nothing more.
    pub activated: Vec<ResourceId>,
    pub sightings: Sightings,
    /// The resources with something that git no longer names.
    pub watched: BTreeSet<ResourceId>,
    /// The applications that git no longer names, and that are still on the server.
    pub unnamed: BTreeSet<ResourceId>,
    /// Those of them that are switched off for good.
    pub retired: Vec<ResourceId>,
    /// What a failed version wrote, and going back leaves as it is.
    pub irreversible: BTreeSet<(ResourceId, FieldPath)>,
    /// Something is unread because the token may not read it.
    pub lacks_a_right: bool,
    /// The backup schedules that are worth remembering now, and as `None` those that are no longer.
    pub schedules: BTreeMap<ResourceId, Option<facts::BackupSchedule>>,
}

pub struct Draft {
    /// The plan, or what must be read before there can be one.
    pub outcome: Result<Plan, BTreeSet<Query>>,
    /// Every fact that the planner looked for.
    pub consulted: BTreeSet<Query>,
}

pub fn draft(desired: &Desired, observation: &Observation, options: Options) -> Draft {
    let mut planner = Planner::new(desired, observation, options);
    let manifest = &desired.manifest;
    manifest.servers.iter().for_each(|server| planner.server(server));
    manifest.projects.iter().for_each(|project| planner.project(project));
    manifest.applications.iter().for_each(|application| planner.application(application));
    manifest.cron.iter().for_each(|job| planner.cron_job(job));
    manifest.placements.iter().for_each(|placement| planner.placement(placement));
    planner.quarantines();
    planner.removals();
    planner.trial_builds();
    planner.unmanaged_applications();
    planner.unmanaged_cron_jobs();
    planner.activations();
    if options.live {
        // Its expiry is part of how things stand.
        planner.facts.token(&Site::HERE);
    }
    planner.finish()
}

/// The `outputs` of the applications as the server has them now, or what must be read first.
pub fn outputs(
    desired: &Desired,
    observation: &Observation,
    options: Options,
    commit: Option<&CommitId>,
) -> Result<Outputs, BTreeSet<Query>> {
    let mut planner = Planner::new(desired, observation, options);
    let outputs = planner.outputs(commit);
    planner.finish().outcome.map(|_| outputs)
}

/// The freeze that holds a resource now, or what must be read first.
pub fn freeze_on(
    desired: &Desired,
    observation: &Observation,
    options: Options,
    resource: &ResourceId,
) -> Result<Option<facts::Freeze>, BTreeSet<Query>> {
    let mut planner = Planner::new(desired, observation, options);
    let freeze = planner.freeze_on(resource);
    planner.finish().outcome.map(|_| freeze)
}

/// What a person has asked for or why it cannot be, or what must be read first.
pub fn requested(
    desired: &Desired,
    observation: &Observation,
    options: Options,
    request: &Request,
) -> Result<Result<Activation, String>, BTreeSet<Query>> {
    let mut planner = Planner::new(desired, observation, options);
    let activation = planner.requested(request);
    // The changes by which it told a retired application are not wanted.
    planner.plan.changes.clear();
    planner.finish().outcome.map(|_| activation)
}

impl Plan {
    pub fn notes_of(&self, kind: NoteKind) -> impl Iterator<Item = &Note> {
        self.notes.iter().filter(move |note| note.kind == kind)
    }

    pub fn has(&self, kind: NoteKind) -> bool {
        self.notes_of(kind).next().is_some()
    }

    /// Otherwise a difference that it does not have may only be out of sight.
    pub fn sees_all(&self) -> bool {
        !self.has(NoteKind::Unread) && !self.has(NoteKind::Busy)
    }

    /// How many things it takes away. All the steps of a retirement count as one.
    pub fn removals(&self) -> usize {
        let removals = self.changes.iter().filter(|change| change.prunes());
        let thing = |change: &Change| match change.kind() {
            Kind::AppRetire => StepId::of(Kind::AppRetire, change.resource.clone()),
            _ => change.step(),
        };
        removals.map(thing).collect::<BTreeSet<_>>().len()
    }

    /// For the end of an apply, when the changes have had their turn.
    pub fn activations_alone(&self) -> Self {
        Self { activations: self.activations.clone(), ..Self::default() }
    }

    /// Turns the named steps into blocked notes with the given reasons, and drops all that depends on them.
    pub fn block(&mut self, steps: &BTreeMap<StepId, String>) {
        let mut is_blocked = |step: &StepId| {
            let reason = steps.iter().find(|(blocked, _)| blocked.covers(step)).map(|(_, reason)| reason.clone());
            let note = |message| Note { kind: NoteKind::Blocked, about: step.resource.clone().into(), message };
            reason.map(|reason| self.notes.push(note(reason))).is_some()
        };
        let mut dropped = Vec::new();
        self.changes.retain(|change| {
            let goes = is_blocked(&change.step()) || dropped.iter().any(|earlier| change.comes_after(earlier));
            dropped.extend(goes.then(|| change.step()));
            !goes
        });
        self.activations.retain(|activation| !is_blocked(&activation.step()));
    }

    /// Of its changes, then of its activations.
    pub fn steps(&self) -> impl Iterator<Item = StepId> {
        self.changes.iter().map(Change::step).chain(self.activations.iter().map(Activation::step))
    }

    /// Covers all that would be written and all that it would replace, hidden values too.
    pub fn digest(&self, key: &HashKey) -> String {
        let mut hash = key.start();
        self.changes.iter().for_each(|change| change.add_to(&mut hash));
        hash.hex()
    }
}
