//! Schedules. A period goes by a clock that is never set, and a cron expression is scheduled anew when the other is.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use crate::adapters::tasks;
use crate::config::Schedule;

#[derive(Clone)]
pub struct Scheduler {
    jobs: JobScheduler,
    clock_steps: watch::Sender<()>,
}

/// Ticks that nobody waited for merge into one.
pub struct Ticker {
    pub schedule: Schedule,
    beat: Beat,
}

enum Beat {
    Every(Interval),
    Cron { bell: Arc<Notify>, _job: AbortOnDropHandle<()> },
}

/// Takes its job off the scheduler.
struct Scheduled(JobScheduler, Uuid);

impl Scheduler {
    pub async fn start() -> Result<Self, JobSchedulerError> {
        let jobs = JobScheduler::new().await?;
        jobs.start().await?;
        Ok(Self { jobs, clock_steps: watch::Sender::new(()) })
    }

    pub fn clock_stepped(&self) {
        self.clock_steps.send_replace(());
    }

    pub async fn ticker(&self, schedule: Schedule) -> Ticker {
        let beat = match &schedule {
            Schedule::Every(period) => every(*period),
            Schedule::Cron(expression) => self.by_cron(expression).await.unwrap_or_else(|error| {
                tracing::error!(%error, expression, "cannot schedule by this expression; going by the minute instead");
                every(Duration::from_secs(60))
            }),
        };
        Ticker { schedule, beat }
    }

    async fn by_cron(&self, expression: &str) -> Result<Beat, JobSchedulerError> {
        let (bell, mut steps) = (Arc::new(Notify::new()), self.clock_steps.subscribe());
        let mut _scheduled = self.schedule(expression, bell.clone()).await?;
        let (scheduler, expression, ring) = (self.clone(), expression.to_owned(), bell.clone());
        let keep_scheduled = async move {
            while steps.changed().await.is_ok() {
                match scheduler.schedule(&expression, ring.clone()).await {
                    Ok(anew) => _scheduled = anew,
                    Err(error) => tracing::error!(%error, expression, "cannot schedule by the new time"),
                }
            }
        };
        Ok(Beat::Cron { bell, _job: AbortOnDropHandle::new(tasks::spawn("schedule", keep_scheduled)) })
    }

    async fn schedule(&self, expression: &str, bell: Arc<Notify>) -> Result<Scheduled, JobSchedulerError> {
        let job = self.jobs.add(Job::new(expression, move |_, _| bell.notify_one())?).await?;
        Ok(Scheduled(self.jobs.clone(), job))
    }
}

impl Ticker {
    pub async fn tick(&mut self) {
        match &mut self.beat {
            Beat::Every(interval) => drop(interval.tick().await),
            Beat::Cron { bell, .. } => bell.notified().await,
        }
    }
}

impl Drop for Scheduled {
    fn drop(&mut self) {
        let (jobs, job) = (self.0.clone(), self.1);
        tasks::spawn("schedule", async move { jobs.remove(&job).await });
    }
}

fn every(period: Duration) -> Beat {
    let mut interval = interval_at(Instant::now() + period, period);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    Beat::Every(interval)
}

/// Never ends for `None`.
pub async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
