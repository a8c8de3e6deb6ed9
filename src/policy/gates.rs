//! Which of a plan may be carried out now, and for the rest, why not.
//!
//! [`Admitted`] can only be made here, and nothing else can be applied.

mod controls;
mod fence;
mod flapping;
mod soak;
mod window;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
pub use controls::{Approval, Attribution, Controls, Pin, Suspension};
pub use fence::Fence;
pub use flapping::FlapTracker;
use serde::{Deserialize, Serialize};
pub use soak::Soaks;
pub use window::Windows;

use crate::documents::yaml::keywords;
use crate::model::names::{ConfigName, ResourceId};
use crate::plan::facts::Freeze;
use crate::plan::{Activation, Change, Plan, StepId};

keywords! {
    pub enum ApplyMode {
        Never = "never",
        Approve = "approve",
        Auto = "auto",
    }
}

keywords! {
    pub enum Reason {
        Approval = "approval",
        Window = "window",
        Freeze = "freeze",
        Suspended = "suspended",
        Pinned = "pinned",
        After = "after",
        Rewritten = "rewritten",
        /// Another target describes the same resource.
        Conflict = "conflict",
        /// Another target is writing to the same server.
        AnotherTarget = "another_target",
        /// The server wants a second person's approval.
        FourEyes = "four_eyes",
        /// A job on the server has to end first.
        Job = "job",
        Contested = "contested",
        NotConverging = "not_converging",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hold {
    pub reason: Reason,
    pub message: String,
    pub until: Option<DateTime<Utc>>,
}

impl Hold {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), until: None }
    }

    pub fn until(self, until: Option<DateTime<Utc>>) -> Self {
        Self { until, ..self }
    }

    fn of_freeze(freeze: &Freeze) -> Self {
        let what = freeze.domain.as_deref().unwrap_or("the server");
        Self::new(Reason::Freeze, format!("deploys of {what} are frozen: {}", freeze.reason)).until(freeze.ends_at)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Admitted {
    changes: Vec<Change>,
    activations: Vec<Activation>,
}

impl Admitted {
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub fn activations(&self) -> &[Activation] {
        &self.activations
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
}

/// The token cannot make all of the changes, so none is made.
#[derive(Debug, thiserror::Error)]
#[error("nothing was changed, because the token lacks {}", .0.iter().map(|(lack, step)| format!("{lack} (for {step})")).collect::<Vec<_>>().join(", "))]
pub struct Insufficient(BTreeMap<String, StepId>);

/// What an unattended apply has to reckon with.
pub struct Situation<'a> {
    pub now: DateTime<Utc>,
    pub mode: ApplyMode,
    /// A person approved exactly this plan.
    pub approved: bool,
    pub fence: Option<&'a Fence>,
    /// The target lets a declaration's commands through without a person.
    pub consents_to_commands: bool,
    pub controls: &'a Controls,
    pub repeats: &'a FlapTracker,
    pub retry: Duration,
    /// What stops the whole target, such as a window.
    pub general: &'a [Hold],
    pub claimed_by_others: &'a BTreeMap<String, ConfigName>,
    /// Steps and activations that failed, and are not to be tried again yet.
    pub parked: &'a BTreeSet<String>,
}

/// A person is at the keyboard, so only the server's own freezes hold anything.
pub fn by_hand(plan: &Plan) -> Result<GateDecision, Insufficient> {
    sort(plan, &BTreeSet::new(), |_| Vec::new(), |_| Vec::new())
}

pub fn unattended(plan: &Plan, situation: &Situation) -> Result<GateDecision, Insufficient> {
    if situation.mode == ApplyMode::Never {
        return Ok(GateDecision::default());
    }
    let on_resource = |resource: &ResourceId, applications: &[Option<String>]| {
        let conflict = situation
            .claimed_by_others
            .get_key_value(&resource.to_string())
            .map(|(resource, other)| conflict(resource, other));
        let suspension = situation.controls.suspension_of(resource, applications, situation.now);
        situation.general.iter().cloned().chain(suspension).chain(conflict).collect::<Vec<_>>()
    };
    let on_change = |change: &Change| {
        let mut holds = on_resource(&change.resource, &change.applications);
        holds.extend(situation.repeats.hold(change, situation.now, situation.retry));
        holds.extend(approval_needed(change, plan, situation));
        holds
    };
    sort(plan, situation.parked, on_change, |activation| on_resource(&activation.resource, &[]))
}

pub fn conflict(resource: &str, other: &ConfigName) -> Hold {
    Hold::new(Reason::Conflict, format!("the target {other} describes {resource} too: remove it from one manifest"))
}

fn approval_needed(change: &Change, plan: &Plan, situation: &Situation) -> Option<Hold> {
    let why = match situation.mode {
        _ if situation.approved => return None,
        ApplyMode::Auto if change.kind().spec().needs_consent && !situation.consents_to_commands => {
            format!(
                "{} runs commands: approve it, or give the target `declarations: {{commands: true}}`",
                change.step()
            )
        }
        ApplyMode::Auto => situation.fence?.breach(change, plan.changes.len())?,
        _ => "the plan waits for approval".into(),
    };
    Some(Hold::new(Reason::Approval, why))
}

fn sort(
    plan: &Plan,
    parked: &BTreeSet<String>,
    on_change: impl Fn(&Change) -> Vec<Hold>,
    on_activation: impl Fn(&Activation) -> Vec<Hold>,
) -> Result<GateDecision, Insufficient> {
    let mut verdict = GateDecision::default();
    let mut left_out = BTreeSet::new();
    for change in &plan.changes {
        let mut holds = on_change(change);
        holds.extend(change.freeze.as_ref().map(Hold::of_freeze));
        let inherited =
            verdict.held.iter().find(|(earlier, _)| change.comes_after(&earlier.step())).map(|(_, hold)| hold);
        if let Some(hold) = holds.first().or(inherited).cloned() {
            verdict.held.push((change.clone(), hold));
        } else if !parked.contains(&change.step().to_string()) && !left_out.iter().any(|step| change.comes_after(step))
        {
            verdict.admitted.changes.push(change.clone());
            continue;
        }
        verdict.holds.extend(holds);
        left_out.insert(change.step());
    }
    for activation in plan
        .activations
        .iter()
        .filter(|activation| activation.failure.is_none() && !parked.contains(&activation.to_string()))
    {
        let mut holds = on_activation(activation);
        holds.extend(activation.freeze.as_ref().map(Hold::of_freeze));
        if holds.is_empty() {
            verdict.admitted.activations.push(activation.clone());
        }
        verdict.holds.extend(holds);
    }
    verdict.wants_approval = verdict.holds.iter().any(|hold| hold.reason == Reason::Approval);

    let lacking = verdict
        .admitted
        .changes
        .iter()
        .rev()
        .flat_map(|change| change.lacks.iter().map(|lack| (lack.clone(), change.step())));
    match Insufficient(lacking.collect()) {
        Insufficient(lacks) if lacks.is_empty() => Ok(verdict),
        insufficient => Err(insufficient),
    }
}

/// The wait before try number `failures + 1`: doubled each time, up to 64 times the first.
pub fn backoff(first: Duration, failures: u32) -> Duration {
    first.saturating_mul(1 << failures.saturating_sub(1).min(6))
}
