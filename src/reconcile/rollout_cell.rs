//! All that a group shares with its members and the rest of the daemon. Members learn nothing from each other.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};

use super::registry::Cells;
use crate::model::names::ConfigName;
use crate::policy::gates::Attribution;
use crate::policy::rollout::{Group, GroupStatus, RolloutState};
use crate::policy::target::{Status, Trigger};

pub struct RolloutCell {
    pub name: ConfigName,
    group: Mutex<Arc<Group>>,
    /// `None` until it has been read from the store.
    state: watch::Sender<Option<Arc<RolloutState>>>,
    cells: Arc<Cells>,
    orders: Mutex<Vec<Order>>,
    bell: Notify,
}

/// What a person asks of the group's writer.
pub struct Order {
    pub verb: Verb,
    pub attribution: Attribution,
    /// Whether it had an effect, once that is stored and published.
    pub answer: oneshot::Sender<Result<bool, String>>,
}

pub enum Verb {
    /// The plans whose digest begins so.
    Approve(String),
    Reject,
    /// Only if the digest of the plans that wait begins so.
    RejectPlans(String),
    Retry,
}

impl RolloutCell {
    pub(super) fn new(group: Arc<Group>, cells: Arc<Cells>) -> Self {
        let (name, state) = (group.name.clone(), watch::Sender::new(None));
        Self { name, group: Mutex::new(group), state, cells, orders: Mutex::default(), bell: Notify::new() }
    }

    pub fn group(&self) -> Arc<Group> {
        self.group.lock().clone()
    }

    pub(super) fn reconfigure(&self, group: Arc<Group>) {
        *self.group.lock() = group;
    }

    pub fn state(&self) -> Option<Arc<RolloutState>> {
        self.state.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Option<Arc<RolloutState>>> {
        self.state.subscribe()
    }

    /// The state must be in the store already. Wakes the members and the later targets that the change concerns.
    pub fn publish(&self, state: Arc<RolloutState>) {
        let (group, earlier) = (self.group(), self.state());
        if earlier.as_ref() == Some(&state) {
            return;
        }
        self.state.send_replace(Some(state.clone()));
        let is_concerned = |member: &&ConfigName| {
            earlier.as_ref().is_none_or(|earlier| earlier.turn_of(member) != state.turn_of(member))
        };
        let members = group.members.iter().filter(is_concerned).filter_map(|member| self.cells.get(member));
        members.for_each(|cell| cell.wake(Trigger::Rollout, []));

        let outcome = |state: &RolloutState| state.rollout.as_ref().map(|rollout| rollout.phase);
        if earlier.is_none_or(|earlier| earlier.proved != state.proved || outcome(&earlier) != outcome(&state)) {
            let followers = group.followers.iter().flat_map(|(follower, _)| self.cells.named(follower));
            followers.for_each(|cell| cell.wake(Trigger::Peer, []));
        }
    }

    /// For an agent that may have missed news.
    pub fn forget(&self) {
        self.state.send_replace(None);
    }

    /// In the group's order.
    pub fn members(&self) -> Vec<Status> {
        self.group().members.iter().filter_map(|member| self.cells.get(member)).map(|cell| cell.status()).collect()
    }

    pub fn status(&self) -> GroupStatus {
        GroupStatus { group: self.group(), state: self.state().unwrap_or_default(), members: self.members() }
    }

    /// The answer is dropped if the writer is ended while it has the order.
    pub fn order(&self, verb: Verb, attribution: Attribution) -> oneshot::Receiver<Result<bool, String>> {
        let (answer, answered) = oneshot::channel();
        self.orders.lock().push(Order { verb, attribution, answer });
        self.bell.notify_one();
        answered
    }

    /// For the writer. An order that nobody waits for any longer is not carried out.
    pub fn take_orders(&self) -> Vec<Order> {
        self.orders.lock().drain(..).filter(|order| !order.answer.is_closed()).collect()
    }

    /// May end early.
    pub async fn ordered(&self) {
        self.bell.notified().await;
    }
}
