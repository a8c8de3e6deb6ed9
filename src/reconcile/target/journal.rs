//! Remembers an apply as it goes, so that after a crash at any point the next pass knows what it owes.

use chrono::Utc;

use super::{PassReport, Reconciler, ResolvedTarget, server_problem};
use crate::adapters::noust::{Cause, JobState};
use crate::model::names::Site;
use crate::plan::{Invalidation, PendingActivations, Plan};
use crate::policy::gates::{Admitted, Controls, Hold, Reason};
use crate::policy::target::{Applying, JobProgress, Outcome, OutcomeStatus, Problem, ProblemKind, RunningJob, Work};
use crate::reconcile::{ApplyObserver, Progress, Run, Session};

/// A job's error goes on with the application's own journal, which may print secrets that we do not know to hide.
const LINES_OF_A_FAILED_JOB: usize = 1;

pub struct ApplyRecorder<'a> {
    target: &'a mut Reconciler,
    setup: &'a ResolvedTarget,
    /// As they were when the plan was admitted.
    controls: Controls,
    applying: Applying,
    problem: Option<Problem>,
}

impl<'a> ApplyRecorder<'a> {
    pub fn new(target: &'a mut Reconciler, setup: &'a ResolvedTarget, admitted: &Admitted) -> Self {
        let applying = Applying::new(admitted.changes().len() + admitted.activations().len());
        Self { controls: target.edit_controls(|_| ()), target, setup, applying, problem: None }
    }

    /// Gives the problem that kept the apply from being remembered, if there was one.
    pub fn finish(self, admitted: &Admitted, run: &mut Run, debts: &PendingActivations) -> Option<Problem> {
        run.outcomes.iter_mut().for_each(|outcome| outcome.message = fit_to_keep(outcome));
        self.target.record.debts.clone_from(debts);
        let applied = admitted.changes().iter().zip(&run.outcomes).filter(|(_, outcome)| outcome.status.is_done());
        if let Ok(after) = &run.after {
            applied.for_each(|(change, _)| self.target.record.repeats.record(change, after, Utc::now()));
        }
        if run.outcomes.iter().any(|outcome| !outcome.status.left_untouched()) {
            // The same drift could come back with the same digest, and that is another decision.
            self.target.edit_controls(|controls| controls.approval = None);
        }
        self.problem
    }
}

impl ApplyObserver for ApplyRecorder<'_> {
    const READS_LOGS: bool = false;

    fn about_to(&mut self, work: &Work, debts: &PendingActivations) -> Result<(), String> {
        if self.target.edit_controls(|_| ()) != self.controls {
            return Err("the target was suspended, resumed or pinned meanwhile".into());
        }
        if let Some(hold) = self.setup.config.windows.as_ref().and_then(|windows| windows.hold(Utc::now())) {
            return Err(hold.message);
        }
        self.target.record.debts.clone_from(debts);
        self.target.record.out_of_sync_since.get_or_insert_with(Utc::now);
        if let Err(error) = self.target.save() {
            self.problem = Some(ProblemKind::Store.because(&error));
            return Err(error.to_string());
        }
        self.applying.step = work.to_string();
        self.target.publish(Some(self.applying.clone()));
        Ok(())
    }

    fn job_started(&mut self, work: &Work, site: &Site, id: &str) {
        tracing::info!(step = %work, job = id, "following a job");
        self.target.record.jobs.push(RunningJob { step: work.to_string(), site: site.clone(), id: id.into() });
        // The server lists its running jobs too, so the next pass is safe without this.
        if let Err(error) = self.target.save() {
            tracing::warn!(%error, "could not store a job's id");
        }
    }

    fn progress(&mut self, _: &Work, progress: Progress) {
        let Progress::Step { percent, step } = progress else { return };
        self.target.services.registry.edit(&self.target.name, |status| {
            if let Some(applying) = &mut status.applying {
                applying.job = Some(JobProgress { percent, activity: step.into() });
            }
        });
    }

    fn finished(&mut self, outcome: &Outcome) {
        let (step, message) = (outcome.work.to_string(), fit_to_keep(outcome));
        self.applying.finished.insert(step.clone(), outcome.status);
        let record = &mut self.target.record;
        if outcome.status != OutcomeStatus::Queued && !outcome.transient {
            record.jobs.retain(|job| Some(&job.id) != outcome.job.as_ref());
        }
        match outcome.status {
            OutcomeStatus::Failed => {
                tracing::error!(step, reason = message, "failed");
                // Spread, so that targets which failed together do not come back together.
                let retry = self.setup.config.retry().mul_f64(1.0 + fastrand::f64() / 4.0);
                record.fail(&step, &message, outcome.transient.then_some(retry), Utc::now());
            }
            OutcomeStatus::Blocked => {
                tracing::warn!(step, reason = message, "rejected");
                record.rejections.insert(step, message);
            }
            OutcomeStatus::Applied | OutcomeStatus::Unchanged => {
                tracing::info!(step, "{}", outcome.status);
                record.failures.remove(&step);
            }
            status => tracing::debug!(step, reason = message, "{status}"),
        }
    }

    fn admit(&mut self, plan: &Plan) -> Admitted {
        let verdict = self.target.verdict(self.setup, &plan.activations_alone(), &self.controls, Utc::now());
        let admitted = verdict.map(|verdict| verdict.admitted).unwrap_or_default();
        self.applying.steps = self.applying.finished.len() + admitted.activations().len();
        admitted
    }
}

impl Reconciler {
    /// Learns how the jobs ended that a timeout or a restart left running.
    pub(super) async fn settle_jobs(&mut self, session: &mut Session, report: &mut PassReport) -> Result<(), Problem> {
        for job in self.record.jobs.clone() {
            let failure = match session.api.job(&job.site, &job.id).await.map(|found| found.state) {
                Ok(JobState::Running) => continue,
                Ok(JobState::Succeeded) => None,
                Ok(JobState::Failed(words)) => Some(first_lines(&words, &job.id)),
                Err(error) if error.is_about_the_site() && job.site.node().is_none() => {
                    return Err(server_problem(error));
                }
                Err(error) if error.is_transient() || error.cause == Cause::TokenRefused => continue,
                // The server has forgotten it. The plan tells what came of it.
                Err(_) => None,
            };
            tracing::info!(step = job.step, job = job.id, failure, "a job that was left running has ended");
            self.record.jobs.retain(|other| other.id != job.id);
            self.record.failures.remove(&job.step);
            if let Some(message) = &failure {
                self.record.fail(&job.step, message, None, Utc::now());
            }
            report.outcomes.extend(Outcome::of_job(&job, failure));
            session.forget(&Invalidation::EVERYTHING);
        }
        Ok(())
    }

    /// The server, not a gate of ours, holds these, so only the attempt shows it.
    pub(super) fn note_second_person(&mut self, outcomes: &[Outcome]) {
        for outcome in
            outcomes.iter().filter(|outcome| outcome.status == OutcomeStatus::Waiting && outcome.approval.is_some())
        {
            self.record.holds.insert(Hold::new(Reason::FourEyes, format!("{}: {}", outcome.work, outcome.message)));
        }
    }
}

fn fit_to_keep(outcome: &Outcome) -> String {
    match &outcome.job {
        Some(id) if outcome.message.lines().count() > LINES_OF_A_FAILED_JOB => first_lines(&outcome.message, id),
        _ => outcome.message.clone(),
    }
}

fn first_lines(words: &str, job: &str) -> String {
    format!(
        "{} (the rest: `noust jobs log {job}`)",
        words.lines().take(LINES_OF_A_FAILED_JOB).collect::<Vec<_>>().join(" ")
    )
}
