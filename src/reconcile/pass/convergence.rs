//! With a manifest and a session in hand: plan, ask the gates, win the server, apply, and plan again.

mod requests;

use std::time::Duration;

use super::gatekeeper::{Gatekeeper, Proposal};
use super::recorder::ApplyRecorder;
use super::{Context, Journal, PassReport, Probation, Requests, ServerCache, StateWriter, jobs, server_problem};
use crate::model::names::Site;
use crate::plan::{Invalidation, Plan, Screen, Values};
use crate::policy::gates::{Admitted, Approval, Reason};
use crate::policy::target::{LastPlan, Problem, ProblemKind, TargetEvent};
use crate::reconcile::server::WriterLock;
use crate::reconcile::{ApplyOptions, Session};

pub struct Convergence<'a> {
    pub context: &'a Context,
    pub session: &'a mut Session,
    pub state: &'a mut StateWriter,
    pub server: &'a mut ServerCache,
    pub probation: &'a mut Probation,
    pub journal: &'a mut Journal,
    pub gatekeeper: Gatekeeper<'a>,
    pub report: &'a mut PassReport,
    pub requests: Requests,
    /// Only where a person has asked for the plan's values.
    pub screen: Option<&'a Screen>,
}

pub enum Ending {
    Done,
    /// It had to be waited for, so the plan that wanted it is too old.
    WonLock(WriterLock),
}

impl Convergence<'_> {
    pub async fn run(mut self, approval: Option<Approval>, lock: Option<WriterLock>) -> Result<Ending, Problem> {
        jobs::settle(self.session, self.state, &mut self.report.outcomes).await?;
        let proposal = self.plan_in_turn(lock.is_some()).await?;
        self.report.found = self.state.plan().map(|plan| plan.actions.clone()).unwrap_or_default();
        match self.gatekeeper.selection.unreachable.clone() {
            None => self.act(proposal, approval, lock).await,
            // The last commit still shows drift, but may have been taken back. Rollbacks and requests do not care.
            Some(problem) if self.gatekeeper.rollbacks.going_back.is_empty() && self.requests.is_empty() => {
                Err(problem)
            }
            Some(problem) => match self.act(proposal, None, lock).await? {
                Ending::Done => Err(problem),
                won => Ok(won),
            },
        }
    }

    async fn act(
        &mut self,
        mut proposal: Proposal,
        approval: Option<Approval>,
        lock: Option<WriterLock>,
    ) -> Result<Ending, Problem> {
        let doubts = self.server.take_doubts();
        self.gatekeeper.lapse_blind_approval(&proposal, &doubts, self.state);
        self.gatekeeper.adopt_approval(&doubts, self.state);
        self.report.approval_matched |=
            approval.is_some_and(|approval| self.gatekeeper.take_approval(approval, &proposal));
        let mut admitted = self.gatekeeper.evaluate(&proposal, self.state)?;
        if !self.requests.is_empty() {
            return self.grant_requests(&proposal, lock).await.map(|()| Ending::Done);
        }
        if admitted.has_removals() || self.state.hold(Reason::AnotherTarget).is_some() {
            self.gatekeeper.late_neighbour = self.context.neighbours().catch_up().await;
            proposal = self.plan().await?;
            admitted = self.gatekeeper.evaluate(&proposal, self.state)?;
        }
        if admitted.is_empty() {
            return Ok(Ending::Done);
        }

        let Some(_writing) = lock.or_else(|| self.context.target.server.try_lock()) else {
            return self.queue(&proposal).await;
        };
        self.session.api = self.session.api.clone().in_background(false);
        while self.session.observation.forget_aged(&around(&admitted)) {
            proposal = self.plan().await?;
            admitted = self.gatekeeper.evaluate(&proposal, self.state)?;
        }
        self.apply(&proposal, &admitted).await.map(|()| Ending::Done)
    }

    /// Whatever makes it give up has also asked for another pass.
    async fn queue(&mut self, proposal: &Proposal) -> Result<Ending, Problem> {
        let Context { cell, target, .. } = self.context;
        let redirected = cell.is_redirected();
        self.gatekeeper.is_queued = true;
        self.gatekeeper.evaluate(proposal, self.state)?;
        self.state.publish(None);
        let lock = tokio::select! {
            biased;
            () = cell.outlives(target) => return Ok(Ending::Done),
            () = redirected => return Ok(Ending::Done),
            lock = target.server.lock() => lock,
        };
        self.gatekeeper.selection.refresh(self.context, Duration::ZERO).await;
        Ok(Ending::WonLock(lock))
    }

    async fn apply(&mut self, proposal: &Proposal, admitted: &Admitted) -> Result<(), Problem> {
        let Context { cell, target, .. } = self.context;
        let options = ApplyOptions {
            wait: Some(target.config.timeout()),
            keep_going: target.config.keep_going(),
            stop: cell.winding_down(),
        };
        let mut recorder =
            ApplyRecorder::new(self.context, self.state, self.probation, &mut self.gatekeeper, proposal, admitted);
        let mut run = self.session.carry_out(admitted, options, &mut recorder).await;
        let store_problem = recorder.finish(admitted, &mut run, &self.session.pending);
        if run.has_written() {
            self.server.tell_neighbours(target, self.session, &around(admitted));
        }
        self.report.outcomes.extend(run.outcomes);
        run.after.map_err(server_problem)?;

        let left = self.plan().await?;
        self.gatekeeper.evaluate(&left, self.state)?;
        store_problem.map_or(Ok(()), Err)
    }

    /// Neither a writer nor a target whose server was down queues: the one holds others up, and the other would.
    async fn plan_in_turn(&mut self, is_writer: bool) -> Result<Proposal, Problem> {
        let places =
            if is_writer || self.state.has_problem(ProblemKind::Server) { 0 } else { self.state.described.len() };
        self.context.services.planning.pass(places, self.plan()).await
    }

    /// Records all that differs, and gives what is to be done about it: with `heal: false`, that is less.
    async fn plan(&mut self) -> Result<Proposal, Problem> {
        self.session.ownership = self.context.target.ownership(self.state, &self.context.services);
        let managed = self.state.load_managed(self.context, self.session.ownership.source).await;
        self.session.managed = managed.map_err(|error| ProblemKind::Store.because(error))?;
        let mut whole = self.session.plan_healing(true).await.map_err(server_problem)?;
        let mut lesser =
            if self.session.options.heal { None } else { Some(self.session.plan().await.map_err(server_problem)?) };
        lesser.iter_mut().chain([&mut whole]).for_each(|plan| plan.block(&self.state.rejections));

        let work = lesser.as_ref().unwrap_or(&whole);
        let expiry = self.session.observation.lookup().token(&Site::HERE).known().and_then(|token| token.expires_at);
        let summary = LastPlan::of(&whole, work, self.digest(&whole), &self.state.described, expiry);
        let summary = summary.with_revisions_of(self.context.cell.manifest().0.as_deref());
        let is_rewritten = self.gatekeeper.selection.rewrite.is_some();
        self.state.apply(TargetEvent::Planned { whole: &whole, work, summary, is_rewritten });
        self.state.record(self.journal.track_drifts(self.context, &whole, &self.report.outcomes));
        self.session.managed = self.state.sighted(self.context, &std::mem::take(&mut whole.sightings));
        (self.session.pending, self.session.schedules) = (self.state.pending.clone(), self.state.schedules.clone());

        let plan = lesser.unwrap_or(whole);
        let digest = self.digest(&plan);
        self.gatekeeper.carry_approval_over(&digest, &self.session.digest_key());
        self.report.values =
            self.screen.map(|screen| Values { digest: digest.clone(), fields: self.session.values(&plan, screen) });
        Ok(Proposal { digest, plan, neighbours: self.session.ownership.neighbours.clone() })
    }

    /// Not bound to the commit, so one that leaves the plan as it is voids no approval.
    fn digest(&self, plan: &Plan) -> String {
        plan.digest(&self.session.digest_key())
    }
}

/// All that the admitted work was planned from.
fn around(admitted: &Admitted) -> Vec<Invalidation> {
    let mut stale = Invalidation::around_all(admitted.changes().iter().map(|change| change.step()));
    stale
        .extend(admitted.activations().iter().filter_map(|activation| Invalidation::application(&activation.resource)));
    stale.push(Invalidation::Activity);
    stale
}
