//! `status --values`: what a plan would replace, and with what.

use super::Refusal;
use crate::daemon::Daemon;
use crate::model::names::ConfigName;
use crate::plan::Values;
use crate::policy::target::Trigger;

impl Daemon {
    /// A pass works them out, so that they are of the very plan that the digest names. It reads only what is stale.
    pub async fn values(&self, name: &ConfigName) -> Result<Values, Refusal> {
        let cell = self.cell(name)?;
        let nothing_waits = || {
            let remedy = format!("`noust-agent status {name}` shows how it stands");
            Refusal::new("no_plan", format!("{name} has no plan that waits for approval: {remedy}"))
        };
        if cell.status().undecided().next().is_none() {
            return Err(nothing_waits());
        }
        let pass = cell.inbox.ask(|wake| {
            wake.wants_values = true;
            wake.triggers.insert(Trigger::Timer);
        });
        let values = cell.stop.run_until_cancelled(pass).await.flatten().and_then(|report| report.values);
        let status = cell.status();
        values.filter(|values| status.undecided().any(|digest| digest == values.digest)).ok_or_else(nothing_waits)
    }
}
