use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Refusal, action};
use crate::daemon::Daemon;
use crate::model::names::ConfigName;
use crate::policy::gates::{Approval, Attribution};
use crate::policy::target::Outcome;

impl Daemon {
    /// Applies exactly the plan with this digest, once all that it was made from has been read again.
    pub async fn approve(
        self: &Arc<Self>,
        name: &ConfigName,
        digest: &str,
        signature: Attribution,
    ) -> Result<Vec<Outcome>, Refusal> {
        let (worker, status) = (self.worker(name)?, self.status(name)?);
        let changed = || {
            Refusal::new(
                "plan_changed",
                format!(
                    "that is not the plan that waits for approval, so nothing was applied: `noust-agent status {name}` shows how it stands"
                ),
            )
        };
        if status.applying.is_some() || worker.approving.load(Ordering::Relaxed) {
            return Err(Refusal::new(
                "apply_running",
                format!("{name} is being applied: wait for that to end, then read the plan again"),
            ));
        }
        if status.record.awaiting.as_ref().is_none_or(|awaiting| awaiting.digest != digest) {
            return Err(changed());
        }
        worker.approving.store(true, Ordering::Relaxed);
        let (daemon, name, approval) = (self.clone(), name.clone(), Approval { signature, digest: digest.into() });
        // Its own task, so that it is seen through even if the person's terminal goes away.
        let pass = tokio::spawn(async move {
            let recorded =
                daemon.remember(&name, action("approve", Some(approval.digest.clone()), &approval.signature));
            let report = match recorded {
                Ok(()) => Ok(daemon.fetch_then_pass(&worker, |wake| wake.approval = Some(approval)).await),
                Err(error) => Err(error),
            };
            worker.approving.store(false, Ordering::Relaxed);
            report
        });
        let report = pass.await.map_err(|error| Refusal::new("stopped", error))??;
        report.filter(|report| report.approval_matched).map(|report| report.outcomes).ok_or_else(changed)
    }
}
