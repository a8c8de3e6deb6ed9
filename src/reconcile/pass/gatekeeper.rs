//! Puts a plan before the gates, with the situation as it is at that very moment.

use std::collections::BTreeSet;

use super::selection::Selection;
use super::turn::{self, Warrant};
use super::{Context, StateWriter, peers};
use crate::model::names::ConfigName;
use crate::model::secret::HashKey;
use crate::plan::{Activation, Change, Invalidation, Neighbour, Plan};
use crate::policy::gates::{
    self, Admitted, Approval, Controls, GateDecision, Hold, Insufficient, Reason, Rollbacks, Situation, Step,
};
use crate::policy::target::{Awaiting, Problem, ProblemKind, TargetEvent};

/// What is to be done, with the digest by which a person approves it.
pub struct Proposal {
    pub plan: Plan,
    pub digest: String,
    /// As the plan took them to be.
    pub neighbours: Vec<Neighbour>,
}

pub struct Gatekeeper<'a> {
    context: &'a Context,
    pub selection: Selection,
    pub rollbacks: Rollbacks,
    /// Another target is writing to the server.
    pub is_queued: bool,
    /// It was asked to fetch before a removal, and has not done so in time.
    pub late_neighbour: Option<ConfigName>,
    /// The server, not a gate of ours, holds these, so only the attempt shows it.
    pub second_person: Vec<String>,
}

impl<'a> Gatekeeper<'a> {
    pub fn new(context: &'a Context, selection: Selection, rollbacks: Rollbacks) -> Self {
        Self { context, selection, rollbacks, is_queued: false, late_neighbour: None, second_person: Vec::new() }
    }

    /// Keeps the approval if it still stands and names the plan as it is now, and says whether it does.
    pub fn take_approval(&self, approval: Approval, proposal: &Proposal) -> bool {
        let stands = self.context.cell.offered_approval().as_ref() == Some(&approval);
        let matches = stands && approval.digest == proposal.digest && !proposal.plan.changes.is_empty();
        if matches {
            self.context.cell.edit_controls(|controls| controls.approval = Some(approval));
        }
        matches
    }

    /// Release 0.1.0 hashed the commit into the digest. Its approval of this plan, at this commit, stands.
    pub fn carry_approval_over(&self, digest: &str, key: &HashKey) {
        let former = key.start().add(&self.selection.commit.id.to_string()).add(digest).hex();
        self.context.cell.edit_controls(|controls| {
            if let Some(approval) = controls.approval.as_mut().filter(|approval| approval.digest == former) {
                approval.digest = digest.into();
            }
        });
    }

    /// No digest shows an edit of a value that the server does not tell. So an approval to overwrite one lapses as
    /// soon as there may have been an edit, and a suspension is there for edits.
    pub fn lapse_blind_approval(&self, proposal: &Proposal, doubts: &BTreeSet<Invalidation>, state: &StateWriter) {
        let was_suspended = state.hold(Reason::Suspended).is_some();
        let mut blind = proposal.plan.changes.iter().filter(|change| change.replaces_the_unseen());
        if blind.any(|change| was_suspended || doubts.iter().any(|doubt| doubt.touches(&change.resource))) {
            self.context.cell.edit_controls(|controls| controls.approval = None);
        }
    }

    /// Takes the approval that its group has for it, once it is at the rollout's commit. While it waits for that, the
    /// approval lapses for the same reasons as one that it holds.
    pub fn adopt_approval(&self, doubts: &BTreeSet<Invalidation>, state: &StateWriter) {
        let (cell, Some(known)) = (&self.context.cell, self.context.rollout()) else { return };
        let Some(turn) = known.turn_of(&cell.name) else { return };
        let forecast = state.rollout.as_ref().and_then(|part| part.forecast.as_ref());
        let mut unseen = forecast.iter().flat_map(|forecast| &forecast.unseen);
        cell.edit_controls(|controls| {
            let is_suspended = controls.suspension.is_some();
            if unseen.any(|resource| is_suspended || doubts.iter().any(|doubt| doubt.touches(resource))) {
                controls.adopt(turn.approval);
                controls.approval.take_if(|approval| turn.approval == Some(approval));
            } else if *turn.commit == self.selection.commit || turn.approval.is_none() {
                controls.adopt(turn.approval);
            }
        });
    }

    /// Records what is held, and gives what is not.
    pub fn evaluate(&self, proposal: &Proposal, state: &mut StateWriter) -> Result<Admitted, Problem> {
        self.context
            .cell
            .edit_controls(|controls| drop(controls.approval.take_if(|approval| approval.digest != proposal.digest)));
        let (GateDecision { admitted, holds, wants_approval, holds_drift, .. }, lacks) =
            match self.decide(proposal, state) {
                Ok(decision) => (decision, None),
                Err(insufficient) => (GateDecision::default(), Some(ProblemKind::TokenLacks.because(insufficient))),
            };
        let actions = || proposal.plan.changes.iter().map(Change::view).collect();
        let awaiting = wants_approval.then(|| Awaiting { digest: proposal.digest.clone(), actions: actions() });
        // A plan that sees only a part, and asks for nothing, may be the rejected one still.
        if wants_approval || proposal.plan.sees_all() {
            let end = |controls: &mut Controls| drop(controls.rejection.take_if(|old| old.digest != proposal.digest));
            self.context.cell.edit_controls(end);
        }
        // Without `keep_going`, a failure that needs a person stops all other work too.
        let is_stalled = !self.context.target.config.keep_going()
            && state.failures.values().any(|failure| failure.retry_at.is_none());
        let (admits_work, holds_drift) = (!admitted.is_empty(), holds_drift || is_stalled);
        state.apply(TargetEvent::Gated { holds, awaiting, admits_work, holds_drift });
        lacks.map_or(Ok(admitted), Err)
    }

    pub fn decide(&self, proposal: &Proposal, state: &mut StateWriter) -> Result<GateDecision, Insufficient> {
        let now = state.now();
        let parked = state.parked(now);
        self.with_situation(proposal, state, |situation| gates::unattended(&proposal.plan, situation, &parked))
    }

    pub fn admit_request(
        &self,
        activation: Activation,
        proposal: &Proposal,
        state: &mut StateWriter,
    ) -> Result<Admitted, String> {
        self.with_situation(proposal, state, |situation| gates::on_request(activation, &proposal.plan, situation))
    }

    /// The first thing that holds the step now.
    pub fn hold_on(&self, step: Step, proposal: &Proposal, state: &mut StateWriter) -> Option<Hold> {
        self.with_situation(proposal, state, |situation| {
            gates::holds_on(step, &proposal.plan, situation).into_iter().next()
        })
    }

    fn with_situation<T>(&self, proposal: &Proposal, state: &mut StateWriter, ask: impl FnOnce(&Situation) -> T) -> T {
        let (context, controls) = (self.context, self.context.cell.controls());
        let (upstream, rollout) = (self.upstream(&controls, state), context.rollout());
        let chosen = self.selection.warrant.map(|warrant| (&self.selection.commit.id, warrant));
        let given = rollout.as_ref().and_then(|rollout| rollout.approvals.get(&context.cell.name));
        let rejection = controls.rejection.clone().filter(|rejection| rejection.digest == proposal.digest);
        ask(&Situation {
            now: state.now(),
            name: &context.cell.name,
            policy: context.target.policy(),
            fetched: state.fetched.as_ref().map(|commit| &commit.id),
            superseded: self.selection.superseded(context, &controls),
            rewrite: self.selection.rewrite.as_ref(),
            upstream,
            out_of_turn: chosen.and_then(|chosen| turn::lacking(context, rollout.as_deref(), chosen, state)),
            is_approved: controls.approves(&proposal.digest, given),
            rejection: rejection.map(|rejection| rejection.attribution),
            controls,
            flaps: &state.flaps,
            claimed_by_others: peers::claimed_by_others(context, state, &proposal.plan),
            unsettled_neighbour: self
                .late_neighbour
                .clone()
                .or_else(|| context.neighbours().unsettled(&proposal.neighbours)),
            rollbacks: &self.rollbacks,
            is_queued: self.is_queued,
            second_person: &self.second_person,
        })
    }

    /// A commit that has begun to be written stays let through: trouble on staging must not stop production from healing. Nor
    /// must going back wait for staging to go back too.
    fn upstream(&self, controls: &Controls, state: &StateWriter) -> Option<gates::Upstream> {
        let Selection { commit, proved_by, pin, warrant, .. } = &self.selection;
        // A rollout is only ever of a commit that has been let through.
        if matches!(warrant, Some(Warrant::Own | Warrant::Turn)) {
            return None;
        }
        let is_waived = controls.waiver.as_ref().is_some_and(|waiver| waiver.commit == *proved_by);
        let goes_back = pin.as_ref().is_some_and(|pin| pin.goes_back);
        if state.has_taken(&commit.id) || state.has_taken(proved_by) || is_waived || goes_back {
            return None;
        }
        peers::unproved(self.context, proved_by)
    }
}
