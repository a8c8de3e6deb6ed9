//! The way of a commit, drawn from left to right: through the targets that come `after` each other, or through waves.

use std::collections::BTreeMap;
use std::time::Duration;

use askama::Template;
use askama::filters::HtmlSafe;

use super::listing::Listing;
use super::parts::{Badge, CommitLine, Link, Moment, Prose, count, gist};
use super::verdict::{Condition, Verdict};
use super::visit::Visit;
use crate::model::names::ConfigName;
use crate::policy::gates::Reason;
use crate::policy::rollout::{GroupStatus, GroupView, MemberView, Progress};
use crate::policy::target::Status;

const STOPS_IN_A_STAGE: usize = 8;

#[derive(Template)]
#[template(path = "picture.html", whitespace = "minimize")]
pub struct Picture {
    id: String,
    stages: Vec<Stage>,
    /// Where no stop is left out.
    whole: String,
}

impl HtmlSafe for Picture {}

struct Stage {
    title: Option<String>,
    stops: Vec<Stop>,
    left_out: usize,
}

/// A target in a picture.
struct Stop {
    name: Link,
    badge: Badge,
    /// What lets a commit in, or how far it has come.
    caption: String,
    at: Option<CommitLine>,
    /// The commit that it is to get.
    next: Option<CommitLine>,
    reason: Option<Prose>,
    until: Option<Moment>,
}

/// Who comes after whom, and for how long, by their places in a list. Those that are not in it are left out.
struct Precedence<'a> {
    all: &'a [Listing],
    earlier: Vec<Vec<(usize, Duration)>>,
    later: Vec<Vec<usize>>,
}

impl Picture {
    /// The first few in the order of their worst targets, and how many more there are.
    pub fn of_promotions(visit: &Visit, all: &[Listing], most: usize) -> (Vec<Self>, usize) {
        let precedence = Precedence::of(visit, all);
        let chains = precedence.chains();
        (
            chains.iter().take(most).map(|chain| precedence.draw(visit, chain)).collect(),
            chains.len().saturating_sub(most),
        )
    }

    /// Of the targets that this one is promoted with, if there are any.
    pub fn of_promotion(visit: &Visit, name: &ConfigName) -> Option<Self> {
        let cell = visit.daemon.services.registry.cells_named(name).into_iter().next()?;
        if cell.target().config.after().is_empty() && cell.target().soaks(false).is_empty() {
            return None;
        }
        let all = Listing::all(visit);
        let precedence = Precedence::of(visit, &all);
        let chain =
            precedence.chains().into_iter().find(|chain| chain.iter().any(|place| all[*place].name() == name))?;
        Some(precedence.draw(visit, &chain))
    }

    pub fn of_waves(visit: &Visit, status: &GroupStatus, view: &GroupView) -> Self {
        let sizes = view.rollout.as_ref().map_or(&[][..], |rollout| &rollout.waves);
        // Those that have not been reached take the places that are left, in their order.
        let mut places = view.members.iter().filter(|member| member.wave.is_some()).count()..;
        let mut waves = BTreeMap::<_, Vec<_>>::new();
        for (member, own) in view.members.iter().zip(&status.members) {
            let expected =
                || places.next().and_then(|place| sizes.iter().position(|size| place < *size)).map(|wave| wave + 1);
            waves.entry(member.wave.or_else(expected)).or_default().push((Verdict::of(own).condition, member, own));
        }
        let stages = waves.into_iter().map(|(wave, mut members)| {
            members.sort_by_key(|(condition, ..)| *condition);
            let title = wave.map(|wave| format!("Wave {wave} of {} · ", sizes.len())).unwrap_or_default();
            let title = title + &count(members.len(), "server");
            let stops = members
                .into_iter()
                .map(|(condition, member, own)| Stop::of_member(visit, view, member, own, condition));
            Stage::new(visit, Some(title), stops)
        });
        Self { id: "waves".into(), stages: stages.collect(), whole: "?all=true#waves".into() }
    }
}

impl Stage {
    fn new(visit: &Visit, title: Option<String>, mut stops: impl ExactSizeIterator<Item = Stop>) -> Self {
        let shown = stops.by_ref().take(visit.limit(STOPS_IN_A_STAGE)).collect();
        Self { title, stops: shown, left_out: stops.len() }
    }
}

impl Stop {
    fn of_member(visit: &Visit, group: &GroupView, member: &MemberView, own: &Status, condition: Condition) -> Self {
        let (applied, line) = (own.state.applied.as_ref(), |commit| visit.commit(&group.repository, commit));
        let rolled_out = group.rollout.as_ref().map(|rollout| &rollout.commit);
        let caption = match member.progress {
            None => "",
            Some(Progress::NotReached) => "not reached",
            Some(Progress::UnderWay) => "has its turn",
            Some(Progress::Soaking) => "must stay live for longer",
            Some(other) => other.as_str(),
        };
        Self {
            name: Link { text: member.name.to_string(), href: visit.link(&member.name) },
            badge: condition.badge(),
            caption: caption.into(),
            at: applied.map(line),
            next: rolled_out.filter(|commit| applied.is_none_or(|applied| applied.id != commit.id)).map(line),
            reason: member.reason.as_deref().map(gist),
            until: None,
        }
    }
}

impl<'a> Precedence<'a> {
    fn of(visit: &Visit, all: &'a [Listing]) -> Self {
        let places: BTreeMap<_, _> = all.iter().enumerate().map(|(place, listing)| (listing.name(), place)).collect();
        let prerequisites = |listing: &Listing| {
            let target =
                visit.daemon.services.registry.cell(&listing.subject.statuses().first()?.identity.name)?.target();
            let listed = target.config.after().iter();
            Some(listed.filter_map(|each| Some((*places.get(&each.target.value)?, each.r#for.0))).collect())
        };
        let earlier: Vec<Vec<(usize, Duration)>> =
            all.iter().map(|listing| prerequisites(listing).unwrap_or_default()).collect();
        let mut later = vec![Vec::new(); all.len()];
        for (place, prerequisites) in earlier.iter().enumerate() {
            prerequisites.iter().for_each(|(other, _)| later[*other].push(place));
        }
        Self { all, earlier, later }
    }

    /// Each set of two or more that are joined, in the order of the list.
    fn chains(&self) -> Vec<Vec<usize>> {
        let (mut is_taken, mut chains) = (vec![false; self.all.len()], Vec::new());
        for start in 0..self.all.len() {
            let (mut chain, mut unvisited) = (Vec::new(), vec![start]);
            while let Some(place) = unvisited.pop() {
                if !std::mem::replace(&mut is_taken[place], true) {
                    chain.push(place);
                    unvisited.extend(self.earlier[place].iter().map(|(other, _)| other).chain(&self.later[place]));
                }
            }
            chain.sort_unstable();
            chains.extend(Some(chain).filter(|chain| chain.len() > 1));
        }
        chains
    }

    /// Each comes in the stage after the last of its prerequisites.
    fn stages(&self, chain: &[usize]) -> Vec<Vec<usize>> {
        let (mut stages, mut left) = (Vec::new(), chain.to_vec());
        loop {
            let is_next =
                |place: &usize| self.earlier[*place].iter().all(|(other, _)| left.binary_search(other).is_err());
            let (stage, rest): (Vec<_>, Vec<_>) = left.iter().copied().partition(is_next);
            if stage.is_empty() {
                return stages;
            }
            stages.push(stage);
            left = rest;
        }
    }

    fn draw(&self, visit: &Visit, chain: &[usize]) -> Picture {
        let stages = self.stages(chain);
        let first = stages.first().into_iter().flatten().map(|place| self.all[*place].name()).min();
        let stage = |places: &Vec<usize>| Stage::new(visit, None, places.iter().map(|place| self.stop(visit, *place)));
        Picture {
            id: first.map(|name| format!("promotion-{name}")).unwrap_or_default(),
            whole: first.map(|name| format!("{}?all=true#promotion", visit.link(name))).unwrap_or_default(),
            stages: stages.iter().map(stage).collect(),
        }
    }

    fn stop(&self, visit: &Visit, place: usize) -> Stop {
        let (listing, statuses) = (&self.all[place], self.all[place].subject.statuses());
        let line = |commit| Some(visit.commit(&statuses.first()?.identity.repository, commit));
        let prerequisites = self.earlier[place]
            .iter()
            .map(|(other, soak)| format!("{} for {}", self.all[*other].name(), humantime::format_duration(*soak)));
        let prerequisites = prerequisites.collect::<Vec<_>>().join(" and ");
        let fetched = statuses.iter().find_map(|status| status.state.fetched.as_ref());
        let soak = statuses.iter().flat_map(|status| status.state.waits()).find(|hold| hold.reason == Reason::After);
        Stop {
            name: Link { text: listing.name().to_string(), href: visit.link(listing.name()) },
            badge: listing.verdict.badge(),
            caption: if prerequisites.is_empty() { prerequisites } else { format!("after {prerequisites}") },
            at: listing.applied().and_then(line),
            next: fetched.filter(|commit| listing.applied().is_none_or(|at| at.id != commit.id)).and_then(line),
            reason: listing.verdict.reason.as_deref().map(gist),
            until: soak.and_then(|hold| hold.until).map(|at| Moment::relative(at, visit.now)),
        }
    }
}
