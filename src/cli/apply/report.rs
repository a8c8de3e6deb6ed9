//! What an apply came to, judged by the plan that was made after it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::verification::Verification;
use crate::cli::console::{BAD, CAUTION, GOOD, counted, paint, say, say_json};
use crate::cli::{Error, Exit, Global, render};
use crate::model::names::ResourceId;
use crate::model::secret::HashKey;
use crate::plan::{Change, Note, NoteKind, Plan, PlanView};
use crate::policy::gates::GateDecision;
use crate::policy::target::{Outcome, OutcomeStatus, Work};
use crate::reconcile::Run;

#[derive(Serialize)]
pub struct Report {
    ok: bool,
    /// Of the plan that was applied.
    digest: String,
    outcomes: Vec<Outcome>,
    /// The applications that were given something which takes a restart or a rebuild.
    restart: BTreeSet<String>,
    /// The restarts, rebuilds and deployments that were made for that.
    activations: Vec<Outcome>,
    /// With `--verify`, one for each of `started`.
    verifications: Vec<Verification>,
    #[serde(skip)]
    pub started: BTreeSet<ResourceId>,
    warnings: Vec<String>,
    /// The plan afterwards; `None` if the server could not be read again.
    after: Option<PlanView>,
    #[serde(skip)]
    pub exit: Exit,
    /// What the running commentary and the first plan have not said.
    #[serde(skip)]
    news: Vec<String>,
    #[serde(skip)]
    did_anything: bool,
}

impl Report {
    pub fn new(
        plan: &Plan,
        digest: String,
        verdict: &GateDecision,
        run: Run,
        interrupted: bool,
        key: &HashKey,
    ) -> Self {
        let did_anything = !run.outcomes.is_empty();
        let (mut outcomes, activations): (Vec<_>, Vec<_>) =
            run.outcomes.into_iter().partition(|outcome| matches!(outcome.work, Work::Change(_)));
        let mut news = Vec::new();
        if let Ok(after) = &run.after {
            for (change, outcome) in
                verdict.admitted.changes().iter().zip(&mut outcomes).filter(|(_, outcome)| outcome.status.is_done())
            {
                if after.changes.iter().any(|left| !left.unverified && left.overlaps(change)) {
                    (outcome.status, outcome.message) =
                        (OutcomeStatus::Failed, "the server took it, and still differs".into());
                    news.push(render::outcome(outcome));
                }
            }
        }
        for (change, hold) in &verdict.held {
            outcomes.push(Outcome::new(Work::Change(change.view()), OutcomeStatus::Waiting, &hold.message));
            news.extend(outcomes.last().map(render::outcome));
        }

        let mut exit =
            outcomes.iter().chain(&activations).map(|outcome| exit_for(outcome.status)).max().unwrap_or(Exit::Done);
        if plan.has(NoteKind::Busy) {
            exit = exit.max(Exit::Waiting);
        }
        if interrupted {
            exit = Exit::Failed;
            news.push("The run was interrupted.".into());
        }
        match &run.after {
            Ok(after) => {
                for left in after.activations.iter().filter(|_| exit == Exit::Done).collect::<Vec<_>>() {
                    let (status, why) =
                        left.failure.map_or((OutcomeStatus::Waiting, "it is still due: do it in Noust"), |failure| {
                            (OutcomeStatus::Failed, failure)
                        });
                    exit = exit.max(exit_for(status));
                    news.push(render::outcome(&Outcome::new((&left.step()).into(), status, why)));
                }
                let is_new = |left: &&Change| !plan.changes.iter().any(|change| change.step() == left.step());
                let (unplanned, all_done) = (
                    after.changes.iter().filter(is_new).count(),
                    outcomes.iter().all(|outcome| outcome.status.is_done()),
                );
                if after.has(NoteKind::Blocked) || after.has(NoteKind::Unread) || (all_done && unplanned > 0) {
                    exit = Exit::Failed;
                }
                let is_news = |note: &&Note| note.kind != NoteKind::Unmanaged && !plan.notes.contains(note);
                news.extend(after.notes.iter().filter(is_news).map(render::note));
                news.extend((all_done && unplanned > 0).then(|| {
                    format!("The server has changed meanwhile: {} to apply.", counted(unplanned, "more change"))
                }));
            }
            Err(error) => {
                exit = Exit::Failed;
                news.push(format!("{} the server could not be read afterwards: {error}", paint(BAD, "error:")));
            }
        }
        let restart = outcomes.iter().filter_map(|outcome| match &outcome.work {
            Work::Change(change) if outcome.restart_required => Some(change.qualified_target()),
            _ => None,
        });
        let after = run.after.ok().map(|after| after.view(after.digest(key)));
        let warnings = after.as_ref().map(|after| after.warnings.clone()).unwrap_or_default();
        Self {
            ok: exit == Exit::Done,
            digest,
            restart: restart.collect(),
            outcomes,
            activations,
            verifications: Vec::new(),
            started: BTreeSet::new(),
            warnings,
            after,
            exit,
            news,
            did_anything,
        }
    }

    pub fn add(&mut self, verifications: Vec<Verification>) {
        self.exit = verifications.iter().map(Verification::exit).fold(self.exit, Exit::max);
        self.news.extend(verifications.iter().map(Verification::text));
        (self.ok, self.verifications) = (self.exit == Exit::Done, verifications);
    }

    /// `document` is what was applied: a manifest or a declaration.
    pub fn show(&self, document: &str, global: &Global) -> Result<Exit, Error> {
        if global.json { say_json(self) } else { self.text(document).map_or(Ok(()), say) }?;
        Ok(self.exit)
    }

    /// `None` where the plan has said it all.
    fn text(&self, document: &str) -> Option<String> {
        if !self.did_anything && self.news.is_empty() {
            return None;
        }
        let all = || self.outcomes.iter().chain(&self.activations);
        let counts =
            OutcomeStatus::ALL.iter().map(|status| (all().filter(|outcome| outcome.status == *status).count(), status));
        let counts: Vec<_> =
            counts.filter(|(count, _)| *count > 0).map(|(count, status)| format!("{count} {status}")).collect();
        let verdict = match self.exit {
            Exit::Done if self.after.as_ref().is_some_and(|after| after.in_sync) => {
                paint(GOOD, format_args!("The server matches the {document}."))
            }
            Exit::Done => paint(CAUTION, "Plan again once the jobs have ended."),
            Exit::Waiting => paint(CAUTION, "Apply again when the wait is over."),
            Exit::Failed => paint(BAD, "Not all is in place: mend the cause, and apply again."),
        };
        Some(
            self.news
                .iter()
                .cloned()
                .chain([format!("\n{}. {verdict}", counts.join(", "))])
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}

fn exit_for(status: OutcomeStatus) -> Exit {
    match status {
        OutcomeStatus::Applied | OutcomeStatus::Unchanged | OutcomeStatus::Queued => Exit::Done,
        OutcomeStatus::Waiting => Exit::Waiting,
        OutcomeStatus::Blocked | OutcomeStatus::Failed | OutcomeStatus::Skipped => Exit::Failed,
    }
}
