//! A target's applications, those that need a look first.

use std::collections::BTreeMap;

use super::parts::{Badge, Prose, Tone};
use crate::model::names::ResourceId;
use crate::plan::{Health, NoteKind};
use crate::policy::target::{Configured, Standing, Status};

/// Up to this many are all named at a glance. More become a mosaic, and those that are well are folded away.
const FEW: usize = 12;
const WORST: usize = 4;

pub struct Applications(pub Vec<Application>);

pub struct Application {
    pub name: String,
    pub configured: Badge,
    pub live: Badge,
    pub healthy: Badge,
    /// The worst of the three.
    pub overall: Badge,
    pub is_suspended: bool,
    pub notes: Vec<Prose>,
}

impl Applications {
    pub fn of(status: &Status) -> Self {
        let standings = status.state.standings();
        let mut all: Vec<_> = standings.map(|(id, standing)| Application::new(id, standing, status)).collect();
        all.sort_by_key(|application| application.overall);
        Self(all)
    }

    pub fn are_few(&self) -> bool {
        self.0.len() <= FEW
    }

    /// How many there are of each standing, the worst first.
    pub fn tally(&self) -> BTreeMap<Badge, usize> {
        tally(self.0.iter().map(|application| application.overall))
    }

    pub fn unhealthy(&self) -> usize {
        self.0.iter().filter(|application| application.healthy.tone == Tone::Bad).count()
    }

    /// Those that a card names: all of a few, and the worst of many.
    pub fn named(&self) -> Vec<&Application> {
        if self.are_few() {
            return self.0.iter().collect();
        }
        self.0.iter().take(WORST).filter(|application| application.overall.tone <= Tone::Caution).collect()
    }

    pub fn listed(&self) -> Vec<&Application> {
        self.0.iter().filter(|application| !self.is_folded(application)).collect()
    }

    pub fn folded(&self) -> Vec<&Application> {
        self.0.iter().filter(|application| self.is_folded(application)).collect()
    }

    fn is_folded(&self, application: &Application) -> bool {
        let is_unremarkable = application.notes.is_empty() && !application.is_suspended;
        !self.are_few() && application.overall.tone == Tone::Good && is_unremarkable
    }
}

impl Application {
    fn new(id: &ResourceId, standing: &Standing, status: &Status) -> Self {
        let configured = match standing.configured {
            Configured::Yes => Tone::Good.badge("As written"),
            Configured::Missing => Tone::Busy.badge("To be created"),
            Configured::Pending => Tone::Busy.badge("To be changed"),
            Configured::Drifted => Tone::Caution.badge("Drifted"),
            Configured::Blocked => Tone::Bad.badge("Blocked"),
            Configured::Quarantined => Tone::Bad.badge("Quarantined"),
            Configured::Unverified => Tone::Caution.badge("Unverified"),
            Configured::Busy => Tone::Busy.badge("Job running"),
            Configured::Unknown => Tone::Unknown.badge("Unknown"),
        };
        let answer = |known: Option<bool>, yes, no: Badge| match known {
            Some(true) => Tone::Good.badge(yes),
            Some(false) => no,
            None if standing.configured == Configured::Missing => Tone::Unknown.badge("Not yet"),
            None => Tone::Unknown.badge("Unknown"),
        };
        let live = match status.state.trials.get(id).is_some_and(|trial| trial.is_due) {
            true => Tone::Busy.badge("Being verified"),
            false => answer(standing.live, "Live", Tone::Caution.badge("Not live")),
        };
        let is_healthy = (standing.health != Health::Unknown).then_some(standing.health == Health::Healthy);
        let healthy = answer(is_healthy, "Healthy", Tone::Bad.badge("Unhealthy"));
        // Where `live` or `healthy` is not known, `configured` says why.
        let known =
            [healthy, configured, live].into_iter().filter(|badge| badge.tone != Tone::Unknown || *badge == configured);
        let overall = known.min_by_key(|badge| badge.tone).unwrap_or(configured);
        let notes = status.state.current_plan().into_iter().flat_map(|plan| &plan.view.notes);
        let notes = notes.filter(|note| !note.message.is_empty() && note.about.is(id)).map(|note| match note.kind {
            NoteKind::Unmanaged => format!("not in the manifest: {}", note.message).into(),
            _ => note.message.as_str().into(),
        });
        let is_suspended = status.controls.suspended_applications.contains_key(id);
        Self { name: id.to_string(), configured, live, healthy, overall, is_suspended, notes: notes.collect() }
    }
}

pub fn tally(badges: impl Iterator<Item = Badge>) -> BTreeMap<Badge, usize> {
    let mut counts = BTreeMap::new();
    badges.for_each(|badge| *counts.entry(badge).or_default() += 1);
    counts
}
