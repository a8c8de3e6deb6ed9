use std::collections::BTreeSet;
use std::sync::Arc;

use super::apply::{Applier, ApplyObserver, ApplyOptions};
use super::observe;
use crate::adapters::noust::{Api, ApiError};
use crate::documents::yaml::{List, Located};
use crate::model::names::{CommitId, ResourceId};
use crate::model::secret::HashKey;
use crate::plan::facts::Freeze;
use crate::plan::{
    self, Activation, Change, Desired, FieldValues, IgnoreRule, Invalidation, Kind, ManagedFields, Naming, Note,
    NoteKind, Observation, Options, Outputs, Ownership, PendingActivations, Plan, Quarantine, Request, Schedules,
    Screen, Topic,
};
use crate::policy::gates::Admitted;
use crate::policy::target::{Outcome, OutcomeStatus};

const CHANGED_MEANWHILE: &str = "the server has changed since the plan";

type Prepared = Result<Change, (OutcomeStatus, String)>;

/// The choices that shape a plan.
#[derive(Clone)]
pub struct PlanOptions {
    pub live: bool,
    pub plan_unverified: bool,
    pub restart: bool,
    pub deploy: bool,
    pub ships_revisions: bool,
    /// Otherwise a restart is done once it is asked for, and only a verification tells what came of it.
    pub awaits_answers: bool,
    pub prune: bool,
    pub untrusted: bool,
    pub heal: bool,
    pub ignore: List<Located<IgnoreRule>>,
}

/// Only looks, and finds all that differs.
impl Default for PlanOptions {
    fn default() -> Self {
        Self {
            live: false,
            plan_unverified: false,
            restart: false,
            deploy: false,
            ships_revisions: true,
            awaits_answers: true,
            prune: false,
            untrusted: false,
            heal: true,
            ignore: List::default(),
        }
    }
}

/// One manifest and one server, with what is known of the server so far.
pub struct Session {
    pub api: Api,
    pub desired: Arc<Desired>,
    pub options: PlanOptions,
    pub key: HashKey,
    pub observation: Observation,
    pub managed: Arc<ManagedFields>,
    pub ownership: Ownership,
    pub quarantine: Quarantine,
    /// Of the last plan: the resources with something that git no longer names.
    pub watched: BTreeSet<ResourceId>,
    pub pending: PendingActivations,
    pub schedules: Schedules,
}

pub struct Run {
    pub outcomes: Vec<Outcome>,
    /// The proof: what is left to do, by a new reading of all that was written.
    pub after: Result<Plan, ApiError>,
}

impl Run {
    /// Whether the server may be other than it was.
    pub fn has_written(&self) -> bool {
        Outcome::any_may_have_written(&self.outcomes)
    }
}

impl Session {
    /// With no memory of the server.
    pub fn new(api: Api, desired: Arc<Desired>, options: PlanOptions) -> Self {
        let key = HashKey::derive(&api.client.endpoint.token, "fingerprints");
        let (observation, managed, ownership, quarantine, watched, pending, schedules) = Default::default();
        Self { api, desired, options, key, observation, managed, ownership, quarantine, watched, pending, schedules }
    }

    /// The key of digests: the same on any machine that has the token.
    pub fn digest_key(&self) -> HashKey {
        HashKey::derive(&self.api.client.endpoint.token, "plan digest")
    }

    /// What is to be done.
    pub async fn plan(&mut self) -> Result<Plan, ApiError> {
        self.plan_healing(self.options.heal).await
    }

    /// With `heal`, all that differs.
    pub async fn plan_healing(&mut self, heal: bool) -> Result<Plan, ApiError> {
        let mut observation = std::mem::take(&mut self.observation);
        let options = self.planner_options(heal);
        let decide = |observation: &Observation| {
            let draft = plan::draft(&self.desired, observation, options);
            draft.outcome.map(|plan| (plan, draft.consulted))
        };
        let planned = observe(&self.api, &mut observation, decide).await;
        self.observation = observation;
        let (plan, consulted) = planned?;
        if heal {
            // No feed or sweep would keep them true.
            self.observation.forget(|query| !consulted.contains(query));
            self.watched.clone_from(&plan.watched);
        }
        Ok(plan)
    }

    /// In place of a memory: takes all that an earlier manifest names as created by it, and as its own to remove.
    pub async fn recall(&mut self, earlier: Arc<Desired>) -> Result<(), ApiError> {
        let api = Api::new(self.api.client.clone(), earlier.clone(), String::new());
        let mut past = Self::new(api, earlier.clone(), PlanOptions::default());
        let sightings = past.plan().await?.sightings;
        let naming = Naming { key: &self.key, commit: &CommitId::none(), source: self.ownership.source };
        self.managed = Arc::new(sightings.as_created(earlier.all_fields(), naming));
        (self.observation, self.ownership.removes) = (past.observation, true);
        Ok(())
    }

    /// The `outputs` of the applications, as the server has them now.
    pub async fn outputs(&self, commit: Option<&CommitId>) -> Result<Outputs, ApiError> {
        let decide =
            |observation: &Observation| plan::outputs(&self.desired, observation, self.planner_options(true), commit);
        observe(&self.api, &mut self.observation.clone(), decide).await
    }

    /// The inner error is why it cannot be done.
    pub async fn requested(&mut self, request: &Request) -> Result<Result<Activation, String>, ApiError> {
        let mut observation = std::mem::take(&mut self.observation);
        let decide = |known: &Observation| plan::requested(&self.desired, known, self.planner_options(true), request);
        let activation = observe(&self.api, &mut observation, decide).await;
        self.observation = observation;
        activation
    }

    /// Of the plan that has just been made.
    pub fn values(&self, plan: &Plan, screen: &Screen) -> Vec<FieldValues> {
        screen.values(plan, &self.desired, &self.observation, self.planner_options(true))
    }

    fn planner_options(&self, heal: bool) -> Options<'_> {
        let Self { key, managed, ownership, quarantine, pending, schedules, .. } = self;
        let PlanOptions {
            live,
            plan_unverified,
            restart,
            deploy,
            ships_revisions,
            awaits_answers,
            prune,
            untrusted,
            ref ignore,
            ..
        } = self.options;
        Options {
            key,
            live,
            plan_unverified,
            restart,
            deploy,
            ships_revisions,
            prune,
            untrusted,
            ignore,
            managed,
            ownership,
            quarantine,
            awaits_answers,
            heal,
            pending,
            schedules,
        }
    }

    pub fn forget(&mut self, stale: &[Invalidation]) {
        self.observation.forget(|query| stale.iter().any(|stale| stale.covers(query)));
    }

    /// The change as it is to be sent, or why it must not be after all.
    pub(super) async fn prepare(&mut self, change: &Change, admitted: &Admitted) -> Result<Prepared, ApiError> {
        if change.is_provisional() {
            return self.complete(change).await;
        }
        Ok(self.confirm(change, admitted).await?.map_or_else(|| Ok(change.clone()), Err))
    }

    /// Fills in the values that the changes before it have made known. Nothing else about it may differ.
    async fn complete(&mut self, change: &Change) -> Result<Prepared, ApiError> {
        self.forget(&Invalidation::around_all(change.after.iter().cloned().chain([change.step()])));
        let plan = self.plan().await?;
        let is_hindered = |note: &&Note| {
            matches!(note.kind, NoteKind::Unread | NoteKind::Blocked | NoteKind::Busy)
                && note.about.is(&change.resource)
        };
        Ok(match (plan.changes.iter().find(|now| now.step() == change.step()), plan.notes.iter().find(is_hindered)) {
            (Some(Change { freeze: Some(freeze), .. }), _) => Err(frozen_meanwhile(freeze)),
            (Some(now), _) if now.completes(change) => Ok(now.clone()),
            (_, Some(note)) => Err((OutcomeStatus::Skipped, note.message.clone())),
            (Some(_), None) => Err((OutcomeStatus::Skipped, CHANGED_MEANWHILE.into())),
            (None, None) => Err((OutcomeStatus::Unchanged, String::new())),
        })
    }

    /// Why a change must not be made, now that time has passed since it was planned.
    async fn confirm(
        &mut self,
        change: &Change,
        admitted: &Admitted,
    ) -> Result<Option<(OutcomeStatus, String)>, ApiError> {
        let is_new =
            admitted.changes().iter().any(|other| other.kind() == Kind::AppCreate && other.resource == change.resource);
        // What is removed must still be as it was left.
        let sends_back = (change.kind().spec().sends_back && !is_new) || change.removal.is_some();
        let is_planned_again = sends_back || (admitted.is_approved() && !is_new);
        let stale = match is_planned_again {
            true => Invalidation::around_all([change.step()].into_iter()),
            false => vec![Invalidation::One(change.resource.site().clone(), Topic::Freezes)],
        };
        if !self.observation.forget_aged(&stale) {
            return Ok(None);
        }
        if !is_planned_again {
            return Ok(self.freeze_on(&change.resource).await?.as_ref().map(frozen_meanwhile));
        }
        let plan = self.plan().await?;
        let is_newly_doubtful =
            |now: &Change| !admitted.is_approved() && now.doubt().is_some() && change.doubt().is_none();
        Ok(match plan.changes.iter().find(|now| now.step() == change.step()) {
            Some(Change { freeze: Some(freeze), .. }) => Some(frozen_meanwhile(freeze)),
            Some(now) if admitted.is_approved() && !now.replaces_the_same_as(change) => {
                Some((OutcomeStatus::Skipped, CHANGED_MEANWHILE.into()))
            }
            now if sends_back && now.is_none_or(|now| now.write != change.write || is_newly_doubtful(now)) => {
                Some((OutcomeStatus::Skipped, CHANGED_MEANWHILE.into()))
            }
            _ => None,
        })
    }

    async fn freeze_on(&mut self, resource: &ResourceId) -> Result<Option<Freeze>, ApiError> {
        let mut observation = std::mem::take(&mut self.observation);
        let decide = |known: &Observation| plan::freeze_on(&self.desired, known, self.planner_options(true), resource);
        let freeze = observe(&self.api, &mut observation, decide).await;
        self.observation = observation;
        freeze
    }

    /// Makes the changes, then the restarts and deployments that a new plan finds due and the observer admits.
    pub async fn carry_out(
        &mut self,
        admitted: &Admitted,
        options: ApplyOptions,
        observer: &mut impl ApplyObserver,
    ) -> Run {
        let mut applier = Applier::new(self.api.clone(), options, self.options.awaits_answers);
        if admitted.is_requested() {
            let after = self.activate(admitted, &mut applier, observer).await;
            return Run { outcomes: applier.outcomes, after };
        }
        applier.changes(admitted, self, observer).await;
        let tried = admitted
            .changes()
            .iter()
            .zip(&applier.outcomes)
            .filter(|(_, outcome)| outcome.status != OutcomeStatus::Skipped);
        self.forget(&Invalidation::around_all(tried.map(|(change, _)| change.step())));
        if !admitted.changes().is_empty() {
            // A rebuild names the live commit, and older activations have waited through the whole run.
            let awaiting: Vec<_> = self.pending.keys().filter_map(Invalidation::application).collect();
            self.forget(&awaiting);
        }
        let mut after = self.plan().await;

        if let Ok(plan) = &after {
            self.pending.retain(|resource, _| !plan.activated.contains(resource));
            let due = observer.admit(plan);
            if !due.activations().is_empty() {
                after = self.activate(&due, &mut applier, observer).await;
            }
        }
        Run { outcomes: applier.outcomes, after }
    }

    /// Gives the plan that follows.
    async fn activate(
        &mut self,
        due: &Admitted,
        applier: &mut Applier,
        observer: &mut impl ApplyObserver,
    ) -> Result<Plan, ApiError> {
        applier.activations(due, &mut self.pending, observer).await;
        let started = due.activations().iter().filter_map(|due| Invalidation::application(&due.resource));
        self.forget(&Vec::from_iter(started));
        self.plan().await
    }
}

fn frozen_meanwhile(freeze: &Freeze) -> (OutcomeStatus, String) {
    (OutcomeStatus::Waiting, format!("deploys were frozen meanwhile: {}", freeze.reason))
}
