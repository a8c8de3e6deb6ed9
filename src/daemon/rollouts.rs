//! The one writer of a group's state: it reads the members, takes a step, stores the result, and only then publishes it.
//!
//! It remembers nothing that the store does not have, so it may be ended at any point and started anew.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures_util::future::join_all;
use tokio::time::sleep;

use super::Daemon;
use super::setup::ResolvedConfig;
use crate::adapters::store::{Reply, StateDir, StoreError, Update};
use crate::policy::messages::ToldOfGroup;
use crate::policy::rollout::{GroupStatus, Phase, RolloutState};
use crate::policy::target::{Action, Commands, Deed, Entry, Event, PassSummary, Status, Trigger};
use crate::reconcile::{Order, RolloutCell, Services, Verb};

/// A step reads every member, so the rest after it grows with their number, and a burst of changes costs one step.
const REST: Duration = Duration::from_millis(20);
const REST_FOR_A_MEMBER: Duration = Duration::from_millis(1);
/// For what no member tells: a server that falls silent, a timeout, a store that can be written again.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

const STATE: &str = "state";
const TOLD: &str = "told";

pub struct RolloutWriter {
    cell: Arc<RolloutCell>,
    services: Arc<Services>,
    resolved: Arc<ResolvedConfig>,
    state_dir: StateDir,
    /// As in the store. `None` until it has been read from there.
    stored: Option<Arc<RolloutState>>,
    told: ToldOfGroup,
}

impl RolloutWriter {
    pub fn all(daemon: &Daemon) -> Vec<Self> {
        let applying = daemon.services.registry.rollouts().into_iter().filter(|cell| cell.group().applies);
        let writer = |cell| Self {
            cell,
            services: daemon.services.clone(),
            resolved: daemon.resolved(),
            state_dir: StateDir(daemon.state_dir.0.clone()),
            stored: None,
            told: ToldOfGroup::default(),
        };
        applying.map(writer).collect()
    }

    pub async fn run(mut self) {
        let group = self.cell.group();
        let mut changes = self.services.registry.changes_of(&group.members);
        let mut last_error = None;
        loop {
            let round = self.round().await.map_err(|error| error.to_string());
            if let Some(error) = round.as_ref().err().filter(|error| last_error.as_ref() != Some(*error)) {
                tracing::error!(group = %group.name, error, "the rollout waits for the store");
            }
            let is_open = round != Ok(false) || self.stored.as_ref().is_some_and(|state| state.running().is_some());
            last_error = round.err();
            sleep(REST + REST_FOR_A_MEMBER * group.members.len() as u32).await;
            tokio::select! {
                () = changes.next() => {}
                () = self.cell.ordered() => {}
                () = sleep(LOOK_AGAIN), if is_open => {}
            }
        }
    }

    /// For `run --once`: as far as the rollouts get without waiting for a time.
    pub async fn once(writers: &mut [Self]) {
        let Some(cells) = writers.first().map(|writer| writer.services.registry.cells()) else { return };
        while join_all(writers.iter_mut().map(Self::round)).await.into_iter().any(|round| matches!(round, Ok(true))) {
            join_all(cells.iter().map(|cell| cell.come_to_rest())).await;
        }
    }

    /// Says whether it published anything.
    async fn round(&mut self) -> Result<bool, StoreError> {
        let orders = self.cell.take_orders();
        let result = self.step(&orders).await;
        for (place, order) in orders.into_iter().enumerate() {
            let answer = result.as_ref().map(|(_, effects)| effects[place]).map_err(ToString::to_string);
            // Whoever has left needs no answer.
            order.answer.send(answer).ok();
        }
        result.map(|(has_changed, _)| has_changed)
    }

    /// Also gives whether each order had an effect.
    async fn step(&mut self, orders: &[Order]) -> Result<(bool, Vec<bool>), StoreError> {
        let (is_first, before) = (self.stored.is_none(), self.load().await?);
        let (group, members) = (self.cell.group(), self.cell.members());
        let mut state = RolloutState::clone(&before);
        let actions: Vec<_> = orders.iter().map(|order| obey(order, &mut state, &members)).collect();
        // During a reload, a member that is missing has not been removed.
        if members.len() == group.members.len() {
            state.step(&group, &members, Utc::now());
        }
        let (has_changed, effects) = (state != *before, actions.iter().map(Option::is_some).collect());
        let status = GroupStatus { group, state: Arc::new(state), members };
        if has_changed {
            // A save that seems to have failed may have been made, so the store is asked again.
            self.stored = None;
            self.save(
                &status.state,
                actions.into_iter().flatten().map(Event::Command).chain(milestone(&before, &status)),
            )
            .await?;
            self.stored = Some(status.state.clone());
            self.cell.publish(status.state.clone());
        }
        self.tell(&status);
        Ok((has_changed || is_first, effects))
    }

    async fn load(&mut self) -> Result<Arc<RolloutState>, StoreError> {
        if let Some(stored) = &self.stored {
            return Ok(stored.clone());
        }
        let (store, series) = (&self.services.store, self.series());
        let state: Arc<RolloutState> = store.post(&series, STATE).await?.unwrap_or_default();
        self.told = store.post(&series, TOLD).await?.unwrap_or_default();
        self.cell.publish(state.clone());
        Ok(self.stored.insert(state).clone())
    }

    /// In one transaction, so that the history has all that is in force.
    fn save(&self, state: &RolloutState, events: impl Iterator<Item = Event>) -> Reply<()> {
        let target = &self.cell.name;
        let history = events.map(|event| Entry { target: target.clone(), at: Utc::now(), event }).collect();
        self.services.store.update(Update { history, ..Update::of(target.clone()) }.with_post(
            &self.series(),
            STATE,
            state,
        ))
    }

    fn tell(&mut self, status: &GroupStatus) {
        let earlier = self.told.clone();
        let commands = Commands { target: &self.cell.name, state_dir: &self.state_dir.0 };
        for notice in self.told.news(status, &commands, Utc::now()) {
            let recipients = self.resolved.reporting.recipients.values();
            let interested = recipients.filter(|recipient| recipient.settings.wants(&notice, &self.resolved.config));
            interested.for_each(|recipient| recipient.queue.push(notice.clone()));
        }
        // Last, so that a crash repeats a notice rather than loses it.
        if self.told != earlier {
            self.services.store.save_post(&self.series(), TOLD, &self.told);
        }
    }

    fn series(&self) -> String {
        format!("rollout of {}", self.cell.name)
    }
}

/// Gives what the history is to say, unless the order had no effect.
fn obey(Order { verb, attribution, .. }: &Order, state: &mut RolloutState, members: &[Status]) -> Option<Action> {
    let (command, subject) = match verb {
        Verb::Approve(prefix) => ("approve", Some(state.approve(members, prefix, attribution)?)),
        Verb::Reject => state.reject(attribution).then_some(("reject", None))?,
        Verb::RejectPlans(prefix) => ("reject", Some(state.reject_plans(members, prefix, attribution)?)),
        Verb::Retry => state.retry(attribution.at).then(|| ("sync", Some("--retry".into())))?,
    };
    let (by, reason) = (attribution.by.clone(), attribution.reason.clone());
    tracing::info!(command, subject, by, reason, "command");
    Some(Action { command: command.into(), subject, by, reason, until: None })
}

/// The start of a wave, or the end of a rollout.
fn milestone(before: &RolloutState, status: &GroupStatus) -> Option<Event> {
    let stage = |state: &RolloutState| state.rollout.as_ref().map(|one| (one.commit.id.clone(), one.phase, one.wave));
    let rollout = status.state.rollout.as_ref().filter(|_| stage(before) != stage(&status.state))?;
    let (state, reason) = (status.sync_state().0, status.milestone(rollout));
    let (group, commit) = (&status.group.name, rollout.commit.id.short());
    if rollout.phase == Phase::Stopped {
        tracing::error!(%group, commit, reason, "rollout");
    } else {
        tracing::info!(%group, commit, reason, "rollout");
    }
    Some(Event::Pass(PassSummary {
        triggers: [Trigger::Rollout].into(),
        commit: Some(rollout.commit.clone()),
        state,
        reason: Some(reason),
        plan: Vec::new(),
        outcomes: Vec::new(),
        broken: Vec::new(),
        milliseconds: 0,
        deed: Some(Deed::Nothing),
        quiet: false,
        applications: Default::default(),
    }))
}
