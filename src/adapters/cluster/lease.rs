//! The right to act, as this agent can tell without asking.
//!
//! Noust cannot refuse a stale writer. So the agent stops by itself, well before the database would give its servers
//! to another.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::adapters::clock::Moment;

/// Of the span. The rest is for a write that is on its way to arrive.
const USED_PART: f64 = 0.6;

/// Once it has ended, it never holds again.
#[derive(Debug, Clone)]
pub struct Lease {
    /// `None` where no other agent can use the store.
    term: Option<Arc<Term>>,
    ended: CancellationToken,
}

#[derive(Debug)]
struct Term {
    /// When the last renewal that succeeded was sent.
    renewed: Mutex<Moment>,
    length: Duration,
    lapsed: CancellationToken,
}

impl Lease {
    pub fn unlimited() -> Self {
        Self { term: None, ended: CancellationToken::new() }
    }

    /// For a row that was asked for at `asked`, and lasts for `span`.
    pub fn limited(asked: Moment, span: Duration) -> Self {
        let ended = CancellationToken::new();
        let term = Term { renewed: Mutex::new(asked), length: span.mul_f64(USED_PART), lapsed: ended.clone() };
        Self { term: Some(Arc::new(term)), ended }
    }

    /// One that ends with this one, and may be ended sooner.
    pub fn part(&self) -> Self {
        Self { term: self.term.clone(), ended: self.ended.child_token() }
    }

    pub fn renew(&self, asked: Moment) {
        if let Some(term) = self.term.as_ref().filter(|_| self.holds()) {
            *term.renewed.lock() = asked;
        }
    }

    pub fn holds(&self) -> bool {
        self.holds_at(Moment::now())
    }

    /// A clock that has been set ends it too: the host may have slept, and the times that it would store are wrong.
    fn holds_at(&self, now: Moment) -> bool {
        if let Some(term) = &self.term {
            let renewed = *term.renewed.lock();
            if now.since(renewed) >= term.length || now.step_since(renewed).is_some() {
                term.lapsed.cancel();
            }
        }
        !self.ended.is_cancelled()
    }

    pub fn end(&self) {
        self.ended.cancel();
    }

    /// Does the work for as long as the lease holds. That is checked each time that the work would go on, so a process
    /// that wakes from a freeze takes no further step.
    pub async fn cover<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        let checked =
            poll_fn(|context| if self.holds() { work.as_mut().poll(context).map(Some) } else { Poll::Ready(None) });
        self.ended.run_until_cancelled(checked).await.flatten()
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    const SPAN: Duration = Duration::from_secs(1000);

    #[test]
    fn it_ends_well_before_its_row_or_when_the_clock_is_set_and_no_renewal_brings_it_back() {
        let start = Moment::now();
        for (passed, on_the_wall, holds) in [(599, 599, true), (600, 600, false), (1, 60, false), (1, -60, false)] {
            let lease = Lease::limited(start, SPAN);
            let later = start.after(Duration::from_secs(passed), TimeDelta::seconds(on_the_wall));
            assert_eq!(lease.part().holds_at(later), holds);
            lease.renew(Moment::now());
            assert_eq!(lease.holds(), holds);
        }
    }

    #[test]
    fn a_part_ends_alone_and_with_the_whole() {
        let whole = Lease::limited(Moment::now(), SPAN);
        let [first, second] = [whole.part(), whole.part()];
        first.end();
        assert!(!first.holds() && second.holds());
        whole.end();
        assert!(!second.holds());
    }

    #[tokio::test]
    async fn work_that_is_ready_takes_no_step_once_the_term_is_over() {
        let lease = Lease::limited(Moment::now(), SPAN);
        let mut steps = 0;
        let work = async {
            steps += 1;
            // As a freeze would: time has passed, and nobody has noticed.
            *lease.term.as_ref().unwrap().renewed.lock() = Moment::now().after(Duration::ZERO, TimeDelta::hours(-1));
            tokio::task::yield_now().await;
            steps += 1;
        };
        assert_eq!(lease.cover(work).await, None);
        assert_eq!(steps, 1);
    }
}
