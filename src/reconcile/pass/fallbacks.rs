//! The last verified version of each application, with what only memory may hold of it: its secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Context;
use crate::adapters::tasks::blocking;
use crate::model::names::{ResourceId, VariableName};
use crate::model::secret::Secret;
use crate::plan::{Change, Desired, Earlier, Quarantine, Value, Version, is_removable};
use crate::policy::gates::Rollbacks;
use crate::policy::target::TargetState;
use crate::policy::verification::{Recovery, Trial};
use crate::reconcile::Loader;

#[derive(Default)]
pub struct Fallbacks(BTreeMap<ResourceId, Fallback>);

struct Fallback {
    manifest: Arc<Desired>,
    /// The variables that have been written since, each as it was if it was there and could be read.
    replaced: BTreeMap<VariableName, Option<Secret>>,
}

/// Git's manifest with each quarantined application at its verified version, and what the planner and the gates need.
pub struct InForce {
    pub desired: Arc<Desired>,
    pub quarantine: Quarantine,
    pub rollbacks: Rollbacks,
}

impl Fallbacks {
    pub fn keep(&mut self, application: &ResourceId, manifest: &Arc<Desired>) {
        self.0.insert(application.clone(), Fallback { manifest: manifest.clone(), replaced: BTreeMap::new() });
    }

    pub fn forget_others(&mut self, state: &TargetState) {
        self.0.retain(|application, _| state.trials.verified(application).is_some());
    }

    /// Before the change is written.
    pub fn remember_replaced(&mut self, change: &Change) {
        let Some(fallback) = self.0.get_mut(&change.resource) else { return };
        for difference in change.differences.iter().filter(|difference| !difference.drifted) {
            if let Some(name) = difference.field.key_in("env").and_then(|name| name.parse().ok()) {
                let old = if let Value::Hidden(old) = &difference.old { old.clone() } else { None };
                fallback.replaced.entry(name).or_insert(old);
            }
        }
    }

    /// From memory, or else from git with the secrets as they are now.
    pub async fn recall(
        &mut self,
        context: &Context,
        state: &TargetState,
        application: &ResourceId,
    ) -> Option<Earlier> {
        let (good, trial) = (state.trials.verified(application)?, state.trials.get(application)?);
        if !self.0.contains_key(application) {
            let manifest = read_again(context, good).await?;
            self.keep(application, &manifest);
        }
        let Fallback { manifest, replaced } = self.0.get(application)?;
        let reread = manifest.version_of(manifest.application(application)?, &good.commit, &context.services.store.key);
        Some(Earlier {
            manifest: manifest.clone(),
            lost: good.lost_in(&reread)?,
            variables: replaced.iter().filter_map(|(name, old)| Some((name.clone(), old.clone()?))).collect(),
            branch: trial.before.as_ref().and_then(|before| before.branch.clone()),
            revision: trial.replaced_revision(application),
        })
    }

    pub async fn in_force(&mut self, context: &Context, state: &TargetState, git: &Arc<Desired>) -> InForce {
        let mut in_force =
            InForce { desired: git.clone(), quarantine: Quarantine::default(), rollbacks: Rollbacks::default() };
        for (application, trial) in state.trials.iter() {
            if trial.recovery().is_some_and(|recovery| recovery != Recovery::RolledBack) {
                in_force.quarantine.failing.insert(application.clone());
            }
            if trial.is_quarantined() {
                let earlier = self.recall(context, state, application).await;
                in_force.set_aside(application, trial, earlier);
            }
        }
        in_force
    }
}

impl InForce {
    fn set_aside(&mut self, application: &ResourceId, trial: &Trial, earlier: Option<Earlier>) {
        let manifests = earlier.iter().map(|earlier| &earlier.manifest).chain([&self.desired]);
        let jobs = manifests.flat_map(|manifest| manifest.jobs_of(application)).map(|job| job.resource());
        let parts: BTreeSet<_> = jobs.chain(trial.written.keys().chain([application]).cloned()).collect();
        self.quarantine.kept.extend(parts.iter().map(|part| (part.clone(), BTreeMap::new())));
        let Some(earlier) = earlier else { return self.rollbacks.stranded.extend(parts) };
        Arc::make_mut(&mut self.desired).substitute(application, &earlier);
        if trial.recovery() != Some(Recovery::GoingBack) {
            return;
        }
        self.rollbacks.going_back.extend(parts);
        for (resource, fields) in &trial.written {
            let undo = fields.iter().map(|(field, was_removed)| {
                (field.clone(), !was_removed && is_removable(resource, field) && !earlier.lost.contains(field))
            });
            self.quarantine.kept.insert(resource.clone(), undo.collect());
        }
    }
}

/// A secret that cannot be read any more is only lost.
async fn read_again(context: &Context, good: &Version) -> Option<Arc<Desired>> {
    let (target, commit) = (context.target.clone(), good.commit.clone());
    let read = blocking(move || {
        let loader = Loader::new(&target, Some(&commit));
        let bare = loader.without_secrets(None).ok()?;
        Some(loader.refreshed(bare.clone()).unwrap_or(bare))
    });
    context.services.secret_reads.pass(1, read).await
}
