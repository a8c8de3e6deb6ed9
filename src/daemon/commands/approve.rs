//! Approvals, and taking them back.

use std::sync::Arc;

use super::{Refusal, action};
use crate::adapters::tasks;
use crate::daemon::Daemon;
use crate::model::names::ConfigName;

use crate::policy::gates::{Approval, Attribution};
use crate::policy::target::{Outcome, SyncState};

/// As many characters as the page shows.
pub(super) const SHORT_DIGEST: usize = 12;

impl Daemon {
    /// Applies exactly the plan whose digest begins so, once all that it was made from has been read again.
    pub async fn approve(
        self: &Arc<Self>,
        name: &ConfigName,
        prefix: &str,
        attribution: Attribution,
    ) -> Result<Vec<Outcome>, Refusal> {
        let cell = self.cell(name)?;
        let status = cell.status();
        let changed = || {
            let remedy = format!("`noust-agent status {name}` shows how it stands");
            Refusal::new(
                "plan_changed",
                format!("that is not the plan that waits for approval, so nothing was applied: {remedy}"),
            )
        };
        if status.applying.is_some() || cell.offered_approval().is_some() {
            let message = format!("{name} is being applied: wait for that to end, then read the plan again");
            return Err(Refusal::new("apply_running", message));
        }
        if prefix.len() < SHORT_DIGEST {
            let message = format!("nothing was applied: give at least {SHORT_DIGEST} characters of the digest");
            return Err(Refusal::new("plan_changed", message));
        }
        let awaited = status.state.awaiting.as_ref().map(|awaiting| awaiting.digest.clone());
        let digest = awaited.filter(|digest| digest.starts_with(prefix)).ok_or_else(changed)?;

        let (daemon, approval) = (self.clone(), Approval { attribution, digest });
        cell.offer_approval(Some(approval.clone()));
        // Its own task, so that it is seen through even if the person's terminal goes away.
        let pass = tasks::spawn("approval", async move {
            let recorded =
                daemon.remember(&cell, action("approve", Some(approval.digest.clone()), &approval.attribution));
            let report = match recorded.await {
                Ok(()) => Ok(cell.fetch_then_pass(|wake| wake.approval = Some(approval.clone())).await),
                Err(error) => Err(error),
            };
            cell.offer_approval(cell.offered_approval().filter(|offered| *offered != approval));
            report
        });
        let report = pass.await.map_err(|error| Refusal::new("stopped", error))??;
        let outcomes = report.filter(|report| report.approval_matched).ok_or_else(changed)?.outcomes;
        // The plan is not done until what it started has its verdict.
        if self.status(name)?.sync_state().0 == SyncState::Applying {
            self.cell(name)?.come_to_rest().await;
        }
        Ok(outcomes)
    }

    /// Withdraws an approval that is not used up. Says whether there was one.
    pub async fn reject(&self, name: &ConfigName, attribution: Attribution) -> Result<bool, Refusal> {
        let cell = self.cell(name)?;
        let Some(approval) = cell.offered_approval().or(cell.controls().approval) else { return Ok(false) };
        cell.offer_approval(None);
        let action = action("reject", Some(approval.digest), &attribution);
        self.control(&cell, action, |controls| controls.approval = None).await.map(|()| true)
    }
}
