//! Shows an apply as it goes.

use std::collections::BTreeSet;

use crate::cli::console::{BUSY, FAINT, paint, say, tell};
use crate::cli::render;
use crate::model::names::ResourceId;

use crate::plan::{PendingActivations, Plan, StepId};
use crate::policy::gates::{self, Admitted, Step};
use crate::policy::target::Outcome;
use crate::reconcile::{ApplyObserver, Progress};

pub struct Terminal {
    /// Standard output is kept for the one JSON value.
    json: bool,
    step: String,
    has_begun: bool,
    /// The step under way starts its application.
    is_starting: bool,
    pub started: BTreeSet<ResourceId>,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        Self { json, step: String::new(), has_begun: false, is_starting: false, started: BTreeSet::new() }
    }

    fn line(&mut self, text: &str) {
        let gap = if std::mem::replace(&mut self.has_begun, true) { "" } else { "\n" };
        // An apply is not broken off for want of a reader.
        if self.json || say(format_args!("{gap}{text}")).is_err() {
            tell(text);
        }
    }
}

impl ApplyObserver for Terminal {
    const IS_ATTENDED: bool = true;

    async fn about_to(&mut self, step: Step<'_>, _: &PendingActivations) -> Result<(), String> {
        self.is_starting = step.starts();
        Ok(())
    }

    async fn job_started(&mut self, step: &StepId, id: &str) {
        self.step.clear();
        self.line(&format!(
            "{} {step} {}",
            paint(BUSY, format_args!("{:10}", "running")),
            paint(FAINT, format_args!("(job {id})"))
        ));
    }

    fn progress(&mut self, progress: Progress) {
        match progress {
            Progress::Step { percent, step } if !step.is_empty() && step != self.step => {
                step.clone_into(&mut self.step);
                tell(format_args!("{} {step}", paint(BUSY, format_args!("{percent:9}%"))));
            }
            Progress::Step { .. } => {}
            Progress::Log(lines) => lines.iter().for_each(|line| tell(paint(FAINT, format_args!("{:9}│ {line}", "")))),
        }
    }

    fn finished(&mut self, step: &StepId, outcome: &Outcome) {
        if std::mem::take(&mut self.is_starting) && outcome.status.is_done() {
            self.started.insert(step.resource.clone());
        }
        self.line(&render::outcome(outcome));
    }

    fn admit(&mut self, plan: &Plan) -> Admitted {
        gates::by_hand(&plan.activations_alone(), false).map(|verdict| verdict.admitted).unwrap_or_default()
    }
}
