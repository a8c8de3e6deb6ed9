use super::StatusRegistry;
use crate::adapters::metrics::Metrics;
use crate::adapters::noust::Feeds;
use crate::adapters::store::{Store, StoreError};
use crate::model::names::ConfigName;
use crate::policy::gates::Controls;

/// What all targets share.
pub struct Services {
    pub store: Store,
    pub registry: StatusRegistry,
    pub metrics: Metrics,
    pub feeds: Feeds,
}

impl Services {
    /// Takes effect at once, even if the disk is full. Gives the controls as they are afterwards.
    pub fn edit_controls(&self, target: &ConfigName, edit: impl FnOnce(&mut Controls)) -> Controls {
        let edited = self.registry.edit(target, |status| {
            let before = status.controls.clone();
            edit(&mut status.controls);
            status.controls_are_saved &= status.controls == before;
            status.controls.clone()
        });
        edited.unwrap_or_default()
    }

    /// Each pass calls this too, so controls that could not be stored are stored as soon as they can be.
    pub fn save_controls(&self, target: &ConfigName) -> Result<(), StoreError> {
        if let Some(status) = self.registry.get(target).filter(|status| !status.controls_are_saved) {
            self.store.save_controls(target, &status.controls)?;
            self.registry.edit(target, |now| now.controls_are_saved = now.controls == status.controls);
        }
        Ok(())
    }
}
