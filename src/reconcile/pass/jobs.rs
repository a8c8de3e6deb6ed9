//! Jobs that outlive a pass, and how much of their errors is kept.

use super::{StateWriter, server_problem};
use crate::adapters::noust::{Cause, JobState};
use crate::plan::Invalidation;
use crate::policy::target::{Outcome, Problem, TargetEvent};
use crate::reconcile::Session;

/// Learns how the jobs ended that a timeout or a restart left running.
pub async fn settle(
    session: &mut Session,
    state: &mut StateWriter,
    outcomes: &mut Vec<Outcome>,
) -> Result<(), Problem> {
    for job in state.jobs.clone() {
        let site = job.step.resource.site();
        let failure = match session.api.job(site, &job.id).await.map(|found| found.state) {
            Ok(JobState::Running) => continue,
            Ok(JobState::Succeeded) => None,
            Ok(JobState::Failed(words)) => Some(first_line(&words, &job.id)),
            Err(error) if error.is_about_the_site() && site.node().is_none() => return Err(server_problem(error)),
            Err(error) if error.is_transient() || error.cause == Cause::TokenRefused => continue,
            // The server has forgotten it. The plan tells what came of it.
            Err(_) => None,
        };
        tracing::info!(step = %job.step, job = job.id, failure, "a job that was left running has ended");
        state.apply(TargetEvent::JobEnded { job: &job, failure: failure.as_deref() });
        outcomes.push(Outcome::of_job(&job, failure));
        session.forget(&Invalidation::EVERYTHING);
    }
    Ok(())
}

pub fn fit_to_keep(outcome: &Outcome) -> Outcome {
    match &outcome.job {
        Some(id) if outcome.message.lines().count() > 1 => {
            Outcome { message: first_line(&outcome.message, id), ..outcome.clone() }
        }
        _ => outcome.clone(),
    }
}

/// A job's error goes on with the application's own journal, which may print secrets that we do not know to hide.
fn first_line(words: &str, job: &str) -> String {
    format!("{} (the rest: `noust jobs log {job}`)", words.lines().next().unwrap_or_default())
}
