//! For how long a target has been in sync and healthy on each recent commit.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{Hold, Reason};
use crate::model::names::{CommitId, ConfigName};

/// A target that follows tags may ask about a commit from a while ago.
const COMMITS_KEPT: usize = 100;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Soaks(Vec<Soak>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Soak {
    commit: CommitId,
    since: DateTime<Utc>,
    /// The last time that the server was read and found well.
    confirmed: DateTime<Utc>,
    /// Nobody has been able to look since then.
    unwatched: bool,
}

impl Soaks {
    /// Trouble on a commit starts its time again.
    pub fn observe(&mut self, commit: &CommitId, is_well: bool, read_at: DateTime<Utc>) {
        match self.0.last_mut() {
            Some(soak) if soak.commit == *commit && is_well => {
                if std::mem::take(&mut soak.unwatched) {
                    soak.since += read_at - soak.confirmed;
                }
                soak.confirmed = read_at;
            }
            _ => {
                self.0.retain(|soak| soak.commit != *commit);
                self.0.extend(is_well.then(|| Soak {
                    commit: commit.clone(),
                    since: read_at,
                    confirmed: read_at,
                    unwatched: false,
                }));
                self.0.drain(..self.0.len().saturating_sub(COMMITS_KEPT));
            }
        }
    }

    /// Time in which the server cannot be seen neither counts nor starts the time again.
    pub fn lose_sight(&mut self) {
        self.0.iter_mut().last().into_iter().for_each(|soak| soak.unwatched = true);
    }

    /// When the current commit will have been well for `span`, unless that is confirmed already.
    pub fn completes_at(&self, span: Duration) -> Option<DateTime<Utc>> {
        self.0
            .last()
            .map(|soak| (soak.since + span, soak.confirmed))
            .filter(|(end, confirmed)| confirmed < end)
            .map(|(end, _)| end)
    }

    pub fn shift(&mut self, step: TimeDelta) {
        for soak in &mut self.0 {
            (soak.since, soak.confirmed) = (soak.since + step, soak.confirmed + step);
        }
    }

    pub fn proof(&self, commit: &CommitId, span: Duration) -> Proof {
        match self.0.iter().find(|soak| soak.commit == *commit) {
            Some(soak) if soak.confirmed >= soak.since + span => Proof::Given,
            Some(soak) if Some(soak) == self.0.last() => Proof::DueAt(soak.since + span),
            _ => Proof::NotBegun,
        }
    }
}

/// Whether a commit has been live for as long as a later target wants.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Proof {
    Given,
    DueAt(DateTime<Utc>),
    NotBegun,
}

/// A target that has still to prove the commit.
pub struct Upstream {
    pub name: ConfigName,
    pub commit: CommitId,
    pub span: Duration,
    pub proof: Proof,
    pub trouble: Option<Trouble>,
}

/// Why the commit is not live there.
pub struct Trouble {
    /// Goes on from "it".
    pub words: String,
    pub is_final: bool,
}

impl Upstream {
    pub(super) fn hold(&self) -> Hold {
        let Self { name, commit, span, proof, trouble } = self;
        let (commit, span) = (commit.short(), humantime::format_duration(*span));
        let why = trouble.as_ref().map(|trouble| format!(": it {}", trouble.words)).unwrap_or_default();
        let hold = Hold::new(Reason::After, format!("{name} has not yet been live on {commit} for {span}{why}"));
        let until = if let Proof::DueAt(end) = proof { Some(*end) } else { None };
        Hold { is_final: trouble.as_ref().is_some_and(|trouble| trouble.is_final), ..hold.until(until) }
    }
}
