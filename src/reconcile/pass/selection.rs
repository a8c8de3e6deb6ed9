//! Which commit a pass reads, whether it is to be trusted, and whether it is still the one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Utc;

use super::likeness::{self, Likenesses};
use super::promotion::{self, Promotion, Taken};
use super::turn::{self, Choice, Warrant};
use super::{Context, StateWriter, peers};
use crate::adapters::git::{GitError, Mirror};
use crate::documents::compose::Composed;
use crate::model::names::{Commit, CommitId};
use crate::policy::gates::{Controls, Pin, Rewrite, Supersession};
use crate::policy::target::{Problem, ProblemKind, TargetEvent, TargetState, Trigger};
use crate::reconcile::ManifestSource;

pub struct Selection {
    pub commit: Commit,
    /// The commit whose proof lets it past `after`.
    pub proved_by: CommitId,
    /// Only of a member of a group, and not under a pin.
    pub warrant: Option<Warrant>,
    /// The newest commit under which it is known to be the right choice.
    head: Commit,
    pub pin: Option<Pin>,
    pub rewrite: Option<Rewrite>,
    /// The repository could not be fetched or its head cannot be used, so the commit is only the last one known.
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
    likenesses: &mut Likenesses,
) -> Result<(Selection, Option<Composed>), Problem> {
    if state.rollout.is_some() && context.target.directed_by().is_none() {
        state.apply(TargetEvent::Directed(None));
        context.cell.edit_controls(|controls| controls.adopt(None));
    }
    let ManifestSource::Git(mirror) = &context.target.source else {
        context.cell.edit_controls(|controls| controls.pin = None);
        let (reading, (commit, composed)) = (Reading::begin(context), read_directory(context).await);
        let commit = commit?;
        state.apply(TargetEvent::Fetched { source: context.target.manifest_source(), commit: commit.clone() });
        end_waiver(context, |waived| *waived != commit.id || state.has_taken(waived));
        return Ok((Selection::of(commit, reading), Some(composed?)));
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
    let mut selection = Selection { pin, unreachable, ..Selection::of(commit, Reading::begin(context)) };
    selection.narrow(context, mirror, state, likenesses).await.map_err(|problem| selection.explain(problem))?;
    Ok((selection, None))
}

impl Selection {
    fn of(commit: Commit, reading: Reading) -> Self {
        let (proved_by, head) = (commit.id.clone(), commit.clone());
        Self { commit, proved_by, warrant: None, head, pin: None, rewrite: None, unreachable: None, reading }
    }

    /// The last commit that could be read, in place of a head that has this problem: a slip in a hasty fix must not
    /// keep the version that failed on the server, nor a person from restarting it.
    pub fn last_readable(context: &Context, state: &TargetState, problem: Problem) -> Result<Self, Problem> {
        let is_in_git = matches!(context.target.source, ManifestSource::Git(_));
        let Some(commit) = state.planned.clone().filter(|_| is_in_git) else { return Err(problem) };
        let pin = context.cell.controls().pin;
        Ok(Self { pin, unreachable: Some(problem), ..Self::of(commit, Reading::begin(context)) })
    }

    /// Checks the head or the pin, and takes an earlier commit where `after` does not let the head through.
    async fn narrow(
        &mut self,
        context: &Context,
        mirror: &Arc<Mirror>,
        state: &mut StateWriter,
        likenesses: &mut Likenesses,
    ) -> Result<(), Problem> {
        let config = &context.target.config;
        check_signature(context, mirror, &self.commit).await?;
        check_waiver(context, mirror, state).await;
        if self.pin.is_none() {
            self.rewrite = check_history(context, mirror, &self.commit, state).await?;
        }
        let is_free = self.pin.is_none() && self.rewrite.is_none();
        if let Some(group) = context.target.directed_by().filter(|_| is_free) {
            let chosen = turn::choose(context, &group.name, mirror, self.head.clone(), state, likenesses).await;
            let Choice { commit, warrant, deferral } =
                chosen.map_err(|error| git_problem(ProblemKind::Manifest, &self.head, &error))?;
            (self.proved_by, self.commit, self.warrant) = (commit.id.clone(), commit, Some(warrant));
            deferral.into_iter().for_each(|deferral| state.apply(TargetEvent::Deferred(deferral)));
        } else if context.target.directed_by().is_some() {
            turn::stand_aside(context, &self.commit, state);
        } else if is_free && config.applies() {
            let chosen = promotion::choose(context, mirror, self.head.clone(), Taken::by(state), likenesses).await;
            let Promotion { commit, proved_by, deferral } =
                chosen.map_err(|error| git_problem(ProblemKind::Manifest, &self.head, &error))?;
            (self.commit, self.proved_by) = (commit, proved_by);
            deferral.into_iter().for_each(|deferral| state.apply(TargetEvent::Deferred(deferral)));
        }
        check_descent(context, mirror, &self.commit, state).await
    }

    /// Lets an apply go on under a new head that would be given the same writes: one that changes nothing for the
    /// target, or one that has to wait while the target is half way through the commit before it.
    pub async fn outlast_new_head(&mut self, context: &Context, state: &TargetState) {
        let ManifestSource::Git(mirror) = &context.target.source else { return };
        let moved = context.cell.head().and_then(|head| head.commit.ok()).filter(|head| *head != self.head);
        let Some(head) = moved.filter(|_| self.pin.is_none()) else { return };
        let (git, later, earlier) = (mirror.clone(), head.id.clone(), self.head.id.clone());
        let builds_on_it = context.locally(move || git.descends_from(&later, &earlier)).await == Ok(true);
        if !builds_on_it || check_signature(context, mirror, &head).await.is_err() {
            return;
        }
        let is_waived = context.cell.controls().waiver.is_some_and(|waiver| waiver.commit != self.proved_by);
        let has_to_wait = self.warrant.is_some() || (!is_waived && peers::unproved(context, &head.id).is_some());
        if (has_to_wait && state.has_taken(&self.commit.id))
            || likeness::compare(context, &head.id, &self.head.id).await == Some(true)
        {
            self.head = head;
        }
    }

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
            ManifestSource::Git(_) => cell.head().is_some_and(|head| head.commit.as_ref() == Ok(&self.head)),
            ManifestSource::Directory(..) => self.reading.is_same,
        };
        if cell.is_retired() || cell.target().generation != target.generation {
            Some(Supersession::Configuration)
        } else if controls.pin != self.pin {
            Some(Supersession::Pin)
        } else {
            (self.unreachable.is_some() || (self.pin.is_none() && !is_newest())).then_some(Supersession::Commit)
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

/// Only a commit that builds on those which are soaking can add to their time.
async fn check_descent(
    context: &Context,
    mirror: &Arc<Mirror>,
    commit: &Commit,
    state: &mut StateWriter,
) -> Result<(), Problem> {
    let is_new = state.planned.as_ref() != Some(commit);
    let Some(last) = state.soaks.commits().next().filter(|_| is_new).cloned() else { return Ok(()) };
    let (mirror, id, soaking) = (mirror.clone(), commit.id.clone(), Vec::from_iter(state.soaks.commits().cloned()));
    let undone = context.locally(move || {
        let is_undone = |later: &CommitId| *later != id && mirror.descends_from(later, &id) == Ok(true);
        let builds_on_them = mirror.descends_from(&id, &last)?;
        Ok((!builds_on_them).then(|| soaking.into_iter().take_while(is_undone).count()))
    });
    if let Some(undone) = undone.await.map_err(|error| git_problem(ProblemKind::Manifest, commit, &error))? {
        state.apply(TargetEvent::Diverged { undone });
    }
    Ok(())
}

/// A waiver is used up once the target has taken its commit or gone past it, and void once a rewrite has dropped that.
async fn check_waiver(context: &Context, mirror: &Arc<Mirror>, state: &TargetState) {
    let Some(waived) = context.cell.controls().waiver.map(|waiver| waiver.commit) else { return };
    let (mirror, id, taken, head) = (mirror.clone(), waived.clone(), state.last_taken().cloned(), context.cell.head());
    let newest = head.and_then(|head| head.commit.ok());
    let is_over = context.locally(move || {
        taken.is_some_and(|taken| mirror.descends_from(&taken, &id) == Ok(true))
            || newest.is_some_and(|newest| mirror.descends_from(&newest.id, &id) == Ok(false))
    });
    if is_over.await {
        end_waiver(context, |commit| *commit == waived);
    }
}

fn end_waiver(context: &Context, is_over: impl FnOnce(&CommitId) -> bool) {
    context.cell.edit_controls(|controls| drop(controls.waiver.take_if(|waiver| is_over(&waiver.commit))));
}

fn git_problem(kind: ProblemKind, commit: &Commit, error: &GitError) -> Problem {
    if error.is_transient() { ProblemKind::Repository } else { kind }
        .because(format!("commit {}: {error}", commit.id.short()))
}
