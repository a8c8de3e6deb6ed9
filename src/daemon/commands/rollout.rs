//! What people can tell a group as a whole.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use tokio::time::timeout;

use super::approve::SHORT_DIGEST;
use super::{Command, Refusal, WritebackRequest};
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
    /// The group of this name. Without a name, the configuration's only target, if that is a group.
    pub fn group(&self, name: Option<&str>) -> Option<Arc<RolloutCell>> {
        let targets = &self.resolved().config.targets;
        let only = targets.keys().next().filter(|_| targets.len() == 1);
        self.services.registry.rollout(name.or(only.map(|name| &**name))?)
    }

    /// Says whether there was something to approve, to withdraw or stop, or to try again.
    pub(super) async fn direct_rollout(
        &self,
        group: &RolloutCell,
        command: Command,
        attribution: Attribution,
    ) -> Result<bool, Refusal> {
        match command {
            Command::Approve { digest } => self.approve_rollout(group, &digest, attribution).await.map(|()| true),
            Command::Reject => order(group, Verb::Reject, attribution).await,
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
        if prefix.len() < SHORT_DIGEST {
            let message = format!("nothing was approved: give at least {SHORT_DIGEST} characters of the digest");
            return Err(Refusal::new("plan_changed", message));
        }
        if order(group, Verb::Approve(prefix.into()), attribution).await? {
            return Ok(());
        }
        let remedy = format!("`noust-agent status {}` shows how it stands", group.name);
        let message = format!("those are not the plans that wait for approval, so nothing was approved: {remedy}");
        Err(Refusal::new("plan_changed", message))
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
        let Some(group) = self.services.registry.rollout(name) else { return self.target(Some(name)) };
        let status = group.status();
        let first = status.group.members.first().filter(|_| status.is_live());
        first.cloned().ok_or_else(|| {
            let remedy = format!("wait for that, or name one of {}", some_of(&status.group.members));
            Refusal::new("not_allowed", format!("{name} is not live on all of its servers: {remedy}"))
        })
    }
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
