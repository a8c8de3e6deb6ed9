//! `restart` and `redeploy`: one application is started anew, at a person's word.

use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::{Refusal, action, hold};
use crate::daemon::Daemon;
use crate::model::names::ConfigName;
use crate::plan::{Request, RequestKind};
use crate::policy::gates::Attribution;
use crate::policy::target::{Outcome, OutcomeStatus, Trigger};
use crate::policy::verification::Trial;

impl Daemon {
    pub async fn restart(
        self: &Arc<Self>,
        name: &ConfigName,
        application: &str,
        attribution: Attribution,
    ) -> Result<Vec<Outcome>, Refusal> {
        self.activate(name, application, RequestKind::Restart, attribution).await
    }

    /// Builds the commit that is live once more.
    pub async fn redeploy(
        self: &Arc<Self>,
        name: &ConfigName,
        application: &str,
        attribution: Attribution,
    ) -> Result<Vec<Outcome>, Refusal> {
        self.activate(name, application, RequestKind::Redeploy, attribution).await
    }

    /// Ends with the verdict on the application. The pass sees it through even if the person's terminal goes away.
    async fn activate(
        &self,
        name: &ConfigName,
        application: &str,
        kind: RequestKind,
        attribution: Attribution,
    ) -> Result<Vec<Outcome>, Refusal> {
        let cell = self.cell(name)?;
        let request = Request { application: hold::described(&cell, application)?, kind };
        let subject = request.application.to_string();
        let refuse = |code, why: &str| Refusal::new(code, format!("no {} of {subject}: {why}", kind.command()));
        if !cell.target().config.applies() {
            return Err(refuse("not_allowed", &format!("the target {name} only reports")));
        }
        if cell.status().applying.is_some() {
            return Err(refuse("apply_running", &format!("{name} is being applied: wait for that to end")));
        }

        let pass = cell.inbox.ask(|wake| {
            wake.add([Trigger::Command], []);
            let action = action(kind.command(), Some(subject.clone()), &attribution);
            wake.requests.entry(request.clone()).or_default().push(action);
        });
        let Some(mut report) = cell.stop.run_until_cancelled(pass).await.flatten() else {
            let remedy = format!("`noust-agent history {name}` shows what came of it");
            return Err(Refusal::new("stopped", format!("the agent has let go of {name}: {remedy}")));
        };
        let Some(answer) = report.answers.remove(&request) else {
            return Err(refuse("unknown", &cell.status().sync_state().1.unwrap_or_default()));
        };
        let mut outcomes = answer.map_err(|why| refuse("not_allowed", &why))?;

        cell.await_verdict(&request.application).await;
        let state = cell.state();
        if let Some(setback) = state.trials.get(&request.application).and_then(|trial| setback(trial, attribution.at)) {
            for outcome in outcomes.iter_mut().filter(|outcome| outcome.status.is_done()) {
                (outcome.status, outcome.message) = setback.clone();
            }
        }
        Ok(outcomes)
    }
}

/// Why what the server has done at our asking is no success.
fn setback(trial: &Trial, asked_at: DateTime<Utc>) -> Option<(OutcomeStatus, String)> {
    match &trial.breakage {
        Some(breakage) if breakage.at >= asked_at || trial.is_left_failing() => {
            Some((OutcomeStatus::Failed, breakage.to_string()))
        }
        _ => trial.is_due.then(|| (OutcomeStatus::Waiting, "it has been started, and is not verified yet".into())),
    }
}
