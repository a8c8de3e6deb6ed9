use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};
use uuid::Uuid;

use crate::config::Schedule;

/// Ticks by a schedule. Ticks that nobody waited for merge into one.
pub struct Ticker {
    pub schedule: Schedule,
    beat: Beat,
}

enum Beat {
    Every(Interval),
    Cron(Arc<Notify>, JobScheduler, Uuid),
}

impl Ticker {
    pub async fn new(schedule: Schedule, scheduler: &JobScheduler) -> Self {
        let beat = match &schedule {
            Schedule::Every(period) => every(*period),
            Schedule::Cron(expression) => by_cron(expression, scheduler).await.unwrap_or_else(|error| {
                tracing::error!(%error, expression, "cannot schedule by this expression; going by the minute instead");
                every(Duration::from_secs(60))
            }),
        };
        Self { schedule, beat }
    }

    pub async fn tick(&mut self) {
        match &mut self.beat {
            Beat::Every(interval) => drop(interval.tick().await),
            Beat::Cron(bell, ..) => bell.notified().await,
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        if let Beat::Cron(_, scheduler, job) = &self.beat {
            let (scheduler, job) = (scheduler.clone(), *job);
            tokio::spawn(async move { scheduler.remove(&job).await });
        }
    }
}

fn every(period: Duration) -> Beat {
    let mut interval = interval_at(Instant::now() + period, period);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    Beat::Every(interval)
}

async fn by_cron(expression: &str, scheduler: &JobScheduler) -> Result<Beat, JobSchedulerError> {
    let bell = Arc::new(Notify::new());
    let ring = bell.clone();
    let job = scheduler.add(Job::new(expression, move |_, _| ring.notify_one())?).await?;
    Ok(Beat::Cron(bell, scheduler.clone(), job))
}

/// Never ends for `None`.
pub async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
