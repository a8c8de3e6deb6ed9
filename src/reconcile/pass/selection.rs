//! Which commit a pass reads, whether it is to be trusted, and whether it is still the one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Utc;

use super::{Context, StateWriter};
use crate::adapters::git::{GitError, Mirror};
use crate::documents::compose::Composed;
use crate::model::names::Commit;
use crate::policy::gates::{Controls, Pin, Rewrite, Supersession};
use crate::policy::target::{Problem, ProblemKind, TargetEvent, Trigger};
use crate::reconcile::ManifestSource;

pub struct Selection {
    pub commit: Commit,
    pub pin: Option<Pin>,
    pub rewrite: Option<Rewrite>,
    /// The repository could not be fetched, so the commit is only the last one known.
    pub unreachable: Option<Problem>,
    /// Only a directory's is of use.
    reading: Reading,
}

struct Reading {
    at: Instant,
    /// How many edits the watcher had seen by then.
    edits: u64,
    is_same: bool,
}

impl Reading {
    fn begin(context: &Context) -> Self {
        Self { at: Instant::now(), edits: context.cell.edits(), is_same: true }
    }
}

/// With the manifest, where it had to be read to name the commit.
pub async fn select_commit(
    context: &Context,
    state: &mut StateWriter,
) -> Result<(Selection, Option<Composed>), Problem> {
    let ManifestSource::Git(mirror) = &context.target.source else {
        context.cell.edit_controls(|controls| controls.pin = None);
        let (reading, (commit, composed)) = (Reading::begin(context), read_directory(context).await);
        let commit = commit?;
        state.apply(TargetEvent::Fetched { source: context.target.manifest_source(), commit: commit.clone() });
        let selection = Selection { commit, pin: None, rewrite: None, unreachable: None, reading };
        return Ok((selection, Some(composed?)));
    };
    let head =
        context.cell.head().ok_or_else(|| ProblemKind::Starting.because("the repository has not been fetched yet"))?;
    let last_known = state.fetched.clone().filter(|_| state.source.origin == context.target.origin);
    let (fetched, unreachable) = match (head.commit, last_known) {
        (Ok(commit), _) => (commit, None),
        (Err(problem), Some(commit)) => (commit, Some(problem)),
        (Err(problem), None) => return Err(problem),
    };
    state.apply(TargetEvent::Fetched { source: context.target.manifest_source(), commit: fetched.clone() });

    let pin = context.cell.controls().pin;
    let commit = pin.as_ref().map_or(fetched, |pin| pin.commit.clone());
    let mut selection = Selection { commit, pin, rewrite: None, unreachable, reading: Reading::begin(context) };
    check_signature(context, mirror, &selection.commit).await.map_err(|problem| selection.explain(problem))?;
    if selection.pin.is_none() {
        let rewrite = check_history(context, mirror, &selection.commit, state).await;
        selection.rewrite = rewrite.map_err(|problem| selection.explain(problem))?;
    }
    Ok((selection, None))
}

impl Selection {
    /// When the cache cannot answer, it is the failed fetch that explains why.
    pub fn explain(&self, problem: Problem) -> Problem {
        self.unreachable.clone().unwrap_or(problem)
    }

    /// Asks the repository again, unless it was asked within `fresh_for`. A revert may have come with no webhook.
    pub async fn refresh(&mut self, context: &Context, fresh_for: Duration) {
        let is_stale = |as_of: Instant| as_of.elapsed() >= fresh_for;
        match &context.target.source {
            ManifestSource::Directory(..)
                if is_stale(self.reading.at) || self.reading.edits != context.cell.edits() =>
            {
                self.reading = Reading::begin(context);
                self.reading.is_same = read_directory(context).await.0.as_ref() == Ok(&self.commit);
            }
            ManifestSource::Git(_)
                if self.pin.is_none() && context.cell.head().is_none_or(|head| is_stale(head.as_of)) =>
            {
                tokio::select! {
                    () = context.target.fetches.fetch_now(Trigger::Timer) => {}
                    () = context.cell.outlives(&context.target) => {}
                }
            }
            _ => {}
        }
    }

    /// What has been replaced since the commit was chosen.
    pub fn superseded(&self, Context { cell, target, .. }: &Context, controls: &Controls) -> Option<Supersession> {
        let is_newest = || match target.source {
            ManifestSource::Git(_) => cell.head().is_some_and(|head| head.commit.as_ref() == Ok(&self.commit)),
            ManifestSource::Directory(..) => self.reading.is_same,
        };
        if cell.is_retired() || cell.target().generation != target.generation {
            Some(Supersession::Configuration)
        } else if controls.pin != self.pin {
            Some(Supersession::Pin)
        } else {
            (self.pin.is_none() && !is_newest()).then_some(Supersession::Commit)
        }
    }
}

async fn read_directory(context: &Context) -> (Result<Commit, Problem>, Result<Composed, Problem>) {
    let target = context.target.clone();
    let (commit, composed, files) = context
        .locally(move || {
            let tree = target.source.tree(None);
            let composed = tree.compose(target.config.path(), &target.choices());
            (tree.as_commit(), composed, tree.host_paths())
        })
        .await;
    context.files.lock().extend(files);
    (commit, composed)
}

async fn check_signature(context: &Context, mirror: &Arc<Mirror>, commit: &Commit) -> Result<(), Problem> {
    let Some(keys) = context.target.trusted_keys.clone() else { return Ok(()) };
    let (mirror, id) = (mirror.clone(), commit.id.clone());
    let signer = context.locally(move || mirror.verify(&id, &keys, Utc::now())).await;
    signer.map(drop).map_err(|error| git_problem(ProblemKind::Signature, commit, &error))
}

/// Moves the reference's anchor to the commit, unless that would drop history which nobody has agreed to drop.
async fn check_history(
    context: &Context,
    mirror: &Arc<Mirror>,
    commit: &Commit,
    state: &mut StateWriter,
) -> Result<Option<Rewrite>, Problem> {
    let (config, reference) = (&context.target.config, &context.target.identity.reference);
    let is_accepted = context.cell.controls().accepted.as_ref() == Some(&commit.id);
    let follows_rewrites = config.applies() && !config.holds_rewrites();
    match state.anchors.get(reference).cloned() {
        // A target that only reports gives the server no history.
        None if !config.applies() => return Ok(None),
        Some(anchor) if anchor != commit.id && !is_accepted && !follows_rewrites => {
            let (mirror, rewrite) = (mirror.clone(), Rewrite { head: commit.id.clone(), anchor });
            let (descends, rewrite) =
                context.locally(move || (mirror.descends_from(&rewrite.head, &rewrite.anchor), rewrite)).await;
            if !descends.map_err(|error| git_problem(ProblemKind::Manifest, commit, &error))? {
                return Ok(config.applies().then_some(rewrite));
            }
        }
        _ => {}
    }
    state.apply(TargetEvent::HistoryAccepted { reference, commit: commit.id.clone() });
    context.cell.edit_controls(|controls| controls.accepted = None);
    Ok(None)
}

fn git_problem(kind: ProblemKind, commit: &Commit, error: &GitError) -> Problem {
    if error.is_transient() { ProblemKind::Repository } else { kind }
        .because(format!("commit {}: {error}", commit.id.short()))
}
