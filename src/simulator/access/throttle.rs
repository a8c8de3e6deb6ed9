//! The lock-out after refused tokens, and the rate limit.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use crate::simulator::clock::Instant;
use crate::simulator::wire::Refusal;

const REFUSALS_BEFORE_LOCK_OUT: usize = 5;
const LOCK_OUT: Duration = Duration::from_secs(900);
const WINDOW: Duration = Duration::from_secs(60);

/// Every client is on loopback, so one lock-out covers them all.
#[derive(Default)]
pub struct Throttle {
    pub per_minute: Option<usize>,
    refusals: usize,
    locked_until: Instant,
    /// For each token, when its recent requests leave the window.
    windows: HashMap<String, VecDeque<Instant>>,
}

impl Throttle {
    pub fn check_lock_out(&self) -> Result<(), Refusal> {
        if self.locked_until.has_passed() {
            return Ok(());
        }
        Err(Refusal::too_many("locked_out", self.locked_until.remaining().as_secs()))
    }

    /// A success in between does not reset the count.
    pub fn count_refusal(&mut self) {
        self.refusals += 1;
        if self.refusals >= REFUSALS_BEFORE_LOCK_OUT {
            self.locked_until = Instant::now().plus(LOCK_OUT);
        }
    }

    pub fn forgive(&mut self) {
        *self = Self { per_minute: self.per_minute, ..Self::default() };
    }

    /// Counts a request against a token, and returns the headers that tell what is left.
    pub fn spend(&mut self, token: &str) -> Result<Vec<(&'static str, u64)>, Refusal> {
        let Some(limit) = self.per_minute else { return Ok(Vec::new()) };
        let window = self.windows.entry(token.to_owned()).or_default();
        window.retain(|leaves| !leaves.has_passed());
        let is_full = window.len() >= limit;
        if !is_full {
            window.push_back(Instant::now().plus(WINDOW));
        }
        let headers = vec![
            ("x-ratelimit-limit", limit as u64),
            ("x-ratelimit-remaining", limit.saturating_sub(window.len()) as u64),
            ("x-ratelimit-reset", window.back().map_or(0, |leaves| leaves.epoch_secs().ceil() as u64)),
        ];
        if !is_full {
            return Ok(headers);
        }
        let wait = window.front().map_or(WINDOW, |leaves| leaves.remaining());
        let refusal = Refusal::too_many("rate_limited", wait.as_secs() + 1);
        Err(headers.into_iter().fold(refusal, |refusal, (name, value)| refusal.header(name, value)))
    }
}
