//! The long-running process: a poller for each repository, a worker for each target, and their supervisor.

mod commands;
mod inbox;
mod outreach;
mod poller;
mod renewal;
mod setup;
mod signals;
mod source;
mod supervisor;
mod systemd;
mod ticker;
mod watcher;
mod worker;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::config::StatusPage;
use crate::lock::Lock;
use crate::metrics::Metrics;
use crate::names::ConfigName;
use crate::noust::Feeds;
use crate::reconcile::{Board, Services};
use crate::secret::Secret;
use crate::status::Trigger;
use crate::store::{StateDir, Store};

pub use commands::{Refusal, SyncRequest};
pub use setup::{Prepared, SetupError};
pub use signals::stop_on_signal;
pub use source::ConfigSource;
pub use supervisor::Supervisor;

use poller::Poller;
use worker::Worker;

/// What the ways in hold on to.
pub struct Daemon {
    pub services: Arc<Services>,
    pub state_dir: StateDir,
    pub stop: CancellationToken,
    prepared: Mutex<Arc<Prepared>>,
    refusal: Mutex<Option<String>>,
    /// Also rung when there are other files to watch.
    files_may_have_changed: Arc<tokio::sync::Notify>,
    workers: Mutex<BTreeMap<ConfigName, Arc<Worker>>>,
    pollers: Mutex<BTreeMap<ConfigName, Arc<Poller>>>,
}

impl Daemon {
    /// Everything that can fail at start. Nothing runs until a [`Supervisor`] starts it.
    pub fn new(source: &ConfigSource, once: bool) -> Result<Arc<Self>, SetupError> {
        let config = source.read()?;
        let state_dir = source.state_dir(&config)?;
        let metrics = Metrics::new().map_err(|error| SetupError::Host(error.to_string()))?;
        let services = Arc::new(Services {
            store: Store::open(&state_dir)?,
            board: Board::default(),
            metrics,
            feeds: Feeds::default(),
        });
        let prepared = Mutex::new(Arc::new(Prepared::new(source, config, &services, None, !once)?));
        Ok(Arc::new(Self {
            services,
            state_dir,
            stop: CancellationToken::new(),
            prepared,
            refusal: Mutex::default(),
            files_may_have_changed: Arc::default(),
            workers: Mutex::default(),
            pollers: Mutex::default(),
        }))
    }

    pub fn listen(&self) -> (std::net::SocketAddr, Option<std::net::SocketAddr>) {
        let config = &self.prepared().config;
        (config.listen(), config.hooks_listen.map(|address| address.0))
    }

    /// `None` for an unknown repository; `Some(None)` for one that takes no webhooks.
    pub fn webhook_secret(&self, repository: &str) -> Option<Option<Secret>> {
        self.prepared().repositories.get(repository).map(|repository| repository.webhook_secret.clone())
    }

    /// Who may see the status page, and the token that they present.
    pub fn viewers(&self) -> (StatusPage, Option<Secret>) {
        let prepared = self.prepared();
        (prepared.config.status_page.clone().unwrap_or_default(), prepared.viewer_token.clone())
    }

    /// Why the configuration on disk is not the one in force.
    pub fn refused_configuration(&self) -> Option<String> {
        self.refusal.held().clone()
    }

    /// A hint that the repository may have moved.
    pub fn webhook(&self, repository: &str) {
        if let Some(poller) = self.pollers.held().get(repository) {
            poller.ask(Trigger::Webhook);
        }
    }

    fn prepared(&self) -> Arc<Prepared> {
        self.prepared.held().clone()
    }

    fn workers(&self) -> Vec<Arc<Worker>> {
        self.workers.held().values().cloned().collect()
    }
}
