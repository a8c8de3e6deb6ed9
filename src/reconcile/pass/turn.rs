//! Which commit a member of a group takes: that of the rollout once it has its turn, and until then its own.

use std::sync::Arc;

use super::likeness::Likenesses;
use super::promotion::{self, History, Taken};
use super::{Context, StateWriter, peers};
use crate::adapters::git::{GitError, Mirror};
use crate::model::names::{Commit, CommitId, ConfigName};
use crate::policy::gates::{Deferral, OutOfTurn};
use crate::policy::rollout::{Access, Part, RolloutState, Turn};
use crate::policy::target::{TargetEvent, TargetState, Trigger};

/// What lets a member write the commit that it has chosen.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Warrant {
    /// The server has it already, or is new and takes what the others have.
    Own,
    /// Its turn, which may be taken back until the first write.
    Turn,
    /// Nothing: the commit is only planned.
    Lacking,
}

pub struct Choice {
    pub commit: Commit,
    pub warrant: Warrant,
    pub deferral: Option<Deferral>,
}

/// How the commits that a member chooses from are related. One that is gone or not trusted is `None`.
struct Lineage {
    own: Option<Commit>,
    settled: Option<Commit>,
    rolling: Option<Commit>,
    /// The rollout's commit is in the head's history.
    is_in_history: bool,
    /// The member's own lies between the two.
    is_ahead: bool,
}

/// `head` is trusted, and its history accepted.
pub async fn choose(
    context: &Context,
    group: &ConfigName,
    mirror: &Arc<Mirror>,
    head: Commit,
    state: &mut StateWriter,
    likenesses: &mut Likenesses,
) -> Result<Choice, GitError> {
    let known = context.rollout();
    let turn = known.as_ref().and_then(|known| known.turn_of(&context.cell.name));
    let offer = offer(context, mirror, &head, turn, likenesses).await?;
    let Lineage { own, settled, rolling, is_in_history, is_ahead } =
        lineage(context, mirror, &head, turn, state).await?;

    let mut part = Part { offer: offer.clone(), is_ahead, ..part_in(turn, state) };
    if let Some(turn) = turn.filter(|turn| matches!(turn.access, Access::Open | Access::NotYet)) {
        let commit = &turn.commit.id;
        part.is_taken_back = !is_in_history;
        if !is_in_history {
            // Another agent may only have fetched sooner.
            context.target.fetches.ask(Trigger::Peer);
        }
        if let Some(settled) = turn.settled {
            part.changes_nothing = likenesses.changes_nothing(context, commit, settled).await;
            part.is_taken_back |= part.has_turn
                && !part.changes_nothing
                && head.id != *commit
                && likenesses.changes_nothing(context, &head.id, settled).await;
        }
    }
    // A member that was left behind does not catch up with a commit that is about to be replaced.
    let may_take = |commit: &Commit| match turn.map(|turn| turn.access) {
        Some(Access::Open) => !is_ahead && !part.is_taken_back,
        Some(Access::Finished) => !is_ahead && offer.as_ref() == Some(commit),
        _ => false,
    };
    let (commit, warrant) = match (rolling, own.or(settled)) {
        (Some(rolling), _) if may_take(&rolling) => (rolling, Warrant::Turn),
        // Until the group is heard from, only what is wholly written is healed.
        (_, Some(own)) if known.is_none() && state.applied.as_ref() != Some(&own) => (own, Warrant::Lacking),
        (_, Some(own)) => (own, Warrant::Own),
        (rolling, None) => (rolling.unwrap_or_else(|| head.clone()), Warrant::Lacking),
    };
    part.is_covered = turn.is_none_or(|turn| turn.access != Access::Finished && *turn.commit == commit);
    // Its time on the commit is not thrown away for want of news.
    if known.is_some() {
        state.apply(TargetEvent::Directed(Some(part)));
    }

    let deferral = match offer.filter(|offer| *offer != commit) {
        _ if commit == head => None,
        None if let Some(upstream) = peers::unproved(context, &head.id) => Some(upstream.defer(commit.clone())),
        offer => Some(OutOfTurn { group, wanted: &offer.unwrap_or(head).id, turn }.defer(commit.clone())),
    };
    Ok(Choice { commit, warrant, deferral })
}

/// For a pass that chooses by a pin, or is held by a rewrite. It has nothing to offer.
pub fn stand_aside(context: &Context, commit: &Commit, state: &mut StateWriter) {
    if let Some(known) = context.rollout() {
        let part = part_in(known.turn_of(&context.cell.name), state);
        let has_turn = part.has_turn && part.seen.as_ref() == Some(&commit.id);
        state.apply(TargetEvent::Directed(Some(Part { has_turn, forecast: None, ..part })));
    }
}

/// What keeps the commit from being written at this moment.
pub fn lacking<'a>(
    context: &'a Context,
    known: Option<&'a RolloutState>,
    (commit, warrant): (&'a CommitId, Warrant),
    state: &TargetState,
) -> Option<OutOfTurn<'a>> {
    let turn = known.and_then(|known| known.turn_of(&context.cell.name));
    let may_write = match warrant {
        Warrant::Own => true,
        Warrant::Turn => state.has_taken(commit) || turn.is_some_and(|turn| turn.lets_begin(commit)),
        Warrant::Lacking => false,
    };
    let group = context.target.identity.group.as_ref().filter(|_| !may_write)?;
    Some(OutOfTurn { group, wanted: commit, turn })
}

/// Heeds a `sync --retry` of the group, and keeps what still holds of the last pass's part.
fn part_in(turn: Option<Turn>, state: &mut StateWriter) -> Part {
    let (earlier, seen) = (state.rollout.clone().unwrap_or_default(), turn.map(|turn| turn.commit.id.clone()));
    let retry = turn.and_then(|turn| turn.retry).filter(|asked_at| earlier.retried_at != Some(*asked_at));
    if let Some(asked_at) = retry {
        state.apply(TargetEvent::RetryRequested { asked_at, lifts_quarantines: true });
    }
    Part {
        has_turn: turn.is_some_and(|turn| turn.access == Access::Open),
        retried_at: retry.or(earlier.retried_at),
        written: earlier.written,
        forecast: earlier.forecast.filter(|_| earlier.seen == seen),
        seen,
        ..Part::default()
    }
}

/// What `after` lets through, going by where the group is and not by where this member is.
async fn offer(
    context: &Context,
    mirror: &Arc<Mirror>,
    head: &Commit,
    turn: Option<Turn<'_>>,
    likenesses: &mut Likenesses,
) -> Result<Option<Commit>, GitError> {
    let taken = Taken { begun: turn.map(|turn| turn.commit.id.clone()), applied: None };
    let is_through = promotion::obstacle(context, &head.id, &taken).is_none();
    let chosen = promotion::choose(context, mirror, head.clone(), taken, likenesses).await?;
    Ok((is_through || chosen.deferral.is_some()).then_some(chosen.commit))
}

async fn lineage(
    context: &Context,
    mirror: &Arc<Mirror>,
    head: &Commit,
    turn: Option<Turn<'_>>,
    state: &TargetState,
) -> Result<Lineage, GitError> {
    let history = History { mirror: mirror.clone(), target: context.target.clone(), head: head.id.clone() };
    let own = state.last_taken().cloned();
    // A server whose own commit is gone is not new, and waits for its wave.
    let settled = turn.and_then(|turn| turn.settled).filter(|_| own.is_none()).cloned();
    let rolling = turn.map(|turn| turn.commit.id.clone());
    if own.as_ref() == Some(&head.id) && rolling == own {
        let [own, rolling] = [Some(head.clone()), Some(head.clone())];
        return Ok(Lineage { own, settled: None, rolling, is_in_history: true, is_ahead: false });
    }
    let trace = move || {
        let usable = |id: &Option<CommitId>| id.as_ref().map_or(Ok(None), |id| history.usable(id));
        let leads = |from: &Option<CommitId>, to: Option<&CommitId>| match from.as_ref().zip(to) {
            Some((from, to)) => history.descends(to, from).map(|descends| descends == Some(true)),
            None => Ok(false),
        };
        Ok(Lineage {
            own: usable(&own)?,
            settled: usable(&settled)?,
            rolling: usable(&rolling)?,
            is_in_history: leads(&rolling, Some(&history.head))?,
            is_ahead: own != rolling && leads(&rolling, own.as_ref())? && leads(&own, Some(&history.head))?,
        })
    };
    context.locally(trace).await
}
