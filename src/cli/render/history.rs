use super::status::{commit, style_of};
use super::{indented, labelled, outcome, time};
use crate::cli::console::{BAD, BUSY, CAUTION, FAINT, STRONG, paint};
use crate::policy::target::{Action, Drift, Entry, Event, Outcome, OutcomeStatus, PassSummary, Work};

pub fn history(entries: &[Entry]) -> String {
    if entries.is_empty() {
        return "Nothing has happened yet.".into();
    }
    let entry = |entry: &Entry| {
        let what = match &entry.event {
            Event::Pass(summary) => pass(summary),
            Event::Drift(found) => drift(found),
            Event::Command(action) => command(action),
        };
        format!("{}  {}  {what}", paint(FAINT, time(entry.at)), paint(STRONG, &entry.target))
    };
    entries.iter().map(entry).collect::<Vec<_>>().join("\n")
}

fn pass(pass: &PassSummary) -> String {
    let triggers: Vec<_> = pass.triggers.iter().map(|trigger| trigger.as_str()).collect();
    let on = pass.commit.as_ref().map(|found| format!(" on {}", commit(found))).unwrap_or_default();
    let head = format!(
        "{}{on} {}",
        paint(style_of(pass.state), pass.state.as_str().replace('_', " ")),
        paint(FAINT, format_args!("({})", triggers.join(", ")))
    );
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
    format!(
        "{} {} {}: {} {}",
        paint(CAUTION, "drift"),
        drift.kind,
        drift.resource,
        drift.summary,
        paint(FAINT, format_args!("({end})"))
    )
}

fn command(action: &Action) -> String {
    let subject = action.subject.as_ref().map(|subject| format!(" {subject}")).unwrap_or_default();
    let until = action.until.map(|end| format!(" until {}", time(end))).unwrap_or_default();
    let reason = action.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{}{subject}{until} by {}{reason}", paint(BUSY, &action.command), action.by)
}
