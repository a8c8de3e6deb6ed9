//! The long-running process: a poller for each repository, a worker for each target, and their supervisor.

mod cluster;
mod commands;
mod poller;
mod proposing;
mod renewal;
mod reporting;
mod rollouts;
mod setup;
mod signals;
mod source;
mod supervisor;
mod systemd;
mod ticker;
mod watcher;
mod worker;

use std::sync::Arc;

use cluster::Cluster;
pub use commands::{
    Arrival, Command, Effect, FieldValues, Order, PullRequest, Refusal, Shown, SyncRequest, Values, Writeback,
    WritebackRequest,
};
use parking_lot::Mutex;

pub use setup::{Admission, Operator, ResolvedConfig, SetupError, shared_store};
pub use signals::stop_on_signal;
pub use source::ConfigSource;
pub use supervisor::Supervisor;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::adapters::cluster::Lease;
use crate::adapters::metrics::Metrics;

use crate::adapters::store::{StateDir, Store, StoreError};
use crate::model::names::ConfigName;
use crate::model::secret::Secret;
use crate::policy::cluster::ClusterView;
use crate::policy::target::Trigger;
use crate::reconcile::Services;

/// What the ways in hold on to.
pub struct Daemon {
    pub services: Arc<Services>,
    pub state_dir: StateDir,
    pub stop: CancellationToken,
    /// That of the passes, where commands run too.
    pub runtime: Handle,
    /// `None` where the store is this agent's alone.
    cluster: Option<Arc<Cluster>>,
    /// While this agent does what only one may: all along, where it is alone.
    leadership: watch::Sender<Option<Lease>>,
    resolved: Mutex<Arc<ResolvedConfig>>,
    refusal: Mutex<Option<String>>,
    /// Why it stops, if nobody told it to.
    failure: Mutex<Option<StoreError>>,
    /// Also rung when there are other files to watch.
    files_may_have_changed: Arc<tokio::sync::Notify>,
}

impl Daemon {
    /// Everything that can fail at start. Nothing runs until a [`Supervisor`] starts it. It blocks.
    pub fn new(source: &ConfigSource, once: bool) -> Result<Arc<Self>, SetupError> {
        let (config, essence) = source.read_with_essence()?;
        let state_dir = source.state_dir(&config)?;
        let metrics = Metrics::new().map_err(|error| SetupError::Host(error.to_string()))?;
        let store = match shared_store(source, &config)? {
            Some(shared) => Store::open_shared(&state_dir, &shared)?,
            None => Store::open(&state_dir)?,
        };
        let shared = store.database().zip(config.store.as_ref());
        let cluster = shared.map(|(database, settings)| Arc::new(Cluster::new(database.clone(), settings.lease())));
        store.act_as(None);
        let services = Arc::new(Services::new(store, metrics));
        let resolved = Mutex::new(Arc::new(ResolvedConfig::new(source, (config, essence), &services, None, !once)?));
        Ok(Arc::new(Self {
            services,
            state_dir,
            stop: CancellationToken::new(),
            runtime: Handle::current(),
            leadership: watch::Sender::new(cluster.is_none().then(Lease::unlimited)),
            cluster,
            resolved,
            refusal: Mutex::default(),
            failure: Mutex::default(),
            files_may_have_changed: Arc::default(),
        }))
    }

    pub fn listen(&self) -> (std::net::SocketAddr, Option<std::net::SocketAddr>) {
        let config = &self.resolved().config;
        (config.listen(), config.hooks_listen.map(|address| address.0))
    }

    /// `None` for an unknown repository; `Some(None)` for one that takes no webhooks.
    pub fn webhook_secret(&self, repository: &str) -> Option<Option<Secret>> {
        self.resolved().repositories.get(repository).map(|repository| repository.webhook_secret.clone())
    }

    pub fn admission(&self) -> Arc<Admission> {
        self.resolved().admission.clone()
    }

    /// The targets and groups, as the configuration names them.
    pub fn declared(&self) -> Vec<ConfigName> {
        self.resolved().config.targets.keys().cloned().collect()
    }

    /// Why the configuration on disk is not the one in force.
    pub fn refused_configuration(&self) -> Option<String> {
        self.refusal.lock().clone()
    }

    /// A hint that the repository may have moved.
    pub fn webhook(&self, repository: &str) {
        self.fetch_for_webhook(repository);
        self.cluster.iter().for_each(|cluster| cluster.mail.pass_on_webhook(repository));
    }

    pub fn cluster_view(&self) -> Option<ClusterView> {
        self.cluster.as_ref().map(|cluster| cluster.view())
    }

    fn fetch_for_webhook(&self, repository: &str) {
        if let Some(repository) = self.resolved().repositories.get(repository) {
            repository.fetches.ask(Trigger::Webhook);
        }
    }

    fn fail(&self, error: StoreError) {
        *self.failure.lock() = Some(error);
        self.stop.cancel();
    }

    fn resolved(&self) -> Arc<ResolvedConfig> {
        self.resolved.lock().clone()
    }
}
