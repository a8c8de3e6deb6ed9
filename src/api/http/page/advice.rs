//! What keeps a target from being live, and what a person can do about it.

use askama::Template;
use askama::filters::HtmlSafe;
use chrono::{DateTime, TimeDelta, Utc};

use super::act::{Act, Button, Offer, Particulars, buttons};
use super::parts::{Lines, Link, Moment, Prose, Tone, count};
use super::story::{authorship, breakage_lines, is_of, outcome_line, remedy};
use super::timeline::written_so_far;
use super::verdict::{approvable, awaited, only_undoes_drift, rejection, unhealthy};
use super::visit::Visit;
use crate::model::names::{Commit, ConfigName, ResourceId};
use crate::plan::NoteKind;
use crate::policy::gates::{ApplyMode, Deferral, Hold, Reason};
use crate::policy::target::{Commands, Event, Problem, ProblemKind, Status, SyncState};
use crate::policy::verification::{Breakage, Recovery};

const LINES_UNFOLDED: usize = 8;
const TOKEN_WARNING: TimeDelta = TimeDelta::days(14);

pub struct Advice {
    tone: Tone,
    title: String,
    lines: Vec<Prose>,
    /// The end of an application's log.
    log: String,
    /// Such as "Ends", and its time.
    when: Option<(&'static str, DateTime<Utc>)>,
    /// What the first offer is for.
    purpose: &'static str,
    offers: Vec<Offer>,
    /// The one that it is about.
    application: Option<String>,
    /// Of the plan that it asks to be approved.
    digest: Option<String>,
}

/// Advice for one viewer: with buttons, or else with the command for someone who has a shell.
#[derive(Template)]
#[template(path = "advice.html", whitespace = "minimize")]
pub struct Panel {
    tone: Tone,
    title: String,
    lines: Lines,
    log: String,
    when: Option<(&'static str, Moment)>,
    purpose: &'static str,
    buttons: Vec<Button>,
    command: Option<String>,
    application: Option<Link>,
    digest: Option<String>,
}

impl HtmlSafe for Panel {}

impl Advice {
    pub fn new(tone: Tone, title: impl Into<String>, lines: impl IntoIterator<Item = impl Into<Prose>>) -> Self {
        let (title, lines, log) = (title.into(), lines.into_iter().map(Into::into).collect(), String::new());
        Self { tone, title, lines, log, when: None, purpose: "", offers: Vec::new(), application: None, digest: None }
    }

    pub fn offering(self, purpose: &'static str, offers: impl IntoIterator<Item = Offer>) -> Self {
        Self { purpose, offers: offers.into_iter().collect(), ..self }
    }

    pub fn asking_approval(self, purpose: &'static str, digest: &str) -> Self {
        let offers = [Act::Approve, Act::Reject].map(|act| act.of_plan(digest));
        Self { digest: Some(digest.into()), ..self.offering(purpose, offers) }
    }

    fn timed(self, what: &'static str, at: Option<DateTime<Utc>>) -> Self {
        Self { when: at.map(|at| (what, at)), ..self }
    }

    fn about(self, application: impl ToString) -> Self {
        Self { application: Some(application.to_string()), ..self }
    }

    pub fn panel(self, visit: &Visit, target: &ConfigName) -> Panel {
        let Self { tone, title, lines, log, when, purpose, offers, application, digest } = self;
        let commands = Commands { target, state_dir: &visit.daemon.state_dir.0 };
        let beyond_the_viewer = offers.first().filter(|offer| !offer.act.is_open_to(visit, target));
        Panel {
            command: beyond_the_viewer.and_then(|offer| offer.command_line(&commands)),
            buttons: buttons(visit, target, offers),
            lines: Lines::new(lines, LINES_UNFOLDED),
            when: when.map(|(what, at)| (what, Moment::relative(at, visit.now))),
            application: application.map(|name| Link { href: visit.application_link(target, &name), text: name }),
            tone,
            title,
            log,
            purpose,
            digest,
        }
    }
}

/// The worst first. With an application, only what bears on that. It blocks.
pub fn advise(visit: &Visit, status: &Status, only: Option<&ResourceId>) -> Vec<Panel> {
    let (record, case) = (&status.state, Case { visit, status, only: only.map(ToString::to_string) });
    let mut advice: Vec<_> = record.problem.iter().map(on_problem).chain(on_silence(status)).collect();
    advice.extend(record.trials.breakages().filter(|it| case.concerns(&it.application)).map(on_breakage));
    advice.extend(case.on_health().into_iter().chain(case.on_verifications()));
    // Otherwise these are left from an earlier pass, and their acts would be refused.
    if record.problem.is_none() && status.applying.is_none() {
        advice.extend(case.on_failures());
        advice.extend(case.on_drift());
        advice.extend(case.on_notes());
        if case.has_changes() {
            let holds: Vec<_> = record.holds.iter().collect();
            let by_reason = holds.chunk_by(|one, next| one.reason == next.reason);
            advice.extend(by_reason.filter_map(|holds| on_holds(holds, status)));
            advice.extend(
                [on_approval(status, only.is_some()), on_rejection(status), on_policy(status)].into_iter().flatten(),
            );
        }
        advice.extend(on_deferral(status));
    }
    advice.extend(case.on_controls());
    if let Some(expiry) = record.token_expires_at().filter(|expiry| *expiry - visit.now < TOKEN_WARNING) {
        let remedy = "Issue a new one in Noust, and put it where the agent's configuration names it.";
        advice.push(Advice::new(Tone::Caution, "The server's token runs out", [remedy]).timed("Expiry", Some(expiry)));
    }
    advice.sort_by_key(|advice| advice.tone);
    let panel = |advice: Advice| Advice { application: advice.application.filter(|_| only.is_none()), ..advice };
    advice.into_iter().map(|advice| panel(advice).panel(visit, &status.identity.name)).collect()
}

/// For the advice that is about some applications and not others.
struct Case<'a> {
    visit: &'a Visit,
    status: &'a Status,
    only: Option<String>,
}

impl Case<'_> {
    fn concerns(&self, resource: &impl ToString) -> bool {
        self.only.as_ref().is_none_or(|only| *only == resource.to_string())
    }

    /// Whether what holds the plan holds something of the application.
    fn has_changes(&self) -> bool {
        let record = &self.status.state;
        let mut changes = record.plan().into_iter().flat_map(|plan| &plan.actions);
        self.only.is_none()
            || changes.any(|change| self.concerns(&change.qualified_target()))
            || record.due().iter().any(|step| self.concerns(&step.resource))
    }

    fn on_health(&self) -> Option<Advice> {
        let down: Vec<_> = unhealthy(self.status).filter(|(application, _)| self.concerns(application)).collect();
        let lines = down.iter().map(|(application, symptom)| format!("{application}: {symptom}"));
        let lines = lines.chain(["That is how the server reports it. Its log in Noust may say why.".into()]);
        let applies = self.status.identity.apply != ApplyMode::Never;
        Some(match down[..] {
            [] => return None,
            [(application, _)] => Advice::new(Tone::Bad, format!("{application} is unhealthy"), lines)
                .offering("To start it anew", applies.then(|| Act::Restart.of_application(application)))
                .about(application),
            _ => Advice::new(Tone::Bad, format!("{} applications are unhealthy", down.len()), lines),
        })
    }

    fn on_verifications(&self) -> Option<Advice> {
        let watched = self.status.state.watched().filter(|(application, _)| self.concerns(application));
        let lines = watched.map(|(application, trial)| match &trial.blindness {
            Some(why) => format!("{application} cannot be verified: {why}"),
            None => application.to_string(),
        });
        let lines: Vec<_> = lines.collect();
        (!lines.is_empty())
            .then(|| Advice::new(Tone::Busy, format!("Verifying {}", count(lines.len(), "application")), lines))
    }

    /// What has failed, and what was written before it.
    fn on_failures(&self) -> Vec<Advice> {
        let failures = self.status.state.failures.iter().filter(|(step, _)| self.concerns(&step.resource));
        let lines: Vec<_> = failures.clone().map(|(step, failure)| format!("{step}: {}", failure.message)).collect();
        if lines.is_empty() {
            return Vec::new();
        }
        let next_try = failures.filter_map(|(_, failure)| failure.retry_at).min();
        let purpose =
            if next_try.is_some() { "To try again now" } else { "It waits for a new commit. To try this one again" };
        let failed = Advice::new(Tone::Bad, format!("{} failed", count(lines.len(), "step")), lines);
        let mut written = written_so_far(self.visit, self.status);
        written.retain(|outcome| self.only.as_ref().is_none_or(|only| is_of(outcome, only)));
        let written = (!written.is_empty())
            .then(|| Advice::new(Tone::Bad, "Written before it failed", written.iter().map(outcome_line)));
        [failed.timed("Next try", next_try).offering(purpose, [Act::Sync.plain()])].into_iter().chain(written).collect()
    }

    fn on_drift(&self) -> Option<Advice> {
        let entries = self.visit.daemon.services.store.open_drifts(self.status.identity.name.clone()).wait().ok()?;
        let drifts = entries.iter().filter_map(|entry| match &entry.event {
            Event::Drift(drift) => Some((entry.at, drift)),
            _ => None,
        });
        let drifts = drifts.filter(|(_, drift)| {
            self.concerns(&drift.resource) || drift.applications.iter().any(|owner| self.concerns(owner))
        });
        let since = drifts.clone().map(|(at, _)| at).min()?;
        let lines = drifts.map(|(_, drift)| format!("{}. {}", authorship(drift), remedy(drift)));
        Some(Advice::new(Tone::Caution, "Changed on the server", lines).timed("First seen", Some(since)))
    }

    fn on_notes(&self) -> impl Iterator<Item = Advice> {
        let kinds = [
            (NoteKind::Unread, Tone::Bad, "A part of the server cannot be read"),
            (NoteKind::Blocked, Tone::Bad, "Only a person can bring this about"),
            (NoteKind::Orphaned, Tone::Caution, "No longer in git, and still on the server"),
            (NoteKind::Unverified, Tone::Caution, "The token may not compare everything"),
        ];
        kinds.into_iter().filter_map(|(kind, tone, title)| {
            let notes = self.status.state.plan()?.notes.iter();
            let notes: Vec<_> = notes.filter(|note| note.kind == kind && self.concerns(&note.about)).collect();
            (!notes.is_empty()).then(|| Advice::new(tone, title, notes.iter().map(ToString::to_string)))
        })
    }

    fn on_controls(&self) -> Vec<Advice> {
        let controls = &self.status.controls;
        let whole = controls.suspension.iter().map(|suspension| ("Suspended".into(), suspension, Act::Resume.plain()));
        let parts = controls.suspended_applications.iter().filter(|(name, _)| self.concerns(name));
        let parts = parts.map(|(name, it)| (format!("{name} is suspended"), it, Act::Resume.of_application(name)));
        let suspensions = whole.chain(parts).map(|(title, suspension, resume): (String, _, _)| {
            Advice::new(Tone::Busy, title, [suspension.attribution.to_string()])
                .timed("Ends", suspension.until)
                .offering("To resume", [resume])
        });
        let pin = controls.pin.iter().map(|pin| {
            Advice::new(Tone::Busy, format!("Pinned to {}", pin.commit.id.short()), [pin.attribution.to_string()])
                .offering("To follow the reference again", [Act::Unpin.plain()])
        });
        let approval = controls.approval.iter().map(|approval| {
            Advice::new(Tone::Busy, "The plan is approved", [approval.attribution.to_string()])
                .offering("To withdraw that", [Act::Reject.of_plan(&approval.digest)])
        });
        let waiver = controls.waiver.iter().map(|waiver| {
            let title = format!("{} skips its soak", waiver.commit.short());
            Advice::new(Tone::Caution, title, [waiver.attribution.to_string()])
        });
        suspensions.chain(pin).chain(approval).chain(waiver).collect()
    }
}

fn on_problem(problem: &Problem) -> Advice {
    let advice = |tone, title| Advice::new(tone, title, problem.message.lines());
    let retry = |title| advice(Tone::Bad, title).offering("To try again now", [Act::Sync.plain()]);
    match problem.kind {
        ProblemKind::Starting => advice(Tone::Unknown, "The first check is under way"),
        ProblemKind::Unheld => advice(Tone::Bad, "No agent is known to watch this target"),
        ProblemKind::Repository => retry("The repository cannot be read"),
        ProblemKind::Server => retry("The server cannot be read"),
        ProblemKind::TokenRefused => advice(Tone::Bad, "The server refused the token")
            .offering("To try the same token once more", [Act::RetryToken.plain()]),
        ProblemKind::Signature => advice(Tone::Bad, "The commit is not signed by a trusted key"),
        ProblemKind::Manifest => advice(Tone::Bad, "The manifest cannot be used"),
        ProblemKind::Secret => retry("A secret cannot be read"),
        ProblemKind::TokenLacks => retry("The token may not make these changes"),
        ProblemKind::Store => retry("The agent cannot write its store"),
    }
}

fn on_silence(status: &Status) -> Option<Advice> {
    let advice = Advice::new(Tone::Bad, "The server does not answer", ["It takes requests, and answers none."]);
    status.silent_since.map(|since| advice.timed("Last heard", Some(since)))
}

fn on_breakage(breakage: &Breakage) -> Advice {
    let name = &breakage.application;
    let advice = |title| Advice::new(Tone::Bad, title, breakage_lines(breakage)).timed("Failed", Some(breakage.at));
    let advice = match breakage.recovery {
        Recovery::NotTried => {
            advice(format!("{name} has failed its verification")).offering("To verify it again", [Act::Sync.plain()])
        }
        _ => advice(format!("{name} is quarantined"))
            .offering("A commit that changes it ends that. To try the same one again", [Act::Retry.plain()]),
    };
    Advice { log: breakage.log.join("\n"), ..advice.about(name) }
}

/// They all have the same reason.
fn on_holds(holds: &[&Hold], status: &Status) -> Option<Advice> {
    let end = holds.iter().filter_map(|hold| hold.until).min();
    let advice = |tone, title| Advice::new(tone, title, holds.iter().map(|hold| &hold.message)).timed("Ends", end);
    let afresh = |title| advice(Tone::Bad, title).offering("To try again now", [Act::Sync.plain()]);
    Some(match holds.first()?.reason {
        Reason::Rewritten => {
            let head = Particulars { commit: status.state.fetched.as_ref()?.id.to_string(), ..Particulars::default() };
            advice(Tone::Caution, "History was rewritten")
                .offering("To follow the new history", [Act::Accept.with(head)])
        }
        Reason::Window => advice(Tone::Busy, "Outside the window for applying"),
        Reason::Freeze => advice(Tone::Busy, "Frozen on the server"),
        Reason::After => offer_to_skip(
            advice(Tone::Busy, "Waiting for another target to prove the commit"),
            status.state.planned.as_ref()?,
        ),
        Reason::Rollout => advice(Tone::Busy, "Waiting for the rollout"),
        Reason::Conflict => advice(Tone::Caution, "Another target owns what this one names"),
        Reason::AnotherTarget => advice(Tone::Busy, "Waiting for its turn"),
        Reason::FourEyes => advice(Tone::Caution, "Waiting for a second person in Noust"),
        Reason::Superseded => advice(Tone::Busy, "Planning again"),
        Reason::Job => advice(Tone::Busy, "Waiting for a job on the server"),
        Reason::Quarantined => advice(Tone::Bad, "Nothing is written to a quarantined application"),
        Reason::Contested => afresh("Something keeps undoing a change"),
        Reason::NotConverging => afresh("A change does not take effect"),
        // These have advice of their own.
        Reason::Approval | Reason::Rejected | Reason::Suspended | Reason::Pinned => return None,
    })
}

fn on_deferral(status: &Status) -> Option<Advice> {
    let (Deferral { hold, meanwhile }, newest) = (status.state.deferral.as_ref()?, status.state.fetched.as_ref()?);
    let standing = if status.liveness().is_live() { "is live on" } else { "is being brought to" };
    let lines = [hold.message.clone(), format!("Meanwhile this target {standing} `{}`.", meanwhile.id.short())];
    let advice = |title: String| Advice::new(Tone::Busy, title, lines).timed("Ends", hold.until);
    Some(match hold.reason {
        Reason::Rollout => advice("Waiting for the rollout".into()),
        _ => offer_to_skip(advice(format!("Waiting for another target to prove {}", newest.id.short())), newest),
    })
}

fn offer_to_skip(advice: Advice, commit: &Commit) -> Advice {
    let commit = Particulars { commit: commit.id.to_string(), ..Particulars::default() };
    advice.offering("In an emergency", [Act::SkipSoak.with(commit)])
}

fn on_approval(status: &Status, is_partly_shown: bool) -> Option<Advice> {
    let awaiting = awaited(status)?;
    // Where every plan waits, its holds say no more than the title. A fence's say what crossed it.
    let is_fenced = status.identity.apply == ApplyMode::Auto;
    let breaches = status.state.holds.iter().filter(|hold| is_fenced && hold.reason == Reason::Approval);
    let mut lines: Vec<_> = breaches.map(|hold| hold.message.as_str()).collect();
    let mut title = format!("Waiting for approval of {}", count(awaiting.actions.len(), "change"));
    if only_undoes_drift(&awaiting.actions) {
        title = "Waiting for approval to undo drift".into();
        lines.push("No commit asks for this. An approval undoes what someone did on the server.");
    }
    let purpose = if is_partly_shown {
        "To apply the target's whole plan, not only this application's part"
    } else {
        "To apply the plan below"
    };
    Some(Advice::new(Tone::Caution, title, lines).asking_approval(purpose, &awaiting.digest))
}

fn on_rejection(status: &Status) -> Option<Advice> {
    let lines = [
        rejection(status)?.attribution.to_string(),
        "It is not applied. Any other plan waits for a decision of its own.".into(),
    ];
    let after_all = approvable(status).map(|(digest, _)| Act::Approve.of_plan(digest));
    Some(Advice::new(Tone::Caution, "The plan is rejected", lines).offering("To apply it after all", after_all))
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
