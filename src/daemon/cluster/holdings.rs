//! The servers that this agent holds, with the workers of their targets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::Stay;
use crate::adapters::store::StoreError;
use crate::adapters::tasks::TaskGroup;
use crate::daemon::supervisor::DRAIN;
use crate::daemon::worker::{self, Crew};
use crate::model::names::ServerId;
use crate::policy::cluster::{AgentId, share_of};
use crate::policy::target::{SyncState, Trigger};
use crate::reconcile::{TargetCell, Tenure};

type Cells = Vec<Arc<TargetCell>>;

pub struct Holdings {
    stay: Arc<Stay>,
    crew: Crew,
    /// All of the configuration, each with its targets.
    servers: BTreeMap<ServerId, Cells>,
    /// Those that `share` was worked out for.
    workers: Vec<AgentId>,
    share: BTreeSet<ServerId>,
    /// The database may have these down as ours, whether or not its answer came.
    claimed: BTreeSet<ServerId>,
    held: BTreeMap<ServerId, Holding>,
}

struct Holding {
    tenure: Tenure,
    cells: Cells,
    workers: TaskGroup,
    /// While it winds down: when the workers are no longer waited for.
    deadline: Option<Instant>,
}

impl Holdings {
    pub fn new(stay: Arc<Stay>, crew: Crew) -> Self {
        let mut servers = BTreeMap::<_, Cells>::new();
        for cell in crew.daemon.services.registry.cells() {
            servers.entry(cell.target().server.id.clone()).or_default().push(cell);
        }
        let (workers, share, claimed, held) = Default::default();
        Self { stay, crew, servers, workers, share, claimed, held }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// Takes what is free of its share, and gives the targets of that. What is another's share is handed over once it
    /// is at rest.
    pub async fn keep_share(&mut self, workers: Vec<AgentId>) -> Result<Cells, StoreError> {
        if workers != self.workers {
            self.share = share_of(self.stay.seat.id, &workers, &self.servers.keys().cloned().collect());
            self.workers = workers;
        }
        let surplus =
            self.held.iter_mut().filter(|(server, holding)| !self.share.contains(server) && holding.is_at_rest());
        surplus.for_each(|(_, holding)| holding.wind_down());

        let missing: BTreeSet<_> =
            self.share.iter().filter(|server| !self.held.contains_key(server)).cloned().collect();
        if missing.is_empty() {
            return Ok(Vec::new());
        }
        self.claimed.extend(missing.iter().cloned());
        let won = self.stay.seat.claim(&missing).await?;
        self.take(won).await
    }

    pub fn wind_down_all(&mut self) {
        self.share.clear();
        self.held.values_mut().for_each(Holding::wind_down);
    }

    /// Lets go of those that have wound down.
    pub fn reap(&mut self) {
        for (_, holding) in self.held.extract_if(.., |_, holding| holding.has_wound_down()) {
            holding.tenure.lease.end();
            holding.cells.iter().for_each(|cell| cell.let_go());
        }
    }

    /// Frees for the others what it neither holds nor wants, once all that it had to store of them is stored.
    pub async fn release(&mut self) -> Result<(), StoreError> {
        let is_spare = |server: &ServerId| !self.share.contains(server) && !self.held.contains_key(server);
        let spare: BTreeSet<_> = self.claimed.extract_if(.., is_spare).collect();
        if spare.is_empty() {
            return Ok(());
        }
        let release = async {
            self.crew.daemon.services.store.flush().await?;
            self.stay.seat.release(&spare).await
        };
        // It might still be carried out, after this agent has claimed the same servers again.
        release.await.inspect_err(|_| self.stay.lease.end())
    }

    /// All or none, and with no pause between two targets, which may be neighbours.
    async fn take(&mut self, servers: BTreeSet<ServerId>) -> Result<Cells, StoreError> {
        let store = &self.crew.daemon.services.store;
        let mut loaded = Vec::new();
        for (server, cells) in self.servers.iter().filter(|(server, _)| servers.contains(server)) {
            let mut stored = Vec::new();
            for cell in cells {
                let client = cell.target().client.clone();
                client.set_token_refused(store.is_refused(&client.endpoint).await?);
                stored.push(store.target(cell.name.clone()).await?);
            }
            loaded.push((server, cells, stored));
        }

        let mut taken = Vec::new();
        for (server, cells, stored) in loaded {
            let tenure = Tenure {
                lease: self.stay.lease.part(),
                agent: Some(self.stay.seat.introduction.name.clone()),
                winding_down: self.crew.daemon.stop.child_token(),
            };
            let mut workers = TaskGroup::new("target");
            for (cell, stored) in cells.iter().zip(stored) {
                workers.spawn(worker::start(cell.clone(), stored, tenure.clone(), self.crew.clone()));
                cell.target().fetches.ask(Trigger::Start);
            }
            self.held.insert(server.clone(), Holding { tenure, cells: cells.clone(), workers, deadline: None });
            taken.extend(cells.iter().cloned());
        }
        if !servers.is_empty() {
            tracing::info!(servers = servers.len(), "taken over");
        }
        Ok(taken)
    }
}

impl Holding {
    /// Moving it would interrupt no apply, verification or command.
    fn is_at_rest(&self) -> bool {
        self.cells.iter().all(|cell| {
            cell.status().sync_state().0 != SyncState::Applying
                && cell.offered_approval().is_none()
                && cell.target().server.try_lock().is_some()
        })
    }

    fn wind_down(&mut self) {
        self.tenure.winding_down.cancel();
        self.deadline.get_or_insert_with(|| Instant::now() + DRAIN);
    }

    fn has_wound_down(&mut self) -> bool {
        self.deadline.is_some_and(|deadline| self.workers.is_done() || Instant::now() >= deadline)
    }
}
