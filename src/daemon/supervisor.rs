//! Starts the pollers and workers, changes them when the configuration does, and stops them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::{OptionFuture, join_all};
use signal_hook::consts::SIGHUP;
use signal_hook_tokio::Signals;
use tokio::time::{Interval, MissedTickBehavior};

use super::cluster::Membership;
use super::reporting::Reporters;
use super::setup::ResolvedConfig;
use super::ticker::Scheduler;
use super::watcher::Watcher;
use super::worker::Crew;
use super::{ConfigSource, Daemon, SetupError, poller, systemd, worker};
use crate::adapters::clock::StepDetector;
use crate::adapters::cluster::Lease;
use crate::adapters::store::{StoreError, StoredTarget};
use crate::adapters::tasks::{self, TaskGroup, blocking};
use crate::model::names::ConfigName;
use crate::policy::gates::Reason;
use crate::policy::rollout::GroupView;
use crate::policy::target::{Status, TargetView, Trigger};
use crate::reconcile::{ResolvedTarget, TargetCell, Tenure};

/// Long enough for a call under way to be answered, and well within what systemd allows.
pub(super) const DRAIN: Duration = Duration::from_secs(20);

const RECONSIDER: Duration = Duration::from_secs(5);

const LOOK_AT_THE_CLOCK: Duration = Duration::from_secs(2);

pub struct Supervisor {
    daemon: Arc<Daemon>,
    source: Arc<ConfigSource>,
    scheduler: Scheduler,
    /// Where the store is this agent's alone. Otherwise they come and go with the servers of its `membership`.
    workers: TaskGroup,
    membership: Option<Membership>,
    pollers: TaskGroup,
    reporters: TaskGroup,
}

impl Supervisor {
    pub async fn start(daemon: Arc<Daemon>, source: Arc<ConfigSource>) -> Result<Self, SetupError> {
        let scheduler = Scheduler::start()
            .await
            .map_err(|error| SetupError::Host(format!("cannot start the scheduler: {error}")))?;
        let [workers, pollers, reporters] = ["target", "repository", "reporter"].map(TaskGroup::new);
        let mut supervisor = Self { daemon, source, scheduler, workers, membership: None, pollers, reporters };
        supervisor.install(supervisor.daemon.resolved(), Trigger::Start).await?;
        Ok(supervisor)
    }

    /// Until it is told to stop.
    pub async fn run(mut self) -> Result<(), SetupError> {
        let mut hangups =
            Signals::new([SIGHUP]).map_err(|error| SetupError::Host(format!("cannot listen for signals: {error}")))?;
        let (mut watcher, mut watchdog, mut clock) =
            (Watcher::new(&self.daemon), systemd::Watchdog::new(), StepDetector::default());
        let [mut reconsider, mut look_at_the_clock] = [RECONSIDER, LOOK_AT_THE_CLOCK].map(every);
        let mut leadership = self.daemon.leadership.subscribe();
        self.restart_reporters().await;
        systemd::ready();
        let stop = self.daemon.stop.clone();
        loop {
            tokio::select! {
                () = stop.cancelled() => break,
                fatal = any_panic() => return Err(fatal),
                _ = hangups.next() => self.reload().await,
                () = watcher.configuration_changed() => self.reload().await,
                // What it lacked may be a file that is not watched yet.
                _ = reconsider.tick(), if self.daemon.refused_configuration().is_some() => self.reload().await,
                _ = leadership.changed() => self.restart_reporters().await,
                _ = look_at_the_clock.tick() => self.follow(&mut clock),
                () = watchdog.feed() => {}
            }
        }
        let failure = self.daemon.failure.lock().take();
        self.drain().await;
        failure.map_or(Ok(()), |error| Err(error.into()))
    }

    /// One fetch of each repository, and one pass of each target, with those that its verifications call for.
    /// Gives how they stand then.
    pub async fn once(self, retries: bool) -> Result<(Vec<TargetView>, Vec<GroupView>), SetupError> {
        let get_ready = async {
            self.daemon.hold_everything().await?;
            if retries {
                self.daemon.retry_everything().await?;
            }
            Ok(())
        };
        if let Err(error) = get_ready.await {
            self.daemon.stop.cancel();
            self.drain().await;
            return Err(error);
        }
        let (resolved, cells) = (self.daemon.resolved(), self.daemon.services.registry.cells());
        let settle = || join_all(cells.iter().map(|cell| cell.come_to_rest()));
        let behind = || {
            cells
                .iter()
                .filter(|cell| {
                    [Reason::After, Reason::Conflict, Reason::AnotherTarget]
                        .into_iter()
                        .any(|reason| cell.state().waits_for(reason))
                })
                .count()
        };
        let rounds = async {
            join_all(resolved.repositories.values().map(|repository| repository.fetches.fetch_now(Trigger::Start)))
                .await;
            settle().await;
            // A target wakes those that wait for it, one link of the chain in each round.
            for _ in 0..behind() {
                settle().await;
            }
            Reporters::new(&self.daemon).once().await;
        };
        tokio::select! {
            _ = self.daemon.stop.run_until_cancelled(rounds) => self.daemon.stop.cancel(),
            fatal = any_panic() => return Err(fatal),
        }
        let registry = &self.daemon.services.registry;
        let views = (registry.statuses().iter().map(Status::view).collect(), registry.group_views());
        self.drain().await;
        Ok(views)
    }

    async fn restart_reporters(&mut self) {
        self.reporters.abort().await;
        Reporters::new(&self.daemon).spawn(self.daemon.leadership.borrow().clone(), &mut self.reporters);
    }

    /// Timers that stand for a time on the wall, such as a window's, are set anew by a pass.
    fn follow(&self, clock: &mut StepDetector) {
        if let Some(step) = clock.step() {
            tracing::warn!(seconds = step.num_seconds(), "the clock has been set");
            self.scheduler.clock_stepped();
            self.daemon.services.registry.cells().iter().for_each(|cell| cell.wake(Trigger::Timer, []));
        }
    }

    async fn drain(mut self) {
        systemd::stopping();
        self.reporters.abort().await;
        self.pollers.abort().await;
        let finish = async {
            OptionFuture::from(self.membership.take().map(Membership::leave)).await;
            self.workers.join().await;
            self.daemon.services.store.flush().await
        };
        if tokio::time::timeout(DRAIN, finish).await.is_err() {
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
                self.restart_reporters().await;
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
        let (daemon, services) = (self.daemon.clone(), self.daemon.services.clone());
        let (staying, departing): (Vec<_>, Vec<_>) =
            services.registry.cells().into_iter().partition(|cell| resolved.targets.contains_key(&cell.name));
        let names: BTreeSet<_> = staying.iter().map(|cell| cell.name.clone()).collect();
        let arriving: Vec<_> =
            resolved.targets.values().filter(|target| !names.contains(&target.identity.name)).collect();
        let stored = match &daemon.cluster {
            None => self.enrol(names, &arriving, &departing, trigger).await?,
            // It is no longer as the others are, so it comes back as a newcomer.
            Some(_) => {
                let former = self.membership.take_if(|_| resolved.essence != daemon.resolved().essence);
                OptionFuture::from(former.map(Membership::leave)).await;
                Vec::new()
            }
        };

        // A fetch that is cut short is made again below, by the new settings.
        self.pollers.abort().await;
        *daemon.resolved.lock() = resolved.clone();
        daemon.files_may_have_changed.notify_one();
        services.metrics.configure(&resolved.config);
        for cell in departing {
            cell.stop.cancel();
            services.registry.remove(&cell.name);
        }
        services.registry.set_groups(resolved.groups.values());
        staying.iter().for_each(|cell| cell.reconfigure(resolved.targets[&cell.name].clone()));
        let (crew, mut stored) =
            (Crew { daemon: daemon.clone(), scheduler: self.scheduler.clone() }, stored.into_iter());
        for target in arriving {
            let cell = Arc::new(TargetCell::new(target.clone(), daemon.stop.child_token()));
            if let Some(stored) = stored.next() {
                let tenure = Tenure { lease: Lease::unlimited(), agent: None, winding_down: cell.stop.clone() };
                self.workers.spawn(worker::start(cell.clone(), stored, tenure, crew.clone()));
            }
            services.registry.insert(cell);
        }
        if let Some(cluster) = &daemon.cluster {
            self.membership.get_or_insert_with(|| cluster.join(crew, &resolved.essence));
        }
        for (name, repository) in &resolved.repositories {
            repository.fetches.ask(trigger);
            self.pollers.spawn(poller::run(name.clone(), repository.clone(), daemon.clone(), self.scheduler.clone()));
        }
        Ok(())
    }

    /// Gives what each of the arriving targets starts from.
    async fn enrol(
        &self,
        staying: BTreeSet<ConfigName>,
        arriving: &[&Arc<ResolvedTarget>],
        departing: &[Arc<TargetCell>],
        trigger: Trigger,
    ) -> Result<Vec<StoredTarget>, StoreError> {
        // First, so that a target under a new name inherits all that it has written.
        departing.iter().for_each(|cell| cell.set_retired(true));
        let heirs = arriving.iter().map(|target| target.as_heir()).collect();
        self.daemon.services.store.enrol(staying, heirs).await.inspect_err(|_| {
            for cell in departing {
                cell.set_retired(false);
                cell.wake(trigger, []);
            }
        })
    }
}

/// It takes the process with it, rather than leave a target unwatched.
async fn any_panic() -> SetupError {
    SetupError::Host(format!(
        "the task \"{}\" has panicked, which is a bug: the agent stops, to be started again",
        tasks::panicked().await
    ))
}

fn every(period: Duration) -> Interval {
    let mut interval = tokio::time::interval(period);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    interval
}

fn prepare_anew(daemon: &Daemon, source: &ConfigSource) -> Result<ResolvedConfig, SetupError> {
    let ((config, essence), earlier) = (source.read_with_essence()?, daemon.resolved());
    if (config.listen(), config.hooks_listen.map(|address| address.0)) != daemon.listen()
        || source.state_dir(&config)? != daemon.state_dir
    {
        return Err(SetupError::Host("`listen`, `hooks_listen` and `state_dir` change only with a restart".into()));
    }
    let needs_a_restart = || SetupError::Host("`store` and its secrets change only with a restart".into());
    if config.store != earlier.config.store {
        return Err(needs_a_restart());
    }
    let resolved = ResolvedConfig::new(source, (config, essence), &daemon.services, Some(&earlier), true)?;
    (resolved.store_secrets == earlier.store_secrets).then_some(resolved).ok_or_else(needs_a_restart)
}
