//! This agent among the others that share its store.
//!
//! A stay begins with a seat in the database, and ends when the agent stops or its lease lapses. Nothing is carried
//! from one stay to the next: each starts from the store, as after a restart.

mod heartbeat;
mod holdings;
mod mail;
mod replication;
mod steward;

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use mail::Mail;
use parking_lot::Mutex;
use steward::Steward;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::worker::Crew;
use super::{Daemon, SetupError};
use crate::adapters::clock::Moment;
use crate::adapters::cluster::{Lease, Seat};
use crate::adapters::store::{Database, StoreError};
use crate::adapters::tasks;
use crate::config::Essence;
use crate::policy::cluster::{AgentId, ClusterView, Impediment, Introduction};

pub struct Cluster {
    database: Database,
    /// For how long a seat lasts without a renewal.
    pub span: Duration,
    pub mail: Mail,
    /// `None` also while it is this agent.
    pub other_leader: Mutex<Option<AgentId>>,
    view: Mutex<(ClusterView, Option<Lease>)>,
}

/// The task that keeps this agent in the cluster, with one configuration.
pub struct Membership {
    leaving: CancellationToken,
    task: AbortOnDropHandle<()>,
}

/// One stay.
struct Stay {
    cluster: Arc<Cluster>,
    seat: Seat,
    lease: Lease,
}

impl Cluster {
    /// It blocks.
    pub fn new(database: Database, span: Duration) -> Self {
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let agent = format!("{}:{}", host.trim(), std::process::id());
        let impediment = Some(Impediment::Database { error: "the agent is joining".into() });
        let view = Mutex::new((ClusterView { agent, impediment, agents: Vec::new() }, None));
        Self { database, span, mail: Mail::default(), other_leader: Mutex::default(), view }
    }

    pub fn view(&self) -> ClusterView {
        match &*self.view.lock() {
            (view, Some(lease)) if !lease.holds() => cut_off(view, "its lease has lapsed".into()),
            (view, _) => view.clone(),
        }
    }

    /// Between two renewals.
    pub fn beat(&self) -> Duration {
        self.span / 10
    }

    pub fn join(self: &Arc<Self>, crew: Crew, essence: &Essence) -> Membership {
        let version = env!("CARGO_PKG_VERSION");
        let fingerprint = crew.daemon.services.store.key.start().add(version).add(&essence.0).hex();
        let introduction = Introduction { name: self.view().agent, version: version.into(), fingerprint };
        let leaving = crew.daemon.stop.child_token();
        let task = tasks::spawn("cluster", self.clone().attend(introduction, crew, leaving.clone()));
        Membership { leaving, task: AbortOnDropHandle::new(task) }
    }

    async fn attend(self: Arc<Self>, introduction: Introduction, crew: Crew, leaving: CancellationToken) {
        let mut is_return = false;
        while !leaving.is_cancelled() {
            let asked = Moment::now();
            match Seat::take(self.database.clone(), introduction.clone(), self.span).await {
                Ok(seat) => {
                    let stay = Arc::new(Stay { cluster: self.clone(), seat, lease: Lease::limited(asked, self.span) });
                    Steward::new(stay, crew.clone(), is_return).serve(&leaving).await;
                }
                Err(error) => self.note_failure(&error),
            }
            is_return = true;
            leaving.run_until_cancelled(sleep(self.beat())).await;
        }
    }

    fn note_failure(&self, error: &StoreError) {
        let mut view = self.view.lock();
        *view = (noting(&view.0, cut_off(&view.0, error.to_string())), None);
    }

    fn note(&self, now: ClusterView, lease: &Lease) {
        let mut view = self.view.lock();
        *view = (noting(&view.0, now), Some(lease.clone()));
    }
}

/// Logs what is news.
fn noting(before: &ClusterView, now: ClusterView) -> ClusterView {
    match (&now.impediment, now.warning()) {
        (Some(Impediment::Database { error }), _) if now.impediment != before.impediment => {
            tracing::error!(error, "cannot reach the database; this agent writes nothing");
        }
        (Some(Impediment::Clock { .. }), _) if matches!(before.impediment, Some(Impediment::Clock { .. })) => {}
        (_, Some(warning)) if Some(&warning) != before.warning().as_ref() => tracing::warn!("{warning}"),
        _ => {}
    }
    now
}

fn cut_off(view: &ClusterView, error: String) -> ClusterView {
    ClusterView { agent: view.agent.clone(), impediment: Some(Impediment::Database { error }), agents: Vec::new() }
}

impl Membership {
    /// Ends when all that this agent held is free for the others.
    pub async fn leave(self) {
        self.leaving.cancel();
        // A panic is told by `tasks`.
        self.task.await.ok();
    }
}

impl Daemon {
    /// For `run --once`, which answers for every target.
    pub(super) async fn hold_everything(&self) -> Result<(), SetupError> {
        let Some(cluster) = &self.cluster else { return Ok(()) };
        // An agent that was killed stays listed for a span, and its charter holds for another.
        let deadline = Instant::now() + cluster.span * 2;
        let holds_all = || self.services.registry.cells().iter().all(|cell| cell.tenure().is_some());
        while !holds_all() || self.leadership.borrow().is_none() {
            if Instant::now() > deadline || self.stop.is_cancelled() {
                let beside_others = || "Other agents use this store: ask one of them with `noust-agent sync`.".into();
                let why = cluster.view().warning().unwrap_or_else(beside_others);
                return Err(SetupError::Host(format!("--once could not take all servers. {why}")));
            }
            sleep(cluster.beat() / 10).await;
        }
        Ok(())
    }
}
