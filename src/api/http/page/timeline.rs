//! The history as the page reads it. All of this blocks.

use std::collections::BTreeSet;

use askama::Template;
use askama::filters::HtmlSafe;

use super::listing::Listing;
use super::parts::{CommitLine, Lines, Link, Moment, Tone};
use super::story::Story;
use super::visit::{Subject, Visit};
use crate::adapters::store::{Cursor, StoreError};
use crate::model::names::{Commit, ConfigName};
use crate::policy::target::{Deed, Entry, Event, HistoryFilter, Outcome, PassSummary, Status, SyncState};

/// Of the store, for one timeline. What lies beyond them is behind its link.
const MOST_READS: usize = 12;
/// As many as one read gives.
const RECENT: usize = 100;

#[derive(Template)]
#[template(path = "timeline.html", whitespace = "minimize")]
pub struct Timeline {
    items: Vec<Item>,
    /// The rest of the page is still true then.
    is_unreadable: bool,
    older: Option<Cursor>,
    is_newest: bool,
}

impl HtmlSafe for Timeline {}

struct Item {
    id: String,
    tone: Tone,
    title: String,
    target: Option<Link>,
    at: Moment,
    commit: Option<CommitLine>,
    lines: Lines,
}

/// Which entries a timeline has, and how much it says of each.
struct Scope<'a> {
    /// `None` is all of them.
    targets: Option<BTreeSet<ConfigName>>,
    application: Option<&'a str>,
    entries: usize,
    lines_each: usize,
}

impl Timeline {
    pub fn of_all(visit: &Visit, all: &[Listing]) -> Self {
        let targets = (!visit.viewer.sees_all()).then(|| all.iter().flat_map(|each| names(&each.subject)).collect());
        Self::read(visit, Scope { targets, application: None, entries: 7, lines_each: 1 })
    }

    pub fn of(visit: &Visit, targets: BTreeSet<ConfigName>) -> Self {
        Self::read(visit, Scope { targets: Some(targets), application: None, entries: 12, lines_each: 4 })
    }

    pub fn of_application(visit: &Visit, target: &ConfigName, application: &str) -> Self {
        let (targets, application) = (Some([target.clone()].into()), Some(application));
        Self::read(visit, Scope { targets, application, entries: 20, lines_each: 4 })
    }

    /// Whether it is certain that nothing has ever happened.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.older.is_none() && self.is_newest && !self.is_unreadable
    }

    fn read(visit: &Visit, scope: Scope) -> Self {
        let found = scope.stories(visit).inspect_err(|error| tracing::debug!(%error, "no timeline"));
        let is_unreadable = found.is_err();
        let (stories, older) = found.unwrap_or_default();
        let items = stories.into_iter().map(|(entry, story)| scope.item(visit, &entry, story)).collect();
        Self { items, is_unreadable, older, is_newest: visit.before.is_none() }
    }
}

type Stories = Vec<(Entry, Story)>;

impl Scope<'_> {
    fn stories(&self, visit: &Visit) -> Result<(Stories, Option<Cursor>), StoreError> {
        let filter = HistoryFilter { application: self.application.map(String::from), ..HistoryFilter::default() };
        let (mut stories, mut rest) = (Stories::new(), visit.before);
        for _ in 0..MOST_READS {
            let page =
                visit.daemon.services.store.history(self.targets.clone(), filter.clone(), rest, self.entries).wait()?;
            for entry in page.entries() {
                let entry = entry?;
                let story = Story::of(&entry, self.application);
                if !is_quiet(&entry) && !is_repeated(&stories, &entry, &story) {
                    stories.push((entry, story));
                }
            }
            rest = page.rest;
            if rest.is_none() || stories.len() * 2 >= self.entries {
                break;
            }
        }
        Ok((stories, rest))
    }

    fn item(&self, visit: &Visit, Entry { target, at, .. }: &Entry, story: Story) -> Item {
        let (registry, names_targets) =
            (&visit.daemon.services.registry, self.targets.as_ref().is_none_or(|targets| targets.len() > 1));
        let cells = story.commit.iter().flat_map(|_| registry.cells_named(target));
        let url = cells
            .zip(&story.commit)
            .find_map(|(cell, commit)| visit.daemon.commit_url(&cell.target().identity.repository, &commit.id));
        Item {
            id: format!("event-{target}-{}", at.timestamp_micros()),
            tone: story.tone,
            title: story.title,
            target: names_targets.then(|| Link { text: target.to_string(), href: visit.link(target) }),
            at: Moment::relative(*at, visit.now),
            commit: story.commit.map(|commit| CommitLine { commit, url }),
            lines: Lines::new(story.lines, self.lines_each),
        }
    }
}

/// Its only news is a commit that changed nothing.
fn is_quiet(entry: &Entry) -> bool {
    matches!(&entry.event, Event::Pass(pass) if pass.quiet)
}

/// Whether the target's next entry found just the same.
fn is_repeated(newer: &Stories, entry: &Entry, story: &Story) -> bool {
    let next = newer.iter().rev().find(|(other, _)| other.target == entry.target);
    story.is_finding && next.is_some_and(|(_, next)| next == story)
}

/// Those under which its history is kept.
pub fn names(subject: &Subject) -> BTreeSet<ConfigName> {
    subject.statuses().iter().map(|status| &status.identity.name).chain([subject.name()]).cloned().collect()
}

/// Newest first, and none if the store cannot be read.
fn recent_passes(visit: &Visit, targets: BTreeSet<ConfigName>) -> Vec<PassSummary> {
    let page = visit.daemon.services.store.history(Some(targets), HistoryFilter::default(), None, RECENT).wait();
    let entries = page.iter().flat_map(|page| page.entries().flatten());
    entries.filter_map(|entry| if let Event::Pass(pass) = entry.event { Some(pass) } else { None }).collect()
}

/// Those that the target has been in sync with, newest first.
pub fn recent_commits(visit: &Visit, subject: &Subject) -> Vec<Commit> {
    let passes = recent_passes(visit, names(subject)).into_iter().filter(left_nothing_to_do);
    let mut seen = BTreeSet::new();
    passes.filter_map(|pass| pass.commit).filter(|commit| seen.insert(commit.id.to_string())).take(10).collect()
}

/// What has been written since the target was last in sync, the oldest first. A retry does not write it again.
pub fn written_so_far(visit: &Visit, status: &Status) -> Vec<Outcome> {
    let mut passes = recent_passes(visit, [status.identity.name.clone()].into());
    let (planned, applied) = (&status.state.planned, &status.state.applied);
    let is_earlier = |pass: &PassSummary| left_nothing_to_do(pass) || (planned != applied && pass.commit == *applied);
    passes.truncate(passes.iter().take_while(|pass| !is_earlier(pass)).count());
    passes.retain(|pass| pass.deed() != Deed::Activation);
    passes.into_iter().rev().flat_map(|pass| pass.outcomes).filter(|outcome| outcome.status.is_done()).collect()
}

/// With `heal: false`, drift is nothing to do.
fn left_nothing_to_do(pass: &PassSummary) -> bool {
    matches!(pass.state, SyncState::InSync | SyncState::Drifted)
}
