//! Takes an order to the agent that holds its target. The leader holds the groups.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{Command, Effect, Order, Refusal};
use crate::adapters::cluster::Lease;
use crate::daemon::Daemon;
use crate::model::names::ConfigName;
use crate::policy::cluster::AgentId;
use crate::reconcile::Keeper;

/// For a server to find its next holder. The command line waits longer.
const MOST_PATIENCE: Duration = Duration::from_secs(30);
const ASK_AGAIN: Duration = Duration::from_millis(100);

#[derive(Debug, Serialize, Deserialize)]
pub enum Delivery {
    Made(Box<Result<Effect, Refusal>>),
    /// That agent does not hold the target, and has done nothing.
    NotHere,
    /// It lost the target, or was lost itself, with the order under way.
    Interrupted,
}

impl Delivery {
    pub fn not_understood() -> Self {
        let message =
            "the agent that holds the target has another version, and does not understand the command: ask it";
        Self::Made(Box::new(Err(Refusal::new("usage", message))))
    }
}

impl Daemon {
    pub async fn carry_out(self: &Arc<Self>, mut order: Order) -> Result<Effect, Refusal> {
        let patience = self.cluster.as_ref().map_or(Duration::ZERO, |cluster| MOST_PATIENCE.min(cluster.span * 2));
        let mut deadline = Instant::now() + patience;
        loop {
            let sent = Instant::now();
            let delivery = match self.cluster.as_ref().zip(self.other_holder(&order.target)?) {
                Some((cluster, agent)) => cluster.mail.ask(agent, order.clone()).await,
                None => self.carry_out_here(&order).await,
            };
            match (delivery, &mut order.command) {
                (Delivery::Made(result), _) => return *result,
                // A pipeline that waits for its commit should not fail because an agent did.
                (Delivery::Interrupted, Command::Sync(request)) if request.may_be_repeated() => {
                    request.wait = request.wait.map(|wait| wait.saturating_sub(sent.elapsed()));
                    deadline = Instant::now() + patience;
                }
                (Delivery::Interrupted, _) => {
                    let remedy = format!("`noust-agent status {}` shows what came of it", order.target);
                    return Err(Refusal::new("moved", format!("the agent that held the target has lost it: {remedy}")));
                }
                (Delivery::NotHere, _) if Instant::now() < deadline && !self.stop.is_cancelled() => {}
                (Delivery::NotHere, _) => return Err(self.unheld(&order)),
            }
            sleep(ASK_AGAIN).await;
        }
    }

    pub(in crate::daemon) async fn carry_out_here(self: &Arc<Self>, order: &Order) -> Delivery {
        let Some(lease) = self.lease_on(&order.target) else { return Delivery::NotHere };
        let mut order = order.clone();
        // The holder's clock, since it is the one that ends a suspension.
        order.attribution.at = Utc::now();
        let obeyed = lease.cover(Box::pin(self.obey(order))).await;
        obeyed.map_or(Delivery::Interrupted, |result| Delivery::Made(Box::new(result)))
    }

    fn other_holder(&self, target: &ConfigName) -> Result<Option<AgentId>, Refusal> {
        if self.services.registry.rollout(target).is_some() {
            return Ok(self.cluster.as_ref().and_then(|cluster| *cluster.other_leader.lock()));
        }
        Ok(if let Keeper::Elsewhere { agent, .. } = self.cell(target)?.keeper() { Some(agent) } else { None })
    }

    fn lease_on(&self, target: &ConfigName) -> Option<Lease> {
        if self.services.registry.rollout(target).is_some() {
            return self.leadership.borrow().clone().filter(Lease::holds);
        }
        let tenure = self.services.registry.cell(target)?.tenure()?;
        // The next holder can see it through.
        (self.cluster.is_none() || !tenure.winding_down.is_cancelled()).then_some(tenure.lease)
    }

    fn unheld(&self, Order { target, .. }: &Order) -> Refusal {
        let why = self.cluster.as_ref().and_then(|cluster| cluster.view().warning());
        let advice = why.unwrap_or_else(|| "`noust-agent status` lists the agents.".into());
        Refusal::new("unheld", format!("no agent is known to hold {target}, so nothing was done. {advice}"))
    }
}
