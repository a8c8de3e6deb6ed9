//! Whether one commit says anything else to a target than another.

use std::collections::VecDeque;

use super::Context;
use crate::adapters::tasks::blocking;
use crate::model::names::CommitId;
use crate::reconcile::Loader;

const ANSWERS_KEPT: usize = 8;

/// The last answers for one configuration. Each takes two manifests, and is asked for in every pass of a wait.
#[derive(Default)]
pub struct Likenesses {
    generation: u64,
    known: VecDeque<([CommitId; 2], bool)>,
}

impl Likenesses {
    /// False if that cannot be told.
    pub async fn changes_nothing(&mut self, context: &Context, later: &CommitId, earlier: &CommitId) -> bool {
        if self.generation != context.target.generation {
            *self = Self { generation: context.target.generation, known: VecDeque::new() };
        }
        let pair = [later.clone(), earlier.clone()];
        if let Some((_, is_alike)) = self.known.iter().find(|(known, _)| *known == pair) {
            return *is_alike;
        }
        let answer = compare(context, later, earlier).await;
        answer.into_iter().for_each(|is_alike| self.known.push_front((pair.clone(), is_alike)));
        self.known.truncate(ANSWERS_KEPT);
        answer == Some(true)
    }
}

/// `None` if a manifest or a secret cannot be read. The secrets count, since the repository may hold them.
pub async fn compare(context: &Context, one: &CommitId, other: &CommitId) -> Option<bool> {
    let (target, commits) = (context.target.clone(), [one.clone(), other.clone()]);
    let read = blocking(move || {
        let [one, other] = commits.each_ref().map(|commit| Loader::new(&target, Some(commit)));
        let (ours, theirs) = (one.without_secrets(None).ok()?, other.without_secrets(None).ok()?);
        if ours.digest != theirs.digest {
            return Some(false);
        }
        let (ours, theirs) = (one.refreshed(ours).ok()?, other.refreshed(theirs).ok()?);
        Some(ours.values.complete()?.eq(theirs.values.complete()?))
    });
    context.services.secret_reads.pass(1, read).await
}
