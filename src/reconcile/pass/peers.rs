//! What a target needs to know of the others, and when they need to hear of it.

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use crate::config::Prerequisite;
use crate::model::names::{CommitId, ConfigName, ResourceId};
use crate::plan::Plan;
use crate::policy::gates::{Proof, Reason, Trouble, Upstream};
use crate::policy::rollout::{Phase, RolloutState};
use crate::policy::target::{Cause, Status, TargetState, Trigger};
use crate::reconcile::ResolvedTarget;
use crate::reconcile::registry::Registry;

/// The commits that every target named in `after` has proved, newest first.
pub fn proved(Context { target, services, .. }: &Context) -> Vec<CommitId> {
    let proved_by = |link: &Prerequisite| {
        if let Some(group) = services.registry.rollout(&link.target) {
            return Some(group.state()?.proved_for(link.r#for.0).to_vec());
        }
        let state = services.registry.cell(&link.target)?.state();
        let is_proved = |commit: &&CommitId| state.soaks.proof(commit, link.r#for.0) == Proof::Given;
        Some(state.soaks.commits().filter(is_proved).cloned().collect())
    };
    let each: Vec<Vec<_>> = target.config.after().iter().map(proved_by).collect::<Option<_>>().unwrap_or_default();
    let is_proved_by_all = |commit: &&CommitId| each.iter().all(|proved| proved.contains(commit));
    each.iter().take(1).flatten().filter(is_proved_by_all).cloned().collect()
}

/// Nothing once every target named in `after` has proved the commit. Otherwise the one that is furthest from that, or
/// the one further up its chain at which the commit is stuck.
pub fn unproved(Context { target, services, .. }: &Context, commit: &CommitId) -> Option<Upstream> {
    gravest(target.config.after(), commit, &services.registry, &mut BTreeSet::new())
}

/// `passed` are the targets whose own `after` has been looked into: a reload may be turning a chain round.
fn gravest(
    links: &[Prerequisite],
    commit: &CommitId,
    registry: &Registry,
    passed: &mut BTreeSet<ConfigName>,
) -> Option<Upstream> {
    let unproved = links.iter().filter_map(|link| {
        let (name, span) = (link.target.value.clone(), link.r#for.0);
        let upstream = Upstream { name, commit: commit.clone(), span, proof: Proof::NotBegun, trouble: None };
        if let Some(known) = registry.rollout(&upstream.name).and_then(|group| group.state()) {
            let is_proved = known.proved_for(span).contains(commit);
            return (!is_proved).then(|| Upstream { trouble: stoppage(&known, commit), ..upstream });
        }
        let Some(cell) = registry.cell(&upstream.name) else { return Some(upstream) };
        let status = cell.status();
        match status.state.soaks.proof(commit, span) {
            Proof::Given => None,
            proof if status.state.waits_for(Reason::After) => {
                let is_new = passed.insert(cell.name.clone());
                let further = is_new.then(|| gravest(cell.target().config.after(), commit, registry, passed));
                further.flatten().filter(|stuck| stuck.trouble.is_some()).or(Some(Upstream { proof, ..upstream }))
            }
            proof => Some(Upstream { proof, trouble: trouble(&status, commit), ..upstream }),
        }
    });
    unproved.max_by_key(Upstream::gravity)
}

fn stoppage(group: &RolloutState, commit: &CommitId) -> Option<Trouble> {
    let stopped =
        group.rollout.as_ref().filter(|rollout| rollout.phase == Phase::Stopped && rollout.commit.id == *commit)?;
    Some(Trouble { words: format!("has stopped: {}", stopped.reason.as_ref()?), is_final: true })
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
    wake_followers(&context.cell.target(), &context.services.registry, before, now);
}

/// Also for a target that another agent holds.
pub fn wake_followers(target: &ResolvedTarget, registry: &Registry, before: &TargetState, now: &TargetState) {
    let waits_otherwise = before.fetched != now.fetched || before.deferral != now.deferral;
    if before.soaks != now.soaks || before.liveness() != now.liveness() || waits_otherwise {
        let followers = target.followers.iter().flat_map(|follower| registry.cells_named(&follower.name));
        // One that is in the middle of a pass has not published its hold yet.
        let may_wait = |theirs: &TargetState| theirs.waits_for(Reason::After) || theirs.applied != now.planned;
        followers.filter(|cell| may_wait(&cell.state())).for_each(|cell| cell.wake(Trigger::Peer, []));
    }
}
