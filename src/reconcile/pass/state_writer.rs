//! The one owner of what is remembered of a target: it applies events, publishes the result, and stores it.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use super::Context;
use crate::adapters::clock::StepDetector;
use crate::adapters::store::{ManagedEdit, Store, StoreError, Update};
use crate::model::names::ResourceId;
use crate::plan::{Change, ManagedField, ManagedFields, Naming, Release, Sightings, SourceMark};
use crate::policy::target::{Applying, Entry, TargetEvent, TargetState};
use crate::reconcile::TargetCell;

/// While the disk is full, the history waits in memory up to here.
const MOST_UNSTORED_ENTRIES: usize = 1000;

pub struct StateWriter {
    cell: Arc<TargetCell>,
    clock: StepDetector,
    state: Arc<TargetState>,
    /// `None` after a save that failed, which may have been made all the same.
    stored: Option<Arc<TargetState>>,
    /// `None` between passes, unless they could not be stored.
    managed: Option<ManagedEdit>,
    are_managed_stored: bool,
    source: SourceMark,
    /// Those of the controls that are in the managed fields, and leave the controls once these are stored.
    released: BTreeSet<Release>,
    history: Vec<Entry>,
}

impl Deref for StateWriter {
    type Target = TargetState;

    fn deref(&self) -> &TargetState {
        &self.state
    }
}

impl StateWriter {
    pub fn new(cell: Arc<TargetCell>, stored: TargetState) -> Self {
        let (stored, clock) = (Arc::new(stored), StepDetector::default());
        let mut writer = Self {
            cell,
            clock,
            state: stored.clone(),
            stored: Some(stored),
            managed: None,
            are_managed_stored: true,
            source: SourceMark::default(),
            released: BTreeSet::new(),
            history: Vec::new(),
        };
        writer.apply(TargetEvent::Started);
        writer.publish(None);
        writer
    }

    pub fn apply(&mut self, event: TargetEvent) {
        let now = self.now();
        Arc::make_mut(&mut self.state).apply(event, now);
        self.cell.describe(self.state.description());
    }

    /// The time, once all the times that are remembered agree with the clock.
    pub fn now(&mut self) -> chrono::DateTime<chrono::Utc> {
        if let Some(step) = self.clock.step() {
            Arc::make_mut(&mut self.state).apply(TargetEvent::ClockStepped(step), self.clock.now());
        }
        self.clock.now()
    }

    /// Only when the plan and the holds are of the commit that the state names.
    pub fn publish(&self, applying: Option<Applying>) {
        self.cell.publish(self.state.clone(), applying);
    }

    pub fn record(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.history.extend(entries);
    }

    /// With what other targets have handed over, and what people have released.
    pub async fn load_managed(
        &mut self,
        context: &Context,
        source: SourceMark,
    ) -> Result<Arc<ManagedFields>, StoreError> {
        let server = &context.target.server.id;
        if self.managed.as_ref().is_none_or(|managed| managed.server != *server) {
            let passes = context.neighbours().passing_to(self.state.description());
            let fields =
                Arc::new(context.services.store.take_over(server.clone(), self.cell.name.clone(), passes).await?);
            self.managed = Some(ManagedEdit { server: server.clone(), fields, edited: BTreeSet::new() });
            self.are_managed_stored = true;
        }
        self.source = source;
        for release in self.cell.controls().releases {
            self.edit_managed(&release.resource).into_iter().for_each(|fields| fields.release(&release));
            self.released.insert(release);
        }
        Ok(self.managed())
    }

    /// Empty until they are loaded.
    pub fn managed(&self) -> Arc<ManagedFields> {
        self.managed.as_ref().map(|managed| managed.fields.clone()).unwrap_or_default()
    }

    /// Leaves to the store what only a pass needs.
    pub fn rest(&mut self) {
        self.managed.take_if(|_| self.are_managed_stored);
    }

    /// Gives the managed fields as they are afterwards.
    pub fn sighted(&mut self, context: &Context, sightings: &Sightings) -> Arc<ManagedFields> {
        let (Some(managed), Some(commit)) = (&mut self.managed, &self.state.planned) else { return Arc::default() };
        let naming = Naming { key: &context.services.store.key, commit: &commit.id, source: self.source };
        if let Some((fields, edited)) = managed.fields.after(sightings, naming) {
            managed.fields = Arc::new(fields);
            managed.edited.extend(edited);
            self.are_managed_stored = false;
        }
        let fields = managed.fields.clone();
        self.apply(TargetEvent::Counted(fields.tally()));
        fields
    }

    /// Gives the resource's fields as they were.
    pub fn acquire(&mut self, context: &Context, change: &Change) -> Vec<ManagedField> {
        let (state, source) = (self.state.clone(), self.source);
        let (Some(commit), Some(fields)) = (&state.planned, self.edit_managed(&change.resource)) else {
            return Vec::new();
        };
        let before = fields.of(&change.resource).to_vec();
        fields.acquire(change, Naming { key: &context.services.store.key, commit: &commit.id, source });
        before
    }

    pub fn reset_managed(&mut self, resource: &ResourceId, before: Vec<ManagedField>) {
        if let Some(fields) = self.edit_managed(resource) {
            fields.reset(resource, before);
        }
    }

    fn edit_managed(&mut self, resource: &ResourceId) -> Option<&mut ManagedFields> {
        let managed = self.managed.as_mut()?;
        managed.edited.insert(resource.clone());
        self.are_managed_stored = false;
        Some(Arc::make_mut(&mut managed.fields))
    }

    /// All that has changed, in one transaction.
    pub async fn save(&mut self, store: &Store) -> Result<(), StoreError> {
        let (state, stored) = (&self.state, self.stored.take());
        let update = Update {
            state: (Some(state) != stored.as_ref()).then(|| state.clone()),
            last_plan: stored.is_none_or(|stored| state.last_plan != stored.last_plan).then(|| state.last_plan.clone()),
            managed: self.managed.clone().filter(|_| !self.are_managed_stored),
            history: self.history.clone(),
            ..Update::of(self.cell.name.clone())
        };
        let saved = self.cell.store(store, update).await;
        if saved.is_ok() {
            (self.stored, self.history, self.are_managed_stored) = (Some(self.state.clone()), Vec::new(), true);
            self.managed.iter_mut().for_each(|managed| managed.edited.clear());
            let released = std::mem::take(&mut self.released);
            self.cell.edit_controls(|controls| controls.releases.retain(|release| !released.contains(release)));
        }
        self.history.truncate(MOST_UNSTORED_ENTRIES);
        saved
    }
}
