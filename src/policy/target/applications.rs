//! Three answers for each application: is it configured as written, is that live, and is it healthy.
//!
//! A plan lists only what is wrong, so its silence counts as a yes only for an application that it has looked at.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::TargetState;
use crate::model::names::{ResourceId, Site};
use crate::plan::{About, Change, Health, Kind, NoteKind, Plan};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Configured {
    Yes,
    /// It is still to be created.
    Missing,
    Pending,
    Drifted,
    Blocked,
    /// An earlier version takes the place of git's.
    Quarantined,
    Unverified,
    /// A job on the server has to end before it can be compared.
    Busy,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub configured: Configured,
    /// Whether it runs with what git names. `None` is "not known".
    pub live: Option<bool>,
    pub health: Health,
}

static UNKNOWN: Standing = Standing { configured: Configured::Unknown, live: None, health: Health::Unknown };

impl TargetState {
    /// The manifest's applications.
    pub fn standings(&self) -> impl Iterator<Item = (&ResourceId, &Standing)> {
        let applications = self.described.iter().filter(|resource| resource.is_application());
        applications.map(|application| {
            (application, self.current_plan().and_then(|plan| plan.standing_of(application)).unwrap_or(&UNKNOWN))
        })
    }
}

/// What a plan holds about one resource.
#[derive(Default)]
struct Mentions<'a> {
    changes: Vec<&'a Change>,
    notes: Vec<NoteKind>,
    is_due: bool,
}

impl Standing {
    /// One for each of `described`. `whole` is all that differs, and `work` what is to be done about it.
    pub(super) fn of_all(described: &[ResourceId], whole: &Plan, work: &Plan) -> Box<[Self]> {
        let (mut mentions, mut hidden_sites) = (BTreeMap::<_, Mentions>::new(), Vec::new());
        whole.changes.iter().for_each(|change| mentions.entry(&change.resource).or_default().changes.push(change));
        work.activations.iter().for_each(|due| mentions.entry(&due.resource).or_default().is_due = true);
        for note in &whole.notes {
            match &note.about {
                About::Resource(resource) => mentions.entry(resource).or_default().notes.push(note.kind),
                About::Site(site) if note.kind == NoteKind::Unread => hidden_sites.push(site),
                About::Site(_) | About::Text(_) => {}
            }
        }
        let standing = |resource: &ResourceId| {
            let is_hidden = hidden_sites.iter().any(|site| **site == Site::HERE || *site == resource.site());
            Self::of(resource, whole, &mentions.remove(resource).unwrap_or_default(), is_hidden)
        };
        described.iter().map(standing).collect()
    }

    fn of(
        application: &ResourceId,
        plan: &Plan,
        Mentions { changes, notes, is_due }: &Mentions,
        is_hidden: bool,
    ) -> Self {
        let (has, condition) = (|kind| notes.contains(&kind), plan.conditions.get(application));
        let is_seen = condition.is_some() && !is_hidden;
        let configured = [
            (changes.iter().any(|change| change.kind() == Kind::AppCreate), Configured::Missing),
            (has(NoteKind::Blocked), Configured::Blocked),
            (has(NoteKind::Quarantined), Configured::Quarantined),
            (changes.iter().any(|change| !change.is_drift()), Configured::Pending),
            (!changes.is_empty(), Configured::Drifted),
            (has(NoteKind::Busy), Configured::Busy),
            (!is_seen || has(NoteKind::Unread), Configured::Unknown),
            (has(NoteKind::Unverified), Configured::Unverified),
        ];
        let is_behind = *is_due || has(NoteKind::Quarantined) || condition.is_some_and(|condition| condition.is_behind);
        let is_examined = is_seen && !has(NoteKind::Busy) && !has(NoteKind::Blocked);
        let health = condition.map(|condition| condition.health.clone());
        Self {
            configured: configured
                .into_iter()
                .find_map(|(holds, answer)| holds.then_some(answer))
                .unwrap_or(Configured::Yes),
            live: (is_behind || (is_examined && !has(NoteKind::Unread))).then_some(!is_behind),
            health: health.filter(|health| is_examined || *health != Health::Healthy).unwrap_or_default(),
        }
    }
}
