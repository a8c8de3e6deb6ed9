//! What keeps a target from being in sync, and the command that a person would run about it.

use chrono::{DateTime, TimeDelta, Utc};

use super::parts::{Moment, Prose, Tone, count};
use crate::plan::NoteKind;
use crate::policy::gates::{ApplyMode, Controls, Deferral, Hold, Reason};
use crate::policy::target::{Commands, Problem, ProblemKind, Status, SyncState, TargetState};
use crate::policy::verification::{Breakage, Recovery};

const LINES_SHOWN: usize = 8;
const TOKEN_WARNING: TimeDelta = TimeDelta::days(14);

pub struct Advice {
    pub tone: Tone,
    pub title: String,
    pub lines: Vec<Prose>,
    /// The end of an application's log.
    pub log: String,
    /// Such as "Ends" and "in 2 h".
    pub when: Option<(&'static str, Moment)>,
    /// What it is for, and the command.
    pub command: Option<(&'static str, String)>,
    /// Of the plan that the command approves.
    pub digest: Option<String>,
}

impl Advice {
    fn new(tone: Tone, title: impl Into<String>, lines: impl IntoIterator<Item = impl Into<Prose>>) -> Self {
        let mut all = lines.into_iter();
        let mut lines: Vec<_> = all.by_ref().take(LINES_SHOWN).map(Into::into).collect();
        let left_out = all.count();
        lines.extend((left_out > 0).then(|| format!("and {left_out} more").into()));
        Self { tone, title: title.into(), lines, log: String::new(), when: None, command: None, digest: None }
    }

    fn run(self, purpose: &'static str, command: String) -> Self {
        Self { command: Some((purpose, command)), ..self }
    }

    fn timed(self, what: &'static str, at: Option<DateTime<Utc>>, now: DateTime<Utc>) -> Self {
        Self { when: at.map(|at| (what, Moment::relative(at, now))), ..self }
    }
}

/// The worst first.
pub fn advise(status: &Status, commands: &Commands, now: DateTime<Utc>) -> Vec<Advice> {
    let record = &status.state;
    let mut advice: Vec<_> = record.problem.iter().map(|problem| on_problem(problem, commands)).collect();
    advice.extend(record.trials.breakages().map(|breakage| on_breakage(breakage, commands, now)));
    advice.extend(on_verifications(record));
    // Otherwise these are left from an earlier pass, and their commands would be refused.
    if record.problem.is_none() && status.applying.is_none() {
        advice.extend(on_failures(record, commands, now));
        advice.extend(on_notes(record));
        let holds: Vec<_> = record.holds.iter().collect();
        let by_reason = holds.chunk_by(|one, next| one.reason == next.reason);
        advice.extend(by_reason.filter_map(|holds| on_holds(holds, record, commands, now)));
        advice.extend(on_deferral(status, now));
        advice.extend(on_approval(status, commands));
        advice.extend(on_policy(status));
    }
    advice.extend(on_controls(&status.controls, commands, now));
    if let Some(expiry) = record.token_expires_at().filter(|expiry| *expiry - now < TOKEN_WARNING) {
        let remedy = "Issue a new one in Noust, and put it where the agent's configuration names it.";
        advice.push(Advice::new(Tone::Caution, "The server's token runs out", [remedy]).timed(
            "Expiry",
            Some(expiry),
            now,
        ));
    }
    advice.sort_by_key(|advice| advice.tone);
    advice
}

fn on_problem(problem: &Problem, commands: &Commands) -> Advice {
    let advice = |tone, title| Advice::new(tone, title, problem.message.lines());
    let retry = |title| advice(Tone::Bad, title).run("To try again now", commands.line("sync", &[]));
    match problem.kind {
        ProblemKind::Starting => advice(Tone::Unknown, "The first check is under way"),
        ProblemKind::Unheld => advice(Tone::Bad, "No agent is known to watch this target"),
        ProblemKind::Repository => retry("The repository cannot be read"),
        ProblemKind::Server => retry("The server cannot be read"),
        ProblemKind::TokenRefused => advice(Tone::Bad, "The server refused the token")
            .run("To try the same token once more", commands.line("sync", &["--retry-token"])),
        ProblemKind::Signature => advice(Tone::Bad, "The commit is not signed by a trusted key"),
        ProblemKind::Manifest => advice(Tone::Bad, "The manifest cannot be used"),
        ProblemKind::Secret => retry("A secret cannot be read"),
        ProblemKind::TokenLacks => retry("The token may not make these changes"),
        ProblemKind::Store => retry("The agent cannot write its store"),
    }
}

fn on_failures(record: &TargetState, commands: &Commands, now: DateTime<Utc>) -> Option<Advice> {
    let failures = Some(&record.failures).filter(|failures| !failures.is_empty())?;
    let lines = failures.iter().map(|(step, failure)| format!("{step}: {}", failure.message));
    let advice = Advice::new(Tone::Bad, format!("{} failed", count(failures.len(), "step")), lines);
    let next_try = failures.values().filter_map(|failure| failure.retry_at).min();
    let purpose =
        if next_try.is_some() { "To try again now" } else { "It waits for a new commit. To try this one again" };
    Some(advice.timed("Next try", next_try, now).run(purpose, commands.line("sync", &[])))
}

fn on_breakage(breakage: &Breakage, commands: &Commands, now: DateTime<Utc>) -> Advice {
    let name = &breakage.application;
    let advice = |title| Advice::new(Tone::Bad, title, [breakage.to_string()]).timed("Failed", Some(breakage.at), now);
    let advice = match breakage.recovery {
        Recovery::NotTried => {
            advice(format!("{name} has failed its verification")).run("To verify it again", commands.line("sync", &[]))
        }
        _ => advice(format!("{name} is quarantined"))
            .run("A commit that changes it ends that. To try the same one again", commands.line("sync", &["--retry"])),
    };
    Advice { log: breakage.log.join("\n"), ..advice }
}

fn on_verifications(record: &TargetState) -> Option<Advice> {
    let lines = record.watched().map(|(application, trial)| match &trial.blindness {
        Some(why) => format!("{application} cannot be verified: {why}"),
        None => application.to_string(),
    });
    let lines: Vec<_> = lines.collect();
    (!lines.is_empty())
        .then(|| Advice::new(Tone::Busy, format!("Verifying {}", count(lines.len(), "application")), lines))
}

fn on_notes(record: &TargetState) -> impl Iterator<Item = Advice> {
    let kinds = [
        (NoteKind::Unread, Tone::Bad, "A part of the server cannot be read"),
        (NoteKind::Blocked, Tone::Bad, "Only a person can bring this about"),
        (NoteKind::Unhealthy, Tone::Bad, "Unhealthy"),
        (NoteKind::Orphaned, Tone::Caution, "No longer in git, and still on the server"),
        (NoteKind::Unverified, Tone::Caution, "The token may not compare everything"),
    ];
    kinds.into_iter().filter_map(|(kind, tone, title)| {
        let plan = record.plan().filter(|plan| plan.count(kind) > 0)?;
        Some(Advice::new(tone, title, plan.notes.iter().filter(|note| note.kind == kind).map(ToString::to_string)))
    })
}

/// They all have the same reason.
fn on_holds(holds: &[&Hold], record: &TargetState, commands: &Commands, now: DateTime<Utc>) -> Option<Advice> {
    let end = holds.iter().filter_map(|hold| hold.until).min();
    let advice = |tone, title| Advice::new(tone, title, holds.iter().map(|hold| &hold.message)).timed("Ends", end, now);
    let afresh = |title| advice(Tone::Bad, title).run("To try again now", commands.line("sync", &[]));
    Some(match holds.first()?.reason {
        Reason::Rewritten => advice(Tone::Caution, "History was rewritten").run(
            "To follow the new history",
            commands.line("sync", &["--accept", &record.fetched.as_ref()?.id.to_string()]),
        ),
        Reason::Window => advice(Tone::Busy, "Outside the window for applying"),
        Reason::Freeze => advice(Tone::Busy, "Frozen on the server"),
        Reason::After => advice(Tone::Busy, "Waiting for another target to prove the commit"),
        Reason::Rollout => advice(Tone::Busy, "Waiting for the rollout"),
        Reason::Conflict => advice(Tone::Caution, "Another target owns what this one names"),
        Reason::AnotherTarget => advice(Tone::Busy, "Waiting for its turn"),
        Reason::FourEyes => advice(Tone::Busy, "Waiting for a second person in Noust"),
        Reason::Superseded => advice(Tone::Busy, "Planning again"),
        Reason::Job => advice(Tone::Busy, "Waiting for a job on the server"),
        Reason::Quarantined => advice(Tone::Bad, "Nothing is written to a quarantined application"),
        Reason::Contested => afresh("Something keeps undoing a change"),
        Reason::NotConverging => afresh("A change does not take effect"),
        // These have advice of their own.
        Reason::Approval | Reason::Suspended | Reason::Pinned => return None,
    })
}

fn on_deferral(status: &Status, now: DateTime<Utc>) -> Option<Advice> {
    let (Deferral { hold, meanwhile }, newest) = (status.state.deferral.as_ref()?, status.state.fetched.as_ref()?);
    let standing = if status.liveness().is_live() { "is live on" } else { "is being brought to" };
    let lines = [hold.message.clone(), format!("Meanwhile this target {standing} `{}`.", meanwhile.id.short())];
    let title = match hold.reason {
        Reason::Rollout => "Waiting for the rollout".into(),
        _ => format!("Waiting for another target to prove {}", newest.id.short()),
    };
    Some(Advice::new(Tone::Busy, title, lines).timed("Ends", hold.until, now))
}

fn on_approval(status: &Status, commands: &Commands) -> Option<Advice> {
    let awaiting = status.state.awaiting.as_ref()?;
    // Where every plan waits, its holds say no more than the title. A fence's say what crossed it.
    let is_fenced = status.identity.apply == ApplyMode::Auto;
    let breaches = status.state.holds.iter().filter(|hold| is_fenced && hold.reason == Reason::Approval);
    let title = format!("Waiting for approval of {}", count(awaiting.actions.len(), "change"));
    let advice = Advice::new(Tone::Busy, title, breaches.map(|hold| &hold.message))
        .run("To apply the plan below", commands.line("approve", &[&awaiting.digest]));
    Some(Advice { digest: Some(awaiting.digest.clone()), ..advice })
}

/// Why a difference stays although nothing holds it.
fn on_policy(status: &Status) -> Option<Advice> {
    let (title, line) = match (status.state.state_of_plan().0, status.identity.apply) {
        (SyncState::Pending | SyncState::Drifted, ApplyMode::Never) => (
            "This target only reports",
            "Nothing is applied until its configuration says `apply: approve` or `apply: auto`.",
        ),
        (SyncState::Drifted, _) if !status.identity.heal => (
            "This target leaves drift alone",
            "It has `heal: false`. Undo the change on the server, or write it into the manifest.",
        ),
        _ => return None,
    };
    Some(Advice::new(Tone::Caution, title, [line]))
}

fn on_controls(controls: &Controls, commands: &Commands, now: DateTime<Utc>) -> Vec<Advice> {
    let whole = controls.suspension.iter().map(|suspension| ("Suspended".into(), suspension, None));
    let parts = controls.suspended_applications.iter();
    let parts = parts.map(|(name, suspension)| (format!("{name} is suspended"), suspension, Some(name.to_string())));
    let suspensions = whole.chain(parts).map(|(title, suspension, application)| {
        let arguments: Vec<_> = application.iter().flat_map(|name| ["--app", name]).collect();
        Advice::new(Tone::Busy, title, [suspension.attribution.to_string()])
            .timed("Ends", suspension.until, now)
            .run("To resume", commands.line("resume", &arguments))
    });
    let pin = controls.pin.iter().map(|pin| {
        Advice::new(Tone::Busy, format!("Pinned to {}", pin.commit.id.short()), [pin.attribution.to_string()])
            .run("To follow the reference again", commands.line("unpin", &[]))
    });
    let approval = controls.approval.iter().map(|approval| {
        Advice::new(Tone::Busy, "The plan is approved", [approval.attribution.to_string()])
            .run("To withdraw that", commands.line("reject", &[]))
    });
    let waiver = controls.waiver.iter().map(|waiver| {
        Advice::new(
            Tone::Caution,
            format!("{} skips its soak", waiver.commit.short()),
            [waiver.attribution.to_string()],
        )
    });
    suspensions.chain(pin).chain(approval).chain(waiver).collect()
}
