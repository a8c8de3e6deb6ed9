//! Keeps each drift's entry true: its newest value, its end, and who caused it.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::{Context, applications_of, subject_of};
use crate::model::names::{ConfigName, ResourceId};
use crate::model::secret::HashKey;
use crate::plan::{Change, Kind, Plan, Value};
use crate::policy::target::{Drift, Entry, Event, Outcome};

pub struct Drifts {
    /// Those that are open, and those whose actors are awaited.
    tracked: Vec<Tracked>,
    /// For a resource by its qualified name: the audit log from before then explains no new drift of it.
    explained: BTreeMap<String, DateTime<Utc>>,
}

struct Tracked {
    target: ConfigName,
    first_seen: DateTime<Utc>,
    drift: Drift,
    /// Of the server's values, hidden ones too. `None` after a restart.
    fingerprint: Option<u64>,
    unasked: Option<Sighting>,
    is_asked_about: bool,
}

/// A drift that has begun or taken another value, and the question who did that.
pub struct Sighting {
    pub kind: Kind,
    pub resource: ResourceId,
    /// When the server was last known to be without it.
    pub since: Option<DateTime<Utc>>,
    pub at: DateTime<Utc>,
    /// The answer, newest first.
    pub actors: Vec<String>,
    first_seen: DateTime<Utc>,
}

/// What one plan shows of a drift. It can take several changes to undo, such as one for each alias.
struct Seen<'a> {
    resource: &'a ResourceId,
    summary: String,
    applications: BTreeSet<String>,
    fingerprint: u64,
}

impl Drifts {
    pub fn new(open: Vec<Entry>) -> Self {
        let tracked = open.into_iter().filter_map(|Entry { target, at, event }| match event {
            Event::Drift(drift) => Some(Tracked::new(target, at, drift)),
            Event::Pass(_) | Event::Command(_) => None,
        });
        Self { tracked: tracked.collect(), explained: BTreeMap::new() }
    }

    /// The entries of the drifts that have ended, changed or begun.
    pub fn track(&mut self, context: &Context, plan: &Plan, outcomes: &[Outcome]) -> Vec<Entry> {
        let (now, checked_at) = (Utc::now(), context.cell.state().checked_at);
        let mut seen = Seen::all_in(plan, &context.services.store.key);
        let (mut entries, mut moved) = (Vec::new(), Vec::new());
        let since = |resource: &str| self.explained.get(resource).copied().max(checked_at);

        for open in self.tracked.iter_mut().filter(|tracked| tracked.is_open()) {
            let before = open.drift.clone();
            match seen.remove(&(before.kind, before.resource.clone())) {
                Some(seen) => {
                    moved.extend(open.follow(seen, since(&before.resource), now).then(|| before.resource.clone()))
                }
                None if plan.sees_all() => {
                    open.end(outcomes, now);
                    moved.push(before.resource.clone());
                }
                None => {}
            }
            entries.extend((open.drift != before).then(|| open.entry()));
        }

        context.services.metrics.drifted(&context.cell.name, seen.len());
        for ((kind, resource), seen) in seen {
            tracing::warn!(%kind, resource, summary = seen.summary, "drift");
            let (summary, changed_by, applications) = Default::default();
            let drift = Drift {
                kind,
                resource: resource.clone(),
                summary,
                ended_at: None,
                healed: false,
                changed_by,
                applications,
            };
            let mut begun = Tracked::new(context.cell.name.clone(), now, drift);
            begun.follow(seen, since(&resource), now);
            entries.push(begun.entry());
            moved.push(resource);
            self.tracked.push(begun);
        }

        self.explained.extend(moved.into_iter().map(|resource| (resource, now)));
        self.tracked.retain(Tracked::has_more_to_come);
        entries
    }

    pub fn pass_ended(&mut self, outcomes: &[Outcome], checked_at: Option<DateTime<Utc>>) {
        let written = outcomes.iter().filter(|outcome| outcome.status.is_done());
        self.explained.extend(written.map(|outcome| (subject_of(&outcome.work).1, Utc::now())));
        self.explained.retain(|_, until| Some(*until) > checked_at);
    }

    pub fn take_sightings(&mut self) -> Vec<Sighting> {
        let ask = |tracked: &mut Tracked| tracked.unasked.take().inspect(|_| tracked.is_asked_about = true);
        self.tracked.iter_mut().filter_map(ask).collect()
    }

    /// Gives the entries that this has changed.
    pub fn name_actors(&mut self, found: Vec<Sighting>) -> Vec<Entry> {
        let key = |sighting: &Sighting| (sighting.first_seen, sighting.kind, sighting.resource.qualified_name());
        let mut found: BTreeMap<_, _> = found.into_iter().map(|sighting| (key(&sighting), sighting.actors)).collect();
        let revise = |tracked: &mut Tracked| {
            let actors = found.remove(&(tracked.first_seen, tracked.drift.kind, tracked.drift.resource.clone()))?;
            tracked.is_asked_about = false;
            tracked.add_actors(actors).then(|| tracked.entry())
        };
        let revised = self.tracked.iter_mut().filter_map(revise).collect();
        self.tracked.retain(Tracked::has_more_to_come);
        revised
    }
}

impl Tracked {
    fn new(target: ConfigName, first_seen: DateTime<Utc>, drift: Drift) -> Self {
        Self { target, first_seen, drift, fingerprint: None, unasked: None, is_asked_about: false }
    }

    fn entry(&self) -> Entry {
        Entry { target: self.target.clone(), at: self.first_seen, event: Event::Drift(self.drift.clone()) }
    }

    fn is_open(&self) -> bool {
        self.drift.ended_at.is_none()
    }

    fn has_more_to_come(&self) -> bool {
        self.is_open() || self.unasked.is_some() || self.is_asked_about
    }

    /// Says whether the server has moved.
    fn follow(&mut self, seen: Seen, since: Option<DateTime<Utc>>, now: DateTime<Utc>) -> bool {
        let has_moved = match self.fingerprint.replace(seen.fingerprint) {
            Some(earlier) => earlier != seen.fingerprint,
            None => self.drift.summary != seen.summary,
        };
        (self.drift.summary, self.drift.applications) = (seen.summary, seen.applications);
        if has_moved {
            let since = self.unasked.as_ref().map_or(since, |earlier| earlier.since);
            let (kind, resource, first_seen) = (self.drift.kind, seen.resource.clone(), self.first_seen);
            self.unasked = Some(Sighting { kind, resource, since, at: now, actors: Vec::new(), first_seen });
        }
        has_moved
    }

    fn end(&mut self, outcomes: &[Outcome], now: DateTime<Utc>) {
        let step = format!("{} {}", self.drift.kind, self.drift.resource);
        self.drift.healed = outcomes.iter().any(|outcome| outcome.status.is_done() && outcome.work.to_string() == step);
        self.drift.ended_at = Some(now);
    }

    /// Says whether that is news.
    fn add_actors(&mut self, newer: Vec<String>) -> bool {
        let earlier = self.drift.changed_by.iter().filter(|actor| !newer.contains(actor));
        let all = newer.iter().chain(earlier).take(Drift::MOST_ACTORS).cloned().collect();
        std::mem::replace(&mut self.drift.changed_by, all) != self.drift.changed_by
    }
}

impl<'a> Seen<'a> {
    /// By kind and qualified name.
    fn all_in(plan: &'a Plan, key: &HashKey) -> BTreeMap<(Kind, String), Self> {
        let mut changes = BTreeMap::<_, (&ResourceId, Vec<&Change>)>::new();
        for change in plan.changes.iter().filter(|change| change.differences.iter().any(|one| one.drifted)) {
            let subject = (change.kind(), change.resource.qualified_name());
            changes.entry(subject).or_insert((&change.resource, Vec::new())).1.push(change);
        }
        changes.into_iter().map(|(subject, (resource, changes))| (subject, Self::of(resource, &changes, key))).collect()
    }

    /// Without the fields in which it is git that has moved.
    fn of(resource: &'a ResourceId, changes: &[&Change], key: &HashKey) -> Self {
        let lines = changes.iter().flat_map(|change| {
            let mut view = change.view();
            view.fields.retain(|field| field.drift);
            view.lines()
        });
        let mut hash = key.start();
        for difference in changes.iter().flat_map(|change| &change.differences).filter(|one| one.drifted) {
            hash.add(&difference.field).add(match &difference.old {
                Value::Hidden(Some(secret)) => secret.expose(),
                other => other.text().unwrap_or_default(),
            });
        }
        Self {
            resource,
            summary: lines.collect::<Vec<_>>().join("; "),
            applications: changes.iter().flat_map(|change| applications_of(change)).collect(),
            fingerprint: hash.short(),
        }
    }
}
