use anstyle::Style;
use chrono::{DateTime, Utc};

use super::{changes, indented, labelled, notes, time};
use crate::cli::console::{BAD, BUSY, CAUTION, FAINT, GOOD, STRONG, paint};
use crate::model::names::Commit;
use crate::plan::NoteKind;
use crate::policy::rollout::GroupView;
use crate::policy::target::{Cause, SyncState, TargetView};

/// A group stands for its members.
pub fn status(targets: &[TargetView], groups: &[GroupView]) -> String {
    let alone =
        targets.iter().filter(|view| !groups.iter().any(|group| view.identity.group.as_ref() == Some(&group.name)));
    let groups = groups.iter().map(|group| super::group::group(group, targets));
    alone.map(target).chain(groups).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn style_of(state: SyncState) -> Style {
    match state {
        SyncState::InSync => GOOD,
        SyncState::Applying | SyncState::Waiting => BUSY,
        SyncState::Pending | SyncState::Drifted | SyncState::Unverified => CAUTION,
        SyncState::Unknown | SyncState::Failed | SyncState::Blocked => BAD,
    }
}

pub(super) fn commit(commit: &Commit) -> String {
    format!("{} {}", commit.id.short(), commit.subject)
}

fn target(view: &TargetView) -> String {
    let (identity, name) = (&view.identity, &view.identity.name);
    let heal = if identity.heal { "" } else { ", no healing" };
    let mut lines = vec![labelled(
        FAINT,
        "follows",
        &format!(
            "{} of {}, on {} (apply: {}{heal})",
            identity.reference, identity.repository, identity.server, identity.apply
        ),
    )];
    let mut line = |style, label, text: Option<String>| lines.extend(text.map(|text| labelled(style, label, &text)));
    let until = |end: Option<DateTime<Utc>>| end.map(|end| format!(" (until {})", time(end))).unwrap_or_default();

    line(FAINT, "held by", view.agent.clone());
    line(FAINT, "fetched", view.fetched.as_ref().map(commit));
    line(
        FAINT,
        "planned",
        view.planned.as_ref().filter(|_| view.soaking.is_some() && view.planned != view.applied).map(commit),
    );
    line(FAINT, "applied", view.applied.as_ref().map(commit));
    let unwell = view.not_live.as_ref().filter(|obstacle| obstacle.cause == Cause::Unwell);
    let notes_of_plan = || view.plan.iter().flat_map(|plan| &plan.notes);
    let is_noted =
        |reason: &str| notes_of_plan().any(|note| note.kind == NoteKind::NotLive && note.to_string() == reason);
    line(BAD, "not live", unwell.map(|obstacle| obstacle.reason.clone()).filter(|reason| !is_noted(reason)));
    line(FAINT, "checked", view.checked_at.map(time));
    line(CAUTION, "differs", view.out_of_sync_since.map(|since| format!("since {}", time(since))));
    let owns: Vec<_> = view.owns.iter().map(|(provenance, count)| format!("{count} {provenance}")).collect();
    line(FAINT, "owns", (!owns.is_empty()).then(|| format!("fields: {}", owns.join(", "))));
    line(FAINT, "retired", view.plan.as_ref().map(|plan| plan.retired.join(", ")).filter(|names| !names.is_empty()));
    line(FAINT, "token", view.token_expires_at.map(|at| format!("expires {}", time(at))));
    line(BUSY, "pinned", view.pin.as_ref().map(|pin| format!("to {}, {}", commit(&pin.commit), pin.attribution)));
    let skipped = view.soak_skipped.as_ref();
    line(CAUTION, "no soak", skipped.map(|waiver| format!("for {}, {}", waiver.commit.short(), waiver.attribution)));
    let approved = view
        .approved
        .as_ref()
        .map(|given| format!("{}\n`noust-agent reject {name}` withdraws that.", given.attribution));
    line(BUSY, "approved", approved);
    for suspended in &view.suspensions {
        let what = suspended.application.as_ref().map(|application| format!("{application}, ")).unwrap_or_default();
        line(
            BUSY,
            "suspended",
            Some(format!("{what}{}{}", suspended.suspension.attribution, until(suspended.suspension.until))),
        );
    }
    line(BAD, "problem", view.reason.clone().filter(|_| view.problem.is_some() && view.state != SyncState::Applying));
    let is_blind = view.silent_since.is_some() || !view.verifying.is_empty();
    let is_overtaken = view.problem.is_none() && (is_blind || view.plan.as_ref().is_some_and(|plan| plan.empty));
    line(
        CAUTION,
        "because",
        view.reason.clone().filter(|_| is_overtaken && matches!(view.state, SyncState::Unknown | SyncState::Pending)),
    );
    line(
        BUSY,
        "applying",
        view.reason.clone().filter(|_| view.state == SyncState::Applying && view.verifying.is_empty()),
    );
    line(BUSY, "verifying", Some(view.verifying.join(", ")).filter(|names| !names.is_empty()));
    for failed in &view.failures {
        let next = failed.failure.retry_at.map_or_else(
            || format!("waits for a new commit, or `noust-agent sync {name}`"),
            |at| format!("is tried again at {}", time(at)),
        );
        line(BAD, "failed", Some(format!("{}: {}\nIt {next}.", failed.step, failed.failure.message)));
    }
    for breakage in &view.broken {
        let next = match breakage.is_quarantined() {
            true => {
                format!("It is quarantined until git or a secret changes it, or `noust-agent sync {name} --retry`.")
            }
            false => format!("It is verified again by itself, by a fix, or by `noust-agent sync {name}`."),
        };
        line(BAD, "broken", Some(format!("{}\n{next}", super::breakage(breakage))));
    }
    for hold in &view.waiting {
        line(BUSY, "waiting", Some(format!("{}{}", hold.message, until(hold.until))));
    }

    let mut sections = vec![lines.join("\n")];
    if let Some(plan) = &view.plan {
        sections.extend([changes(&plan.actions), notes(plan)]);
    }
    if let Some(approval) = &view.approval {
        if view.plan.as_ref().is_none_or(|plan| plan.actions != approval.actions) {
            sections.push(format!("Of that, approving applies:\n{}", changes(&approval.actions)));
        }
        sections.push(format!(
            "To apply it: {}",
            paint(STRONG, format_args!("noust-agent approve {name} {}", approval.digest))
        ));
    }
    let body: Vec<_> = sections.into_iter().filter(|section| !section.is_empty()).collect();
    format!(
        "{}: {}\n{}",
        paint(STRONG, name),
        match unwell {
            Some(_) => paint(BAD, format_args!("{}, not live", view.state.as_str().replace('_', " "))),
            None => paint(style_of(view.state), view.state.as_str().replace('_', " ")),
        },
        indented(&body.join("\n\n"))
    )
}
