//! All targets at a glance.

use std::collections::BTreeMap;

use askama::Template;
use chrono::{DateTime, Utc};

use super::Frame;
use super::applications::tally;
use super::group::Card;
use super::parts::{Badge, Tone, count};
use super::summary::Summary;
use super::timeline::Timeline;
use crate::daemon::Daemon;
use crate::policy::target::SyncState;

#[derive(Template)]
#[template(path = "overview.html", whitespace = "minimize")]
struct Overview<'a> {
    frame: Frame,
    /// The worst first.
    targets: Vec<Summary<'a>>,
    /// They stand for their members.
    groups: Vec<Card<'a>>,
    states: BTreeMap<Badge, usize>,
    applications: usize,
    unhealthy: usize,
    timeline: Timeline,
}

pub fn render(daemon: &Daemon, now: DateTime<Utc>) -> askama::Result<String> {
    let statuses = daemon.services.registry.statuses();
    let mut targets: Vec<_> = statuses.iter().map(|status| Summary::of(status, now)).collect();
    targets.sort_by_key(Summary::tone);
    let unhealthy = targets.iter().map(|target| target.applications.unhealthy()).sum();
    let views = daemon.services.registry.group_views();
    let mut groups: Vec<_> = views.iter().map(Card::of).collect();
    groups.sort_by_key(|group| group.badge.tone);
    let tones = targets.iter().map(Summary::tone).chain(groups.iter().map(|group| group.badge.tone));
    let tone = tones.min().unwrap_or(Tone::Unknown);
    let applications = targets.iter().map(|target| target.applications.0.len()).sum();
    targets.retain(|target| target.identity.group.is_none());
    let page = Overview {
        frame: Frame {
            root: "./",
            title: headline(&targets, &groups, unhealthy),
            tone,
            as_of: Some(now),
            is_configuration_refused: daemon.refused_configuration().is_some(),
            cluster: daemon.cluster_view(),
        },
        states: tally(targets.iter().map(|target| target.badge).chain(groups.iter().map(|group| group.badge))),
        applications,
        unhealthy,
        timeline: Timeline::of_all(&daemon.services.store, now),
        targets,
        groups,
    };
    page.render()
}

fn headline(targets: &[Summary], groups: &[Card], unhealthy: usize) -> String {
    let of_groups = groups.iter().map(|group| (group.view.state, group.badge.tone, group.headline()));
    let of_targets = targets.iter().map(|target| (target.state, target.badge.tone, target.headline()));
    let all: Vec<_> = of_targets.chain(of_groups).collect();
    let others: Vec<_> = all.iter().filter(|(state, ..)| *state != SyncState::InSync).collect();
    match others[..] {
        _ if all.is_empty() => "The agent is starting".into(),
        [] if unhealthy > 0 => format!("In sync, with {}", count(unhealthy, "unhealthy application")),
        [] if let Some((.., not_live)) = all.iter().find(|(_, tone, _)| *tone != Tone::Good) => not_live.clone(),
        [] => "Everything is in sync".into(),
        [(.., only)] => only.clone(),
        _ => format!("{} of {} targets in sync", all.len() - others.len(), all.len()),
    }
}
