//! One target in full.

use askama::Template;
use chrono::{DateTime, Utc};

use super::Frame;
use super::advice::{Advice, advise};
use super::ownership::Ownership;
use super::parts::{Tone, count};
use super::plan::Plan;
use super::summary::Summary;
use super::timeline::Timeline;
use crate::daemon::Daemon;
use crate::policy::target::{Commands, Status};

#[derive(Template)]
#[template(path = "target.html", whitespace = "minimize")]
struct TargetPage<'a> {
    frame: Frame,
    target: Summary<'a>,
    commands: Commands<'a>,
    advice: Vec<Advice>,
    plan: Option<Plan<'a>>,
    ownership: Ownership<'a>,
    timeline: Timeline,
}

pub fn render(daemon: &Daemon, status: &Status, now: DateTime<Utc>) -> askama::Result<String> {
    let (target, name) = (Summary::of(status, now), &status.identity.name);
    let commands = Commands { target: name, state_dir: &daemon.state_dir.0 };
    let page = TargetPage {
        frame: Frame {
            root: "../",
            title: target.headline(),
            tone: target.tone(),
            as_of: Some(now),
            is_configuration_refused: daemon.refused_configuration().is_some(),
            cluster: daemon.cluster_view(),
        },
        advice: advise(status, &commands, now),
        plan: Plan::of(status),
        ownership: Ownership::of(status, &daemon.services.store, &commands),
        timeline: Timeline::of(name, &daemon.services.store, now),
        target,
        commands,
    };
    page.render()
}
