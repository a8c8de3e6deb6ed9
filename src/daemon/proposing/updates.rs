//! From the tags and branches of applications to their revisions.

use std::sync::Arc;

use futures_util::future::select_all;
use tokio::sync::watch;

use super::proposer::Setback;
use super::{Desk, ProposalError};
use crate::adapters::git::{GitError, Mirror, Tip};
use crate::adapters::tasks::blocking;
use crate::daemon::ResolvedConfig;
use crate::daemon::setup::Tips;
use crate::documents::patch::Patch;
use crate::model::names::{CommitId, Reference, ResourceId, Revision};
use crate::policy::messages::fingerprint;
use crate::reconcile::writeback::{self, Draft, WritebackError};
use crate::reconcile::{ManifestSource, ResolvedTarget, Services, TargetCell};

/// Where the code of a target's applications comes from.
#[derive(Default)]
pub struct Sources(Vec<Source>);

#[derive(Clone)]
struct Source {
    application: ResourceId,
    reference: Reference,
    mirror: Arc<Mirror>,
    tips: watch::Receiver<Tips>,
}

/// What would become of an application's `revision`.
enum Step {
    None,
    First,
    Forward,
    /// Back, or sideways.
    Doubtful,
}

impl Sources {
    pub fn of(target: &ResolvedTarget, resolved: &ResolvedConfig) -> Self {
        let sources = target.config.updates.iter().filter_map(|update| {
            let repository = resolved.repositories.get(&update.repository.value)?;
            let ManifestSource::Git(mirror) = &repository.source else { return None };
            Some(Source {
                application: update.application.0.clone(),
                reference: update.reference()?,
                mirror: mirror.clone(),
                tips: repository.tips.subscribe(),
            })
        });
        Self(sources.collect())
    }

    /// Of those that have one. `None` until each repository has been fetched.
    pub fn tips(&self) -> Option<Vec<(ResourceId, Tip)>> {
        let mut tips = Vec::new();
        for source in &self.0 {
            let tip = source.tips.borrow().iter().find(|(reference, _)| *reference == source.reference)?.1.clone();
            tips.extend(tip.map(|tip| (source.application.clone(), tip)));
        }
        Some(tips)
    }

    /// May end early.
    pub async fn moved(&mut self) {
        let watched = self.0.iter_mut().filter(|source| source.tips.has_changed().is_ok());
        let changes: Vec<_> = watched.map(|source| Box::pin(source.tips.changed())).collect();
        if changes.is_empty() { std::future::pending().await } else { drop(select_all(changes).await) }
    }

    /// Gives the offers too. A revision is offered once: one that was merged and is gone again has been reverted.
    pub(super) async fn draft(
        &self,
        desk: &Desk,
        cell: &TargetCell,
        services: &Services,
        head: &CommitId,
        tips: &[(ResourceId, Tip)],
    ) -> Result<(Draft, Vec<String>), Setback> {
        let named = writeback::named_revisions(cell.target(), head.clone(), services).await?;
        let (mut due, mut left_out) = (Vec::new(), Vec::new());
        for source in &self.0 {
            let Source { application, reference, .. } = source;
            let Some((_, tip)) = tips.iter().find(|(other, _)| other == application) else { continue };
            let Some(current) = named.get(application) else {
                left_out.push(format!("{application}: the manifest has no such application"));
                continue;
            };
            match source.step(current.as_ref(), tip).await.map_err(WritebackError::from)? {
                Step::None => {}
                Step::Doubtful => left_out.push(format!(
                    "{application}: {reference} is at {}, which is not known to be newer than its revision; set that by hand",
                    name(tip)
                )),
                _ if desk.moves(&source.mirror, reference).await? => left_out.push(format!(
                    "{application}: {reference} is the target's own, so each merge would call for the next: use `semver`"
                )),
                step => due.push((application, tip, matches!(step, Step::First))),
            }
        }
        if !due.is_empty() {
            let answered = desk.answered_offers().await.map_err(ProposalError::from)?;
            for (application, tip, _) in
                due.extract_if(.., |(application, tip, _)| answered.contains(&offer(application, tip)))
            {
                left_out.push(format!("{application}: {} was proposed before, and closed or reverted", name(tip)));
            }
        }
        let revision = |(application, tip, _): &(&ResourceId, &Tip, _)| {
            ((*application).clone(), tip.commit.id.to_string(), tip.release.as_ref().map(|release| release.tag.clone()))
        };
        let mut draft = match due.is_empty() {
            true => Draft { base: head.clone(), patch: Patch::default(), made: Vec::new(), left_out: Vec::new() },
            false => writeback::revise(cell, services, due.iter().map(revision).collect()).await?,
        };
        draft.left_out.extend(left_out);
        due.retain(|(_, tip, _)| is_written(tip, &draft.patch));
        draft.made.extend(due.iter().filter(|(.., is_first)| *is_first).map(|(application, tip, _)| {
            format!("{application} had no revision, so what runs now may be newer than {}", name(tip))
        }));
        Ok((draft, due.iter().map(|(application, tip, _)| offer(application, tip)).collect()))
    }
}

impl Source {
    async fn step(&self, current: Option<&Revision>, tip: &Tip) -> Result<Step, GitError> {
        let Some(current) = current else { return Ok(Step::First) };
        // It may be abbreviated.
        let is_current = |commit: &CommitId| commit.to_string().parse().is_ok_and(|one| current.is_same_commit(&one));
        if is_current(&tip.commit.id) {
            return Ok(Step::None);
        }
        if tip.release.as_ref().is_some_and(|release| release.supersedes.iter().any(is_current)) {
            return Ok(Step::Forward);
        }
        let (mirror, newest, current) = (self.mirror.clone(), tip.commit.id.clone(), current.clone());
        match blocking(move || mirror.descends_from(&newest, &mirror.find(&current)?.id)).await {
            Ok(true) => Ok(Step::Forward),
            Ok(false) | Err(GitError::UnknownCommit(_) | GitError::AmbiguousCommit(_)) => Ok(Step::Doubtful),
            Err(error) => Err(error),
        }
    }
}

/// An edit may have been refused.
fn is_written(tip: &Tip, patch: &Patch) -> bool {
    let commit = tip.commit.id.to_string();
    let count =
        |side: &Option<Vec<u8>>| String::from_utf8_lossy(side.as_deref().unwrap_or_default()).matches(&commit).count();
    patch.0.values().any(|rewrite| count(&rewrite.after) > count(&rewrite.before))
}

fn name(tip: &Tip) -> &str {
    tip.release.as_ref().map_or(tip.commit.id.short(), |release| &release.tag)
}

fn offer(application: &ResourceId, tip: &Tip) -> String {
    fingerprint([application.key(), tip.commit.id.to_string()])
}
