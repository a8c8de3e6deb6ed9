//! The targets of the configuration in force, for metrics, commands and the other targets to find.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::select_all;
use parking_lot::RwLock;
use tokio::sync::watch;

use super::cell::Shared;
use super::{RolloutCell, TargetCell};
use crate::model::names::ConfigName;
use crate::policy::rollout::{Group, GroupStatus, GroupView};
use crate::policy::target::Status;

#[derive(Default)]
pub struct Registry {
    targets: Arc<Cells>,
    groups: RwLock<BTreeMap<ConfigName, Arc<RolloutCell>>>,
}

/// The targets alone, for a group to find its members and its followers.
#[derive(Default)]
pub(super) struct Cells(RwLock<BTreeMap<ConfigName, Arc<TargetCell>>>);

impl Cells {
    pub fn get(&self, name: &ConfigName) -> Option<Arc<TargetCell>> {
        self.0.read().get(name).cloned()
    }

    /// The target of this name, or the members of the group.
    pub fn named(&self, name: &ConfigName) -> Vec<Arc<TargetCell>> {
        let is_member = |cell: &Arc<TargetCell>| cell.target().identity.group.as_ref() == Some(name);
        let members = || self.0.read().values().filter(|cell| is_member(cell)).cloned().collect();
        self.get(name).map_or_else(members, |cell| vec![cell])
    }
}

/// Word that the status of one of some targets may have changed.
pub struct Changes(Vec<watch::Receiver<Shared>>);

impl Registry {
    pub fn insert(&self, cell: Arc<TargetCell>) {
        self.targets.0.write().insert(cell.name.clone(), cell);
    }

    pub fn remove(&self, name: &ConfigName) {
        self.targets.0.write().remove(name);
    }

    pub fn cell(&self, name: &ConfigName) -> Option<Arc<TargetCell>> {
        self.targets.get(name)
    }

    pub fn cells(&self) -> Vec<Arc<TargetCell>> {
        self.targets.0.read().values().cloned().collect()
    }

    pub fn status(&self, name: &ConfigName) -> Option<Status> {
        self.cell(name).map(|cell| cell.status())
    }

    pub fn statuses(&self) -> Vec<Status> {
        self.targets.0.read().values().map(|cell| cell.status()).collect()
    }

    /// The target of this name, or the members of the group.
    pub fn cells_named(&self, name: &ConfigName) -> Vec<Arc<TargetCell>> {
        self.targets.named(name)
    }

    /// A group that stays keeps its cell, and so its state.
    pub fn set_groups<'a>(&self, groups: impl IntoIterator<Item = &'a Arc<Group>>) {
        let mut rollouts = self.groups.write();
        let mut earlier = std::mem::take(&mut *rollouts);
        for group in groups {
            let kept = earlier.remove(&group.name).filter(|cell| cell.group().applies == group.applies);
            let cell = kept.unwrap_or_else(|| Arc::new(RolloutCell::new(group.clone(), self.targets.clone())));
            cell.reconfigure(group.clone());
            rollouts.insert(group.name.clone(), cell);
        }
    }

    pub fn rollout(&self, group: &str) -> Option<Arc<RolloutCell>> {
        self.groups.read().get(group).cloned()
    }

    pub fn rollouts(&self) -> Vec<Arc<RolloutCell>> {
        self.groups.read().values().cloned().collect()
    }

    pub fn group_statuses(&self) -> Vec<GroupStatus> {
        self.rollouts().iter().map(|cell| cell.status()).collect()
    }

    pub fn group_views(&self) -> Vec<GroupView> {
        self.group_statuses().iter().filter_map(GroupStatus::view).collect()
    }

    pub fn changes_of<'a>(&self, names: impl IntoIterator<Item = &'a ConfigName>) -> Changes {
        Changes(names.into_iter().filter_map(|name| self.cell(name)).map(|cell| cell.subscribe()).collect())
    }
}

impl Changes {
    /// Whether there has been one since this or [`Self::next`] last told.
    pub fn take(&mut self) -> bool {
        let has_changed = self.0.iter().any(|target| target.has_changed().unwrap_or(false));
        self.0.iter_mut().for_each(watch::Receiver::mark_unchanged);
        has_changed
    }

    /// Ends once there has been one since it last ended.
    pub async fn next(&mut self) {
        self.0.retain(|target| target.has_changed().is_ok());
        if self.0.is_empty() {
            return std::future::pending().await;
        }
        drop(select_all(self.0.iter_mut().map(|target| Box::pin(target.changed()))).await);
        self.0.iter_mut().for_each(watch::Receiver::mark_unchanged);
    }
}
