//! Fetches one repository, and tells its targets, and the updates that follow it, where their references are.

mod pace;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use super::Daemon;
use super::setup::{Repository, Tips};
use super::ticker::Scheduler;
use crate::adapters::git::{GitError, Mirror, Tip};
use crate::model::names::{ConfigName, Reference};
use crate::policy::target::{Problem, ProblemKind, Trigger};
use crate::reconcile::{Head, ManifestSource, TargetCell};

pub async fn run(name: ConfigName, repository: Arc<Repository>, daemon: Arc<Daemon>, scheduler: Scheduler) {
    let mut cells = daemon.services.registry.cells();
    cells.retain(|cell| cell.target().identity.repository == name);
    let (code, first_retry) = {
        let config = &daemon.resolved().config;
        let users = config.targets.values().filter(|target| {
            target.repository.value == name || target.updates.iter().any(|update| update.repository.value == name)
        });
        (config.followed_code(&name), users.map(|target| target.retry()).min().unwrap_or_default())
    };
    let poller = &Poller { name: &name, repository: &repository, cells: &cells, code: &code, daemon: &daemon };
    let poll = |triggers: BTreeSet<Trigger>| async move {
        match &poller.repository.source {
            ManifestSource::Git(mirror) if !poller.cells.is_empty() || !poller.code.is_empty() => {
                poller.fetch(mirror, &triggers).await
            }
            _ => {
                poller.cells.iter().for_each(|cell| cell.fetched(None, &triggers));
                true
            }
        }
    };
    pace::keep(&repository.fetches, scheduler.ticker(repository.poll.clone()).await, first_retry, poll).await;
}

struct Poller<'a> {
    name: &'a ConfigName,
    repository: &'a Repository,
    cells: &'a [Arc<TargetCell>],
    /// What `updates` follow.
    code: &'a [Reference],
    daemon: &'a Daemon,
}

impl Poller<'_> {
    async fn fetch(&self, mirror: &Mirror, triggers: &BTreeSet<Trigger>) -> bool {
        let targets: Vec<_> = self.cells.iter().map(|cell| cell.target()).collect();
        // The cache keeps only the history of what is wanted, and a pinned commit may have left its branch.
        let pins = self.cells.iter().filter_map(|cell| cell.controls().pin).map(|pin| Reference::Commit(pin.commit.id));
        let mut wanted = self.code.to_vec();
        for reference in targets.iter().map(|target| target.config.reference()).chain(pins) {
            if !wanted.contains(&reference) {
                wanted.push(reference);
            }
        }

        let as_of = Instant::now();
        let fetched = mirror.fetch_tips(&wanted).await;
        self.daemon.services.metrics.fetched(self.name, fetched.is_ok(), as_of.elapsed());
        match &fetched {
            Ok(tips) => self.publish_code(tips),
            Err(error) => tracing::warn!(repository = %self.name, %error, "fetch failed"),
        }
        for (cell, target) in self.cells.iter().zip(&targets) {
            let place = wanted.iter().position(|reference| *reference == target.config.reference());
            let commit = match fetched.as_ref().map(|tips| tips.get(place?)) {
                Ok(Some(Ok(tip))) => Ok(tip.commit.clone()),
                Ok(Some(Err(error))) | Err(error) => Err(problem(error)),
                Ok(None) => Err(ProblemKind::Repository.because("the fetch did not name the reference")),
            };
            cell.fetched(Some(Head { origin: target.origin.clone(), commit, as_of }), triggers);
        }
        fetched.is_ok()
    }

    /// `tips` start with those of `code`.
    fn publish_code(&self, tips: &[Result<Tip, GitError>]) {
        self.repository.tips.send_if_modified(|known| {
            let mut found = Tips::new();
            for (reference, tip) in self.code.iter().zip(tips) {
                let entry = (reference.clone(), tip.clone().ok());
                if let Some(error) = tip.as_ref().err().filter(|_| !known.contains(&entry)) {
                    tracing::warn!(repository = %self.name, %error, "an update has nothing to follow");
                }
                found.push(entry);
            }
            std::mem::replace(known, found) != *known
        });
    }
}

fn problem(error: &GitError) -> Problem {
    Problem { is_final: error.needs_a_person(), ..ProblemKind::Repository.because(error) }
}
