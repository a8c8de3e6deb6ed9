//! Where each target's status is posted, for metrics, commands and the other targets to read.

use std::collections::BTreeMap;

use tokio::sync::watch;

use crate::model::names::ConfigName;
use crate::policy::target::Status;

#[derive(Default)]
pub struct StatusRegistry(watch::Sender<BTreeMap<ConfigName, Status>>);

impl StatusRegistry {
    pub fn post(&self, status: Status) {
        self.0.send_modify(|statuses| drop(statuses.insert(status.identity.name.clone(), status)));
    }

    pub fn remove(&self, target: &ConfigName) {
        self.0.send_modify(|statuses| drop(statuses.remove(target)));
    }

    /// `None` if the target is gone.
    pub fn edit<T>(&self, target: &ConfigName, edit: impl FnOnce(&mut Status) -> T) -> Option<T> {
        let mut result = None;
        self.0.send_modify(|statuses| result = statuses.get_mut(target).map(edit));
        result
    }

    pub fn get(&self, target: &ConfigName) -> Option<Status> {
        self.0.borrow().get(target).cloned()
    }

    pub fn all(&self) -> Vec<Status> {
        self.0.borrow().values().cloned().collect()
    }

    pub fn subscribe(&self) -> watch::Receiver<BTreeMap<ConfigName, Status>> {
        self.0.subscribe()
    }
}
