//! The plain values of the plans that wait, for someone who is about to approve them.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::plan::Diff;
use super::visit::{Subject, Visit};
use crate::api::control::{Request, execute};
use crate::daemon::Command;
use crate::model::names::ConfigName;
use crate::plan::Values;

/// They take a pass, and the server may be slow.
const READ_WITHIN: Duration = Duration::from_secs(10);
/// Of a group, so that opening a page wakes only a few of its members.
const MOST_PLANS: usize = 8;

/// Of each target that was asked, or why it gave none.
pub struct PlainValues(Vec<(ConfigName, Result<Values, String>)>);

impl PlainValues {
    /// Members that share a plan are stood for by the first of them.
    pub async fn read(visit: &Visit, subject: &Subject) -> Self {
        let (_, plans) = Diff::awaiting(visit, subject);
        let asked = plans.iter().filter(|plan| plan.hides_values()).take(MOST_PLANS);
        let read = asked.map(|plan| async { (plan.target.clone(), values_of(visit, &plan.target).await) });
        Self(join_all(read).await)
    }

    /// Gives the reason if the plan is left as it is.
    pub fn fill_in(&self, plan: &mut Diff, subject: &Subject) -> Result<(), String> {
        let answer = self.0.iter().find(|(target, _)| *target == plan.target).map(|(_, answer)| answer);
        let values = answer.ok_or("they were not read for this plan")?.as_ref()?;
        let status = subject.statuses().iter().find(|status| status.identity.name == plan.target);
        let mut digests = status.into_iter().flat_map(|status| status.undecided()).peekable();
        if digests.peek().is_none() || digests.any(|digest| digest != values.digest) {
            return Err("they are of another plan; reload to try again".into());
        }
        plan.reveal(values);
        Ok(())
    }
}

async fn values_of(visit: &Visit, target: &ConfigName) -> Result<Values, String> {
    let request = Request { target: Some(target.to_string()), by: None, reason: None, command: Command::Values };
    let answer = timeout(READ_WITHIN, execute(&visit.daemon, &visit.viewer, request)).await;
    let reply = answer.map_err(|_| "they were not read in time; reload to try again")?;
    reply.map_err(|refusal| refusal.message)?.values.ok_or_else(|| "the agent gave none".into())
}
