//! One target in full.

use askama::Template;

use super::act::{Act, Button, buttons};
use super::advice::{Panel, advise};
use super::applications::Applications;
use super::frame::{Failure, Frame};
use super::ownership::Ownership;
use super::parts::{Link, Prose, Tone};
use super::picture::Picture;
use super::plan::Plan;
use super::receipts::Receipt;
use super::summary::Summary;
use super::timeline::Timeline;
use super::verdict::Verdict;
use super::visit::Visit;
use crate::policy::target::Status;

#[derive(Template)]
#[template(path = "target.html", whitespace = "minimize")]
struct TargetPage<'a> {
    frame: Frame,
    target: Summary<'a>,
    reason: Option<Prose>,
    buttons: Vec<Button>,
    receipt: Option<Receipt>,
    advice: Vec<Panel>,
    promotion: Option<Picture>,
    plan: Option<Plan<'a>>,
    applications: Applications,
    ownership: Ownership,
    timeline: Timeline,
}

pub fn render(visit: &Visit, status: &Status) -> Result<String, Failure> {
    let (verdict, name) = (Verdict::of(status), &status.identity.name);
    let suspend = status.controls.suspension.is_none().then_some(Act::Suspend);
    let acts = [Some(Act::Sync), suspend, status.head.is_some().then_some(Act::Pin)];
    let page = TargetPage {
        frame: Frame::new(visit, verdict.headline(name), verdict.tone(), trail(visit, status)),
        target: Summary::of(visit, status),
        reason: verdict.reason.map(Prose::from),
        buttons: buttons(visit, name, acts.into_iter().flatten().map(Act::plain)),
        receipt: visit.receipts.shown(visit, name),
        advice: advise(visit, status, None),
        promotion: Picture::of_promotion(visit, name),
        plan: Plan::of(visit, status, None),
        applications: Applications::of(visit, status),
        ownership: Ownership::of(visit, status),
        timeline: Timeline::of(visit, [name.clone()].into()),
    };
    Ok(page.render()?)
}

/// Its group, if the viewer sees that, and itself.
pub fn trail(visit: &Visit, status: &Status) -> Vec<Link> {
    let names = status.identity.group.iter().filter(|group| visit.viewer.sees(group)).chain([&status.identity.name]);
    names.map(|name| Link { text: name.to_string(), href: visit.link(name) }).collect()
}
