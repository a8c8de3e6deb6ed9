//! All targets at a glance.

use std::collections::BTreeMap;

use askama::Template;
use chrono::{DateTime, Utc};

use super::Frame;
use super::applications::tally;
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
    let tone = targets.first().map_or(Tone::Unknown, Summary::tone);
    let page = Overview {
        frame: Frame {
            root: "./",
            title: headline(&targets, unhealthy),
            tone,
            as_of: Some(now),
            is_configuration_refused: daemon.refused_configuration().is_some(),
            cluster: daemon.cluster_view(),
        },
        states: tally(targets.iter().map(|target| target.badge)),
        applications: targets.iter().map(|target| target.applications.0.len()).sum(),
        unhealthy,
        timeline: Timeline::of_all(&daemon.services.store, now),
        targets,
    };
    page.render()
}

fn headline(targets: &[Summary], unhealthy: usize) -> String {
    let others: Vec<_> = targets.iter().filter(|target| target.state != SyncState::InSync).collect();
    match others[..] {
        _ if targets.is_empty() => "The agent is starting".into(),
        [] if unhealthy > 0 => format!("In sync, with {}", count(unhealthy, "unhealthy application")),
        [] if let Some(not_live) = targets.iter().find(|target| target.badge.tone != Tone::Good) => not_live.headline(),
        [] => "Everything is in sync".into(),
        [only] => only.headline(),
        _ => format!("{} of {} targets in sync", targets.len() - others.len(), targets.len()),
    }
}
