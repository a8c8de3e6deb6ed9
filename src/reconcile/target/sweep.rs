//! The full read of `check`: one fact at a time between passes, so that it neither spikes nor delays a commit.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::{Reconciler, Setup};
use crate::config::Schedule;
use crate::plan::{Query, Stale};
use crate::reconcile::Session;
use crate::reconcile::observe::learn;

/// Secrets and what is live cost a request for each application, and each secret a record in the audit log.
const COSTLY_EVERY: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

impl Reconciler {
    /// Does nothing while a sweep is under way.
    pub fn begin_sweep(&mut self, setup: &Setup) {
        let Some(session) = self.session.as_ref().filter(|_| self.sweep.is_none()) else { return };
        self.sweeps += 1;
        let with_costly = self.sweeps.is_multiple_of(COSTLY_EVERY);
        let queries = session
            .observation
            .queries()
            .filter(|query| Stale::Configuration.covers(query) || (with_costly && Stale::Costly.covers(query)));
        let left: Vec<_> = queries.rev().cloned().collect();
        let pause = match setup.target.check() {
            Schedule::Every(period) => LONGEST_PAUSE.min(period / 4 / (left.len() as u32).max(1)),
            Schedule::Cron(_) => LONGEST_PAUSE / 10,
        };
        self.sweep = Some(Sweep { left, pause, next_read: Instant::now() });
    }
}

pub struct Sweep {
    /// The next is the last.
    left: Vec<Query>,
    pause: Duration,
    next_read: Instant,
}

/// Ends when a sweep has. It may be dropped at any point, and goes on from there.
pub async fn go_on(under_way: &mut Option<Sweep>, session: &mut Session) {
    let Some(sweep) = under_way else { return std::future::pending().await };
    let api = session.api.clone().in_background(true);
    while let Some(query) = sweep.left.last() {
        sleep_until(sweep.next_read).await;
        let answer = api.read(query).await;
        if learn(&mut session.observation, query.clone(), answer).is_err() {
            // The pass meets the same failure, and reports it.
            session.forget(&[Stale::Configuration]);
            break;
        }
        sweep.left.pop();
        sweep.next_read = Instant::now() + sweep.pause;
    }
    *under_way = None;
}
