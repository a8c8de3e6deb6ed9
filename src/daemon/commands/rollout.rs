//! What people can tell a group as a whole.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures_util::future::{BoxFuture, join_all};
use tokio::time::timeout;

use super::approve::check_length;
use super::{Command, Effect, Order, Refusal, WritebackRequest};
use crate::adapters::tasks;
use crate::daemon::Daemon;
use crate::model::names::ConfigName;
use crate::policy::gates::Attribution;
use crate::policy::rollout::some_of;
use crate::policy::target::Status;
use crate::reconcile::{RolloutCell, Verb};

/// For the group's writer, which has only the store to wait for.
const ANSWERED_WITHIN: Duration = Duration::from_secs(30);

impl Daemon {
    /// Says whether there was something to approve, to withdraw or stop, or to try again.
    pub(super) async fn direct_rollout(
        self: &Arc<Self>,
        group: &RolloutCell,
        command: Command,
        attribution: Attribution,
    ) -> Result<bool, Refusal> {
        match command {
            Command::Approve { digest } => self.approve_rollout(group, &digest, attribution).await.map(|()| true),
            Command::Reject => order(group, Verb::Reject, attribution).await,
            Command::RejectPlan { digest } => self.reject_plans(group, &digest, attribution).await.map(|()| true),
            Command::Sync(request) if request.retry => order(group, Verb::Retry, attribution).await,
            _ => Ok(false),
        }
    }

    /// Each member applies its plan when its turn comes, if that is still the very plan that was shown.
    async fn approve_rollout(
        &self,
        group: &RolloutCell,
        prefix: &str,
        attribution: Attribution,
    ) -> Result<(), Refusal> {
        check_length(prefix, "approved")?;
        if order(group, Verb::Approve(prefix.into()), attribution).await? {
            return Ok(());
        }
        Err(other_plans(group, "approved"))
    }

    /// Stops the rollout of these plans. Outside a rollout, as for drift, each member rejects its own.
    async fn reject_plans(
        self: &Arc<Self>,
        group: &RolloutCell,
        prefix: &str,
        attribution: Attribution,
    ) -> Result<(), Refusal> {
        check_length(prefix, "rejected")?;
        if order(group, Verb::RejectPlans(prefix.into()), attribution.clone()).await? {
            return Ok(());
        }
        let status = group.status();
        let waiting = status.state.waiting_plans(&status.members, prefix).filter(|_| status.state.running().is_none());
        let (_, plans) = waiting.ok_or_else(|| other_plans(group, "rejected"))?;
        let mut answers = Vec::new();
        for (member, digest) in &plans {
            let command = Command::RejectPlan { digest: digest.clone() };
            answers.push(self.pass_on(Order { target: member.clone(), command, attribution: attribution.clone() }));
        }
        let answers = join_all(answers).await;
        Refusal::of_members(plans.keys().zip(answers)).map(drop)
    }

    /// Boxed, since it is called from within the carrying out of an order.
    fn pass_on(self: &Arc<Self>, order: Order) -> BoxFuture<'_, Result<Effect, Refusal>> {
        Box::pin(self.carry_out(order))
    }

    /// For `run --once`, whose writers have not started yet.
    pub(super) fn retry_rollouts_later(&self) {
        for group in self.services.registry.rollouts() {
            let attribution = Attribution { by: "run --once --retry".into(), at: Utc::now(), reason: None };
            tasks::spawn("retry", group.order(Verb::Retry, attribution));
        }
    }

    /// The member that writes back for its group. They share their files, so for a promotion any will do.
    pub fn scribe(&self, group: &RolloutCell, request: &WritebackRequest) -> Result<ConfigName, Refusal> {
        let members = group.members();
        let has_drifted = |member: &&Status| {
            let mut actions = member.state.plan().into_iter().flat_map(|plan| &plan.actions);
            request.from.is_none() && actions.any(|action| action.fields.iter().any(|field| field.drift))
        };
        let drifted: Vec<_> = members.iter().filter(has_drifted).map(|member| &member.identity.name).collect();
        if drifted.len() > 1 {
            let message = format!("several servers have drifted: name one of {}", some_of(drifted));
            return Err(Refusal::new("unknown_target", message));
        }
        let first = || members.first().map(|member| &member.identity.name);
        drifted.into_iter().next().or_else(first).cloned().ok_or_else(|| super::removed(&group.name))
    }

    /// The target whose revisions are promoted. A member speaks for its group only while all of that is live.
    pub(super) fn witness(&self, name: &str) -> Result<ConfigName, Refusal> {
        let Some(group) = self.services.registry.rollout(name) else {
            return name.parse().map_err(|reason| Refusal::new("unknown_target", reason));
        };
        let status = group.status();
        let first = status.group.members.first().filter(|_| status.is_live());
        first.cloned().ok_or_else(|| {
            let remedy = format!("wait for that, or name one of {}", some_of(&status.group.members));
            Refusal::new("not_allowed", format!("{name} is not live on all of its servers: {remedy}"))
        })
    }
}

fn other_plans(group: &RolloutCell, undone: &str) -> Refusal {
    let remedy = format!("`noust-agent status {}` shows how it stands", group.name);
    let message = format!("those are not the plans that wait for approval, so nothing was {undone}: {remedy}");
    Refusal::new("plan_changed", message)
}

async fn order(group: &RolloutCell, verb: Verb, attribution: Attribution) -> Result<bool, Refusal> {
    if !group.group().applies {
        return Ok(false);
    }
    match timeout(ANSWERED_WITHIN, group.order(verb, attribution)).await {
        Ok(Ok(answer)) => answer.map_err(|error| {
            Refusal::new("store", format!("`noust-agent status {}` shows whether it took effect: {error}", group.name))
        }),
        Ok(Err(_)) | Err(_) => {
            let remedy = format!("`noust-agent status {}` shows what came of it", group.name);
            Err(Refusal::new("stopped", format!("the rollout did not answer: {remedy}")))
        }
    }
}

impl Refusal {
    /// The answers of all the members, or a refusal that says which of them refused.
    pub fn of_members<'a, T>(
        answers: impl IntoIterator<Item = (&'a ConfigName, Result<T, Self>)>,
    ) -> Result<Vec<T>, Self> {
        let (mut done, mut refusers, mut first) = (Vec::new(), Vec::new(), None);
        for (member, answer) in answers {
            match answer {
                Ok(answer) => done.push(answer),
                Err(refusal) => {
                    refusers.push(member);
                    first.get_or_insert(refusal);
                }
            }
        }
        match first {
            None => Ok(done),
            Some(first) if done.is_empty() => Err(first),
            Some(Self { code, message }) => {
                let (count, refusers) = (done.len(), some_of(refusers));
                Err(Self {
                    code,
                    message: format!("it was done on {count} of the servers, and not on {refusers}: {message}"),
                })
            }
        }
    }
}
