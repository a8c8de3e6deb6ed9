//! Every gate, and what each holds.

use super::{ApplyMode, Attribution, Hold, OutOfTurn, Policy, PruneMode, Reason, Situation, Supersession};
use crate::documents::yaml::keywords;
use crate::model::names::{ConfigName, ResourceId};
use crate::plan::facts::Freeze;
use crate::plan::{Activation, Change, Kind, NoteKind, Plan, Release, StepId};

keywords! {
    /// In the order in which they are asked. A held change is explained by the first that holds it.
    pub enum Gate {
        Superseded = "superseded",
        Rewritten = "rewritten",
        Rejection = "rejection",
        Window = "window",
        After = "after",
        Rollout = "rollout",
        Suspension = "suspension",
        Conflict = "conflict",
        Ownership = "ownership",
        Quarantine = "quarantine",
        Flapping = "flapping",
        Approval = "approval",
        Freeze = "freeze",
        Pin = "pin",
        Job = "job",
        Writer = "writer",
        SecondPerson = "second_person",
    }
}

/// One write that is to be made.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Change(&'a Change),
    Activation(&'a Activation),
}

impl<'a> Step<'a> {
    pub fn id(self) -> StepId {
        match self {
            Self::Change(change) => change.step(),
            Self::Activation(activation) => activation.step(),
        }
    }

    pub fn resource(self) -> &'a ResourceId {
        match self {
            Self::Change(change) => &change.resource,
            Self::Activation(activation) => &activation.resource,
        }
    }

    /// Whether its application runs anew after it.
    pub fn starts(self) -> bool {
        self.change().is_none_or(Change::starts)
    }

    pub fn is_requested(self) -> bool {
        matches!(self, Self::Activation(activation) if activation.is_requested)
    }

    pub(super) fn change(self) -> Option<&'a Change> {
        if let Self::Change(change) = self { Some(change) } else { None }
    }

    pub(super) fn frozen(self) -> Option<Hold> {
        let Freeze { domain, reason, ends_at } = match self {
            Self::Change(change) => change.freeze.as_ref(),
            Self::Activation(activation) => activation.freeze.as_ref(),
        }?;
        let what = domain.as_deref().unwrap_or("the server");
        Some(Hold::new(Reason::Freeze, format!("deploys of {what} are frozen: {reason}")).until(*ends_at))
    }
}

impl Gate {
    /// Why it does not let this step of the plan through now.
    pub(super) fn hold_on(self, step: Step, plan: &Plan, situation: &Situation) -> Option<Hold> {
        let Situation { now, policy, .. } = situation;
        match self {
            // What a person asks for brings nothing of git's to the server, and is for incidents.
            Self::Superseded if step.is_requested() => {
                situation.superseded.filter(|what| *what == Supersession::Configuration).map(superseded)
            }
            Self::Rewritten | Self::Window | Self::After | Self::Rollout | Self::Suspension | Self::Quarantine
                if step.is_requested() =>
            {
                None
            }
            // These guard against what is new, and a rollback writes only what has been let through before.
            Self::Rewritten
            | Self::Rejection
            | Self::Window
            | Self::After
            | Self::Rollout
            | Self::Flapping
            | Self::Approval
                if situation.rollbacks.going_back.contains(step.resource()) =>
            {
                None
            }
            Self::Quarantine => situation.rollbacks.stranded.get(step.resource()).map(stranded),
            Self::Superseded => {
                // Going back is finished first, whatever a newer commit says.
                let goes_back = situation.rollbacks.going_back.contains(step.resource());
                situation.superseded.filter(|what| !goes_back || *what != Supersession::Commit).map(superseded)
            }
            Self::Rewritten => rewritten(situation),
            Self::Rejection => step.change().and(situation.rejection.as_ref()).map(rejected),
            Self::Window => policy.windows?.hold(*now),
            Self::After => situation.upstream.as_ref().map(|upstream| upstream.hold()),
            Self::Rollout => situation.out_of_turn.as_ref().map(OutOfTurn::hold),
            Self::Suspension => {
                let applications = step.change().map_or(&[][..], |change| &change.applications);
                situation.controls.suspension_of(step.resource(), applications, *now)
            }
            Self::Conflict => situation.claimed_by_others.get_key_value(step.resource()).map(conflict),
            Self::Ownership => no_longer_ours(step.change().filter(|change| change.removal.is_some())?, situation),
            Self::Flapping => situation.flaps.hold(step.change()?, *now, policy.retry),
            Self::Approval if situation.rejection.is_some() => None,
            // The restarts that a change needs are part of its approval.
            Self::Approval => approval_needed(step.change().filter(|_| !situation.is_approved)?, plan, policy),
            Self::Freeze => step.frozen(),
            // The choice of the commit, the planner, the lock and the server see to these.
            Self::Pin | Self::Job | Self::Writer | Self::SecondPerson => None,
        }
    }

    /// What it has to say of the target as a whole, even when there is nothing to do.
    pub(super) fn standing_holds(self, plan: &Plan, situation: &Situation) -> Vec<Hold> {
        match self {
            Self::Rewritten => rewritten(situation).into_iter().collect(),
            Self::Conflict => situation.claimed_by_others.iter().map(conflict).collect(),
            Self::Pin => {
                let behind = situation.controls.pin.iter().filter(|pin| Some(&pin.commit.id) != situation.fetched);
                behind
                    .map(|pin| {
                        Hold::new(Reason::Pinned, format!("pinned to {} {}", pin.commit.id.short(), pin.attribution))
                    })
                    .collect()
            }
            Self::Job => plan.notes_of(NoteKind::Busy).map(|note| Hold::new(Reason::Job, note.to_string())).collect(),
            Self::Writer => {
                let queued = || Hold::new(Reason::AnotherTarget, "another target is writing to the same server");
                situation.is_queued.then(queued).into_iter().collect()
            }
            Self::SecondPerson => {
                situation.second_person.iter().map(|words| Hold::new(Reason::FourEyes, words)).collect()
            }
            Self::Superseded
            | Self::Rejection
            | Self::Window
            | Self::After
            | Self::Rollout
            | Self::Suspension
            | Self::Ownership
            | Self::Quarantine
            | Self::Flapping
            | Self::Approval
            | Self::Freeze => Vec::new(),
        }
    }
}

fn superseded(what: Supersession) -> Hold {
    let what = match what {
        Supersession::Configuration => "the configuration has changed",
        Supersession::Pin => "the pin has changed",
        Supersession::Commit => "the commit is no longer known to be the newest",
    };
    Hold::new(Reason::Superseded, format!("{what}, so a new plan is made"))
}

fn rewritten(situation: &Situation) -> Option<Hold> {
    let (name, rewrite) = (situation.name, situation.rewrite?);
    let (new, old) = (rewrite.head.short(), rewrite.anchor.short());
    let remedy = format!("accept it with `noust-agent sync {name} --accept {new}`");
    Some(Hold::new(Reason::Rewritten, format!("history was rewritten: {new} does not descend from {old}; {remedy}")))
}

fn rejected(attribution: &Attribution) -> Hold {
    Hold { is_final: true, ..Hold::new(Reason::Rejected, format!("the plan was rejected {attribution}")) }
}

fn conflict((resource, other): (&ResourceId, &ConfigName)) -> Hold {
    let remedy = format!("remove it from this manifest, or from that of {other} to hand it over");
    Hold::new(Reason::Conflict, format!("the target {other} owns {resource}: {remedy}"))
}

fn stranded(resource: &ResourceId) -> Hold {
    let message = "is quarantined, and left as it is, since its verified version can no longer be read";
    Hold::new(Reason::Quarantined, format!("{resource} {message}"))
}

/// Whether a removal may have stopped being ours to make since it was planned.
fn no_longer_ours(removal: &Change, situation: &Situation) -> Option<Hold> {
    let is_released =
        |release: &&Release| removal.differences.iter().any(|gone| release.covers(&removal.resource, &gone.field));
    let of_the_whole = |release: &&Release| release.resource == removal.resource && removal.kind() == Kind::AppRetire;
    if let Some(release) =
        situation.controls.releases.iter().find(|release| is_released(release) || of_the_whole(release))
    {
        return Some(Hold::new(Reason::Superseded, format!("{release} has been released, so a new plan is made")));
    }
    let other = situation.unsettled_neighbour.as_ref().filter(|_| removal.prunes())?;
    Some(Hold::new(
        Reason::AnotherTarget,
        format!("nothing is removed until the target {other} has read its newest commit"),
    ))
}

/// Why a removal takes a person even where others do not.
pub(super) fn doubt_about(change: &Change, plan: &Plan, limit: usize) -> Option<String> {
    match (&change.removal.as_ref()?.doubt, plan.removals()) {
        (_, count) if count > limit => Some(format!("the plan has {count} removals, and the limit is {limit}")),
        (doubt, _) => doubt.as_ref().map(|doubt| format!("{} is no longer in git, but {doubt}", change.subject())),
    }
}

pub(super) fn approval_needed(change: &Change, plan: &Plan, policy: &Policy) -> Option<Hold> {
    let why = match policy.mode {
        ApplyMode::Auto if let Some(doubt) = doubt_about(change, plan, policy.prune_limit) => doubt,
        ApplyMode::Auto if change.removal.is_some() && policy.prune != PruneMode::Auto => {
            "removals wait for approval".into()
        }
        ApplyMode::Auto if change.kind().spec().needs_consent && !policy.consents_to_commands => {
            format!(
                "{} runs commands: approve it, or give the target `declarations: {{commands: true}}`",
                change.step()
            )
        }
        ApplyMode::Auto => policy.fence?.breach(change, plan.changes.len())?,
        ApplyMode::Approve | ApplyMode::Never => what_waits(plan).into(),
    };
    Some(Hold::new(Reason::Approval, why))
}

/// Whoever takes drift for a merge approves the undoing of someone's fix.
fn what_waits(plan: &Plan) -> &'static str {
    let mut differences = plan.changes.iter().flat_map(|change| &change.differences);
    if plan.changes.iter().all(Change::is_drift) {
        "the server has drifted, and undoing that waits for approval"
    } else if differences.any(|difference| difference.drifted) {
        "the plan waits for approval, and also undoes drift"
    } else {
        "the plan waits for approval"
    }
}
