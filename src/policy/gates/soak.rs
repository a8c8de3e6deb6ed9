//! For how long a target has been in sync and healthy since it took each recent commit.
//!
//! A commit's time goes on under the commits that build on it, or none would ever soak on a busy branch. It stops for
//! good at the first trouble, since nothing tells which of them is the cause.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::documents::compose::FieldDigests;
use crate::model::names::CommitId;

/// A target that follows tags may ask about a commit from a while ago.
const COMMITS_KEPT: usize = 100;
/// A revert puts back every field that a commit changed, so some of them are enough to know it by.
const REPLACEMENTS_KEPT: usize = 64;

/// Oldest first, and only of commits that have been live.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Soak>")]
pub struct Soaks(Vec<Soak>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Soak {
    commit: CommitId,
    /// The whole of its [`Content`]. Release 0.1.0 kept none.
    content: Option<u64>,
    /// The fields that it changed, each as it was before, if it was named.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    replaced: BTreeMap<u64, Option<u64>>,
    /// Only the last soak has them: the fields as they were last live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fields: Option<FieldDigests>,
    since: DateTime<Utc>,
    /// The last time that the server was read and found well.
    confirmed: DateTime<Utc>,
    /// Nobody has been able to look since then.
    unwatched: bool,
    #[serde(default)]
    is_running: bool,
}

/// Keyed fingerprints of what a commit says to a target. Another commit that says the same has the same.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Content {
    /// With the secrets, so `None` while a store is unavailable.
    pub whole: Option<u64>,
    pub fields: FieldDigests,
}

/// What a pass has seen of a target that others come after.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sighting {
    Live,
    /// It is well, and has yet to take its new commit.
    Behind,
    /// The verdict on its new commit is open, and will tell whether this time counts.
    Changing,
    /// This time neither counts nor starts the time again.
    Blind,
    Troubled,
}

/// Whether a commit has soaked for as long as a later target wants, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proof {
    Given,
    DueAt(DateTime<Utc>),
    NotBegun,
}

impl From<Vec<Soak>> for Soaks {
    /// Where no content was kept, the last soak was the one that ran.
    fn from(mut stored: Vec<Soak>) -> Self {
        if let Some(last) = stored.last_mut().filter(|last| last.content.is_none()) {
            last.is_running = true;
        }
        Self(stored)
    }
}

impl Soak {
    fn has_lasted(&self, span: Duration) -> bool {
        self.confirmed >= self.since + span
    }

    /// Whether the target runs the same with either commit.
    fn is_of(&self, commit: &CommitId, content: &Content) -> bool {
        self.commit == *commit || (content.whole.is_some() && self.content == content.whole)
    }

    fn is_undone_by(&self, content: &Content) -> bool {
        self.replaced.iter().any(|(field, before)| content.fields.get(field) == before.as_ref())
    }
}

impl Content {
    fn replaces(&self, before: &FieldDigests) -> BTreeMap<u64, Option<u64>> {
        let named = self.fields.keys().chain(before.keys().filter(|field| !self.fields.contains_key(field)));
        let changed = named.filter(|field| self.fields.get(field) != before.get(field));
        changed.take(REPLACEMENTS_KEPT).map(|changed| (*changed, before.get(changed).copied())).collect()
    }
}

impl Soaks {
    /// The target is to be at this commit. If that puts the manifest or a field back as it was, no commit with
    /// what it takes back counts any longer.
    pub fn turn_to(&mut self, commit: &CommitId, content: &Content) {
        let after_same = self.0.iter().rposition(|soak| soak.is_of(commit, content)).map(|same| same + 1);
        let undone = self.0.iter().position(|soak| soak.is_undone_by(content));
        if let Some(first) = after_same.into_iter().chain(undone).min().filter(|first| *first < self.0.len()) {
            self.cut_off(first);
        }
    }

    /// The target has left the history that it followed, and gone back from this many of the newest commits.
    pub fn diverge(&mut self, undone: usize) {
        self.cut_off(self.0.len().saturating_sub(undone));
    }

    /// `longest` is the most that any later target asks for.
    pub fn observe(
        &mut self,
        commit: &CommitId,
        content: &Content,
        sighting: Sighting,
        longest: Duration,
        now: DateTime<Utc>,
    ) {
        match sighting {
            Sighting::Live => {
                self.confirm(now);
                self.begin(commit, content, now);
                self.make_room(longest);
            }
            Sighting::Behind => self.confirm(now),
            Sighting::Changing => {}
            Sighting::Blind => self.lose_sight(),
            Sighting::Troubled => {
                let other = self.0.iter().rposition(|soak| !soak.is_of(commit, content));
                self.cut_off(other.map_or(0, |other| other + 1));
            }
        }
    }

    pub fn lose_sight(&mut self) {
        self.running().for_each(|soak| soak.unwatched = true);
    }

    /// Each commit keeps the time that it has, and gains no more.
    pub fn stop(&mut self) {
        self.running().for_each(|soak| soak.is_running = false);
    }

    pub fn shift(&mut self, step: TimeDelta) {
        for soak in &mut self.0 {
            (soak.since, soak.confirmed) = (soak.since + step, soak.confirmed + step);
        }
    }

    /// Newest first.
    pub fn commits(&self) -> impl Iterator<Item = &CommitId> {
        self.0.iter().rev().map(|soak| &soak.commit)
    }

    /// When the next commit will have soaked for `span`.
    pub fn completes_at(&self, span: Duration) -> Option<DateTime<Utc>> {
        let open = self.0.iter().filter(|soak| soak.is_running && !soak.has_lasted(span));
        open.map(|soak| soak.since + span).min()
    }

    pub fn proof(&self, commit: &CommitId, span: Duration) -> Proof {
        match self.0.iter().find(|soak| soak.commit == *commit) {
            Some(soak) if soak.has_lasted(span) => Proof::Given,
            Some(soak) if soak.is_running => Proof::DueAt(soak.since + span),
            _ => Proof::NotBegun,
        }
    }

    fn running(&mut self) -> impl Iterator<Item = &mut Soak> {
        self.0.iter_mut().filter(|soak| soak.is_running)
    }

    /// Forgets the soaks from `first` on, and stops the others.
    fn cut_off(&mut self, first: usize) {
        let fields = self.take_fields();
        self.0.truncate(first);
        if let Some(last) = self.0.last_mut() {
            last.fields = fields;
        }
        self.stop();
    }

    fn take_fields(&mut self) -> Option<FieldDigests> {
        self.0.last_mut()?.fields.take()
    }

    fn confirm(&mut self, now: DateTime<Utc>) {
        for soak in self.running() {
            if std::mem::take(&mut soak.unwatched) {
                soak.since += now - soak.confirmed;
            }
            soak.confirmed = now;
        }
    }

    /// A commit that changes nothing for the target has been soaking for as long as the one before it.
    fn begin(&mut self, commit: &CommitId, content: &Content, now: DateTime<Utc>) {
        let alike = self.0.last().filter(|last| last.is_running && last.is_of(commit, content));
        let since = alike.map_or(now, |last| last.since);
        let replaced = self.take_fields().map(|before| content.replaces(&before)).unwrap_or_default();
        let known = self.0.extract_if(.., |soak| soak.commit == *commit).last();
        self.0.push(Soak {
            commit: commit.clone(),
            content: content.whole,
            replaced: known.map_or(replaced, |known| known.replaced),
            fields: Some(content.fields.clone()),
            since,
            confirmed: now,
            unwatched: false,
            is_running: true,
        });
    }

    /// The oldest goes only once it is of no use, or a flood of commits would push each out before its time.
    fn make_room(&mut self, longest: Duration) {
        while self.0.len() > COMMITS_KEPT {
            let has_served = self.0[1..].iter().any(|later| later.has_lasted(longest));
            let is_hopeless = |soak: &Soak| !soak.is_running && !soak.has_lasted(longest);
            let spare = if has_served { Some(0) } else { self.0.iter().position(is_hopeless) };
            self.0.remove(spare.unwrap_or(self.0.len() - 2));
        }
    }
}
