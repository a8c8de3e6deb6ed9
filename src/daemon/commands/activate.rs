//! `restart` and `redeploy`: one application is started anew, at a person's word.

use std::sync::Arc;

use super::{Refusal, action, hold};
use crate::daemon::Daemon;
use crate::model::names::ConfigName;
use crate::plan::{Request, RequestKind};
use crate::policy::gates::Attribution;
use crate::policy::target::{Outcome, OutcomeStatus, SyncState, Trigger};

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

        if cell.status().sync_state().0 == SyncState::Applying {
            cell.come_to_rest().await;
        }
        let state = cell.state();
        let breakage = state.trials.get(&request.application).and_then(|trial| {
            trial.breakage.as_ref().filter(|breakage| breakage.at >= attribution.at || trial.is_left_failing())
        });
        if let Some(breakage) = breakage {
            for outcome in outcomes.iter_mut().filter(|outcome| outcome.status.is_done()) {
                (outcome.status, outcome.message) = (OutcomeStatus::Failed, breakage.to_string());
            }
        }
        Ok(outcomes)
    }
}
