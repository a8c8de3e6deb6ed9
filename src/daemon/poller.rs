//! Fetches one repository, and tells its targets where their references are.

mod pace;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use super::Daemon;
use super::setup::Repository;
use super::ticker::Scheduler;
use crate::adapters::git::{GitError, Mirror};
use crate::model::names::{ConfigName, Reference};
use crate::policy::target::{Problem, ProblemKind, Trigger};
use crate::reconcile::{Head, ManifestSource, TargetCell};

pub async fn run(name: ConfigName, repository: Arc<Repository>, daemon: Arc<Daemon>, scheduler: Scheduler) {
    let mut cells = daemon.services.registry.cells();
    cells.retain(|cell| cell.target().identity.repository == name);
    let first_retry = cells.iter().map(|cell| cell.target().config.retry()).min().unwrap_or_default();
    let (name, source, cells, daemon) = (&name, &repository.source, &cells[..], &*daemon);
    let poll = |triggers: BTreeSet<Trigger>| async move {
        match source {
            ManifestSource::Git(mirror) if !cells.is_empty() => fetch(name, mirror, cells, &triggers, daemon).await,
            _ => {
                cells.iter().for_each(|cell| cell.fetched(None, &triggers));
                true
            }
        }
    };
    pace::keep(&repository.fetches, scheduler.ticker(repository.poll.clone()).await, first_retry, poll).await;
}

async fn fetch(
    name: &ConfigName,
    mirror: &Mirror,
    cells: &[Arc<TargetCell>],
    triggers: &BTreeSet<Trigger>,
    daemon: &Daemon,
) -> bool {
    let targets: Vec<_> = cells.iter().map(|cell| cell.target()).collect();
    // The cache keeps only the history of what is wanted, and a pinned commit may have left its branch.
    let pins = cells.iter().filter_map(|cell| cell.controls().pin).map(|pin| Reference::Commit(pin.commit.id));
    let mut wanted = Vec::new();
    for reference in targets.iter().map(|target| target.config.reference()).chain(pins) {
        if !wanted.contains(&reference) {
            wanted.push(reference);
        }
    }

    let as_of = Instant::now();
    let fetched = mirror.fetch(&wanted).await;
    daemon.services.metrics.fetched(name, fetched.is_ok(), as_of.elapsed());
    if let Err(error) = &fetched {
        tracing::warn!(repository = %name, %error, "fetch failed");
    }
    for (cell, target) in cells.iter().zip(&targets) {
        let place = wanted.iter().position(|reference| *reference == target.config.reference());
        let commit = match fetched.as_ref().map(|commits| commits.get(place?)) {
            Ok(Some(Ok(commit))) => Ok(commit.clone()),
            Ok(Some(Err(error))) | Err(error) => Err(problem(error)),
            Ok(None) => Err(ProblemKind::Repository.because("the fetch did not name the reference")),
        };
        cell.fetched(Some(Head { origin: target.origin.clone(), commit, as_of }), triggers);
    }
    fetched.is_ok()
}

fn problem(error: &GitError) -> Problem {
    Problem { is_final: error.needs_a_person(), ..ProblemKind::Repository.because(error) }
}
