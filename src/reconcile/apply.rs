//! Carries out what was admitted, in order. It decides nothing but when to stop.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::Session;
use super::job::{self, Ending, Progress};
use crate::adapters::noust::{Api, ApiError, Cause, Sent};

use crate::plan::{Activation, Change, Kind, PendingActivation, PendingActivations, Plan, Rollout, StepId, Way, Write};
use crate::policy::gates::{Admitted, Step};
use crate::policy::target::Outcome;
use crate::policy::target::OutcomeStatus::{self, *};

/// In a long apply, what a change was planned from is read again once it is this old, or a job has run.
const FRESH_FOR: Duration = Duration::from_secs(10);
/// How often a write is sent to a server that asks for a pause.
const TRIES: usize = 3;

#[derive(Clone)]
pub struct ApplyOptions {
    /// How long a job is followed; `None` leaves it running.
    pub wait: Option<Duration>,
    pub keep_going: bool,
    /// Ends the run between two changes, and the following of a job at once.
    pub stop: CancellationToken,
}

/// Whoever answers for an apply: a person's terminal, or the daemon's memory.
pub trait ApplyObserver {
    /// A person has started it, and reads the logs of its jobs.
    const IS_ATTENDED: bool;

    /// Comes before a step is looked at, and may take its time.
    async fn catch_up(&mut self) {}

    /// Comes just before each write, with what will be pending after it. An error stops the run, with nothing sent.
    async fn about_to(&mut self, _step: Step<'_>, _pending: &PendingActivations) -> Result<(), String> {
        Ok(())
    }

    /// The change that was announced last has certainly left the server as it was.
    fn had_no_effect(&mut self) {}

    async fn job_started(&mut self, step: &StepId, id: &str);
    fn progress(&mut self, progress: Progress);
    fn finished(&mut self, step: &StepId, outcome: &Outcome);

    /// Gates the plan that is made after the changes.
    fn admit(&mut self, plan: &Plan) -> Admitted;
}

pub struct Applier {
    api: Api,
    options: ApplyOptions,
    awaits_answers: bool,
    pub outcomes: Vec<Outcome>,
    /// Why nothing more is sent.
    stopped: Option<String>,
    /// What the server asked for when it turned the last write away.
    pause: Option<Duration>,
}

impl Applier {
    pub fn new(api: Api, options: ApplyOptions, awaits_answers: bool) -> Self {
        Self { api, options, awaits_answers, outcomes: Vec::new(), stopped: None, pause: None }
    }

    /// Gives one outcome for each change, in their order.
    pub async fn changes(&mut self, admitted: &Admitted, session: &mut Session, observer: &mut impl ApplyObserver) {
        let mut read_at = Instant::now();
        let mut unfinished = BTreeMap::new();
        for change in admitted.changes() {
            let step = Step::Change(change);
            let mut outcome =
                match self.stop_reason().map(|reason| (Skipped, reason)).or_else(|| obstacle(change, &unfinished)) {
                    Some((status, reason)) => Outcome::new(step.into(), status, reason),
                    None => self.change_in_turn(change, admitted, session, observer).await,
                };
            if outcome.job.is_some() || read_at.elapsed() > FRESH_FOR {
                session.observation.age();
                read_at = Instant::now();
            }
            outcome.restart_required = outcome.status == Applied && change.kind().spec().needs_restart;
            if !outcome.status.is_done() {
                // A job that outlasted our patience may still be running.
                unfinished.insert(
                    change.step(),
                    (outcome.status, outcome.job.is_some() && (outcome.status == Queued || outcome.transient)),
                );
            }
            self.conclude(step, outcome, observer);
        }
    }

    pub async fn activations(
        &mut self,
        admitted: &Admitted,
        pending: &mut PendingActivations,
        observer: &mut impl ApplyObserver,
    ) {
        for activation in admitted.activations() {
            let outcome = match self.stop_reason() {
                Some(reason) => Outcome::new(Step::Activation(activation).into(), Skipped, reason),
                None => self.activation_in_turn(activation, pending, observer).await,
            };
            self.conclude(Step::Activation(activation), outcome, observer);
        }
    }

    fn stop_reason(&self) -> Option<String> {
        self.stopped.clone().or_else(|| self.options.stop.is_cancelled().then(|| "the run was interrupted".into()))
    }

    fn conclude(&mut self, step: Step, outcome: Outcome, observer: &mut impl ApplyObserver) {
        if outcome.status == Failed && (!self.options.keep_going || self.api.client.is_token_refused()) {
            self.stopped = Some(format!("the run stopped at {}", outcome.work));
        }
        observer.finished(&step.id(), &outcome);
        self.outcomes.push(outcome);
    }

    /// Sits out the server's rate limit before the gates are asked, and not after. Says whether it had to.
    async fn take_turn(&mut self, observer: &mut impl ApplyObserver) -> bool {
        let wait = self.pause.take().max(self.api.client.wait_for_allowance());
        if let Some(wait) = wait {
            self.options.stop.run_until_cancelled(sleep(wait)).await;
        }
        observer.catch_up().await;
        wait.is_some()
    }

    fn tries_again(&mut self, tries: &mut usize) -> bool {
        *tries += 1;
        self.pause = self.pause.filter(|_| *tries < TRIES && self.stop_reason().is_none());
        self.pause.is_some()
    }

    async fn change_in_turn(
        &mut self,
        change: &Change,
        admitted: &Admitted,
        session: &mut Session,
        observer: &mut impl ApplyObserver,
    ) -> Outcome {
        let (step, mut tries) = (Step::Change(change), 0);
        loop {
            if self.take_turn(observer).await {
                session.observation.age();
            }
            let outcome = match session.prepare(change, admitted).await {
                Ok(Ok(prepared)) => self.change(step, &prepared, &mut session.pending, observer).await,
                Ok(Err((status, reason))) => Outcome::new(step.into(), status, reason),
                Err(error) => self.see_through(step, Err(error), observer).await,
            };
            if !self.tries_again(&mut tries) {
                return outcome;
            }
        }
    }

    async fn activation_in_turn(
        &mut self,
        activation: &Activation,
        pending: &mut PendingActivations,
        observer: &mut impl ApplyObserver,
    ) -> Outcome {
        let mut tries = 0;
        loop {
            self.take_turn(observer).await;
            let outcome = self.activation(activation, pending, observer).await;
            if !self.tries_again(&mut tries) {
                return outcome;
            }
        }
    }

    async fn clear_to_send(
        &self,
        step: Step<'_>,
        pending: &PendingActivations,
        observer: &mut impl ApplyObserver,
    ) -> Result<(), String> {
        // A stop cuts short the waits and the fetch that the gates go by.
        self.stop_reason().map_or(Ok(()), Err)?;
        observer.about_to(step, pending).await
    }

    /// `change` is the step as it is to be sent.
    async fn change(
        &mut self,
        step: Step<'_>,
        change: &Change,
        pending: &mut PendingActivations,
        observer: &mut impl ApplyObserver,
    ) -> Outcome {
        let api = match self.api.clone().minding_requests(change.kind().spec().may_need_second_person).await {
            Ok(api) => api,
            Err(error) => return self.see_through(step, Err(error), observer).await,
        };
        let (resource, earlier) = (&change.resource, pending.get(&change.resource).cloned());
        pending.extend(PendingActivation::after(earlier.as_ref(), change).map(|awaited| (resource.clone(), awaited)));
        let mut was_refused = false;
        let outcome = match self.clear_to_send(step, pending, observer).await {
            Ok(()) => {
                // Of several calls, it may be a later one that is turned away.
                let is_one_call = !change.kind().spec().takes_several_calls;
                let sent = api.patient(!is_one_call).write(change).await;
                self.pause = sent.as_ref().err().and_then(ApiError::pause).filter(|_| is_one_call);
                was_refused = is_one_call && sent.as_ref().is_err_and(|error| !error.may_have_happened());
                self.see_through(step, sent, observer).await
            }
            Err(reason) => self.stop_before(step, reason),
        };
        // After any other failure the write may still have happened, at least in part.
        if was_refused || outcome.status == Unchanged || outcome.status.left_untouched() {
            pending.remove(resource);
            pending.extend(earlier.map(|awaited| (resource.clone(), awaited)));
            observer.had_no_effect();
        }
        outcome
    }

    async fn activation<W: ApplyObserver>(
        &mut self,
        activation: &Activation,
        pending: &mut PendingActivations,
        observer: &mut W,
    ) -> Outcome {
        let (step, resource) = (Step::Activation(activation), &activation.resource);
        // Whoever asks for a restart that was rejected means to ask again.
        let api = match activation.is_requested || W::IS_ATTENDED {
            true => self.api.clone(),
            false => match self.api.clone().minding_requests(false).await {
                Ok(api) => api,
                Err(error) => return self.see_through(step, Err(error), observer).await,
            },
        };
        let (was_pending, earlier) =
            (pending.contains_key(resource), pending.get(resource).cloned().unwrap_or_default());
        let asked = earlier.clone().asked(activation);
        pending.insert(resource.clone(), asked.clone());
        if let Err(reason) = self.clear_to_send(step, pending, observer).await {
            pending.insert(resource.clone(), earlier);
            return self.stop_before(step, reason);
        }
        let sent = api.patient(false).activate(activation).await;
        self.pause = sent.as_ref().err().and_then(ApiError::pause);
        let awaited = match &sent {
            Ok(Sent::Done) if !activation.is_requested => {
                PendingActivation { restarts: asked.restarts.saturating_add(1), ..asked }
            }
            Err(error) if !error.may_have_happened() => earlier,
            _ => asked,
        };
        pending.insert(resource.clone(), awaited);
        // No write of ours waits for it, so it is only to be verified.
        if activation.is_requested && !was_pending {
            pending.remove(resource);
        }
        let mut outcome = self.see_through(step, sent, observer).await;
        if activation.is_requested && outcome.approval.is_some() {
            outcome.message += ", and then give this command again";
        }
        match self.options.wait {
            Some(wait) if self.awaits_answers && activation.way == Way::Restart && outcome.status == Applied => {
                match job::await_answer(&self.api, &activation.resource, wait, &self.options.stop).await {
                    Ok(()) => outcome,
                    Err(message) => Outcome { status: Failed, message, ..outcome },
                }
            }
            _ => outcome,
        }
    }

    fn stop_before(&mut self, step: Step, reason: String) -> Outcome {
        self.stopped = Some(reason.clone());
        Outcome::new(step.into(), Skipped, reason)
    }

    async fn see_through<W: ApplyObserver>(
        &self,
        step: Step<'_>,
        sent: Result<Sent, ApiError>,
        observer: &mut W,
    ) -> Outcome {
        let site = step.resource().site();
        let plain = |status: OutcomeStatus, message: &str| Outcome::new(step.into(), status, message);
        let (id, is_essential) = match sent {
            Ok(Sent::Done) => return plain(Applied, ""),
            Ok(Sent::Unchanged) => return plain(Unchanged, ""),
            Ok(Sent::DoneWithoutCertificate(words)) => return plain(Applied, &format!("but not the {words}")),
            Err(ApiError { cause: Cause::Held { request, .. }, message, .. }) => {
                return Outcome { approval: Some(request), ..plain(Waiting, &message) };
            }
            Err(ApiError { cause: Cause::Rejected { request }, message, .. }) => {
                return Outcome { approval: Some(request), ..plain(Blocked, &message) };
            }
            Err(error) => {
                return Outcome {
                    transient: error.is_transient() || self.api.client.is_token_refused(),
                    ..plain(Failed, &error.message)
                };
            }
            Ok(Sent::Job(id)) => (id, true),
            Ok(Sent::DoneWithJob(id)) => (id, false),
        };
        if is_essential {
            observer.job_started(&step.id(), &id).await;
        }
        let ending = match self.options.wait {
            Some(wait) => {
                job::follow(&self.api, site, &id, wait, &self.options.stop, W::IS_ATTENDED, |progress| {
                    observer.progress(progress)
                })
                .await
            }
            None => Ending::LeftRunning,
        };
        let how_to_wait = format!(
            "wait for it with `noust jobs wait {id}`{}, then apply again",
            site.node().map(|node| format!(" on {node}")).unwrap_or_default()
        );
        let outcome = match ending {
            Ending::Succeeded => plain(Applied, ""),
            Ending::Failed(words) if !is_essential => {
                plain(Applied, &format!("but its certificate was not issued: {words}"))
            }
            _ if !is_essential => plain(Applied, "its certificate is still being issued"),
            // The deployment builds again, with the settings that come in between.
            Ending::Failed(_) if self.has_found_its_commit(step).await => {
                plain(Applied, "it exists, and does not build with the settings that there are so far")
            }
            Ending::Failed(words) => plain(Failed, &words),
            Ending::LeftRunning => plain(Queued, &format!("job {id} is running: {how_to_wait}")),
            Ending::Unseen(reason) => {
                Outcome { transient: true, ..plain(Failed, &format!("job {id} {reason}: {how_to_wait}")) }
            }
        };
        Outcome { job: Some(id), ..outcome }
    }

    /// That is all that a trial build is for.
    async fn has_found_its_commit(&self, step: Step<'_>) -> bool {
        let Step::Change(Change { write: Write::Revision(Rollout::TrialBuild(commit)), resource, .. }) = step else {
            return false;
        };
        self.api.code(resource).await.is_ok_and(|code| code.has_built(commit))
    }
}

/// Why the change cannot be made after the steps that did not finish: each with its status, and whether its job runs.
fn obstacle(change: &Change, unfinished: &BTreeMap<StepId, (OutcomeStatus, bool)>) -> Option<(OutcomeStatus, String)> {
    unfinished.iter().find_map(|(step, (status, is_running))| {
        // Two creations at a time are given the same port.
        let both_create = step.kind() == Some(Kind::AppCreate)
            && change.kind() == Kind::AppCreate
            && step.resource.site() == change.resource.site();
        let must_wait = *is_running && (both_create || step.resource == change.resource);
        match status {
            _ if !must_wait && !change.comes_after(step) => None,
            Queued | Waiting => Some((Waiting, format!("comes after {step}"))),
            _ => Some((Skipped, format!("needs {step}"))),
        }
    })
}
