//! Which of a plan may be carried out now, and for the rest, why not.
//!
//! [`Admitted`] can only be made here, and nothing else can be applied. So can a [`Hold`]. The same gates are asked
//! before an apply, once the server's writer lock is won, and before each write.

mod controls;
mod fence;
mod flapping;
mod gate;
mod hold;
mod situation;
mod soak;
#[cfg(test)]
mod tests;
mod upstream;
mod wave;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use controls::{Approval, Attribution, Controls, Pin, Suspension, Waiver};
pub use fence::Fence;
pub use flapping::FlapTracker;
use gate::Gate;
pub use gate::Step;
pub use hold::{Hold, Reason};
pub use situation::{Policy, Rewrite, Rollbacks, Situation, Supersession};
pub use soak::{Content, Proof, Sighting, Soaks};
pub use upstream::{Deferral, Trouble, Upstream};
pub use wave::OutOfTurn;
pub use window::Windows;

use crate::documents::yaml::keywords;
use crate::model::names::ResourceId;
use crate::plan::{Activation, Change, Plan, StepId};

keywords! {
    pub enum ApplyMode {
        Never = "never",
        Approve = "approve",
        Auto = "auto",
    }
}

keywords! {
    pub enum PruneMode {
        Never = "never",
        Approve = "approve",
        Auto = "auto",
    }
}

/// With more removals in one plan, all of them wait for a person.
pub const DEFAULT_PRUNE_LIMIT: usize = 10;

#[derive(Debug, Clone, Default)]
pub struct Admitted {
    changes: Vec<Change>,
    activations: Vec<Activation>,
    is_approved: bool,
}

impl Admitted {
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub fn activations(&self) -> &[Activation] {
        &self.activations
    }

    /// A person has seen the values that it replaces, and agreed to replace only those.
    pub fn is_approved(&self) -> bool {
        self.is_approved
    }

    /// It is one restart or redeployment that a person has asked for, and no part of a plan.
    pub fn is_requested(&self) -> bool {
        self.activations.iter().any(|activation| activation.is_requested)
    }

    pub fn has_removals(&self) -> bool {
        self.changes.iter().any(Change::prunes)
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.activations.is_empty()
    }
}

#[derive(Debug, Default)]
pub struct GateDecision {
    pub admitted: Admitted,
    pub holds: BTreeSet<Hold>,
    /// The changes that are held, each with its first reason.
    pub held: Vec<(Change, Hold)>,
    /// Whether approving the plan would let more of it through.
    pub wants_approval: bool,
    /// Whether the repair of some drift is held for long.
    pub holds_drift: bool,
}

/// The token cannot make all of the changes, so none is made.
#[derive(Debug, thiserror::Error)]
#[error("nothing was changed, because the token lacks {}", .0.iter().map(|(lack, step)| format!("{lack} (for {step})")).collect::<Vec<_>>().join(", "))]
pub struct Insufficient(BTreeMap<String, StepId>);

/// Whoever runs the command answers for it, so only the server's own freezes hold anything. But a removal that is in
/// doubt is made only by someone who `has_read` this very plan.
pub fn by_hand(plan: &Plan, has_read: bool) -> Result<GateDecision, Insufficient> {
    let unread = |step: Step| {
        let why = gate::doubt_about(step.change().filter(|_| !has_read)?, plan, DEFAULT_PRUNE_LIMIT)?;
        Some(Hold::new(Reason::Approval, format!("{why}: confirm it at the prompt, or with --expect DIGEST")))
    };
    decide(plan, |_| false, |step| step.frozen().into_iter().chain(unread(step)).collect())
}

/// `parked` are the steps that failed, and are not to be tried again yet.
pub fn unattended(plan: &Plan, situation: &Situation, parked: &[StepId]) -> Result<GateDecision, Insufficient> {
    let goes_back = |resource: &ResourceId| situation.rollbacks.going_back.contains(resource);
    let is_parked = |step: &StepId| {
        let stops_at_any = !situation.policy.keeps_going && !goes_back(&step.resource);
        parked.iter().any(|failed| stops_at_any || failed.covers(step))
    };
    let mut decision = match situation.policy.mode {
        ApplyMode::Never => GateDecision::default(),
        _ => decide(plan, is_parked, |step| holds_on(step, plan, situation))?,
    };
    // A rollback has an apply to itself, so that its restart waits for no other work.
    let Admitted { changes, activations, .. } = &mut decision.admitted;
    if changes.iter().any(|change| goes_back(&change.resource))
        || activations.iter().any(|due| goes_back(&due.resource))
    {
        changes.retain(|change| goes_back(&change.resource));
        activations.retain(|due| goes_back(&due.resource));
    }
    decision.admitted.is_approved = situation.is_approved;
    decision.holds.extend(Gate::ALL.iter().flat_map(|gate| gate.standing_holds(plan, situation)));
    Ok(decision)
}

/// Lets through what a person has asked for, or says why not. It does not wait.
pub fn on_request(activation: Activation, plan: &Plan, situation: &Situation) -> Result<Admitted, String> {
    if situation.policy.mode == ApplyMode::Never {
        return Err(format!("the target {} only reports", situation.name));
    }
    if situation.rollbacks.going_back.contains(&activation.resource) {
        return Err("it is being rolled back".into());
    }
    match holds_on(Step::Activation(&activation), plan, situation).into_iter().next() {
        Some(hold) => Err(hold.message),
        None => Ok(Admitted { activations: vec![activation], ..Admitted::default() }),
    }
}

/// Whether a person has to agree to any of the plan, whatever else may hold it.
pub fn takes_approval(plan: &Plan, policy: &Policy) -> bool {
    plan.changes.iter().any(|change| gate::approval_needed(change, plan, policy).is_some())
}

/// All that holds one step of the plan now.
pub fn holds_on(step: Step, plan: &Plan, situation: &Situation) -> Vec<Hold> {
    Gate::ALL.iter().filter_map(|gate| gate.hold_on(step, plan, situation)).collect()
}

fn decide(
    plan: &Plan,
    is_parked: impl Fn(&StepId) -> bool,
    holds_on: impl Fn(Step) -> Vec<Hold>,
) -> Result<GateDecision, Insufficient> {
    let mut decision = GateDecision::default();
    // Each with what holds it, unless it is only parked.
    let mut left_out = Vec::<(StepId, Option<Hold>)>::new();
    for change in &plan.changes {
        let (step, holds) = (change.step(), holds_on(Step::Change(change)));
        let awaited: Vec<_> = left_out.iter().filter(|(earlier, _)| change.comes_after(earlier)).collect();
        if holds.is_empty() && awaited.is_empty() && !is_parked(&step) {
            decision.admitted.changes.push(change.clone());
            continue;
        }
        let first = holds.first().or_else(|| awaited.iter().find_map(|(_, hold)| hold.as_ref())).cloned();
        decision.holds_drift |= change.differences.iter().any(|difference| difference.drifted)
            && holds.iter().chain(awaited.iter().filter_map(|(_, hold)| hold.as_ref())).any(Hold::is_lasting);
        decision.held.extend(first.clone().map(|hold| (change.clone(), hold)));
        decision.holds.extend(holds);
        left_out.push((step, first));
    }
    // A name is not freed for a change that is not going to take it.
    let is_left_out = |change: &&Change| left_out.iter().any(|(step, _)| *step == change.step());
    decision.admitted.changes.retain(|change| {
        !change.makes_room() || !plan.changes.iter().filter(is_left_out).any(|taker| taker.comes_after(&change.step()))
    });
    for activation in plan.activations.iter().filter(|due| due.failure.is_none() && !is_parked(&due.step())) {
        let holds = holds_on(Step::Activation(activation));
        decision.admitted.activations.extend(holds.is_empty().then(|| activation.clone()));
        decision.holds.extend(holds);
    }
    decision.wants_approval = decision.holds.iter().any(|hold| hold.reason == Reason::Approval);

    let admitted = decision.admitted.changes.iter().rev();
    let lacks = admitted.flat_map(|change| change.lacks.iter().map(|lack| (lack.clone(), change.step())));
    match Insufficient(lacks.collect()) {
        Insufficient(lacks) if lacks.is_empty() => Ok(decision),
        insufficient => Err(insufficient),
    }
}

/// The wait before try number `failures + 1`: doubled each time, up to 64 times the first.
pub fn backoff(first: Duration, failures: u32) -> Duration {
    first.saturating_mul(1 << failures.saturating_sub(1).min(6))
}
