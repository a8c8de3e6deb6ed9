//! One entry of the history, in words.

use chrono::{DateTime, Utc};

use super::parts::{Tone, count, span};
use crate::model::names::Commit;
use crate::policy::target::{Action, Deed, Drift, Entry, Event, Outcome, OutcomeStatus, PassSummary, SyncState, Work};
use crate::policy::verification::{Breakage, Recovery};

/// As many as a breakage names in its own sentence.
const FIELDS_NAMED: usize = 8;

#[derive(PartialEq)]
pub struct Story {
    /// Never green: the history does not say what is live now.
    pub tone: Tone,
    pub title: String,
    /// Only if it is the cause.
    pub commit: Option<Commit>,
    pub lines: Vec<String>,
    /// It tells how things stood, and of nothing that was done.
    pub is_finding: bool,
}

impl Story {
    /// With an application, it leaves out what was written to the others.
    pub fn of(entry: &Entry, only: Option<&str>) -> Self {
        match &entry.event {
            Event::Pass(pass) => of_pass(pass, only),
            Event::Drift(drift) => of_drift(drift, entry.at),
            Event::Command(action) => of_command(action),
        }
    }
}

fn of_pass(pass: &PassSummary, only: Option<&str>) -> Story {
    let own: Vec<_> = pass.outcomes.iter().filter(|outcome| only.is_some_and(|only| is_of(outcome, only))).collect();
    // It may have been touched only through a cron job.
    let mut outcomes = if own.is_empty() { pass.outcomes.iter().collect() } else { own };
    outcomes.sort_by_key(|outcome| (outcome.status != OutcomeStatus::Failed, !outcome.status.is_done()));
    let has_failed = outcomes.first().is_some_and(|outcome| outcome.status == OutcomeStatus::Failed);
    let broken: Vec<_> = pass.broken.iter().filter(|it| only.is_none_or(|only| it.application == only)).collect();
    let deed = pass.deed();
    let (tone, title) = match deed {
        _ if !broken.is_empty() => (Tone::Bad, verdict(&broken)),
        Deed::Heal if has_failed => (Tone::Bad, "Heal failed"),
        Deed::Rollback if has_failed => (Tone::Bad, "Rollback failed"),
        _ if has_failed => (Tone::Bad, "Apply failed"),
        Deed::Commit => (Tone::Plain, "Applied"),
        Deed::Heal => (Tone::Plain, "Healed"),
        Deed::Rollback => (Tone::Caution, "Went back"),
        Deed::Activation => (Tone::Plain, "Started anew"),
        Deed::Nothing => finding(pass.state),
    };
    let is_finding = deed == Deed::Nothing && broken.is_empty() && !has_failed;
    let mut lines: Vec<_> = broken.into_iter().flat_map(breakage_lines).collect();
    if is_finding {
        lines.extend(pass.reason.iter().flat_map(|reason| reason.lines()).map(String::from));
    } else {
        lines.extend(outcomes.into_iter().map(outcome_line));
    }
    let title = match pass.milliseconds / 1000 {
        seconds @ 1.. if tone == Tone::Plain && !is_finding => {
            format!("{title} in {}", count(seconds as usize, "second"))
        }
        _ => title.into(),
    };
    // A pass that holds a newer commit back is still at the earlier one, which is not what waits.
    let is_at_rest = matches!(pass.state, SyncState::Waiting | SyncState::Drifted)
        && is_finding
        && pass.plan.iter().all(|change| change.drift);
    let is_cause = !matches!(deed, Deed::Heal | Deed::Activation) && !is_at_rest;
    Story { tone, title, commit: pass.commit.clone().filter(|_| is_cause), lines, is_finding }
}

fn verdict(broken: &[&Breakage]) -> &'static str {
    let is_back = broken.iter().all(|breakage| breakage.recovery == Recovery::RolledBack);
    if is_back { "Rolled back" } else { "Verification failed" }
}

fn finding(state: SyncState) -> (Tone, &'static str) {
    match state {
        SyncState::Applying => (Tone::Busy, "Applying"),
        SyncState::Unknown => (Tone::Bad, "Could not be checked"),
        SyncState::Failed => (Tone::Bad, "Failed"),
        SyncState::Waiting => (Tone::Busy, "Waiting"),
        SyncState::Pending => (Tone::Caution, "Pending"),
        SyncState::Drifted => (Tone::Caution, "Drifted"),
        SyncState::Blocked => (Tone::Bad, "Blocked"),
        SyncState::Unverified => (Tone::Caution, "Unverified"),
        SyncState::InSync => (Tone::Plain, "In sync"),
    }
}

pub fn is_of(outcome: &Outcome, application: &str) -> bool {
    outcome.work.to_string().split_once(' ').is_some_and(|(_, resource)| resource == application)
}

pub fn outcome_line(outcome: &Outcome) -> String {
    let summary = match &outcome.work {
        Work::Change(change) if !change.summary.is_empty() => format!(" ({})", change.summary),
        _ => String::new(),
    };
    let status = if outcome.status.is_done() { String::new() } else { format!(", {}", outcome.status) };
    let separator = if outcome.message.is_empty() { "" } else { ": " };
    format!("{}{summary}{status}{separator}{}", outcome.work, outcome.message)
}

/// Its sentence, and in full each list that the sentence cuts short.
pub fn breakage_lines(breakage: &Breakage) -> Vec<String> {
    let lists = [("All that was not put back", &breakage.not_put_back), ("All that was put back", &breakage.put_back)];
    let long = lists.into_iter().filter(|(_, fields)| fields.len() > FIELDS_NAMED);
    [breakage.to_string()]
        .into_iter()
        .chain(long.map(|(what, fields)| format!("{what}: {}", fields.join(", "))))
        .collect()
}

/// Such as "shop.example.com was changed by ada".
pub fn authorship(drift: &Drift) -> String {
    match drift.changed_by.as_slice() {
        [] => format!("{} was changed on the server; the agent has not learnt by whom", drift.resource),
        actors => format!("{} was changed by {}", drift.resource, actors.join(" or ")),
    }
}

/// The summary is of the change that undoes it, so its new values are the manifest's.
pub fn remedy(drift: &Drift) -> String {
    format!("To match git: {}", drift.summary)
}

fn of_drift(drift: &Drift, at: DateTime<Utc>) -> Story {
    let title = match drift.ended_at {
        Some(end) if drift.healed => format!("Drift, healed in {}", span(end - at)),
        Some(end) => format!("Drift, ended in {}", span(end - at)),
        None => "Drift, still there".into(),
    };
    Story { tone: Tone::Caution, title, commit: None, lines: vec![authorship(drift), remedy(drift)], is_finding: false }
}

fn of_command(action: &Action) -> Story {
    let title = match action.command.as_str() {
        "approve" => "Approved",
        "reject" => "Rejected",
        "suspend" => "Suspended",
        "resume" => "Resumed",
        "pin" => "Pinned",
        "unpin" => "Unpinned",
        "release" => "Released",
        "destroy" => "Destroyed",
        "accept" => "Rewritten history accepted",
        "sync" => "Sync requested",
        "restart" => "Restart requested",
        "redeploy" => "Redeployment requested",
        other => other,
    };
    let reason = action.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let subject = action.subject.as_ref().map(|subject| match action.command.as_str() {
        "approve" | "reject" => format!("the plan `{subject:.12}`"),
        _ => subject.clone(),
    });
    let until = action.until.map(|end| format!("until {}", end.format("%F %R UTC")));
    let lines = [Some(format!("by {}{reason}", action.by)), subject, until].into_iter().flatten();
    Story { tone: Tone::Busy, title: title.into(), commit: None, lines: lines.collect(), is_finding: false }
}
