//! The full read of `check`: one fact at a time between passes, so that it neither spikes nor delays a commit.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::adapters::noust::ApiError;
use crate::adapters::tasks;
use crate::config::Schedule;
use crate::plan::{Fact, Invalidation, Query};
use crate::reconcile::Session;
use crate::reconcile::observe::learn;

/// Secrets and what is live cost a request for each application, and each secret a record in the audit log.
const COSTLY_EVERY: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// What a sweep has read is packed after each list, and after so many facts about single applications.
const REST_EVERY: usize = 32;

pub struct Sweep {
    /// The next is the last.
    left: Vec<Query>,
    pause: Duration,
    /// A task of its own, so that frequent passes cannot keep a slow read from ever ending.
    under_way: Option<Read>,
}

struct Read {
    query: Query,
    /// Of the fact that it is to replace.
    generation: Option<u64>,
    answer: AbortOnDropHandle<Result<Fact, ApiError>>,
}

impl Sweep {
    /// `number` counts the target's sweeps.
    pub fn new(session: &Session, check: &Schedule, number: u32) -> Self {
        let with_costly = number.is_multiple_of(COSTLY_EVERY);
        let queries = session.observation.queries().filter(|query| {
            Invalidation::Configuration.covers(query) || (with_costly && Invalidation::Costly.covers(query))
        });
        let left: Vec<_> = queries.rev().cloned().collect();
        let pause = match check {
            Schedule::Every(period) => LONGEST_PAUSE.min(*period / 4 / (left.len() as u32).max(1)),
            Schedule::Cron(_) => LONGEST_PAUSE / 10,
        };
        Self { left, pause, under_way: None }
    }
}

/// Ends when a sweep has. It may be dropped at any point, and goes on from there.
pub async fn go_on(current: &mut Option<Sweep>, session: &mut Session) {
    let Some(sweep) = current else { return std::future::pending().await };
    loop {
        if let Some(read) = &mut sweep.under_way {
            let answer = (&mut read.answer).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            // A pass that has read the fact meanwhile knows better.
            let is_newest = session.observation.generation_of(&read.query) == read.generation;
            if is_newest && learn(&mut session.observation, read.query.clone(), answer).is_err() {
                // The next pass meets the same failure, and reports it.
                session.forget(&[Invalidation::Configuration]);
                break;
            }
            if read.query.topic.application().is_none() || sweep.left.len().is_multiple_of(REST_EVERY) {
                session.observation.rest();
            }
        }
        let still_known = |query: Query| Some((session.observation.generation_of(&query)?, query));
        let Some((generation, query)) = std::iter::from_fn(|| sweep.left.pop()).find_map(still_known) else { break };
        let (api, pause, asked) = (session.api.clone().in_background(true), sweep.pause, query.clone());
        let answer = AbortOnDropHandle::new(tasks::spawn("sweep", async move {
            sleep(pause).await;
            api.read(&asked).await
        }));
        sweep.under_way = Some(Read { query, generation: Some(generation), answer });
    }
    *current = None;
}
