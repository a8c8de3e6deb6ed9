//! From a request to orders for the targets that it names, and from their effects to one reply.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::Utc;
use futures_util::future::{join_all, try_join_all};
use tokio::sync::Semaphore;

use super::{Command, Reply, Request, scope};
use crate::adapters::store::HistoryPage;
use crate::adapters::tasks::{self, blocking};
use crate::api::Viewer;
use crate::daemon::{Arrival, Daemon, Effect, Order, Refusal};
use crate::model::names::ConfigName;
use crate::model::secret::printable;
use crate::policy::gates::Attribution;
use crate::policy::rollout::GroupStatus;
use crate::policy::target::Status;
use crate::reconcile::RolloutCell;

/// Every command comes through here. It runs from the moment of the call, whether or not anyone waits for its reply.
pub fn execute(
    daemon: &Arc<Daemon>,
    viewer: &Viewer,
    Request { target, reason, command, .. }: Request,
) -> impl Future<Output = Result<Reply, Refusal>> + use<> {
    let by = viewer.name().unwrap_or_default().into();
    let attribution =
        Attribution { by, at: Utc::now(), reason: reason.as_deref().map(one_line).filter(|text| !text.is_empty()) };
    let dispatch = Dispatch { daemon: daemon.clone(), viewer: viewer.clone(), command, attribution };
    let _entered = daemon.runtime.enter();
    let task = tasks::spawn("command", async move { dispatch.reply(target.as_deref()).await });
    async { task.await.map_err(|error| Refusal::new("stopped", error))? }
}

pub(super) fn one_line(text: &str) -> String {
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ").chars().take(500).collect()
}

/// One at a time and off the passes' thread, so that no number of large replies slows them.
pub(super) async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    static TURN: Semaphore = Semaphore::const_new(1);
    let _turn = TURN.acquire().await;
    blocking(work).await
}

struct Dispatch {
    daemon: Arc<Daemon>,
    viewer: Viewer,
    command: Command,
    attribution: Attribution,
}

impl Dispatch {
    async fn reply(&self, named: Option<&str>) -> Result<Reply, Refusal> {
        let Self { daemon, viewer, command, .. } = self;
        let (names, registry) = (scope::of(daemon, viewer, named, command)?, &daemon.services.registry);
        let groups: Vec<_> = names.iter().filter_map(|name| registry.rollout(name)).collect();
        let members = groups.iter().flat_map(|group| group.group().members.clone());
        let all: BTreeSet<_> = names.iter().cloned().chain(members).collect();
        let refused_configuration = daemon.refused_configuration().filter(|_| viewer.sees_all());
        let mut reply = Reply { refused_configuration, cluster: daemon.cluster_view(), ..Reply::default() };

        if let Command::History { limit, before, filter } = command.clone() {
            let targets = (named.is_some() || !viewer.sees_all()).then_some(all);
            let page = daemon.services.store.history(targets, filter, before, limit as usize).await?;
            return in_turn(move || reply.with_history(&page)).await;
        }
        if !matches!(command, Command::Status) {
            reply.take_in(try_join_all(names.iter().map(|name| self.effects_on(name))).await?.into_iter().flatten());
        }
        let statuses: Vec<_> = all.iter().filter_map(|name| registry.status(name)).collect();
        let groups: Vec<_> = groups.iter().map(|group| group.status()).collect();
        Ok(in_turn(move || reply.with_views(&statuses, &groups)).await)
    }

    async fn effects_on(&self, name: &ConfigName) -> Result<Vec<Effect>, Refusal> {
        match self.daemon.services.registry.rollout(name) {
            Some(group) => self.effects_on_group(&group).await,
            None => Ok(vec![self.order(name).await?]),
        }
    }

    /// A command is for the rollout, or is the same command on each member, or both.
    async fn effects_on_group(&self, group: &RolloutCell) -> Result<Vec<Effect>, Refusal> {
        let all = || group.group().members.clone();
        let (is_for_the_rollout, members) = match &self.command {
            Command::Approve { .. } | Command::RejectPlan { .. } => (true, Vec::new()),
            Command::Reject => (true, all()),
            Command::Sync(request) => (request.retry, all()),
            Command::WriteBack(request) => (false, vec![self.daemon.scribe(group, request)?]),
            Command::Values | Command::Restart { .. } | Command::Redeploy { .. } | Command::Destroy { .. } => {
                let message = format!(
                    "{} has many servers: name one, as in {}",
                    group.name,
                    all().first().unwrap_or(&group.name)
                );
                return Err(Refusal::new("unknown_target", message));
            }
            _ => (false, all()),
        };
        let of_the_rollout = if is_for_the_rollout { Some(self.order(&group.name).await?) } else { None };
        // One member's refusal keeps the command from no other.
        let answers = join_all(members.iter().map(|member| self.order(member))).await;
        Ok(of_the_rollout.into_iter().chain(Refusal::of_members(members.iter().zip(answers))?).collect())
    }

    async fn order(&self, target: &ConfigName) -> Result<Effect, Refusal> {
        let (command, attribution) = (self.command.clone(), self.attribution.clone());
        self.daemon.carry_out(Order { target: target.clone(), command, attribution }).await
    }
}

impl Reply {
    fn take_in(&mut self, effects: impl IntoIterator<Item = Effect>) {
        let (mut worst, mut were_idle) = (None, true);
        for Effect { arrival, outcomes, owned, backup, writeback, values, was_idle } in effects {
            (worst, were_idle) = (worst.max(arrival), were_idle && was_idle);
            self.outcomes.extend(outcomes);
            // The members of a group mostly own the same.
            if self.owned != owned {
                let new: Vec<_> = owned.into_iter().filter(|field| !self.owned.contains(field)).collect();
                self.owned.extend(new);
            }
            self.backup = self.backup.take().into_iter().chain(backup).reduce(|first, next| format!("{first}, {next}"));
            (self.writeback, self.values) = (writeback, values);
        }
        (self.live, self.unverified) = (worst == Some(Arrival::Live), worst == Some(Arrival::Unverified));
        self.was_idle = were_idle;
    }

    fn with_history(self, page: &HistoryPage) -> Result<Self, Refusal> {
        Ok(Self { history: page.entries().collect::<Result<_, _>>()?, rest: page.rest, ..self })
    }

    fn with_views(self, statuses: &[Status], groups: &[GroupStatus]) -> Self {
        let groups = groups.iter().filter_map(GroupStatus::view).collect();
        Self { targets: statuses.iter().map(Status::view).collect(), groups, ..self }
    }
}
