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

#[derive(Default)]
struct Window(VecDeque<Instant>);

impl Window {
    /// Until it holds fewer than `allowed` requests.
    fn wait(&mut self, now: Instant, allowed: usize) -> Option<Duration> {
        while self.0.pop_front_if(|sent| now.duration_since(*sent) >= WINDOW).is_some() {}
        self.0.get(self.0.len().checked_sub(allowed)?).map(|oldest| WINDOW - now.duration_since(*oldest))
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self { limit: 1200, sent: Window::default(), sent_in_background: Window::default(), paused_until: None }
    }
}

impl Budget {
    /// Takes a request from the allowance, or says how long to wait. Background reads leave half of it to others.
    pub fn take(&mut self, now: Instant, background: bool) -> Result<(), Duration> {
        if let Some(pause) = self.pause(now) {
            return Err(pause);
        }
        let wait_for_all = self.sent.wait(now, self.limit);
        match wait_for_all.max(self.sent_in_background.wait(now, self.limit.div_ceil(2)).filter(|_| background)) {
            Some(wait) => Err(wait),
            None => {
                self.sent.0.push_back(now);
                self.sent_in_background.0.extend(background.then_some(now));
                Ok(())
            }
        }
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
    fn a_pause_holds_everyone() {
        let (mut budget, start) = (Budget::default(), Instant::now());
        budget.pause_for(start, Duration::from_secs(7));
        assert_eq!(budget.take(start, false), Err(Duration::from_secs(7)));
        assert_eq!(budget.take(start + Duration::from_secs(7), false), Ok(()));
    }
}
