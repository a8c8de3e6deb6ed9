//! Starts the pollers and workers, changes them when the configuration does, and stops them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use signal_hook::consts::SIGHUP;
use signal_hook_tokio::Signals;
use tokio::task::JoinSet;
use tokio_cron_scheduler::JobScheduler;

use super::reporting::Reporters;
use super::setup::ResolvedConfig;
use super::watcher::Watcher;
use super::{ConfigSource, Daemon, SetupError, Worker, systemd};
use crate::policy::gates::Reason;
use crate::policy::target::Trigger;
use crate::reconcile::{Reconciler, blocking};

/// Long enough for a call under way to be answered, and well within what systemd allows.
const DRAIN: Duration = Duration::from_secs(20);

const RECONSIDER: Duration = Duration::from_secs(5);

pub struct Supervisor {
    daemon: Arc<Daemon>,
    source: Arc<ConfigSource>,
    scheduler: JobScheduler,
    workers: JoinSet<()>,
    pollers: JoinSet<()>,
    reporters: JoinSet<()>,
}

impl Supervisor {
    pub async fn start(daemon: Arc<Daemon>, source: ConfigSource) -> Result<Self, SetupError> {
        let failed = |error| SetupError::Host(format!("cannot start the scheduler: {error}"));
        let scheduler = JobScheduler::new().await.map_err(failed)?;
        scheduler.start().await.map_err(failed)?;
        let mut supervisor = Self {
            daemon,
            source: Arc::new(source),
            scheduler,
            workers: JoinSet::new(),
            pollers: JoinSet::new(),
            reporters: JoinSet::new(),
        };
        supervisor.install(supervisor.daemon.resolved(), Trigger::Start).await?;
        Ok(supervisor)
    }

    /// Until it is told to stop. A task that panics takes the process with it, rather than leave a target unwatched.
    pub async fn run(mut self) -> Result<(), SetupError> {
        let mut hangups =
            Signals::new([SIGHUP]).map_err(|error| SetupError::Host(format!("cannot listen for signals: {error}")))?;
        let mut watcher = Watcher::new(&self.daemon);
        let mut watchdog = systemd::Watchdog::new();
        let mut reconsider = tokio::time::interval(RECONSIDER);
        reconsider.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        Reporters::new(&self.daemon).spawn(&mut self.reporters);
        systemd::ready();
        let stop = self.daemon.stop.clone();
        loop {
            tokio::select! {
                () = stop.cancelled() => break,
                _ = hangups.next() => self.reload().await,
                () = watcher.configuration_changed() => self.reload().await,
                // What it lacked may be a file that is not watched yet.
                _ = reconsider.tick(), if self.daemon.refused_configuration().is_some() => self.reload().await,
                () = watchdog.feed() => {}
                Some(Err(failure)) = self.workers.join_next() => return Err(SetupError::Host(format!("a target's task ended: {failure}"))),
                Some(Err(failure)) = self.pollers.join_next() => return Err(SetupError::Host(format!("a repository's task ended: {failure}"))),
                Some(Err(failure)) = self.reporters.join_next() => return Err(SetupError::Host(format!("a messenger's task ended: {failure}"))),
            }
        }
        self.drain().await;
        Ok(())
    }

    /// One fetch of each repository, and one pass of each target.
    pub async fn once(self) {
        let pollers: Vec<_> = self.daemon.pollers.lock().values().cloned().collect();
        let workers = self.daemon.workers();
        let is_behind = |worker: &&Arc<Worker>| {
            let status = self.daemon.services.registry.get(&worker.target().identity.name);
            status.is_some_and(|status| status.record.holds.iter().any(|hold| hold.reason == Reason::After))
        };
        let rounds = async {
            join_all(pollers.iter().map(|poller| poller.fetch_now(Trigger::Start))).await;
            join_all(workers.iter().map(|worker| worker.settle())).await;
            // A target may have been planned before the one that it comes after.
            join_all(
                workers
                    .iter()
                    .filter(is_behind)
                    .map(|worker| worker.inbox.ask(|wake| wake.triggers.extend([Trigger::Peer]))),
            )
            .await;
            Reporters::new(&self.daemon).once().await;
        };
        self.daemon.stop.run_until_cancelled(rounds).await;
        self.daemon.stop.cancel();
        self.drain().await;
    }

    async fn drain(mut self) {
        systemd::stopping();
        self.reporters.shutdown().await;
        self.pollers.shutdown().await;
        if tokio::time::timeout(DRAIN, async { while self.workers.join_next().await.is_some() {} }).await.is_err() {
            tracing::warn!("a call to a server is still unanswered; the next start plans anew");
        }
    }

    /// A configuration that is refused changes nothing.
    async fn reload(&mut self) {
        systemd::reloading();
        let (daemon, source) = (self.daemon.clone(), self.source.clone());
        let result = match blocking(move || prepare_anew(&daemon, &source)).await {
            Ok(resolved) => self.install(Arc::new(resolved), Trigger::Reload).await,
            Err(error) => Err(error),
        };
        self.daemon.services.metrics.reloaded(result.is_ok());
        let refusal = result.err().map(|error| error.to_string());
        match &refusal {
            None => {
                self.reporters.shutdown().await;
                Reporters::new(&self.daemon).spawn(&mut self.reporters);
                tracing::info!("configuration reloaded");
            }
            Some(error) if refusal != self.daemon.refused_configuration() => {
                tracing::error!(error, "configuration refused; the former one stays in force")
            }
            Some(_) => {}
        }
        *self.daemon.refusal.lock() = refusal;
        systemd::ready();
    }

    async fn install(&mut self, resolved: Arc<ResolvedConfig>, trigger: Trigger) -> Result<(), SetupError> {
        let (daemon, services) = (&self.daemon, &self.daemon.services);
        let mut memories = Vec::new();
        for (name, target) in resolved.targets.iter().filter(|(name, _)| !daemon.workers.lock().contains_key(*name)) {
            memories.push((name, target, services.store.load(name)?));
        }
        // A fetch that is cut short is made again below, by the new settings.
        self.pollers.shutdown().await;
        *daemon.resolved.lock() = resolved.clone();
        daemon.files_may_have_changed.notify_one();
        services.metrics.configure(&resolved.config);

        daemon.workers.lock().retain(|name, worker| {
            let target = resolved.targets.get(name);
            match target {
                Some(target) => {
                    worker.reconfigure(target.clone());
                    services.registry.edit(name, |status| status.identity = target.identity.clone());
                }
                None => {
                    worker.stop.cancel();
                    services.registry.remove(name);
                }
            }
            target.is_some()
        });
        for (name, target, memory) in memories {
            let worker = Arc::new(Worker::new(target.clone(), daemon.stop.child_token()));
            let reconciler = Reconciler::new(target, memory, services.clone(), worker.stop.clone());
            daemon.workers.lock().insert(name.clone(), worker.clone());
            self.workers.spawn(worker.run(reconciler, daemon.clone(), self.scheduler.clone()));
        }
        let mut pollers = daemon.pollers.lock();
        pollers.retain(|name, _| resolved.repositories.contains_key(name));
        for (name, repository) in &resolved.repositories {
            let poller = pollers.entry(name.clone()).or_default().clone();
            poller.ask(trigger);
            self.pollers.spawn(poller.run(name.clone(), repository.clone(), daemon.clone(), self.scheduler.clone()));
        }
        Ok(())
    }
}

fn prepare_anew(daemon: &Daemon, source: &ConfigSource) -> Result<ResolvedConfig, SetupError> {
    let (config, earlier) = (source.read()?, daemon.resolved());
    if (config.listen(), config.hooks_listen.map(|address| address.0)) != daemon.listen()
        || source.state_dir(&config)? != daemon.state_dir
    {
        return Err(SetupError::Host("`listen`, `hooks_listen` and `state_dir` change only with a restart".into()));
    }
    ResolvedConfig::new(source, config, &daemon.services, Some(&earlier), true)
}
