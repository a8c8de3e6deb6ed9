//! A group, with its waves and the plans of its members.

use askama::Template;

use super::act::{Act, Button, buttons};
use super::advice::{Advice, Panel};
use super::frame::{Failure, Frame};
use super::parts::{CommitLine, Link, Prose, Tone, count};
use super::picture::Picture;
use super::plan::Diff;
use super::receipts::Receipt;
use super::timeline::Timeline;
use super::verdict::Verdict;
use super::visit::Visit;
use crate::policy::rollout::{GroupStatus, GroupView, Phase};

/// More than this are behind a link, so that a page stays small.
const PLANS_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "group.html", whitespace = "minimize")]
struct GroupPage<'a> {
    frame: Frame,
    group: &'a GroupView,
    commit: Option<CommitLine>,
    reason: Option<Prose>,
    buttons: Vec<Button>,
    receipt: Option<Receipt>,
    advice: Vec<Panel>,
    waves: Picture,
    promotion: Option<Picture>,
    /// Each with whether it waits for approval.
    plans: Vec<(Diff, bool)>,
    more_plans: usize,
    timeline: Timeline,
}

pub fn render(visit: &Visit, status: &GroupStatus) -> Result<String, Failure> {
    let (group, verdict) = (status.view().ok_or(Failure::NoTarget)?, Verdict::of_group(status));
    let (name, limit) = (&group.name, visit.limit(PLANS_SHOWN));
    let controls = || status.members.iter().map(|member| &member.controls);
    let acts = [
        (Act::Sync, true),
        (Act::Suspend, controls().any(|controls| controls.suspension.is_none())),
        (Act::Resume, controls().any(|controls| controls.suspension.is_some())),
        (Act::Pin, true),
        (Act::Unpin, controls().any(|controls| controls.pin.is_some())),
    ];
    let commit = group.rollout.as_ref().map(|rollout| &rollout.commit).or(group.fetched.as_ref());
    let plans = group.plans.plans.iter().take(limit);
    let trail = vec![Link { text: name.to_string(), href: visit.link(name) }];
    let page = GroupPage {
        frame: Frame::new(visit, verdict.headline(name), verdict.tone(), trail),
        group: &group,
        commit: commit.map(|commit| visit.commit(&group.repository, commit)),
        reason: verdict.reason.map(Prose::from),
        buttons: buttons(
            visit,
            name,
            acts.into_iter().filter(|(_, is_offered)| *is_offered).map(|(act, _)| act.plain()),
        ),
        receipt: visit.receipts.shown(visit, name),
        advice: advise(&group).into_iter().map(|advice| advice.panel(visit, name)).collect(),
        waves: Picture::of_waves(visit, status, &group),
        promotion: Picture::of_promotion(visit, name),
        plans: plans.filter_map(|plan| Some((Diff::shared(visit, plan)?, plan.awaits_approval))).collect(),
        more_plans: group.plans.plans.len().saturating_sub(limit),
        timeline: Timeline::of(visit, status.group.members.iter().chain([name]).cloned().collect()),
    };
    Ok(page.render()?)
}

fn advise(group: &GroupView) -> Vec<Advice> {
    let advice = |tone, title: &str, line: Option<String>| Advice::new(tone, title, line);
    match (group.rollout.as_ref().map(|rollout| rollout.phase), &group.plans.digest) {
        (Some(Phase::Stopped), _) => vec![
            advice(Tone::Bad, "The rollout has stopped", group.reason.clone())
                .offering("It waits for a new commit. To try this one again", [Act::Retry.plain()]),
        ],
        (_, Some(digest)) => vec![
            advice(Tone::Caution, "Waiting for approval", None)
                .asking_approval("To apply the plans below, each in its turn", digest),
        ],
        (Some(Phase::Running), None) => {
            let approval = group.approved.as_ref().map(|attribution| format!("It is approved {attribution}"));
            vec![advice(Tone::Busy, "The rollout is under way", approval).offering("To stop it", [Act::Reject.plain()])]
        }
        _ => Vec::new(),
    }
}
