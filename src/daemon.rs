//! The long-running process: a poller for each repository, a worker for each target, and their supervisor.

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

pub use commands::{Arrival, PullRequest, Refusal, SyncRequest, Writeback, WritebackRequest};
use parking_lot::Mutex;

pub use setup::{ResolvedConfig, SetupError};
pub use signals::stop_on_signal;
pub use source::ConfigSource;
pub use supervisor::Supervisor;
use tokio_util::sync::CancellationToken;

use crate::adapters::metrics::Metrics;

use crate::adapters::store::{StateDir, Store};
use crate::config::StatusPage;
use crate::model::secret::Secret;
use crate::policy::target::Trigger;
use crate::reconcile::Services;

/// What the ways in hold on to.
pub struct Daemon {
    pub services: Arc<Services>,
    pub state_dir: StateDir,
    pub stop: CancellationToken,
    resolved: Mutex<Arc<ResolvedConfig>>,
    refusal: Mutex<Option<String>>,
    /// Also rung when there are other files to watch.
    files_may_have_changed: Arc<tokio::sync::Notify>,
}

impl Daemon {
    /// Everything that can fail at start. Nothing runs until a [`Supervisor`] starts it. It blocks.
    pub fn new(source: &ConfigSource, once: bool) -> Result<Arc<Self>, SetupError> {
        let config = source.read()?;
        let state_dir = source.state_dir(&config)?;
        let metrics = Metrics::new().map_err(|error| SetupError::Host(error.to_string()))?;
        let services = Arc::new(Services::new(Store::open(&state_dir)?, metrics));
        let resolved = Mutex::new(Arc::new(ResolvedConfig::new(source, config, &services, None, !once)?));
        Ok(Arc::new(Self {
            services,
            state_dir,
            stop: CancellationToken::new(),
            resolved,
            refusal: Mutex::default(),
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

    /// Who may see the status page, and the token that they present.
    pub fn viewers(&self) -> (StatusPage, Option<Secret>) {
        let resolved = self.resolved();
        (resolved.config.status_page.clone().unwrap_or_default(), resolved.viewer_token.clone())
    }

    /// Why the configuration on disk is not the one in force.
    pub fn refused_configuration(&self) -> Option<String> {
        self.refusal.lock().clone()
    }

    /// A hint that the repository may have moved.
    pub fn webhook(&self, repository: &str) {
        if let Some(repository) = self.resolved().repositories.get(repository) {
            repository.fetches.ask(Trigger::Webhook);
        }
    }

    fn resolved(&self) -> Arc<ResolvedConfig> {
        self.resolved.lock().clone()
    }
}
