//! Tells a target's trials what happens to their applications: verdicts, new versions, writes, and coming to rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::fallbacks::{Fallbacks, InForce};
use super::lookouts::{Finding, Lookouts};
use super::{Context, StateWriter};
use crate::adapters::noust::Api;
use crate::model::names::ResourceId;
use crate::plan::{Change, ChangeView, Desired, Health, Kind, Version};
use crate::policy::gates::Step;
use crate::policy::target::{Configured, TargetEvent, TargetState};
use crate::policy::verification::{Before, Trial, TrialEvent};

#[derive(Default)]
pub struct Probation {
    lookouts: Lookouts,
    fallbacks: Fallbacks,
    /// As git has it, for the length of a pass.
    manifest: Option<Arc<Desired>>,
    /// For each trial whose version is wholly written: what to go back to from then on, should it pass.
    candidates: BTreeMap<ResourceId, Arc<Desired>>,
}

impl Probation {
    /// Needs neither git nor the server, so a verdict is told whatever else is wrong.
    pub async fn take_findings(&mut self, context: &Context, state: &mut StateWriter) {
        for (application, finding) in self.lookouts.findings(context, state) {
            let earlier;
            let event = match finding {
                Finding::Watching => TrialEvent::Blind(None),
                Finding::Blind(why) => TrialEvent::Blind(Some(why)),
                Finding::Passed => {
                    tracing::info!(%application, "verified");
                    let is_whole = state.trials.get(&application).is_some_and(is_candidate);
                    if let Some(manifest) = self.candidates.remove(&application).filter(|_| is_whole) {
                        self.fallbacks.keep(&application, &manifest);
                    }
                    TrialEvent::Passed
                }
                Finding::Failed(evidence) => {
                    tracing::error!(%application, seen = evidence.seen, "verification failed");
                    earlier = self.fallbacks.recall(context, state, &application).await;
                    let (rolls_back, lost) =
                        (context.target.config.rolls_back(), earlier.as_ref().map(|earlier| &earlier.lost));
                    TrialEvent::Failed { evidence, rolls_back, lost }
                }
            };
            state.apply(TargetEvent::Trial(&application, event));
        }
    }

    /// Ends the quarantines of which git or a secret says something new.
    pub async fn read(&mut self, context: &Context, state: &mut StateWriter, git: Arc<Desired>) -> InForce {
        self.manifest = Some(git.clone());
        for application in state.trials.applications() {
            let is_ours = git.describes(&application) && !state.claim.yielded.contains_key(&application);
            if !is_ours || state.trials.get(&application).is_some() {
                let version = self.version(context, state, &application).filter(|_| is_ours);
                state.apply(TargetEvent::Trial(&application, TrialEvent::Named(version.as_ref())));
            }
        }
        self.fallbacks.in_force(context, state, &git).await
    }

    /// Comes before the step is recorded and sent.
    pub async fn announce(&mut self, context: &Context, state: &mut StateWriter, step: Step<'_>) {
        let application = match step {
            Step::Change(change) => change.application(),
            Step::Activation(activation) => Some(activation.resource.clone()),
        };
        let Some(application) = application else { return };
        let Some(version) = self.version(context, state, &application) else { return };
        let version = if step.is_requested() { running(state, &application, version) } else { version };
        let trial = state.trials.get(&application);
        let may_go_back = !trial.is_some_and(Trial::is_quarantined) && state.trials.verified(&application).is_some();
        if let Step::Change(change) = step
            && may_go_back
            && is_part_of_a_version(change)
        {
            self.fallbacks.remember_replaced(change);
            let before = before(context, &application, trial, change).await;
            let managed = state.managed();
            let event = TrialEvent::Writing { version: version.clone(), change, managed: &managed, before };
            state.apply(TargetEvent::Trial(&application, event));
        }
        if step.starts() {
            state.apply(TargetEvent::Trial(&application, TrialEvent::Starting(version)));
        }
        if step.is_requested() {
            state.apply(TargetEvent::Trial(&application, TrialEvent::Requested));
        }
    }

    /// At the end of a pass: closes the trials that are over, and has the others watched.
    pub fn conclude(&mut self, context: &Context, state: &mut StateWriter) {
        let keeps_versions = context.target.config.rolls_back();
        for application in at_rest(state) {
            let version = self.version(context, state, &application).filter(|_| keeps_versions);
            if let Some(manifest) = self.manifest.as_ref().filter(|_| version.is_some()) {
                self.fallbacks.keep(&application, manifest);
            }
            if state.trials.get(&application).is_some() || state.trials.verified(&application) != version.as_ref() {
                state.apply(TargetEvent::Trial(&application, TrialEvent::Settled(version)));
            }
        }
        if keeps_versions {
            self.nominate(context, state);
        }
        self.manifest = None;
        self.fallbacks.forget_others(state);
        self.lookouts.post(context, state);
    }

    /// Marks the trials of which nothing is left to write, apart from removals, which may wait for days.
    fn nominate(&mut self, context: &Context, state: &mut StateWriter) {
        let is_written = |(application, trial): &(&ResourceId, &Trial)| {
            let is_part = |name: &str| trial.written.keys().chain([*application]).any(|part| part.name() == name);
            let is_left = |change: &ChangeView| !change.removes && is_part(&change.target);
            trial.is_due
                && !trial.is_quarantined()
                && state.standings().any(|(own, standing)| own == *application && standing.live == Some(true))
                && !state.plan().is_some_and(|plan| plan.actions.iter().any(is_left))
                && self.version(context, state, application).is_some_and(|version| version.is_as(&trial.version))
        };
        let written =
            Vec::from_iter(state.trials.iter().filter(is_written).map(|(application, _)| application.clone()));
        for application in written {
            state.apply(TargetEvent::Trial(&application, TrialEvent::Whole));
            self.candidates.extend(self.manifest.clone().map(|manifest| (application, manifest)));
        }
        self.candidates.retain(|application, _| state.trials.get(application).is_some_and(is_candidate));
    }

    fn version(&self, context: &Context, state: &TargetState, application: &ResourceId) -> Option<Version> {
        let (manifest, commit) = (self.manifest.as_ref()?, state.planned.as_ref()?);
        Some(manifest.version_of(manifest.application(application)?, &commit.id, &context.services.store.key))
    }
}

fn is_candidate(trial: &Trial) -> bool {
    trial.is_whole && !trial.is_quarantined()
}

/// The applications that are as git says, run with that, are healthy, and wait for no verdict.
fn at_rest(state: &TargetState) -> Vec<ResourceId> {
    let changes = state.plan().into_iter().flat_map(|plan| &plan.actions);
    let changing: BTreeSet<_> =
        changes.filter(|change| change.kind.is_of_cron_job()).map(|change| &change.target).collect();
    let has_jobs_to_write = |trial: &Trial| trial.written.keys().any(|part| changing.contains(&part.name()));
    let at_rest = state.standings().filter(|(application, standing)| {
        let is_open = |trial: &Trial| trial.is_due || trial.breakage.is_some() || has_jobs_to_write(trial);
        matches!(standing.configured, Configured::Yes | Configured::Drifted)
            && standing.live == Some(true)
            && standing.health == Health::Healthy
            && !state.pending.contains_key(*application)
            && !state.trials.get(application).is_some_and(is_open)
    });
    at_rest.map(|(application, _)| application.clone()).collect()
}

/// Whether going back would have to undo it.
fn is_part_of_a_version(change: &Change) -> bool {
    let is_setting = !change.starts() && change.kind() != Kind::AppRevision;
    !change.is_drift() && (is_setting || change.deployment().is_some())
}

/// What was seen before the trial's first write. `None` if the server could not tell, which rules a rollback out.
async fn before(context: &Context, application: &ResourceId, trial: Option<&Trial>, change: &Change) -> Option<Before> {
    let api = Api::reading(context.target.client.clone());
    let mut before = match trial.filter(|trial| !trial.written.is_empty()) {
        Some(trial) => trial.before.clone()?,
        None => {
            let look = api.look(application, api.health_rule(application).await.ok()?).await.ok()?;
            let (at, was_well, last_deployment) = (chrono::Utc::now(), look.is_well(), look.last_deployment);
            Before { at, was_well, last_deployment, commit: None, branch: None }
        }
    };
    if change.kind() == Kind::AppBranch && !trial.is_some_and(|trial| trial.has_changed_branch(application)) {
        let release = api.live_release(application).await.ok()?;
        (before.commit, before.branch) = (before.commit.or(release.commit), release.branch);
    }
    if change.deployment().is_some() && before.commit.is_none() {
        before.commit = change.differences.first().and_then(|replaced| replaced.old.text()).map(String::from);
    }
    Some(before)
}

/// A person's restart puts on trial what the server has, and not `newest`, which may still wait at a gate.
fn running(state: &TargetState, application: &ResourceId, mut newest: Version) -> Version {
    let known = state.trials.get(application).map(|trial| &trial.version).or(state.trials.verified(application));
    known.cloned().unwrap_or_else(|| {
        state.last_taken().into_iter().for_each(|taken| newest.commit.clone_from(taken));
        newest
    })
}
