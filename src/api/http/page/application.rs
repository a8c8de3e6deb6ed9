//! One application of one target.

use askama::Template;

use super::act::{Act, Button, buttons};
use super::advice::{Panel, advise};
use super::applications::Application;
use super::frame::{Failure, Frame};
use super::ownership::{buttons_for_dropped, standing_of_dropped};
use super::parts::{Link, Tone};
use super::plan::Plan;
use super::summary::Summary;
use super::target::trail;
use super::timeline::Timeline;
use super::visit::{Subject, Visit};
use crate::model::names::ResourceId;
use crate::policy::gates::ApplyMode;
use crate::policy::target::Status;

#[derive(Template)]
#[template(path = "application.html", whitespace = "minimize")]
struct ApplicationPage<'a> {
    frame: Frame,
    target: Summary<'a>,
    /// `None` once git no longer names it.
    application: Option<Application>,
    revision: Option<&'a str>,
    /// The commit of its last verified version, short, with its address on the forge.
    verified: Option<(&'a str, Option<String>)>,
    buttons: Vec<Button>,
    advice: Vec<Panel>,
    plan: Option<Plan<'a>>,
    timeline: Timeline,
}

pub fn render(visit: &Visit, subject: &Subject, name: &str) -> Result<String, Failure> {
    let (Subject::Target(status), Ok(id)) = (subject, ResourceId::application(name)) else {
        return Err(Failure::NoApplication);
    };
    let (record, target, name) = (&status.state, &status.identity.name, id.to_string());
    let timeline = Timeline::of_application(visit, target, &name);
    let application = record.describes(&id).then(|| Application::of(visit, status, &id));
    let (tone, standing, buttons) = match &application {
        Some(Application { marks, .. }) => (marks.overall.tone, marks.overall.label, acts(visit, status, &id)),
        None if record.has_dropped(&id) => {
            (Tone::Caution, standing_of_dropped(status, &id), buttons_for_dropped(visit, status, &id))
        }
        None if timeline.is_empty() => return Err(Failure::NoApplication),
        None => (Tone::Plain, "not in the manifest", Vec::new()),
    };
    let mut trail = trail(visit, status);
    trail.push(Link { href: visit.application_link(target, &name), text: name });
    let verified = record.trials.verified(&id).map(|version| &version.commit);
    let page = ApplicationPage {
        frame: Frame::new(visit, format!("{id}: {}", standing.to_lowercase()), tone, trail),
        target: Summary::of(visit, status),
        application,
        revision: status.revision_of(&id),
        verified: verified.map(|commit| (commit.short(), visit.daemon.commit_url(&status.identity.repository, commit))),
        buttons,
        advice: advise(visit, status, Some(&id)),
        plan: Plan::of(visit, status, Some(&id)).filter(|plan| plan.diff.total() + plan.due.len() > 0),
        timeline,
    };
    Ok(page.render()?)
}

fn acts(visit: &Visit, status: &Status, id: &ResourceId) -> Vec<Button> {
    let applies = status.identity.apply != ApplyMode::Never;
    let is_suspended = status.controls.suspended_applications.contains_key(id);
    let acts = [(Act::Restart, applies), (Act::Redeploy, applies), (Act::Suspend, !is_suspended)];
    let offers = acts.into_iter().filter(|(_, is_offered)| *is_offered).map(|(act, _)| act.of_application(id));
    buttons(visit, &status.identity.name, offers)
}
