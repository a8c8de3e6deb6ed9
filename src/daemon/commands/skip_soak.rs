//! `sync --skip-soak`: one commit is let past `after`, on a person's word.

use super::{Refusal, action};
use crate::adapters::git::GitError;
use crate::adapters::tasks::blocking;
use crate::daemon::Daemon;
use crate::model::names::CommitId;
use crate::policy::gates::{Attribution, Waiver};
use crate::reconcile::{ManifestSource, TargetCell};

impl Daemon {
    /// Without a `prefix`, for the commit that the target is to be at. Gives the commit.
    pub(super) async fn skip_soak(
        &self,
        cell: &TargetCell,
        prefix: Option<&str>,
        attribution: Attribution,
    ) -> Result<CommitId, Refusal> {
        if attribution.reason.as_deref().is_none_or(str::is_empty) {
            return Err(Refusal::new("usage", "--skip-soak is recorded with its reason: add --reason TEXT"));
        }
        if cell.target().config.after().is_empty() {
            return Err(Refusal::new("usage", format!("{} has no `after`, so there is no soak to skip", cell.name)));
        }
        // The fix has usually just been pushed.
        match cell.target().source {
            ManifestSource::Git(_) => cell.fetch().await,
            ManifestSource::Directory(..) => drop(cell.fetch_then_pass(|_| ()).await),
        }
        let commit = waiting_commit(cell, prefix).await.map_err(|reason| Refusal::new("unknown_commit", reason))?;
        let action = action("skip-soak", Some(commit.to_string()), &attribution);
        let waiver = Waiver { attribution, commit: commit.clone() };
        self.control(cell, action, |controls| controls.waiver = Some(waiver)).await.map(|()| commit)
    }
}

/// The target's newest commit or its pin, or one on the way there that it has not passed.
async fn waiting_commit(cell: &TargetCell, prefix: Option<&str>) -> Result<CommitId, String> {
    let status = cell.status();
    let head =
        status.head.transpose().map_err(|problem| format!("the newest commit is not known: {}", problem.message))?;
    let pin = status.controls.pin.map(|pin| pin.commit);
    let is_pinned = pin.is_some();
    let newest = pin.or(head).or(status.state.fetched.clone()).ok_or("no commit has been fetched yet")?.id;
    let Some(prefix) = prefix.filter(|prefix| !newest.to_string().starts_with(prefix)) else { return Ok(newest) };

    let refusal = format!("{prefix} is not a commit that {} waits for: the newest is {}", cell.name, newest.short());
    let (ManifestSource::Git(mirror), false) = (cell.target().source.clone(), is_pinned) else { return Err(refusal) };
    let (prefix, taken) = (prefix.to_owned(), status.state.last_taken().cloned());
    let found = blocking(move || {
        let commit = mirror.find(&prefix)?.id;
        let is_past = taken.is_some_and(|taken| mirror.descends_from(&taken, &commit) == Ok(true));
        let waits = !is_past && mirror.descends_from(&newest, &commit)?;
        Ok::<_, GitError>(waits.then_some(commit))
    });
    found.await.map_err(|error| error.to_string())?.ok_or(refusal)
}
