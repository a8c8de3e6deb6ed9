//! Each agent publishes how the targets that it holds stand, as the leader does of the rollouts, and
//! repeats what the others publish.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::Stay;
use crate::adapters::cluster::{Bulletin, Roll, Seat};
use crate::adapters::store::StoreError;
use crate::model::names::ConfigName;
use crate::policy::cluster::AgentId;
use crate::policy::rollout::RolloutState;
use crate::policy::target::Status;
use crate::reconcile::{Changes, Keeper, Registry, TargetCell, wake_followers};

/// Before the name of a group, in the subject of a bulletin. No name of a target has a space.
const ROLLOUT_OF: &str = "rollout of ";

#[derive(Default)]
pub struct Publisher {
    /// As last published.
    rollouts: BTreeMap<ConfigName, Arc<RolloutState>>,
    followed: BTreeMap<ConfigName, Followed>,
    hasher: RandomState,
}

struct Followed {
    cell: Arc<TargetCell>,
    changes: Changes,
    /// It is the client's, so no change of the cell tells of it.
    silent_since: Option<DateTime<Utc>>,
    is_due: bool,
    /// A hash of the last bulletin. Most passes leave a status as it was.
    published: Option<u64>,
}

impl Publisher {
    pub fn follow(&mut self, cells: Vec<Arc<TargetCell>>, registry: &Registry) {
        for cell in cells {
            let (name, changes) = (cell.name.clone(), registry.changes_of([&cell.name]));
            self.followed.insert(name, Followed { cell, changes, silent_since: None, is_due: true, published: None });
        }
    }

    /// Says whether there was news. That this agent has let go of a target is its last.
    pub async fn publish(&mut self, seat: &Seat) -> Result<bool, StoreError> {
        let mut due: Vec<_> = self.followed.values_mut().filter_map(|one| one.look().then_some(one)).collect();
        let mut has_published = false;
        for batch in due.chunks_mut(Seat::BULLETINS_AT_ONCE) {
            let (mut bulletins, mut hashes) = (Vec::new(), Vec::new());
            for one in batch.iter_mut() {
                let body = serde_json::to_string(&one.cell.status()).expect("a status has texts for keys");
                let hash = Some(self.hasher.hash_one(&body));
                // Until the database has answered, it may have either.
                if one.published.take() != hash {
                    bulletins.push(Bulletin { subject: one.cell.name.to_string(), body });
                }
                hashes.push(hash);
            }
            if !bulletins.is_empty() {
                seat.publish(&bulletins).await?;
                has_published = true;
            }
            batch.iter_mut().zip(hashes).for_each(|(one, hash)| (one.published, one.is_due) = (hash, false));
        }
        self.followed.retain(|_, one| one.cell.tenure().is_some());
        Ok(has_published)
    }

    /// For the leader. Says whether there was news.
    pub async fn publish_rollouts(&mut self, seat: &Seat, registry: &Registry) -> Result<bool, StoreError> {
        let mut has_published = false;
        for group in registry.rollouts() {
            let is_new = |state: &Arc<_>| self.rollouts.get(&group.name).is_none_or(|told| !Arc::ptr_eq(told, state));
            if let Some(state) = group.state().filter(is_new) {
                let body = serde_json::to_string(&state).expect("a rollout has texts for keys");
                seat.publish(&[Bulletin { subject: format!("{ROLLOUT_OF}{}", group.name), body }]).await?;
                self.rollouts.insert(group.name.clone(), state);
                has_published = true;
            }
        }
        Ok(has_published)
    }
}

impl Followed {
    /// Whether it may have changed since it was last published.
    fn look(&mut self) -> bool {
        let silent_since = self.cell.target().client.silent_since();
        self.is_due |= self.changes.take() | (std::mem::replace(&mut self.silent_since, silent_since) != silent_since);
        self.is_due
    }
}

/// For each other agent, the serial number of the last bulletin that was read.
#[derive(Default)]
pub struct Repeater(BTreeMap<AgentId, i64>);

impl Repeater {
    /// `looks_further`: there may be newer bulletins than the roll knows of, and they are needed now.
    pub async fn catch_up(
        &mut self,
        stay: &Stay,
        roll: &Roll,
        looks_further: bool,
        registry: &Registry,
    ) -> Result<(), StoreError> {
        let gone: BTreeSet<_> =
            self.0.extract_if(.., |agent, _| roll.member(*agent).is_none()).map(|(agent, _)| agent).collect();
        if !gone.is_empty() {
            let is_orphan = |cell: &&Arc<TargetCell>| matches!(cell.keeper(), Keeper::Elsewhere { agent, .. } if gone.contains(&agent));
            registry.cells().iter().filter(is_orphan).for_each(|cell| cell.let_go());
        }
        for member in roll.members.iter().filter(|member| member.id != stay.seat.id) {
            let read = self.0.entry(member.id).or_default();
            let mut may_have_more = looks_further || *read < member.published;
            while may_have_more {
                let bulletins = stay.seat.bulletins(member.id, *read).await?;
                may_have_more = bulletins.len() == Seat::BULLETINS_AT_ONCE;
                for (serial, bulletin) in bulletins {
                    repeat(member.id, &bulletin, stay, registry);
                    *read = serial;
                }
            }
            // The newest may have been replaced by another agent's.
            *read = member.published.max(*read);
        }
        Ok(())
    }
}

/// A standby's configuration may lack the target, and its version may not understand the status.
fn repeat(agent: AgentId, Bulletin { subject, body }: &Bulletin, stay: &Stay, registry: &Registry) {
    if let Some(group) = subject.strip_prefix(ROLLOUT_OF).and_then(|name| registry.rollout(name)) {
        return serde_json::from_str(body).map_or_else(|_| group.forget(), |state| group.publish(state));
    }
    let Some(cell) = subject.parse().ok().and_then(|name| registry.cell(&name)) else { return };
    let before = cell.state();
    let status = serde_json::from_str(body).unwrap_or_else(|_| Status { agent: None, ..cell.status() });
    cell.repeat(agent, status, stay.lease.clone());
    wake_followers(&cell.target(), registry, &before, &cell.state());
}
