//! A store that is down is waited for by one caller at a time, not by each target for each document.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// A store that is back answers sooner.
const PROBE_AWAITED_FOR: Duration = Duration::from_secs(2);

pub struct OutageGuard<E> {
    is_outage: fn(&E) -> bool,
    outage: Mutex<Option<Outage<E>>>,
    probed: Condvar,
}

struct Outage<E> {
    error: E,
    seen_at: Instant,
    /// Since when a caller has been finding out whether it is over.
    probed_since: Option<Instant>,
}

impl<E: Clone> OutageGuard<E> {
    pub fn new(is_outage: fn(&E) -> bool) -> Self {
        Self { is_outage, outage: Mutex::new(None), probed: Condvar::new() }
    }

    /// Makes no call if the store was seen to be down after `asked_at`, or while another call finds no answer.
    pub fn call<T>(&self, asked_at: Instant, call: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.await_turn(asked_at)?;
        let result = call();
        let error = result.as_ref().err().filter(|error| (self.is_outage)(error)).cloned();
        *self.outage.lock() = error.map(|error| Outage { error, seen_at: Instant::now(), probed_since: None });
        self.probed.notify_all();
        result
    }

    fn await_turn(&self, asked_at: Instant) -> Result<(), E> {
        let mut standing = self.outage.lock();
        while let Some(outage) = &mut *standing {
            match outage.probed_since.map(|since| since + PROBE_AWAITED_FOR) {
                _ if outage.seen_at >= asked_at => return Err(outage.error.clone()),
                Some(deadline) if deadline <= Instant::now() => return Err(outage.error.clone()),
                Some(deadline) => _ = self.probed.wait_until(&mut standing, deadline),
                None => {
                    outage.probed_since = Some(Instant::now());
                    break;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn later() -> Instant {
        Instant::now() + Duration::from_nanos(1)
    }

    #[test]
    fn an_outage_is_shared_until_someone_asks_anew() {
        let (guard, poll) = (OutageGuard::new(|error| *error == "down"), Instant::now());
        assert_eq!(guard.call(poll, || Err::<(), _>("denied")), Err("denied"));
        assert_eq!(guard.call(poll, || Err::<(), _>("down")), Err("down"));
        assert_eq!(guard.call(poll, || Ok(())), Err("down"));
        assert_eq!(guard.call(later(), || Ok(())), Ok(()));
        assert_eq!(guard.call(poll, || Ok(())), Ok(()));
    }

    #[test]
    fn nobody_waits_out_a_probe_that_hangs() {
        let guard = OutageGuard::new(|_| true);
        assert_eq!(guard.call(later(), || Err::<(), _>("down")), Err("down"));
        let during_the_probe = guard.call(later(), || Ok(guard.call(later(), || Ok(()))));
        assert_eq!(during_the_probe, Ok(Err("down")));
    }
}
