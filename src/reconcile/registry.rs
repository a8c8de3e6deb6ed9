//! The targets of the configuration in force, for metrics, commands and the other targets to find.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::select_all;
use parking_lot::RwLock;
use tokio::sync::watch;

use super::TargetCell;
use super::cell::Shared;
use crate::model::names::ConfigName;
use crate::policy::target::Status;

#[derive(Default)]
pub struct Registry(RwLock<BTreeMap<ConfigName, Arc<TargetCell>>>);

/// Word that the status of one of some targets may have changed.
pub struct Changes(Vec<watch::Receiver<Shared>>);

impl Registry {
    pub fn insert(&self, cell: Arc<TargetCell>) {
        self.0.write().insert(cell.name.clone(), cell);
    }

    pub fn remove(&self, name: &ConfigName) {
        self.0.write().remove(name);
    }

    pub fn cell(&self, name: &ConfigName) -> Option<Arc<TargetCell>> {
        self.0.read().get(name).cloned()
    }

    pub fn cells(&self) -> Vec<Arc<TargetCell>> {
        self.0.read().values().cloned().collect()
    }

    pub fn status(&self, name: &ConfigName) -> Option<Status> {
        self.cell(name).map(|cell| cell.status())
    }

    pub fn statuses(&self) -> Vec<Status> {
        self.0.read().values().map(|cell| cell.status()).collect()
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
