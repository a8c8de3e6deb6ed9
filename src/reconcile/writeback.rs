//! Changes to git that the agent works out: drift, reverts, and the revisions of applications.

mod capture;
mod named;
mod promotion;
mod revert;

use std::sync::Arc;

pub use capture::capture;
pub use named::named_revisions;
pub use promotion::{promote, revise};
pub use revert::revert;

use super::{ManifestSource, ResolvedTarget, Services, TargetCell};
use crate::adapters::sandbox::Sandbox;
use crate::adapters::tasks::blocking;
use crate::documents::compose::amend::{Amender, Amendment, Expansion, Reading};
use crate::documents::compose::paths;
use crate::documents::patch::Patch;
use crate::model::names::{CommitId, Reference};
use crate::model::secret::printable;

/// Each takes a composing for every environment.
const MOST_AMENDMENTS: usize = 100;

/// Its lines are for people, and hold no value.
#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    /// What the patch applies to.
    pub base: CommitId,
    pub patch: Patch,
    pub made: Vec<String>,
    /// Each with its reason.
    pub left_out: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum WritebackError {
    #[error("{0}")]
    NotAllowed(String),
    /// The repository or the server cannot be read just now.
    #[error("{0}")]
    Unknown(String),
}

/// What is asked of one field, or why nothing can be.
struct Request {
    subject: String,
    amendment: Result<Amendment, String>,
}

/// Makes the amendments in the target's files, as they are at the head of its reference.
///
/// `since` is the commit that they were worked out from. What git has changed after it is left alone.
async fn draft(
    cell: &TargetCell,
    services: &Services,
    requests: Vec<Request>,
    since: Option<CommitId>,
) -> Result<Draft, WritebackError> {
    let (target, base) = (cell.target(), head_of(cell)?);
    let others = others_of(&target, services);
    let work = move || {
        let (files, own) = (target.source.tree(Some(&base)), reading_of(&target));
        let unusable = |why| WritebackError::Unknown(format!("the manifest at {} cannot be read: {why}", base.short()));
        let earlier = since.as_ref().filter(|since| **since != base).map(|since| expansion_at(&target, since));
        let earlier = earlier.transpose().map_err(unusable)?;
        let mut amender = Amender::new(&files, own, others, Sandbox::default).map_err(unusable)?;
        let (mut subjects, mut amendments, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for Request { subject, amendment } in requests {
            let has_moved = |one: &Amendment| {
                earlier.as_ref().is_some_and(|then| !then.agrees_with(amender.expansion(), &one.spot))
            };
            match amendment {
                Ok(amendment) if has_moved(&amendment) => {
                    left_out.push(format!("{subject}: a newer commit changes it"))
                }
                Ok(_) if amendments.len() == MOST_AMENDMENTS => {
                    left_out.push(format!("{subject}: one patch holds at most {MOST_AMENDMENTS} fields"));
                }
                Ok(amendment) => {
                    subjects.push(subject);
                    amendments.push(amendment);
                }
                Err(why) => left_out.push(format!("{subject}: {why}")),
            }
        }
        let mut made = Vec::new();
        for (subject, outcome) in subjects.into_iter().zip(amender.amend(&amendments)) {
            match outcome {
                Ok(file) => made.extend(file.map(|file| format!("{subject}, in {file}"))),
                Err(why) => left_out.push(format!("{subject}: {why}")),
            }
        }
        let [made, left_out] =
            [made, left_out].map(|lines| lines.iter().map(|line| printable(line).replace('\n', " ")).collect());
        Ok(Draft { patch: amender.into_patch(), base: base.clone(), made, left_out })
    };
    services.local_work.pass(1, blocking(work)).await
}

fn head_of(cell: &TargetCell) -> Result<CommitId, WritebackError> {
    let unread = || WritebackError::Unknown(format!("the repository of {} has not been read yet", cell.name));
    match cell.target().source {
        ManifestSource::Git(_) => {
            Ok(cell.head().ok_or_else(unread)?.commit.map_err(|problem| WritebackError::Unknown(problem.message))?.id)
        }
        ManifestSource::Directory(..) => Ok(cell.state().fetched.clone().ok_or_else(unread)?.id),
    }
}

fn reading_of(target: &ResolvedTarget) -> Reading {
    let name = format!("the target {}", target.identity.name);
    Reading { name, path: paths::join("", target.config.path()), choices: target.choices() }
}

fn expansion_at(target: &ResolvedTarget, commit: &CommitId) -> Result<Expansion, String> {
    Expansion::of(&target.source.tree(Some(commit)), &reading_of(target), &Sandbox::default())
}

/// The targets that may come to read the commit as another environment. One that reads them alike cannot be told apart.
fn others_of(target: &Arc<ResolvedTarget>, services: &Services) -> Vec<Reading> {
    let mut distinct = vec![target.clone()];
    for other in services.registry.cells().iter().map(|cell| cell.target()) {
        let (theirs, is_apart) = (other.manifest_source(), follow_two_branches(target, &other));
        let is_alike = |known: &Arc<ResolvedTarget>| {
            let ours = known.manifest_source();
            (&ours.path, &ours.environment, &known.config.vars)
                == (&theirs.path, &theirs.environment, &other.config.vars)
        };
        if other.source.is_same_repository(&target.source) && !is_apart && !distinct.iter().any(is_alike) {
            distinct.push(other);
        }
    }
    distinct.iter().skip(1).map(|other| reading_of(other)).collect()
}

/// Any other reference may lead to a commit of any branch.
fn follow_two_branches(one: &ResolvedTarget, other: &ResolvedTarget) -> bool {
    let references = (one.config.reference(), other.config.reference());
    matches!(references, (Reference::Branch(one), Reference::Branch(other)) if one != other)
}
