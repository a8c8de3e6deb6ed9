//! Whether one commit says anything else to a target than another.

use std::collections::BTreeMap;

use super::Context;
use crate::adapters::tasks::blocking;
use crate::model::names::CommitId;
use crate::reconcile::Loader;

/// The answers for one commit and configuration. Each takes two manifests, and is asked for in every pass of a wait.
#[derive(Default)]
pub struct Likenesses {
    of: Option<(CommitId, u64)>,
    known: BTreeMap<CommitId, bool>,
}

impl Likenesses {
    /// False if that cannot be told.
    pub async fn changes_nothing(&mut self, context: &Context, later: &CommitId, earlier: &CommitId) -> bool {
        let of = Some((later.clone(), context.target.generation));
        if self.of != of {
            *self = Self { of, known: BTreeMap::new() };
        }
        if !self.known.contains_key(earlier) {
            let answer = compare(context, later, earlier).await;
            self.known.extend(answer.map(|is_alike| (earlier.clone(), is_alike)));
        }
        self.known.get(earlier) == Some(&true)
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
