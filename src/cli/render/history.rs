use super::status::{commit, style_of};
use super::{indented, labelled, outcome, time};
use crate::cli::console::{BAD, BUSY, CAUTION, FAINT, STRONG, paint};
use crate::policy::target::{Action, Deed, Drift, Entry, Event, Outcome, OutcomeStatus, PassSummary, Work};

pub fn history(entries: &[Entry]) -> String {
    if entries.is_empty() {
        return "No entries.".into();
    }
    let is_quiet = |entry: &Entry| matches!(&entry.event, Event::Pass(pass) if pass.quiet);
    let mut lines = Vec::new();
    for run in entries.chunk_by(|newer, older| is_quiet(newer) && is_quiet(older)) {
        // A line that stands for one entry would save nothing.
        let (shown, folded) = run.split_at(if run.len() > 2 { 1 } else { run.len() });
        lines.extend(shown.iter().map(entry));
        lines.extend(folded.last().map(|oldest| {
            let words = format!("and {} more that changed nothing, since {}", folded.len(), time(oldest.at));
            indented(&paint(FAINT, words))
        }));
    }
    lines.join("\n")
}

fn entry(entry: &Entry) -> String {
    let what = match &entry.event {
        Event::Pass(summary) => pass(summary),
        Event::Drift(found) => drift(found),
        Event::Command(action) => command(action),
    };
    format!("{}  {}  {what}", paint(FAINT, time(entry.at)), paint(STRONG, &entry.target))
}

/// What was no commit's doing names none.
fn heading(pass: &PassSummary) -> String {
    let state = paint(style_of(pass.state), pass.state.as_str().replace('_', " "));
    match (pass.deed(), &pass.commit) {
        (deed @ (Deed::Heal | Deed::Rollback | Deed::Activation), _) => format!("{deed}: {state}"),
        (_, None) => state.to_string(),
        (_, Some(found)) => {
            let author = found.author.as_ref().map(|name| format!(", by {name}")).unwrap_or_default();
            format!("{state} on {}{author}", commit(found))
        }
    }
}

fn pass(pass: &PassSummary) -> String {
    let triggers: Vec<_> = pass.triggers.iter().map(|trigger| trigger.as_str()).collect();
    let head = format!("{} {}", heading(pass), paint(FAINT, format_args!("({})", triggers.join(", "))));
    let planned = pass.plan.iter().filter(|_| pass.outcomes.is_empty());
    let planned = planned.map(|change| {
        labelled(CAUTION, "planned", &format!("{} {}: {}", change.kind, change.qualified_target(), change.summary))
    });
    let has_failure = pass.outcomes.iter().any(|outcome| outcome.status == OutcomeStatus::Failed);
    let reason = pass
        .reason
        .iter()
        .filter(|_| !has_failure && pass.broken.is_empty())
        .map(|reason| labelled(FAINT, "because", reason));
    let reason = reason.chain(pass.broken.iter().map(|broken| labelled(BAD, "broken", &super::breakage(broken))));
    [head]
        .into_iter()
        .chain(planned.chain(pass.outcomes.iter().map(with_summary)).chain(reason).map(|line| indented(&line)))
        .collect::<Vec<_>>()
        .join("\n")
}

/// No plan stands above it to say what was written.
fn with_summary(done: &Outcome) -> String {
    match &done.work {
        Work::Change(change) if done.message.is_empty() => {
            outcome(&Outcome { message: change.summary.clone(), ..done.clone() })
        }
        _ => outcome(done),
    }
}

fn drift(drift: &Drift) -> String {
    let end = match drift.ended_at {
        Some(at) if drift.healed => format!("healed {}", time(at)),
        Some(at) => format!("ended {}", time(at)),
        None => "still there".into(),
    };
    let actors = match drift.changed_by.as_slice() {
        [] => String::new(),
        actors => format!("changed by {}; ", actors.join(" or ")),
    };
    format!(
        "{} {} {}: {} {}",
        paint(CAUTION, "drift"),
        drift.kind,
        drift.resource,
        drift.summary,
        paint(FAINT, format_args!("({actors}{end})"))
    )
}

fn command(action: &Action) -> String {
    let subject = action.subject.as_ref().map(|subject| format!(" {subject}")).unwrap_or_default();
    let until = action.until.map(|end| format!(" until {}", time(end))).unwrap_or_default();
    let reason = action.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{}{subject}{until} by {}{reason}", paint(BUSY, &action.command), action.by)
}
