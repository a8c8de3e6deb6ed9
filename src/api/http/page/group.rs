//! A group: one card among the targets, and one page with its waves.

use std::collections::BTreeMap;

use askama::Template;
use chrono::{DateTime, Utc};

use super::Frame;
use super::parts::{Badge, CommitLine, Prose, Tone, count};
use super::plan::Change;
use super::timeline::Timeline;
use crate::daemon::Daemon;
use crate::policy::rollout::{FoldedPlan, GroupView, MemberView, Phase, some_of};
use crate::policy::target::{Commands, SyncState};

pub struct Card<'a> {
    pub view: &'a GroupView,
    pub badge: Badge,
    pub reason: Option<Prose>,
    pub commit: Option<CommitLine<'a>>,
}

impl<'a> Card<'a> {
    pub fn of(view: &'a GroupView) -> Self {
        let is_unwell = view.state == SyncState::InSync && !view.live;
        Self {
            view,
            badge: if is_unwell { Tone::Bad.badge("Not live") } else { view.state.into() },
            reason: view.reason.as_deref().and_then(|reason| reason.lines().next()).map(Prose::from),
            commit: view.rollout.as_ref().map(|rollout| &rollout.commit).or(view.fetched.as_ref()).map(CommitLine::of),
        }
    }

    pub fn headline(&self) -> String {
        format!("{}: {}", self.view.name, self.badge.label.to_lowercase())
    }
}

#[derive(Template)]
#[template(path = "group.html", whitespace = "minimize")]
struct GroupPage<'a> {
    frame: Frame,
    group: Card<'a>,
    /// Each with its title.
    waves: Vec<(String, Vec<&'a MemberView>)>,
    plans: Vec<(&'a FoldedPlan, Vec<Change<'a>>)>,
    approve: Option<String>,
    retry: Option<String>,
    timeline: Timeline,
}

pub fn render(daemon: &Daemon, view: &GroupView, now: DateTime<Utc>) -> askama::Result<String> {
    let (group, commands) = (Card::of(view), Commands { target: &view.name, state_dir: &daemon.state_dir.0 });
    let stopped = view.rollout.as_ref().filter(|rollout| rollout.phase == Phase::Stopped);
    let plans = view.plans.plans.iter().enumerate().map(|(number, plan)| {
        let changes = plan.actions.iter().enumerate();
        (plan, changes.map(|(place, change)| Change::shared(change, format!("{number}-{place}"))).collect())
    });
    let page = GroupPage {
        frame: Frame {
            root: "../",
            title: group.headline(),
            tone: group.badge.tone,
            as_of: Some(now),
            is_configuration_refused: daemon.refused_configuration().is_some(),
            cluster: daemon.cluster_view(),
        },
        waves: waves(view),
        plans: plans.collect(),
        approve: view.plans.digest.as_ref().map(|digest| commands.line("approve", &[digest])),
        retry: stopped.map(|_| commands.line("sync", &["--retry"])),
        timeline: Timeline::of(&view.name, &daemon.services.store, now),
        group,
    };
    page.render()
}

fn waves(view: &GroupView) -> Vec<(String, Vec<&MemberView>)> {
    let mut by_wave = BTreeMap::<_, Vec<_>>::new();
    view.members
        .iter()
        .for_each(|member| by_wave.entry((member.wave.is_none(), member.wave)).or_default().push(member));
    let title = |wave| match (&view.rollout, wave) {
        (Some(rollout), Some(wave)) => format!("Wave {wave} of {}", rollout.waves.len()),
        (Some(_), None) => "Not reached".into(),
        (None, _) => "Servers".into(),
    };
    by_wave.into_iter().map(|((_, wave), members)| (title(wave), members)).collect()
}
