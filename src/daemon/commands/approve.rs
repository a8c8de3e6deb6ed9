//! Approving a plan, rejecting it, and taking either back.

use std::sync::Arc;
use std::time::Duration;

use super::{Refusal, action};
use crate::adapters::tasks;
use crate::daemon::Daemon;
use crate::model::names::ConfigName;
use crate::policy::gates::{Approval, Attribution};
use crate::policy::target::{Outcome, SyncState};

/// As many characters as the page shows.
const SHORT_DIGEST: usize = 12;
/// For the pass that turns a rejection into a hold. It is in force at once, even if the server hangs.
const SHOWN_WITHIN: Duration = Duration::from_secs(2);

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
        let changed = || another_plan(name, "applied");
        if status.applying.is_some() || cell.offered_approval().is_some() {
            let message = format!("{name} is being applied: wait for that to end, then read the plan again");
            return Err(Refusal::new("apply_running", message));
        }
        check_length(prefix, "applied")?;
        let awaited = status.state.awaiting.as_ref().map(|awaiting| awaiting.digest.clone());
        let rejected = status.controls.rejection.map(|rejection| rejection.digest);
        let digest =
            awaited.into_iter().chain(rejected).find(|digest| digest.starts_with(prefix)).ok_or_else(changed)?;

        let (daemon, approval) = (self.clone(), Approval { attribution, digest });
        cell.offer_approval(Some(approval.clone()));
        cell.edit_controls(|controls| drop(controls.rejection.take_if(|rejected| rejected.digest == approval.digest)));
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
        // The plan is not done until what it started has its verdict. News that is not planned yet hides that.
        let status = self.status(name)?;
        if [status.sync_state().0, status.state.sync_state().0].contains(&SyncState::Applying) {
            self.cell(name)?.come_to_rest().await;
        }
        Ok(outcomes)
    }

    /// Rejects the plan whose digest begins so, approved or not. Without a `prefix` it withdraws an approval that is
    /// not used up, or else rejects whichever plan waits. Says whether there was anything to do.
    pub async fn reject(
        &self,
        name: &ConfigName,
        prefix: Option<&str>,
        attribution: Attribution,
    ) -> Result<bool, Refusal> {
        let cell = self.cell(name)?;
        let controls = cell.controls();
        let approved = cell.offered_approval().or(controls.approval.clone()).map(|approval| approval.digest);
        let awaited = cell.state().awaiting.as_ref().map(|awaiting| awaiting.digest.clone());
        let digest = match (prefix, approved) {
            (None, Some(approved)) => {
                cell.offer_approval(None);
                let action = action("reject", Some(approved), &attribution);
                return self.control(&cell, action, |controls| controls.approval = None).await.map(|()| true);
            }
            (None, None) => awaited,
            (Some(prefix), approved) => {
                check_length(prefix, "rejected")?;
                let rejected = controls.rejection.as_ref().map(|rejection| rejection.digest.clone());
                let named = [approved, awaited, rejected].into_iter().flatten().find(|one| one.starts_with(prefix));
                Some(named.ok_or_else(|| another_plan(name, "rejected"))?)
            }
        };
        let Some(digest) = digest.filter(|digest| !controls.rejects(digest)) else { return Ok(false) };

        cell.offer_approval(None);
        let action = action("reject", Some(digest.clone()), &attribution);
        let rejection = Some(Approval { attribution, digest });
        self.control(&cell, action, |controls| (controls.approval, controls.rejection) = (None, rejection)).await?;
        tokio::time::timeout(SHOWN_WITHIN, cell.inbox.ask(|_| ())).await.ok();
        Ok(true)
    }
}

/// `undone` goes on from "nothing was".
pub(super) fn check_length(prefix: &str, undone: &str) -> Result<(), Refusal> {
    let message = || format!("nothing was {undone}: give at least {SHORT_DIGEST} characters of the digest");
    if prefix.len() < SHORT_DIGEST { Err(Refusal::new("plan_changed", message())) } else { Ok(()) }
}

fn another_plan(name: &ConfigName, undone: &str) -> Refusal {
    let remedy = format!("`noust-agent status {name}` shows how it stands");
    let message = format!("that is not the plan that waits for approval, so nothing was {undone}: {remedy}");
    Refusal::new("plan_changed", message)
}
