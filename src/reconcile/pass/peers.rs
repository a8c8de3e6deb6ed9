//! What a target needs to know of the others, and when they need to hear of it.

use std::collections::BTreeMap;

use super::Context;
use crate::model::names::{CommitId, ConfigName, ResourceId};
use crate::plan::Plan;
use crate::policy::gates::{Proof, Reason, Trouble, Upstream};
use crate::policy::target::{Cause, Status, TargetState, Trigger};

/// Nothing once the target named in `after` has proved the commit. Otherwise that target, and before it those further
/// up the chain at which the commit is stuck.
pub fn unproved(Context { target, services, .. }: &Context, commit: &CommitId) -> Vec<Upstream> {
    let (mut chain, mut after) = (Vec::new(), target.config.after.clone());
    while let Some(link) = after.take() {
        let (name, span) = (link.target.clone(), link.r#for.0);
        let cell = services.registry.cell(&name);
        let status = cell.as_ref().map(|cell| cell.status());
        let proof = status.as_ref().map_or(Proof::NotBegun, |status| status.state.soaks.proof(commit, span));
        // A reload may be turning the chain round.
        if proof == Proof::Given || chain.iter().any(|earlier: &Upstream| earlier.name == name) {
            break;
        }
        let waits_too = status.as_ref().is_some_and(|status| status.state.hold(Reason::After).is_some());
        let trouble = status.filter(|_| !waits_too).and_then(|status| trouble(&status, commit));
        if chain.is_empty() || trouble.is_some() {
            chain.insert(0, Upstream { name, commit: commit.clone(), span, proof, trouble });
        }
        after = cell.filter(|_| waits_too).and_then(|cell| cell.target().config.after.clone());
    }
    chain
}

fn trouble(status: &Status, commit: &CommitId) -> Option<Trouble> {
    status.state.fetched.as_ref().filter(|fetched| fetched.id == *commit)?;
    let liveness = status.liveness();
    let obstacle = liveness.obstacle()?;
    let verb = match obstacle.cause {
        Cause::Failed => "failed",
        Cause::Held => "is held",
        Cause::Unwell => "does not run well",
        Cause::Unknown | Cause::Unverified => "cannot be vouched for",
        Cause::UnderWay => return None,
    };
    Some(Trouble { words: format!("{verb}: {}", obstacle.reason), is_final: obstacle.is_final })
}

/// What this target has yielded, and what it would remove although another describes it.
pub fn claimed_by_others(context: &Context, state: &TargetState, plan: &Plan) -> BTreeMap<ResourceId, ConfigName> {
    let mut claimed = state.claim.yielded.clone();
    let removals = plan.changes.iter().filter(|change| change.removes() && state.claim.is_made);
    for resource in removals.map(|change| &change.resource).filter(|resource| !state.describes(resource)) {
        let neighbours = context.neighbours();
        let other = neighbours.cells().find(|cell| cell.description().has(resource));
        claimed.extend(other.map(|cell| (resource.clone(), cell.name.clone())));
    }
    claimed
}

/// Those that share a resource with this target, have leftovers that it may name, or wait for it to prove a commit.
pub fn wake(context: &Context, before: &TargetState, now: &TargetState) {
    let (target, registry) = (context.cell.target(), &context.services.registry);
    let has_joined_or_left = |resource: &ResourceId| before.describes(resource) != now.describes(resource);
    let is_reconfigured = before.volatile.generation != now.volatile.generation;
    let has_moved = is_reconfigured || before.described != now.described;
    let reads_otherwise = has_moved || before.planned != now.planned || before.problem != now.problem;
    for neighbour in context.neighbours().cells() {
        let is_at_stake =
            |resource: &ResourceId| has_joined_or_left(resource) || (is_reconfigured && now.describes(resource));
        let has_leftovers = || neighbour.state().last_plan.as_ref().is_some_and(|plan| plan.findings.has_leftovers);
        if (has_moved && neighbour.description().resources.iter().any(is_at_stake))
            || (reads_otherwise && has_leftovers())
        {
            neighbour.wake(Trigger::Peer, []);
        }
    }
    if before.soaks != now.soaks || before.liveness() != now.liveness() || before.fetched != now.fetched {
        let followers = target.followers.iter().filter_map(|follower| registry.cell(&follower.name));
        // One that is in the middle of a pass has not published its hold yet.
        let may_wait = |theirs: &TargetState| theirs.hold(Reason::After).is_some() || theirs.applied != now.planned;
        followers.filter(|cell| may_wait(&cell.state())).for_each(|cell| cell.wake(Trigger::Peer, []));
    }
}
