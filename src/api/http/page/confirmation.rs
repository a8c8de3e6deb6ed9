//! The form that says what an act will do, and what happens when it is sent.

use std::collections::BTreeSet;
use std::time::Duration;

use askama::Template;
use axum::extract::{Form, Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use tokio::time::timeout;

use super::act::{Act, Offer, Particulars};
use super::frame::{Failure, Frame};
use super::parts::{CommitLine, Link, Prose, Tone};
use super::plan::{Diff, removals};
use super::timeline::recent_commits;
use super::values::PlainValues;
use super::verdict::{approvable, only_undoes_drift};
use super::visit::{Subject, Visit};
use crate::adapters::tasks;
use crate::api::control::{Request, execute};
use crate::model::names::{Commit, ConfigName};

/// Most acts are done by then. For the others, the target's page shows the progress.
const AWAITED: Duration = Duration::from_secs(2);

#[derive(Template)]
#[template(path = "confirmation.html", whitespace = "minimize")]
struct Confirmation<'a> {
    frame: Frame,
    act: Act,
    given: &'a Particulars,
    /// The fields that the person does not fill in.
    passed_on: Vec<(&'static str, &'a str)>,
    target: String,
    consequence: Prose,
    refusal: Option<Prose>,
    /// It is another plan than the one whose button was pressed.
    is_replanned: bool,
    /// There is no plan to approve, and so no form.
    is_moot: bool,
    removals: Vec<String>,
    plans: Vec<Diff>,
    /// The commit that asks for them, unless they only undo drift.
    cause: Option<CommitLine>,
    /// Why plain values are missing from the plan.
    without_values: Vec<Prose>,
    /// To pin to.
    commits: Vec<Commit>,
}

pub async fn ask(visit: Visit, Path(path): Path<(String, String)>, Query(given): Query<Particulars>) -> Response {
    match admit(&visit, path, given) {
        Ok((target, offer)) => show(visit, target, offer, None).await,
        Err(failure) => failure.page(&visit.root),
    }
}

pub async fn carry_out(visit: Visit, Path(path): Path<(String, String)>, Form(given): Form<Particulars>) -> Response {
    let (target, offer) = match admit(&visit, path, given) {
        Ok(admitted) => admitted,
        Err(failure) => return failure.page(&visit.root),
    };
    match begin(&visit, &target, &offer).await {
        Ok(receipt) => Redirect::to(&format!("{}?receipt={receipt}", visit.link(&target))).into_response(),
        Err(refusal) => (StatusCode::CONFLICT, show(visit, target, offer, Some(refusal)).await).into_response(),
    }
}

fn admit(visit: &Visit, (name, act): (String, String), given: Particulars) -> Result<(ConfigName, Offer), Failure> {
    let target = visit.subject(&name)?.name().clone();
    let offer = act.parse::<Act>().map_err(|_| Failure::NoAct)?.with(given);
    match (offer.act.is_open_to(visit, &target), offer.is_complete()) {
        (false, _) => Err(Failure::NotAllowed),
        (_, false) => Err(Failure::BadAddress),
        _ => Ok((target, offer)),
    }
}

/// Gives the number of its receipt, unless it is refused at once.
async fn begin(visit: &Visit, target: &ConfigName, offer: &Offer) -> Result<u64, String> {
    let reason = Some(offer.particulars.reason.trim()).filter(|reason| !reason.is_empty()).map(String::from);
    let request = Request { target: Some(target.to_string()), by: None, reason, command: offer.command()? };
    let (receipts, answer) = (visit.receipts.clone(), execute(&visit.daemon, &visit.viewer, request));
    let receipt = receipts.open(visit, target, title(target, offer));
    let refusal = tasks::spawn("act", async move {
        let answer = answer.await;
        receipts.settle(receipt, &answer);
        answer.err()
    });
    match timeout(AWAITED, refusal).await {
        Ok(Ok(Some(refusal))) => Err(refusal.message),
        _ => Ok(receipt),
    }
}

async fn show(visit: Visit, target: ConfigName, offer: Offer, refusal: Option<String>) -> Response {
    let values = match visit.subject(&target) {
        Ok(subject) if offer.act == Act::Approve => Some(PlainValues::read(&visit, &subject).await),
        _ => None,
    };
    visit.answer(move |visit| render(visit, &visit.subject(&target)?, &offer, values, refusal)).await
}

fn render(
    visit: &Visit,
    subject: &Subject,
    offer: &Offer,
    values: Option<PlainValues>,
    refusal: Option<String>,
) -> Result<String, Failure> {
    let (name, act, mut given) = (subject.name(), offer.act, offer.particulars.clone());
    let is_about_a_plan = act == Act::Approve || (act == Act::Reject && !given.digest.is_empty());
    let (digest, mut plans) = if is_about_a_plan { Diff::awaiting(visit, subject) } else { (None, Vec::new()) };
    let is_replanned = !given.digest.is_empty() && digest.as_ref().is_some_and(|digest| *digest != given.digest);
    // The form answers for the plan that it shows, and for no other.
    given.digest = digest.clone().unwrap_or(given.digest);
    let hiding = plans.iter_mut().filter(|plan| plan.hides_values());
    let without_values: BTreeSet<_> = hiding.filter_map(|plan| values.as_ref()?.fill_in(plan, subject).err()).collect();
    let is_passed_on = |(field, value): &(&str, &str)| !value.is_empty() && (act, *field) != (Act::Pin, "commit");
    let trail = vec![Link { text: name.to_string(), href: visit.link(name) }];
    let page = Confirmation {
        frame: Frame { as_of: None, ..Frame::new(visit, format!("{}?", title(name, offer)), Tone::Plain, trail) },
        act,
        given: &given,
        passed_on: given.chosen().into_iter().filter(is_passed_on).collect(),
        target: visit.link(name),
        consequence: consequence(subject, offer).into(),
        refusal: refusal.map(Prose::from),
        is_replanned,
        is_moot: act == Act::Approve && digest.is_none(),
        removals: match act {
            Act::Approve => removals(&plans),
            Act::Resume => removals(&Diff::held(subject)),
            Act::Destroy => vec![format!(
                "{}, with its files, releases, settings, site, previews and backup schedule",
                given.application
            )],
            _ => Vec::new(),
        },
        without_values: without_values.into_iter().map(Prose::from).collect(),
        commits: if act == Act::Pin { recent_commits(visit, subject) } else { Vec::new() },
        cause: cause(visit, subject),
        plans,
    };
    Ok(page.render()?)
}

fn cause(visit: &Visit, subject: &Subject) -> Option<CommitLine> {
    let commit = match subject {
        Subject::Target(status) if only_undoes_drift(approvable(status)?.1) => return None,
        Subject::Target(status) => status.state.planned.as_ref()?,
        Subject::Group(status) => &status.state.running()?.commit,
    };
    Some(visit.commit(&subject.statuses().first()?.identity.repository, commit))
}

/// Such as "Restart shop.example.com on production".
fn title(target: &ConfigName, Offer { act, particulars }: &Offer) -> String {
    let (label, Particulars { application, resource, field, digest, .. }) = (act.label(), particulars);
    match act {
        Act::Approve => format!("{label} the plan of {target}"),
        Act::Reject if !digest.is_empty() => format!("{label} the plan of {target}"),
        Act::Accept => format!("{label} the rewritten history of {target}"),
        Act::SkipSoak | Act::RetryToken => format!("{label} of {target}"),
        Act::Release if !field.is_empty() => format!("{label} {field} of {resource} on {target}"),
        Act::Release => format!("{label} {resource} on {target}"),
        Act::Suspend | Act::Resume | Act::Restart | Act::Redeploy | Act::Destroy if !application.is_empty() => {
            format!("{label} {application} on {target}")
        }
        _ => format!("{label} {target}"),
    }
}

fn consequence(subject: &Subject, Offer { act, particulars }: &Offer) -> String {
    let is_group = matches!(subject, Subject::Group(_));
    let sentences = match act {
        Act::Approve if is_group => {
            "Each server applies its plan when its turn comes, if that is still the plan below."
        }
        Act::Approve => "Exactly the plan below is applied. If it has changed by then, nothing is.",
        Act::Reject if is_group => "The rollout stops, and its approvals are withdrawn. What is written stays.",
        Act::Reject => "The plan is not applied, and an approval of it is withdrawn. Git stays as it is.",
        Act::Sync => "The agent fetches, reads the whole server again, and tries again what has failed.",
        Act::Retry => "The commit that failed is written once more, to quarantined applications too.",
        Act::Accept => return format!("The target follows the new history, from `{}` on.", particulars.commit),
        Act::SkipSoak => {
            return format!(
                "`{}` no longer waits for the targets before this one. Every other gate still applies.",
                particulars.commit
            );
        }
        Act::RetryToken => "The token that was refused is sent once more. Repeated refusals can lock the agent out.",
        Act::Suspend => "No commit is applied, no drift is undone and nothing is rolled back. Drift is still reported.",
        Act::Resume => {
            "Commits that have waited are applied, and changes made by hand are undone, as far as the target does that by itself."
        }
        Act::Pin => {
            "The target goes to this commit, and stays there until it is unpinned. What later commits added may be removed."
        }
        Act::Unpin => "The target goes to the newest commit that it may have.",
        Act::Restart => "Its processes are started anew, with what the server has saved. It may not answer meanwhile.",
        Act::Redeploy => "The commit of its code that is live is built and deployed once more.",
        Act::Release => "Nothing is removed. It stays as it is on the server once git no longer names it.",
        Act::Destroy => {
            "A backup is taken and verified, and then it is deleted from the server. Its databases, volumes, certificate and backups stay, and so do its cron jobs, switched off."
        }
    };
    let is_for_each = is_group && !matches!(act, Act::Approve | Act::Reject | Act::Retry);
    format!("{sentences}{}", if is_for_each { " This goes for every server of the group." } else { "" })
}
