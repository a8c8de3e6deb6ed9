//! The one owner of what is remembered of a target: it applies events, publishes the result, and stores it.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use crate::adapters::clock::StepDetector;
use crate::adapters::store::{ManagedEdit, Store, StoreError, Update};
use crate::model::names::{FieldPath, ResourceId, ServerId};
use crate::plan::{Change, ManagedFields, Sightings};
use crate::policy::target::{Applying, Entry, TargetEvent, TargetState};
use crate::reconcile::TargetCell;

/// While the disk is full, the history waits in memory up to here.
const MOST_UNSTORED_ENTRIES: usize = 1000;

pub struct StateWriter {
    cell: Arc<TargetCell>,
    clock: StepDetector,
    state: Arc<TargetState>,
    stored: Arc<TargetState>,
    /// `None` between passes, unless they could not be stored.
    managed: Option<ManagedEdit>,
    are_managed_stored: bool,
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
            stored,
            managed: None,
            are_managed_stored: true,
            history: Vec::new(),
        };
        writer.apply(TargetEvent::Started);
        writer.publish(None);
        writer
    }

    pub fn apply(&mut self, event: TargetEvent) {
        let now = self.now();
        Arc::make_mut(&mut self.state).apply(event, now);
        self.cell.describe(self.state.described.clone());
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

    pub async fn load_managed(&mut self, store: &Store, server: &ServerId) -> Result<Arc<ManagedFields>, StoreError> {
        if let Some(managed) = self.managed.as_ref().filter(|managed| managed.server == *server) {
            return Ok(managed.fields.clone());
        }
        let fields = Arc::new(store.managed_fields(server.clone(), self.cell.name.clone()).await?);
        self.managed = Some(ManagedEdit { server: server.clone(), fields: fields.clone(), edited: BTreeSet::new() });
        self.are_managed_stored = true;
        Ok(fields)
    }

    /// Leaves to the store what only a pass needs.
    pub fn rest(&mut self) {
        self.managed.take_if(|_| self.are_managed_stored);
    }

    /// Gives the managed fields as they are afterwards.
    pub fn sighted(&mut self, sightings: &Sightings) -> Arc<ManagedFields> {
        let (Some(managed), Some(commit)) = (&mut self.managed, &self.state.planned) else { return Arc::default() };
        if let Some((fields, edited)) = managed.fields.after(sightings, &commit.id) {
            managed.fields = Arc::new(fields);
            managed.edited.extend(edited);
            self.are_managed_stored = false;
        }
        managed.fields.clone()
    }

    /// Gives the fields that were not managed until now.
    pub fn acquire(&mut self, change: &Change) -> Vec<FieldPath> {
        let Some(commit) = self.state.planned.as_ref().map(|commit| commit.id.clone()) else { return Vec::new() };
        self.edit_managed(&change.resource).map_or_else(Vec::new, |fields| fields.acquire(change, &commit))
    }

    pub fn release(&mut self, resource: &ResourceId, paths: &[FieldPath]) {
        self.edit_managed(resource).into_iter().for_each(|fields| fields.release(resource, paths));
    }

    fn edit_managed(&mut self, resource: &ResourceId) -> Option<&mut ManagedFields> {
        let managed = self.managed.as_mut()?;
        managed.edited.insert(resource.clone());
        self.are_managed_stored = false;
        Some(Arc::make_mut(&mut managed.fields))
    }

    /// All that has changed, in one transaction.
    pub async fn save(&mut self, store: &Store) -> Result<(), StoreError> {
        let (state, stored) = (&self.state, &self.stored);
        let update = Update {
            state: (state != stored).then(|| state.clone()),
            last_plan: (state.last_plan != stored.last_plan).then(|| state.last_plan.clone()),
            managed: self.managed.clone().filter(|_| !self.are_managed_stored),
            history: self.history.clone(),
            ..Update::of(self.cell.name.clone())
        };
        let saved = self.cell.store(store, update).await;
        if saved.is_ok() {
            (self.stored, self.history, self.are_managed_stored) = (self.state.clone(), Vec::new(), true);
            self.managed.iter_mut().for_each(|managed| managed.edited.clear());
        }
        self.history.truncate(MOST_UNSTORED_ENTRIES);
        saved
    }
}
