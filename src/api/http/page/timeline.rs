//! The newest of the history: applies, drift and commands, each in a few lines.

use askama::Template;
use askama::filters::HtmlSafe;
use chrono::{DateTime, Utc};

use super::parts::{Badge, CommitLine, Moment, Prose, Tone, count, span};
use crate::adapters::store::Store;
use crate::model::names::{Commit, ConfigName};
use crate::policy::target::{Action, Drift, Entry, Event, Outcome, OutcomeStatus, PassSummary};
use crate::policy::verification::Recovery;

#[derive(Template)]
#[template(path = "timeline.html", whitespace = "minimize")]
pub struct Timeline {
    /// `None` if the store cannot be read. The rest of the page is still true then.
    items: Option<Vec<Item>>,
    names_targets: bool,
    now: DateTime<Utc>,
}

impl HtmlSafe for Timeline {}

struct Item {
    target: ConfigName,
    at: DateTime<Utc>,
    story: Story,
}

struct Story {
    tone: Tone,
    title: String,
    commit: Option<Commit>,
    lines: Vec<String>,
}

impl Timeline {
    pub fn of_all(store: &Store, now: DateTime<Utc>) -> Self {
        Self { items: newest(store, None, 7, 1), names_targets: true, now }
    }

    pub fn of(target: &ConfigName, store: &Store, now: DateTime<Utc>) -> Self {
        Self { items: newest(store, Some(target), 15, 4), names_targets: false, now }
    }
}

fn newest(store: &Store, target: Option<&ConfigName>, entries: usize, lines_each: usize) -> Option<Vec<Item>> {
    let item = |Entry { target, at, event }| {
        let mut story = match event {
            Event::Pass(pass) => of_pass(pass),
            Event::Drift(drift) => of_drift(drift, at),
            Event::Command(action) => of_command(action),
        };
        // "and 1 more" would take as much room as what it stands for.
        if story.lines.len() > lines_each + 1 {
            let left_out = story.lines.drain(lines_each..).len();
            story.lines.push(format!("and {left_out} more"));
        }
        Item { target, at, story }
    };
    let page = store.history(target.cloned(), None, entries).wait();
    page.and_then(|page| page.entries().map(|entry| entry.map(item)).collect())
        .inspect_err(|error| tracing::debug!(%error, "no timeline"))
        .ok()
}

fn of_pass(pass: PassSummary) -> Story {
    let (failed, done): (Vec<_>, Vec<_>) = (
        pass.outcomes.iter().filter(|outcome| outcome.status == OutcomeStatus::Failed).map(outcome_line).collect(),
        pass.outcomes.iter().filter(|outcome| outcome.status.is_done()).map(outcome_line).collect(),
    );
    let (tone, title, lines) = if !pass.broken.is_empty() {
        let is_back = pass.broken.iter().all(|breakage| breakage.recovery == Recovery::RolledBack);
        let lines = pass.broken.iter().map(ToString::to_string).collect();
        (Tone::Bad, if is_back { "Rolled back" } else { "Verification failed" }, lines)
    } else if !failed.is_empty() {
        (Tone::Bad, "Apply failed", failed)
    } else if !done.is_empty() {
        (Tone::Good, "Applied", done)
    } else {
        let Badge { tone, label } = pass.state.into();
        (tone, label, pass.reason.iter().flat_map(|reason| reason.lines()).map(String::from).collect())
    };
    let took = Some(pass.milliseconds / 1000).filter(|seconds| *seconds > 0 && !pass.outcomes.is_empty());
    let title = match took {
        Some(seconds) => format!("{title} in {}", count(seconds as usize, "second")),
        None => title.into(),
    };
    Story { tone, title, commit: pass.commit, lines }
}

fn outcome_line(outcome: &Outcome) -> String {
    if outcome.message.is_empty() { outcome.work.to_string() } else { format!("{}: {}", outcome.work, outcome.message) }
}

fn of_drift(drift: Drift, at: DateTime<Utc>) -> Story {
    let title = match drift.ended_at {
        Some(end) if drift.healed => format!("Drift, healed in {}", span(end - at)),
        Some(end) => format!("Drift, ended in {}", span(end - at)),
        None => "Drift, still there".into(),
    };
    // The summary is of the change that undoes it, so its new values are the manifest's.
    let lines = vec![drift.resource, format!("To match git: {}", drift.summary)];
    Story { tone: Tone::Caution, title, commit: None, lines }
}

fn of_command(action: Action) -> Story {
    let title = match action.command.as_str() {
        "approve" => "Approved",
        "reject" => "Approval withdrawn",
        "suspend" => "Suspended",
        "resume" => "Resumed",
        "pin" => "Pinned",
        "unpin" => "Unpinned",
        "release" => "Released",
        "destroy" => "Destroyed",
        "sync" => "Sync requested",
        other => other,
    };
    let reason = action.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    let until = action.until.map(|end| format!("until {}", end.format("%F %R UTC")));
    let lines = [Some(format!("by {}{reason}", action.by)), action.subject, until];
    Story { tone: Tone::Busy, title: title.into(), commit: None, lines: lines.into_iter().flatten().collect() }
}
