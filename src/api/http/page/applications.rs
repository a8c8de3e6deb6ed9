//! A target's applications, those that need a look first.

use std::collections::BTreeMap;

use super::parts::{Badge, Prose, Tone};
use super::visit::Visit;
use crate::model::names::ResourceId;
use crate::plan::{Health, NoteKind};
use crate::policy::target::{Configured, Standing, Status};

/// Up to this many are all listed. More become a mosaic, and those that are well are folded away.
const FEW: usize = 12;

static UNSEEN: Standing = Standing { configured: Configured::Unknown, live: None, health: Health::Unknown };

pub struct Applications(pub Vec<Application>);

pub struct Application {
    pub name: String,
    pub href: String,
    pub marks: Marks,
    pub is_suspended: bool,
    pub notes: Vec<Prose>,
}

/// None is green unless all are.
#[derive(Clone, Copy)]
pub struct Marks {
    pub configured: Badge,
    pub live: Badge,
    pub healthy: Badge,
    /// The worst of the three.
    pub overall: Badge,
}

impl Applications {
    pub fn of(visit: &Visit, status: &Status) -> Self {
        let mut all: Vec<_> = status.state.standings().map(|(id, _)| Application::of(visit, status, id)).collect();
        all.sort_by_key(|application| application.marks.overall);
        Self(all)
    }

    pub fn are_few(&self) -> bool {
        self.0.len() <= FEW
    }

    /// How many there are of each standing, the worst first.
    pub fn tally(&self) -> BTreeMap<Badge, usize> {
        tally(self.0.iter().map(|application| application.marks.overall))
    }

    pub fn listed(&self) -> Vec<&Application> {
        self.0.iter().filter(|application| !self.is_folded(application)).collect()
    }

    pub fn folded(&self) -> Vec<&Application> {
        self.0.iter().filter(|application| self.is_folded(application)).collect()
    }

    fn is_folded(&self, application: &Application) -> bool {
        let is_unremarkable = application.notes.is_empty() && !application.is_suspended;
        !self.are_few() && application.marks.overall.tone == Tone::Good && is_unremarkable
    }
}

impl Application {
    pub fn of(visit: &Visit, status: &Status, id: &ResourceId) -> Self {
        let plan = status.state.current_plan();
        let notes = plan.into_iter().flat_map(|plan| &plan.view.notes);
        let notes = notes.filter(|note| !note.message.is_empty() && note.about.is(id)).map(|note| match note.kind {
            NoteKind::Unmanaged => format!("not in the manifest: {}", note.message).into(),
            _ => note.message.as_str().into(),
        });
        Self {
            name: id.to_string(),
            href: visit.application_link(&status.identity.name, &id.to_string()),
            marks: Marks::of(status, id, plan.and_then(|plan| plan.standing_of(id)).unwrap_or(&UNSEEN)),
            is_suspended: status.controls.suspended_applications.contains_key(id),
            notes: notes.collect(),
        }
    }
}

impl Marks {
    pub fn of_all(status: &Status) -> impl Iterator<Item = (&ResourceId, Self)> {
        status.state.standings().map(move |(id, standing)| (id, Self::of(status, id, standing)))
    }

    pub fn tally<'a>(statuses: impl Iterator<Item = &'a Status>) -> BTreeMap<Badge, usize> {
        tally(statuses.flat_map(Self::of_all).map(|(_, marks)| marks.overall))
    }

    fn of(status: &Status, id: &ResourceId, standing: &Standing) -> Self {
        let standing = if status.silent_since.is_some() { &UNSEEN } else { standing };
        let trial = status.state.trials.get(id);
        let configured = match standing.configured {
            Configured::Unknown => Tone::Unknown.badge("Unknown"),
            Configured::Quarantined => Tone::Bad.badge("Quarantined"),
            _ if status.state.failures.keys().any(|step| step.resource == *id) => Tone::Bad.badge("Failed"),
            Configured::Yes => Tone::Plain.badge("As written"),
            Configured::Missing => Tone::Busy.badge("To be created"),
            Configured::Pending => Tone::Busy.badge("To be changed"),
            Configured::Drifted => Tone::Caution.badge("Drifted"),
            Configured::Blocked => Tone::Bad.badge("Blocked"),
            Configured::Unverified => Tone::Caution.badge("Unverified"),
            Configured::Busy => Tone::Busy.badge("Job running"),
        };
        let unknown =
            Tone::Unknown.badge(if standing.configured == Configured::Missing { "Not yet" } else { "Unknown" });
        let healthy = match standing.health {
            Health::Healthy => Tone::Plain.badge("Healthy"),
            Health::Unhealthy(_) => Tone::Bad.badge("Unhealthy"),
            Health::Unknown => unknown,
        };
        let live = match standing.live {
            _ if trial.is_some_and(|trial| trial.is_due) => Tone::Busy.badge("Being verified"),
            _ if trial.is_some_and(|trial| trial.breakage.is_some()) => Tone::Bad.badge("Not live"),
            _ if healthy.tone == Tone::Bad => Tone::Bad.badge("Not live"),
            Some(false) => Tone::Caution.badge("Not live"),
            // A write has been made, and no verdict has come.
            Some(true) if trial.is_some() => Tone::Busy.badge("Not verified yet"),
            Some(true) => Tone::Plain.badge("Live"),
            None => unknown,
        };
        // Where `live` or `healthy` is not known, `configured` mostly says why.
        let telling = [healthy, configured, live].into_iter();
        let telling =
            telling.filter(|badge| *badge != unknown || *badge == configured || configured.tone == Tone::Plain);
        match telling.min_by_key(|badge| badge.tone).filter(|worst| worst.tone != Tone::Plain) {
            Some(overall) => Self { configured, live, healthy, overall },
            None => {
                let [configured, live, healthy] = [configured, live, healthy].map(|mark| Tone::Good.badge(mark.label));
                Self { configured, live, healthy, overall: live }
            }
        }
    }
}

fn tally(badges: impl Iterator<Item = Badge>) -> BTreeMap<Badge, usize> {
    let mut counts = BTreeMap::new();
    badges.for_each(|badge| *counts.entry(badge).or_default() += 1);
    counts
}
