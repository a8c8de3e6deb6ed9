//! The trials of a target's applications, and all that can happen to one.
//!
//! ```text
//! written ─▶ due ─▶ verified
//!             └───▶ failed ─┬▶ not tried ──────────────────────────────▶ (ends once it is well)
//!                           └▶ going back ─▶ verifying ─┬▶ rolled back ─▶ (ends with another version)
//!                                                       └▶ rollback failed
//! ```

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Before, Breakage, Evidence, Recovery, Trial};
use crate::model::names::{FieldPath, ResourceId};
use crate::plan::{Change, ManagedFields, PendingActivation, PendingActivations, Plan, Version};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trials {
    open: BTreeMap<ResourceId, Trial>,
    /// Kept only where there may be a rollback.
    verified: BTreeMap<ResourceId, Version>,
}

pub enum TrialEvent<'a> {
    /// What git and the secrets say of it now. `None` once it is no longer this target's.
    Named(Option<&'a Version>),
    /// It is as this version says, and well. `None` where no version is kept.
    Settled(Option<Version>),
    Writing {
        version: Version,
        change: &'a Change,
        managed: &'a ManagedFields,
        before: Option<Before>,
    },
    /// All of its version has been written.
    Whole,
    /// It is about to be created, started, restarted or deployed.
    Starting(Version),
    /// That is at a person's word, so even a version that it was rolled back to gets a new verdict.
    Requested,
    Blind(Option<String>),
    Passed,
    /// `lost` is as [`crate::plan::Earlier`] has it, or `None` if the verified version cannot be had.
    Failed {
        evidence: Evidence,
        rolls_back: bool,
        lost: Option<&'a BTreeSet<FieldPath>>,
    },
    /// This plan finds nothing more to put back.
    WentBack(&'a Plan),
    CannotGoBack(String),
    /// A person asks for another look at it, or with `lifts` for the failed version to be written again.
    Retry {
        lifts: bool,
    },
}

impl Trials {
    /// What kept one agent from looking says nothing of the next.
    pub fn forget_blindness(&mut self) {
        self.open.values_mut().for_each(|trial| trial.blindness = None);
    }

    pub fn get(&self, application: &ResourceId) -> Option<&Trial> {
        self.open.get(application)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ResourceId, &Trial)> {
        self.open.iter()
    }

    pub fn verified(&self, application: &ResourceId) -> Option<&Version> {
        self.verified.get(application)
    }

    /// All of which anything is remembered.
    pub fn applications(&self) -> BTreeSet<ResourceId> {
        self.open.keys().chain(self.verified.keys()).cloned().collect()
    }

    pub fn breakages(&self) -> impl Iterator<Item = &Breakage> {
        self.open.values().filter_map(|trial| trial.breakage.as_ref())
    }

    pub fn is_going_back(&self) -> bool {
        self.breakages().any(|breakage| breakage.recovery == Recovery::GoingBack)
    }

    pub fn apply(
        &mut self,
        application: &ResourceId,
        event: TrialEvent,
        pending: &mut PendingActivations,
        now: DateTime<Utc>,
    ) {
        let good = self.verified.get(application);
        match (event, self.open.get_mut(application)) {
            (TrialEvent::Named(None), _) => {
                self.open.remove(application);
                self.verified.remove(application);
            }
            (TrialEvent::Settled(version), _) => {
                self.open.remove(application);
                self.verified.remove(application);
                self.verified.extend(version.map(|version| (application.clone(), version)));
            }
            (TrialEvent::Writing { version, change, managed, before }, _) => {
                let trial = self.begin(application, version);
                trial.record(change, managed);
                trial.before = before;
            }
            (TrialEvent::Starting(_), Some(trial)) if trial.is_quarantined() => trial.make_due(trial.is_due),
            (TrialEvent::Starting(version), _) => {
                let trial = self.begin(application, version);
                trial.breakage = None;
                trial.make_due(true);
            }
            (_, None) => {}
            // What is half put back is neither version, so going back is finished first.
            (TrialEvent::Named(Some(version)), Some(trial)) => {
                if !version.is_as(&trial.version) && trial.recovery() != Some(Recovery::GoingBack) {
                    lift(trial, application, pending);
                }
            }
            (TrialEvent::Retry { lifts: true }, Some(trial)) if trial.is_quarantined() => {
                lift(trial, application, pending)
            }
            (TrialEvent::Retry { .. }, Some(trial)) => match trial.recovery() {
                Some(Recovery::NotTried) => {
                    trial.breakage = None;
                    trial.make_due(true);
                }
                Some(Recovery::Failed) if trial.has_gone_back => trial.recover(Recovery::Verifying, None),
                Some(Recovery::Failed) => trial.recover(Recovery::GoingBack, None),
                _ => {}
            },
            (TrialEvent::Requested, Some(trial)) => {
                if trial.is_quarantined() && trial.has_gone_back {
                    trial.recover(Recovery::Verifying, None);
                }
            }
            (TrialEvent::Whole, Some(trial)) => trial.is_whole = true,
            (TrialEvent::Blind(why), Some(trial)) => trial.blindness = why.filter(|_| trial.is_due),
            (TrialEvent::Passed, Some(trial)) if trial.is_quarantined() => trial.recover(Recovery::RolledBack, None),
            (TrialEvent::Passed, Some(trial)) => {
                trial.breakage = None;
                trial.make_due(false);
                // Git may be further on already, so that it never comes to rest at this version.
                if trial.is_whole {
                    (trial.before, trial.written) = Default::default();
                    self.verified.insert(application.clone(), trial.version.clone());
                }
            }
            (TrialEvent::Failed { evidence, .. }, Some(trial)) if trial.is_quarantined() => {
                trial.recover(Recovery::Failed, Some(format!("it {}", evidence.seen)))
            }
            (TrialEvent::Failed { evidence, rolls_back, lost }, Some(trial)) => {
                let why = match good {
                    _ if !rolls_back => Some("the target has no `rollback`".into()),
                    None => Some("no earlier version of it has been verified".into()),
                    Some(_) => trial.obstacle(application, &evidence, lost),
                };
                if why.is_none() {
                    let awaited = pending.remove(application).unwrap_or_default().unasked();
                    let release = trial.before.as_ref().and_then(|before| before.commit.clone());
                    pending.insert(application.clone(), PendingActivation { release, ..awaited });
                }
                trial.make_due(false);
                trial.breakage = Some(Breakage {
                    application: application.to_string(),
                    commit: trial.version.commit.clone(),
                    at: now,
                    seen: evidence.seen,
                    log: evidence.log,
                    recovery: if why.is_some() { Recovery::NotTried } else { Recovery::GoingBack },
                    back_to: good.filter(|_| why.is_none()).map(|good| good.commit.clone()),
                    why,
                    put_back: Vec::new(),
                    not_put_back: Vec::new(),
                });
            }
            (TrialEvent::WentBack(plan), Some(trial)) => {
                take_stock(trial, application, plan);
                trial.has_gone_back = true;
                trial.recover(Recovery::Verifying, None);
            }
            (TrialEvent::CannotGoBack(why), Some(trial)) => trial.recover(Recovery::Failed, Some(why)),
        }
    }

    fn begin(&mut self, application: &ResourceId, version: Version) -> &mut Trial {
        let trial = self.open.entry(application.clone()).or_insert_with(|| Trial::new(version.clone()));
        trial.is_whole &= version.is_as(&trial.version);
        trial.version = version;
        trial
    }
}

/// Ends a quarantine. What is not known to be well stays to be verified, with nothing to go back from.
fn lift(trial: &mut Trial, application: &ResourceId, pending: &mut PendingActivations) {
    let Some(breakage) = trial.breakage.take_if(|breakage| breakage.is_quarantined()) else { return };
    pending.get_mut(application).into_iter().for_each(|awaited| awaited.release = None);
    if breakage.recovery != Recovery::GoingBack {
        (trial.before, trial.written) = Default::default();
    }
    (trial.is_whole, trial.has_gone_back) = (false, false);
    trial.make_due(breakage.recovery != Recovery::RolledBack);
}

fn take_stock(trial: &mut Trial, application: &ResourceId, plan: &Plan) {
    let (mut put_back, mut stays) = (BTreeSet::new(), BTreeSet::new());
    for (resource, field) in trial.fields() {
        let name = if resource == application { field.to_string() } else { resource.to_string() };
        if plan.irreversible.contains(&(resource.clone(), field.clone())) { &mut stays } else { &mut put_back }
            .insert(name);
    }
    if let Some(breakage) = &mut trial.breakage {
        breakage.put_back = put_back.difference(&stays).cloned().collect();
        breakage.not_put_back = stays.into_iter().collect();
    }
}
