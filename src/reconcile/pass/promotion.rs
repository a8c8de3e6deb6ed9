//! Which commit a target takes while its newest waits for the targets that it comes `after`.

use std::sync::Arc;

use chrono::Utc;

use super::likeness::Likenesses;
use super::{Context, peers};
use crate::adapters::git::{GitError, Mirror};
use crate::model::names::{Commit, CommitId, ConfigName, Reference};
use crate::policy::gates::{Deferral, Upstream};
use crate::policy::target::TargetState;
use crate::reconcile::ResolvedTarget;

pub struct Promotion {
    pub commit: Commit,
    /// The commit whose proof lets it through: itself, or an earlier one to which it adds nothing.
    pub proved_by: CommitId,
    pub deferral: Option<Deferral>,
}

impl Promotion {
    /// The gate holds it if it is not proved.
    pub fn of(commit: Commit) -> Self {
        Self { proved_by: commit.id.clone(), commit, deferral: None }
    }
}

/// The commits that have been let through before.
pub struct Taken {
    pub begun: Option<CommitId>,
    pub applied: Option<CommitId>,
}

impl Taken {
    pub fn by(state: &TargetState) -> Self {
        Self { begun: state.promoted.clone(), applied: state.applied.as_ref().map(|applied| applied.id.clone()) }
    }
}

/// What keeps the head from being taken.
pub fn obstacle(context: &Context, head: &CommitId, taken: &Taken) -> Option<Upstream> {
    let waived = context.cell.controls().waiver.map(|waiver| waiver.commit);
    let is_through = [&taken.begun, &taken.applied, &waived].into_iter().any(|commit| commit.as_ref() == Some(head));
    peers::unproved(context, head).filter(|_| !is_through)
}

/// `head` is trusted, and its history accepted.
pub async fn choose(
    context: &Context,
    mirror: &Arc<Mirror>,
    head: Commit,
    taken: Taken,
    likenesses: &mut Likenesses,
) -> Result<Promotion, GitError> {
    let Some(upstream) = obstacle(context, &head.id, &taken) else {
        return Ok(Promotion::of(head));
    };
    let history = History { mirror: mirror.clone(), target: context.target.clone(), head: head.id.clone() };
    let (Taken { begun, applied }, waived) = (taken, context.cell.controls().waiver.map(|waiver| waiver.commit));
    let soaked = if takes_any_commit(context) { peers::proved(context) } else { Vec::new() };
    let (applied, best) = context
        .locally(move || {
            let own = history.later_of(begun, applied.clone())?;
            let waived = history.newest_of(waived.as_slice(), own.as_ref())?;
            let soaked = history.newest_of(&soaked, waived.as_ref().map(|waived| &waived.id).or(own.as_ref()))?;
            let usable = |id: Option<CommitId>| id.map_or(Ok(None), |id| history.usable(&id));
            Ok::<_, GitError>((usable(applied)?, soaked.or(waived).or(usable(own)?)))
        })
        .await?;
    let Some(mut best) = best else { return Ok(Promotion::of(head)) };

    // What the head has taken back is not written, though the earlier targets may have yet to hear of that.
    if let Some(applied) = applied.filter(|applied| *applied != best)
        && likenesses.changes_nothing(context, &head.id, &applied.id).await
    {
        best = applied;
    }
    // A later target would take its word for a commit that the earlier ones have not proved, and so would its group.
    let may_run_ahead = context.target.followers.is_empty() && context.target.group.is_none();
    Ok(if may_run_ahead && likenesses.changes_nothing(context, &head.id, &best.id).await {
        Promotion { commit: head, proved_by: best.id, deferral: None }
    } else {
        Promotion { deferral: Some(upstream.defer(best.clone())), ..Promotion::of(best) }
    })
}

/// Of the commits that lead to a tag, only those were released at which a target with the same reference has been.
fn takes_any_commit(Context { target, services, .. }: &Context) -> bool {
    let one_of = |name: &ConfigName| match services.registry.rollout(name) {
        Some(rollout) => services.registry.cell(rollout.group().members.first()?),
        None => services.registry.cell(name),
    };
    let mut earlier = target.config.after().iter().filter_map(|link| one_of(&link.target));
    matches!(target.config.reference(), Reference::Branch(_))
        || earlier.any(|cell| cell.target().origin == target.origin)
}

/// What leads to the head. All of it blocks.
pub struct History {
    pub mirror: Arc<Mirror>,
    pub target: Arc<ResolvedTarget>,
    pub head: CommitId,
}

impl History {
    /// Release 0.1.0 remembered the commit that it had begun to write even after it had applied later ones.
    fn later_of(&self, begun: Option<CommitId>, applied: Option<CommitId>) -> Result<Option<CommitId>, GitError> {
        Ok(match (begun, applied) {
            (Some(begun), Some(applied)) if self.descends(&applied, &begun)? == Some(true) => Some(applied),
            (begun, applied) => begun.or(applied),
        })
    }

    /// The first of the candidates that leads to the head and is trusted, if it is a step forward from `floor`.
    fn newest_of(&self, candidates: &[CommitId], floor: Option<&CommitId>) -> Result<Option<Commit>, GitError> {
        let newer: Vec<_> = candidates.iter().take_while(|candidate| Some(*candidate) != floor).cloned().collect();
        for candidate in self.mirror.ancestors_among(&self.head, &newer)? {
            if let Some(commit) = self.usable(&candidate)? {
                let is_forward = floor.map_or(Ok(true), |floor| self.is_forward(floor, &candidate))?;
                return Ok(is_forward.then_some(commit));
            }
        }
        Ok(None)
    }

    fn is_forward(&self, from: &CommitId, to: &CommitId) -> Result<bool, GitError> {
        if self.mirror.descends_from(&self.head, from)? {
            return self.mirror.descends_from(to, from);
        }
        // A rewrite has dropped `from`, so anything that it was not built on is new.
        Ok(self.descends(from, to)? == Some(false))
    }

    /// `None` if the cache no longer has the commit.
    pub fn descends(&self, commit: &CommitId, ancestor: &CommitId) -> Result<Option<bool>, GitError> {
        self.find(commit)?.map(|_| self.mirror.descends_from(commit, ancestor)).transpose()
    }

    /// `None` if it is gone, or lacks a signature that this target trusts, whatever the earlier targets do.
    pub fn usable(&self, id: &CommitId) -> Result<Option<Commit>, GitError> {
        let Some(commit) = self.find(id)? else { return Ok(None) };
        match self.target.trusted_keys.as_ref().map(|keys| self.mirror.verify(id, keys, Utc::now())) {
            Some(Err(error)) if error.is_transient() => Err(error),
            Some(Err(_)) => Ok(None),
            Some(Ok(_)) | None => Ok(Some(commit)),
        }
    }

    fn find(&self, id: &CommitId) -> Result<Option<Commit>, GitError> {
        match self.mirror.find(&id.to_string()) {
            Err(GitError::UnknownCommit(_)) => Ok(None),
            found => found.map(Some),
        }
    }
}
