//! All that a target's pass shares with the rest of the daemon.
//!
//! Reloads, fetches and commands write here at once, whatever the pass is doing. The gates read here before each
//! write, which is why nothing that was taken back is applied.

mod keeper;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

pub use keeper::{Keeper, Tenure};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::inbox::Inbox;
use super::{Head, ManifestSource, PassReport, ResolvedTarget, Wake};
use crate::adapters::clock::StepDetector;
use crate::adapters::store::{Store, StoreError, Update};
use crate::model::names::{Commit, ConfigName, ResourceId};
use crate::plan::{Desired, Invalidation};
use crate::policy::gates::{Approval, Controls};
use crate::policy::target::{Applying, Description, Status, SyncState, TargetState, Trigger};

pub struct TargetCell {
    pub name: ConfigName,
    pub inbox: Inbox<Wake, PassReport>,
    pub stop: CancellationToken,
    shared: watch::Sender<Shared>,
}

pub struct Shared {
    target: Arc<ResolvedTarget>,
    keeper: Keeper,
    /// The configuration no longer has it, or is about not to.
    is_retired: bool,
    head: Option<Head>,
    controls: Controls,
    /// `None` after a save that failed, which may have been made all the same.
    stored_controls: Option<Controls>,
    /// It is on its way to the pass that reads everything again, and only there becomes one of the controls.
    offered: Option<Approval>,
    /// How often a file that its passes read has changed.
    edits: u64,
    clock: StepDetector,
    state: Arc<TargetState>,
    /// As in `state`, but from the moment that the manifest is read.
    description: Description,
    loaded: Option<Loaded>,
    applying: Option<Applying>,
    files: Vec<PathBuf>,
}

/// A manifest, with what it was read from.
#[derive(Clone)]
pub(super) struct Loaded {
    pub manifest: Arc<Desired>,
    pub commit: Commit,
    pub generation: u64,
    pub edits: u64,
}

impl Shared {
    fn new(target: Arc<ResolvedTarget>, controls: Controls) -> Self {
        Self {
            target,
            keeper: Keeper::Nobody,
            is_retired: false,
            head: None,
            stored_controls: Some(controls.clone()),
            controls,
            offered: None,
            edits: 0,
            clock: StepDetector::default(),
            state: Arc::default(),
            description: Description::default(),
            loaded: None,
            applying: None,
            files: Vec::new(),
        }
    }
}

impl TargetCell {
    /// Nobody holds it yet.
    pub fn new(target: Arc<ResolvedTarget>, stop: CancellationToken) -> Self {
        let (name, inbox) = (target.identity.name.clone(), Inbox::default());
        inbox.set_open(false);
        Self { name, inbox, stop, shared: watch::Sender::new(Shared::new(target, Controls::default())) }
    }

    pub fn wake(&self, trigger: Trigger, stale: impl IntoIterator<Item = Invalidation>) {
        self.inbox.post(|wake| wake.add([trigger], stale));
    }

    /// Cancelled once its passes are to end, and at once where this agent runs none.
    pub(super) fn winding_down(&self) -> CancellationToken {
        self.tenure().map(|tenure| tenure.winding_down).unwrap_or_else(|| {
            let already = CancellationToken::new();
            already.cancel();
            already
        })
    }

    /// For a person's command. Ends after a fetch that began after this call, whatever is reloaded meanwhile.
    pub async fn fetch(&self) {
        while !self.is_retired() && !self.stop.is_cancelled() {
            let target = self.target();
            tokio::select! {
                () = target.fetches.fetch_now(Trigger::Command) => return,
                // It may be of another repository now.
                () = self.is_replaced(&target) => {}
            }
        }
    }

    /// The pass reads all of the server again.
    pub async fn fetch_then_pass(&self, ask: impl FnOnce(&mut Wake)) -> Option<PassReport> {
        self.fetch().await;
        let pass = self.inbox.ask(|wake| {
            wake.add([Trigger::Command], Invalidation::EVERYTHING);
            ask(wake);
        });
        self.stop.run_until_cancelled(pass).await.flatten()
    }

    /// Ends when all that has been asked for so far is done, and no verdict is awaited.
    pub async fn come_to_rest(&self) {
        let is_verifying = |shared: &Shared| shared.state.sync_state().0 == SyncState::Applying;
        loop {
            self.inbox.ask(|_| ()).await;
            if self.stop.is_cancelled() || self.tenure().is_none() || !is_verifying(&self.shared.borrow()) {
                return;
            }
            self.until(|shared| !is_verifying(shared)).await;
        }
    }

    /// Ends when the application is no longer being watched, or cannot be seen.
    pub async fn await_verdict(&self, application: &ResourceId) {
        let is_watched = |shared: &Shared| {
            shared.state.watched().any(|(watched, trial)| watched == application && trial.blindness.is_none())
        };
        self.winding_down().run_until_cancelled(self.until(|shared| !is_watched(shared))).await;
    }

    pub fn status(&self) -> Status {
        let (controls, head) = (self.controls(), self.head());
        let shared = self.shared.borrow();
        shared.keeper.status(Status {
            identity: shared.target.identity.clone(),
            generation: shared.target.generation,
            edits: shared.edits,
            state: shared.state.clone(),
            controls,
            head: head.map(|head| head.commit),
            applying: shared.applying.clone(),
            silent_since: shared.target.client.silent_since(),
            agent: None,
        })
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Shared> {
        self.shared.subscribe()
    }

    pub fn target(&self) -> Arc<ResolvedTarget> {
        self.shared.borrow().target.clone()
    }

    pub fn reconfigure(&self, target: Arc<ResolvedTarget>) {
        self.shared.send_modify(|shared| shared.target = target);
    }

    pub fn is_retired(&self) -> bool {
        self.shared.borrow().is_retired
    }

    /// While it is, it starts no write and stores nothing.
    pub fn set_retired(&self, is_retired: bool) {
        self.shared.send_modify(|shared| shared.is_retired = is_retired);
    }

    /// Of the reference that it follows now.
    pub fn head(&self) -> Option<Head> {
        let shared = self.shared.borrow();
        shared.head.clone().filter(|head| head.origin == shared.target.origin)
    }

    /// Of a fetch; a directory has no head. One that found nothing new wakes the target only where that was its purpose.
    pub fn fetched(&self, head: Option<Head>, triggers: &BTreeSet<Trigger>) {
        let has_moved =
            self.shared.send_if_modified(|shared| match (std::mem::replace(&mut shared.head, head), &shared.head) {
                (Some(before), Some(now)) => (&before.origin, &before.commit) != (&now.origin, &now.commit),
                _ => true,
            });
        if has_moved || triggers.contains(&Trigger::Poll) || triggers.contains(&Trigger::Reload) {
            let stale = triggers.contains(&Trigger::Poll).then_some(Invalidation::Activity);
            self.inbox.post(|wake| wake.add(triggers.iter().copied(), stale));
        }
    }

    pub fn controls(&self) -> Controls {
        self.edit_controls(|_| ())
    }

    /// Takes effect at once, even if the disk is full. Gives the controls as they are afterwards.
    pub fn edit_controls(&self, edit: impl FnOnce(&mut Controls)) -> Controls {
        let mut edited = Controls::default();
        self.shared.send_if_modified(|Shared { controls, clock, .. }| {
            let before = controls.clone();
            clock.step().into_iter().for_each(|step| controls.shift(step));
            controls.drop_expired(clock.now());
            edit(controls);
            edited.clone_from(controls);
            *controls != before
        });
        edited
    }

    pub fn offered_approval(&self) -> Option<Approval> {
        self.shared.borrow().offered.clone()
    }

    pub fn offer_approval(&self, approval: Option<Approval>) {
        self.edit_quietly(|shared| shared.offered = approval);
    }

    /// Stores the update together with the controls, so those that could not be stored are as soon as they can be.
    pub async fn store(&self, store: &Store, update: Update) -> Result<(), StoreError> {
        let controls =
            Some(self.controls()).filter(|controls| Some(controls) != self.shared.borrow().stored_controls.as_ref());
        let update = Update { controls: controls.clone(), ..update };
        if self.is_retired() {
            return Err(StoreError::Retired(self.name.clone()));
        }
        if self.tenure().is_none() {
            return Err(StoreError::LeaseLost);
        }
        let saved = if update.is_empty() { Ok(()) } else { store.update(update).await };
        if let Some(controls) = controls {
            self.edit_quietly(|shared| shared.stored_controls = saved.is_ok().then_some(controls));
        }
        saved
    }

    pub fn state(&self) -> Arc<TargetState> {
        self.shared.borrow().state.clone()
    }

    pub(super) fn publish(&self, state: Arc<TargetState>, applying: Option<Applying>) {
        self.shared.send_modify(|shared| (shared.state, shared.applying) = (state, applying));
    }

    pub(super) fn edit_applying(&self, edit: impl FnOnce(&mut Applying)) {
        self.shared.send_modify(|shared| shared.applying.as_mut().map_or((), edit));
    }

    /// A scope that has been narrowed ends its claims at once, although it can then read no manifest.
    pub fn description(&self) -> Description {
        let Shared { description, target, .. } = &*self.shared.borrow();
        let Some(scope) = &target.config.scope else { return description.clone() };
        let resources = description.resources.iter().filter(|resource| scope.covers(resource)).cloned().collect();
        Description { resources, claim: description.claim.clone() }
    }

    pub(super) fn describe(&self, description: Description) {
        self.edit_quietly(|shared| shared.description = description);
    }

    pub(super) fn set_loaded(&self, loaded: Loaded) {
        self.shared.send_modify(|shared| shared.loaded = Some(loaded));
    }

    pub(super) fn loaded(&self) -> Option<Loaded> {
        self.shared.borrow().loaded.clone()
    }

    /// The last manifest that it could read, and whether that is known to be the newest of its reference.
    pub(super) fn manifest(&self) -> (Option<Arc<Desired>>, bool) {
        let (head, shared) = (self.head(), self.shared.borrow());
        let is_newest = shared.loaded.as_ref().is_some_and(|loaded| {
            let is_at_head = match shared.target.source {
                ManifestSource::Git(_) => head.is_some_and(|head| head.commit.as_ref() == Ok(&loaded.commit)),
                ManifestSource::Directory(..) => shared.edits == loaded.edits,
            };
            is_at_head && loaded.generation == shared.target.generation
        });
        (shared.loaded.as_ref().map(|loaded| loaded.manifest.clone()), is_newest)
    }

    /// The files of this host that its last pass read.
    pub fn files(&self) -> Vec<PathBuf> {
        self.shared.borrow().files.clone()
    }

    pub fn file_was_edited(&self) {
        self.shared.send_modify(|shared| shared.edits += 1);
    }

    pub(super) fn edits(&self) -> u64 {
        self.shared.borrow().edits
    }

    pub(super) fn set_files(&self, files: Vec<PathBuf>) {
        self.edit_quietly(|shared| shared.files = files);
    }

    /// Ends when it is configured otherwise than as `target`, is retired, or is stopping.
    pub async fn outlives(&self, target: &ResolvedTarget) {
        self.winding_down().run_until_cancelled(self.is_replaced(target)).await;
    }

    async fn is_replaced(&self, target: &ResolvedTarget) {
        self.until(|shared| shared.is_retired || shared.target.generation != target.generation).await;
    }

    /// Ends when its head or its controls are no longer as they are now.
    pub(super) fn is_redirected(&self) -> impl Future<Output = ()> {
        let directions =
            |shared: &Shared| (shared.head.as_ref().map(|head| head.commit.clone()), shared.controls.clone());
        let earlier = directions(&self.shared.borrow());
        self.until(move |shared| directions(shared) != earlier)
    }

    async fn until(&self, holds: impl FnMut(&Shared) -> bool) {
        self.stop.run_until_cancelled(self.subscribe().wait_for(holds)).await;
    }

    /// For what is no part of its status.
    fn edit_quietly(&self, edit: impl FnOnce(&mut Shared)) {
        self.shared.send_if_modified(|shared| {
            edit(shared);
            false
        });
    }
}
