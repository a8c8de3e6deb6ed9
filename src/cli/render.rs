//! Plans, outcomes, statuses and history as text for people.

mod cluster;
mod group;
mod history;
mod status;
mod table;

use anstyle::Style;
pub use cluster::agents;
pub use history::history;
pub use status::status;
use table::{Cell, table};

use super::console::{BAD, BUSY, CAUTION, FAINT, GOOD, PLAIN, STRONG, counted, paint};
use crate::daemon::{FieldValues, Shown, Values};
use crate::plan::{ChangeView, Note, NoteKind, OwnedField, PlanView};
use crate::policy::target::{Outcome, OutcomeStatus};
use crate::policy::verification::Breakage;

pub fn plan(plan: &PlanView) -> String {
    let verdict = if plan.in_sync {
        paint(GOOD, "Nothing to change: the server matches the manifest.")
    } else if plan.empty {
        paint(CAUTION, "Nothing can be applied, and the server is not known to match the manifest.")
    } else {
        format!(
            "{}. {}",
            paint(STRONG, counted(plan.actions.len(), "change")),
            paint(FAINT, format_args!("Digest {}", plan.digest))
        )
    };
    let sections = [changes(&plan.actions), notes(plan), verdict];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn changes(changes: &[ChangeView]) -> String {
    let row = |change: &ChangeView| {
        let style = match change.fields.iter().all(|field| field.old.is_none()) {
            _ if change.removes => BAD,
            true => GOOD,
            false => CAUTION,
        };
        let doubt = change.doubt.iter().map(|doubt| format!("({doubt})"));
        let sudo = (change.elevated && change.token_lacks.is_empty()).then(|| "sudo mode".to_owned());
        let lacks = change.token_lacks.iter().map(|lack| format!("token lacks {lack}"));
        let remarks: Vec<_> = sudo
            .into_iter()
            .chain(lacks)
            .chain(change.removes.then(|| "removal".into()))
            .chain(change.runs_commands.then(|| "runs commands".into()))
            .chain(change.unverified.then(|| "unverified".into()))
            .chain(change.frozen.as_ref().map(|_| "frozen".into()))
            .collect();
        vec![
            Cell::new(style, change.kind),
            Cell::new(STRONG, change.qualified_target()),
            Cell::new(PLAIN, change.lines().into_iter().chain(doubt).collect::<Vec<_>>().join("\n")),
            Cell::new(if change.token_lacks.is_empty() { FAINT } else { CAUTION }, remarks.join("\n")),
        ]
    };
    table(&["Change", "Target", "What", "Needs"], changes.iter().map(row).collect())
}

pub fn owned(fields: &[OwnedField]) -> String {
    let row = |OwnedField { resource, field, acquisition }: &OwnedField| {
        vec![Cell::new(STRONG, resource), Cell::new(PLAIN, field), Cell::new(PLAIN, acquisition)]
    };
    match fields {
        [] => "It owns nothing.".into(),
        _ => table(&["Resource", "Field", "How"], fields.iter().map(row).collect()),
    }
}

pub fn values(Values { fields, .. }: &Values) -> String {
    let shown = |value: &Shown| match value {
        Shown::Unset => Cell::new(FAINT, "(unset)"),
        Shown::Hidden => Cell::new(FAINT, "(hidden)"),
        Shown::Plain(text) => Cell::new(PLAIN, format!("{text:?}")),
    };
    let row = |FieldValues { resource, field, old, new }: &FieldValues| {
        vec![Cell::new(STRONG, resource), Cell::new(PLAIN, field), shown(old), shown(new)]
    };
    table(&["Resource", "Field", "Before", "After"], fields.iter().map(row).collect())
}

fn notes(plan: &PlanView) -> String {
    let whole = (!plan.unmanaged.is_empty()).then(|| Note {
        kind: NoteKind::Unmanaged,
        about: plan.unmanaged.join(", ").into(),
        message: String::new(),
    });
    plan.notes.iter().filter(|note| !note.message.is_empty()).chain(&whole).map(note).collect::<Vec<_>>().join("\n")
}

pub fn note(note: &Note) -> String {
    let style = match note.kind {
        NoteKind::Unread | NoteKind::Blocked | NoteKind::Unhealthy | NoteKind::Quarantined => BAD,
        NoteKind::Busy => BUSY,
        NoteKind::Unverified | NoteKind::NotLive | NoteKind::Orphaned | NoteKind::Warning => CAUTION,
        NoteKind::Unmanaged => FAINT,
    };
    labelled(style, &note.kind.as_str().replace('_', " "), &note.to_string())
}

fn breakage(breakage: &Breakage) -> String {
    with_log(&format!("{breakage}."), &breakage.log)
}

pub fn with_log(text: &str, log: &[String]) -> String {
    log.iter().fold(text.into(), |text, line| format!("{text}\n{}", paint(FAINT, format_args!("│ {line}"))))
}

pub fn outcome(outcome: &Outcome) -> String {
    let style = match outcome.status {
        OutcomeStatus::Applied | OutcomeStatus::Unchanged => GOOD,
        OutcomeStatus::Queued | OutcomeStatus::Waiting => BUSY,
        OutcomeStatus::Blocked | OutcomeStatus::Failed => BAD,
        OutcomeStatus::Skipped => FAINT,
    };
    let separator = if outcome.message.is_empty() { "" } else { ": " };
    labelled(style, outcome.status.as_str(), &format!("{}{separator}{}", outcome.work, outcome.message))
}

/// A word in the margin, and text that keeps clear of it.
pub fn labelled(style: Style, label: &str, text: &str) -> String {
    format!("{} {}", paint(style, format_args!("{label:10}")), text.replace('\n', &format!("\n{:11}", "")))
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn time(at: chrono::DateTime<chrono::Utc>) -> String {
    at.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}
