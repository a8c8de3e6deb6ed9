//! A task for each application that is being verified. They run between passes and hold no lock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::Context;
use crate::adapters::noust::Api;
use crate::adapters::tasks;
use crate::model::names::ResourceId;
use crate::plan::Invalidation;
use crate::policy::gates::backoff;
use crate::policy::target::{TargetState, Trigger};
use crate::policy::verification::{Evidence, Trial};
use crate::reconcile::TargetCell;
use crate::reconcile::verifier::{Blindness, Case, Queries, Verifier};

#[derive(Default)]
pub struct Lookouts {
    posted: BTreeMap<ResourceId, Lookout>,
    turn: Arc<tokio::sync::Mutex<()>>,
}

struct Lookout {
    purpose: Purpose,
    finding: watch::Receiver<Finding>,
    _task: AbortOnDropHandle<()>,
}

/// A finding holds only for as long as this stays the same.
#[derive(PartialEq)]
struct Purpose {
    round: u32,
    generation: u64,
    has_failed_deployment: bool,
}

impl Purpose {
    fn of(context: &Context, state: &TargetState, application: &ResourceId, trial: &Trial) -> Self {
        let has_failed_deployment = state.failed_deployment(application).is_some();
        Self { round: trial.round, generation: context.target.generation, has_failed_deployment }
    }
}

#[derive(Clone, PartialEq)]
pub enum Finding {
    Watching,
    Blind(String),
    Passed,
    Failed(Evidence),
}

impl Lookouts {
    /// Of those that are still wanted.
    pub fn findings(&self, context: &Context, state: &TargetState) -> Vec<(ResourceId, Finding)> {
        let is_current = |(application, lookout): &(&ResourceId, &Lookout)| {
            state
                .trials
                .get(application)
                .is_some_and(|trial| Purpose::of(context, state, application, trial) == lookout.purpose)
        };
        let current = self.posted.iter().filter(is_current);
        current.map(|(application, lookout)| (application.clone(), lookout.finding.borrow().clone())).collect()
    }

    /// Posts one for each application that needs one, and ends the others.
    pub fn post(&mut self, context: &Context, state: &TargetState) {
        let mut earlier = std::mem::take(&mut self.posted);
        let failing = state.trials.iter().filter(|(_, trial)| trial.is_left_failing());
        for (application, trial) in state.watched().chain(failing) {
            let purpose = Purpose::of(context, state, application, trial);
            let lookout =
                earlier.remove(application).filter(|lookout| lookout.purpose == purpose).unwrap_or_else(|| {
                    let case = Case {
                        application: application.clone(),
                        before: trial.before.clone(),
                        failed_deployment: state.failed_deployment(application).map(String::from),
                        is_failing: trial.is_left_failing(),
                    };
                    let (reporter, finding) = watch::channel(Finding::Watching);
                    let task = Task { verifier: self.verifier(context), case, cell: context.cell.clone(), reporter };
                    Lookout { purpose, finding, _task: AbortOnDropHandle::new(tasks::spawn("lookout", task.run())) }
                });
            self.posted.insert(application.clone(), lookout);
        }
    }

    fn verifier(&self, Context { cell, target, .. }: &Context) -> Verifier {
        let api = match cell.manifest() {
            (Some(desired), _) => Api::new(target.client.clone(), desired, String::new()),
            (None, _) => Api::reading(target.client.clone()),
        };
        let texts = target.config.queries().iter().map(|query| query.to_string()).collect();
        Verifier {
            api: api.in_background(true),
            span: target.config.verifies_for(),
            queries: target.prometheus.clone().map(|prometheus| Queries { prometheus, texts }),
            turn: self.turn.clone(),
        }
    }
}

struct Task {
    verifier: Verifier,
    case: Case,
    cell: Arc<TargetCell>,
    reporter: watch::Sender<Finding>,
}

impl Task {
    /// Time in which the application cannot be seen does not count, so each try watches from the start.
    async fn run(self) {
        let first_wait = self.cell.target().config.retry();
        let mut wait = if self.case.is_failing { first_wait } else { Duration::ZERO };
        for tries in 1.. {
            sleep(wait).await;
            // While it is Prometheus that is away, a look that succeeds changes nothing.
            let sees = |_: Option<&str>| {
                if self.verifier.queries.is_none() {
                    self.report(Finding::Watching);
                }
            };
            match self.verifier.verify(&self.case, sees).await {
                Ok(Ok(())) => return self.report(Finding::Passed),
                _ if self.case.is_failing => {}
                Ok(Err(evidence)) => return self.report(Finding::Failed(evidence)),
                Err(Blindness(why)) => self.report(Finding::Blind(why)),
            }
            wait = backoff(first_wait, tries);
        }
    }

    fn report(&self, finding: Finding) {
        if self.reporter.send_replace(finding.clone()) != finding {
            self.cell.wake(Trigger::Verification, Invalidation::application(&self.case.application));
        }
    }
}
