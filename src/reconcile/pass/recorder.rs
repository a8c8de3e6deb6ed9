//! Asks the gates before each write, and remembers an apply as it goes, so that a crash at any point loses nothing.

use std::time::Duration;

use super::gatekeeper::{Gatekeeper, Proposal};
use super::{Context, Probation, StateWriter, jobs};
use crate::model::names::ResourceId;
use crate::plan::{ManagedField, PendingActivations, Plan, StepId};
use crate::policy::gates::{Admitted, Step};
use crate::policy::target::{
    Applying, JobProgress, Outcome, OutcomeStatus, Problem, ProblemKind, RunningJob, TargetEvent,
};
use crate::reconcile::{ApplyObserver, Progress, Run};

/// How old the last fetch may be at the first write, and at later ones.
const FRESH_AT_FIRST: Duration = Duration::from_secs(1);
const FRESH_LATER: Duration = Duration::from_secs(5);

pub struct ApplyRecorder<'a, 'pass> {
    context: &'a Context,
    state: &'a mut StateWriter,
    probation: &'a mut Probation,
    gatekeeper: &'a mut Gatekeeper<'pass>,
    proposal: &'a Proposal,
    applying: Applying,
    /// It is a person's restart or redeployment, and no commit's work.
    is_requested: bool,
    /// The resource of the change under way, with its managed fields as they were before.
    acquired: Option<(ResourceId, Vec<ManagedField>)>,
    problem: Option<Problem>,
}

impl<'a, 'pass> ApplyRecorder<'a, 'pass> {
    pub fn new(
        context: &'a Context,
        state: &'a mut StateWriter,
        probation: &'a mut Probation,
        gatekeeper: &'a mut Gatekeeper<'pass>,
        proposal: &'a Proposal,
        admitted: &Admitted,
    ) -> Self {
        let applying = Applying::new(admitted.changes().len() + admitted.activations().len());
        let is_requested = admitted.is_requested();
        Self { context, state, probation, gatekeeper, proposal, applying, is_requested, acquired: None, problem: None }
    }

    /// Gives the problem that kept the apply from being remembered, if there was one.
    pub fn finish(self, admitted: &Admitted, run: &mut Run, pending: &PendingActivations) -> Option<Problem> {
        run.outcomes.iter_mut().for_each(|outcome| *outcome = jobs::fit_to_keep(outcome));
        let made = admitted.changes().iter().zip(&run.outcomes).filter(|(_, outcome)| outcome.status.is_done());
        let made = made.map(|(change, _)| change).collect();
        self.state.apply(TargetEvent::ApplyEnded { made, after: run.after.as_ref().ok(), pending });

        if run.has_written() && !self.is_requested {
            // The same drift could come back with the same digest, and that is another decision.
            self.context.cell.edit_controls(|controls| controls.approval = None);
        }
        let held = run
            .outcomes
            .iter()
            .filter(|outcome| outcome.status == OutcomeStatus::Waiting && outcome.approval.is_some());
        self.gatekeeper.second_person = held.map(|outcome| format!("{}: {}", outcome.work, outcome.message)).collect();
        self.problem
    }

    fn pass_gates(&mut self, step: Step) -> Result<(), String> {
        self.gatekeeper.hold_on(step, self.proposal, self.state).map_or(Ok(()), |hold| Err(hold.message))
    }
}

impl ApplyObserver for ApplyRecorder<'_, '_> {
    const IS_ATTENDED: bool = false;

    async fn catch_up(&mut self) {
        if self.is_requested {
            return;
        }
        let fresh_for = if self.applying.step.is_none() { FRESH_AT_FIRST } else { FRESH_LATER };
        self.gatekeeper.selection.refresh(self.context, fresh_for).await;
        self.gatekeeper.selection.outlast_new_head(self.context, self.state).await;
    }

    async fn about_to(&mut self, step: Step<'_>, pending: &PendingActivations) -> Result<(), String> {
        self.acquired = None;
        self.pass_gates(step)?;
        self.probation.announce(self.context, self.state, step).await;
        self.state.apply(TargetEvent::WriteStarting(pending));
        let goes_back = self.gatekeeper.rollbacks.going_back.contains(step.resource());
        let target = &self.context.target;
        if (!target.config.after().is_empty() || target.directed_by().is_some()) && !goes_back && !self.is_requested {
            self.state.apply(TargetEvent::Promoted(self.gatekeeper.selection.commit.id.clone()));
        }
        if let Step::Change(change) = step {
            self.acquired = Some((change.resource.clone(), self.state.acquire(self.context, change)));
        }
        if let Err(error) = self.state.save(&self.context.services.store).await {
            return Err(self.problem.insert(ProblemKind::Store.because(error)).message.clone());
        }
        // The disk may have taken its time.
        self.pass_gates(step)?;
        (self.applying.step, self.applying.job) = (Some(step.id()), None);
        self.state.publish(Some(self.applying.clone()));
        Ok(())
    }

    fn had_no_effect(&mut self) {
        if let Some((resource, fields)) = self.acquired.take() {
            self.state.reset_managed(&resource, fields);
        }
    }

    async fn job_started(&mut self, step: &StepId, id: &str) {
        tracing::info!(%step, job = id, "following a job");
        self.state.apply(TargetEvent::JobStarted(RunningJob { step: step.clone(), id: id.into() }));
        // The server lists its running jobs too, so the next pass is safe without this.
        if let Err(error) = self.state.save(&self.context.services.store).await {
            tracing::warn!(%error, "could not store a job's id");
        }
    }

    fn progress(&mut self, progress: Progress) {
        if let Progress::Step { percent, step } = progress {
            self.context
                .cell
                .edit_applying(|applying| applying.job = Some(JobProgress { percent, activity: step.into() }));
        }
    }

    fn finished(&mut self, step: &StepId, outcome: &Outcome) {
        let outcome = &jobs::fit_to_keep(outcome);
        self.applying.finished.insert(step.clone(), outcome.status);
        // Spread, so that targets which failed together do not come back together.
        let retry = self.context.target.config.retry().mul_f64(1.0 + fastrand::f64() / 4.0);
        self.state.apply(TargetEvent::StepFinished { step, outcome, retry });
        match outcome.status {
            OutcomeStatus::Failed => tracing::error!(%step, reason = outcome.message, "failed"),
            OutcomeStatus::Blocked => tracing::warn!(%step, reason = outcome.message, "rejected"),
            status if status.is_done() => tracing::info!(%step, "{status}"),
            status => tracing::debug!(%step, reason = outcome.message, "{status}"),
        }
    }

    fn admit(&mut self, plan: &Plan) -> Admitted {
        let activations =
            Proposal { plan: plan.activations_alone(), digest: self.proposal.digest.clone(), neighbours: Vec::new() };
        let admitted =
            self.gatekeeper.decide(&activations, self.state).map(|decision| decision.admitted).unwrap_or_default();
        self.applying.steps = self.applying.finished.len() + admitted.activations().len();
        admitted
    }
}
