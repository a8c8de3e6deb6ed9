//! One token's allowance of requests, shared by all who use the token.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

const WINDOW: Duration = Duration::from_secs(60);

pub struct Budget {
    /// Requests in a window, as the server last said.
    limit: usize,
    sent: Window,
    sent_in_background: Window,
    paused_until: Option<Instant>,
}

/// Requests that are sent this close together count as sent with the last of them, which keeps a window small.
const BURST: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Window {
    /// Oldest first.
    bursts: VecDeque<Burst>,
    requests: usize,
}

struct Burst {
    began: Instant,
    ended: Instant,
    requests: usize,
}

impl Window {
    fn add(&mut self, now: Instant) {
        self.requests += 1;
        match self.bursts.back_mut().filter(|burst| now.duration_since(burst.began) < BURST) {
            Some(burst) => (burst.ended, burst.requests) = (now, burst.requests + 1),
            None => self.bursts.push_back(Burst { began: now, ended: now, requests: 1 }),
        }
    }

    /// Until it holds fewer than `allowed` requests.
    fn wait(&mut self, now: Instant, allowed: usize) -> Option<Duration> {
        while let Some(past) = self.bursts.pop_front_if(|burst| now.duration_since(burst.ended) >= WINDOW) {
            self.requests -= past.requests;
        }
        let (surplus, mut passed) = (self.requests.checked_sub(allowed)?, 0);
        let decisive = self.bursts.iter().find(|burst| {
            passed += burst.requests;
            passed > surplus
        })?;
        Some(WINDOW - now.duration_since(decisive.ended))
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self { limit: 1200, sent: Window::default(), sent_in_background: Window::default(), paused_until: None }
    }
}

impl Budget {
    /// Takes a request from the allowance, or says how long to wait.
    pub fn take(&mut self, now: Instant, background: bool) -> Result<(), Duration> {
        if let Some(wait) = self.wait(now, background) {
            return Err(wait);
        }
        self.sent.add(now);
        if background {
            self.sent_in_background.add(now);
        }
        Ok(())
    }

    /// Until a request may be sent. Background reads leave half of the allowance to others.
    pub fn wait(&mut self, now: Instant, background: bool) -> Option<Duration> {
        let for_its_half = self.sent_in_background.wait(now, self.limit.div_ceil(2)).filter(|_| background);
        self.pause(now).or(self.sent.wait(now, self.limit).max(for_its_half))
    }

    /// How much longer the server has asked to be left alone.
    pub fn pause(&self, now: Instant) -> Option<Duration> {
        self.paused_until.filter(|until| *until > now).map(|until| until - now)
    }

    pub fn pause_for(&mut self, now: Instant, pause: Duration) {
        self.paused_until = self.paused_until.max(Some(now + pause));
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit.max(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn background_reads_leave_half_of_the_allowance() {
        let (mut budget, start) = (Budget::default(), Instant::now());
        budget.set_limit(10);
        let mut taken = |at, background| std::iter::from_fn(|| budget.take(at, background).ok()).count();
        assert_eq!(taken(start, true), 5);
        assert_eq!(taken(start, false), 5);
        assert_eq!(taken(start + WINDOW / 2, true), 0);
        assert_eq!(taken(start + WINDOW, true), 5);
    }

    #[test]
    fn no_window_holds_more_than_the_limit() {
        let (mut budget, mut now, mut sent) = (Budget::default(), Instant::now(), Vec::new());
        let mut rng = fastrand::Rng::with_seed(1);
        budget.set_limit(20);
        while sent.len() < 200 {
            match budget.take(now, false) {
                Ok(()) => sent.push(now),
                Err(wait) => now += wait,
            }
            now += Duration::from_millis(rng.u64(..200));
        }
        let spans: Vec<_> = sent.windows(21).map(|run| run[20] - run[0]).collect();
        assert!(spans.iter().all(|span| (WINDOW..WINDOW + WINDOW / 20).contains(span)), "{spans:?}");
    }

    #[test]
    fn a_pause_holds_everyone() {
        let (mut budget, start) = (Budget::default(), Instant::now());
        budget.pause_for(start, Duration::from_secs(7));
        assert_eq!(budget.take(start, false), Err(Duration::from_secs(7)));
        assert_eq!(budget.take(start + Duration::from_secs(7), false), Ok(()));
    }
}
