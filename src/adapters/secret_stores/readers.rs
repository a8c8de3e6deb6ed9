//! The threads on which stores are read. The limit is the process's, however many targets ask.

use std::panic::resume_unwind;
use std::thread;

use parking_lot::{Condvar, Mutex};

/// Each may run a process of sops.
const AT_ONCE: usize = 4;

static RUNNING: Mutex<usize> = Mutex::new(0);
static ENDED: Condvar = Condvar::new();

/// Gives the results in order. The work is never done on the caller's thread, which may be one that must not run a
/// blocking HTTP client.
pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let start = |item| {
            let (permit, work) = (Permit::acquire(), &work);
            scope.spawn(move || {
                let _permit = permit;
                work(item)
            })
        };
        let started: Vec<_> = items.into_iter().map(start).collect();
        started.into_iter().map(|reader| reader.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

struct Permit;

impl Permit {
    fn acquire() -> Self {
        let mut running = RUNNING.lock();
        ENDED.wait_while(&mut running, |running| *running >= AT_ONCE);
        *running += 1;
        Self
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        *RUNNING.lock() -= 1;
        ENDED.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    #[test]
    fn many_callers_share_one_limit() {
        let (running, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let double = |number: u32| {
            most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            (0..20).for_each(|_| thread::yield_now());
            running.fetch_sub(1, SeqCst);
            number * 2
        };
        thread::scope(|scope| (0..30).for_each(|_| drop(scope.spawn(|| assert_eq!(map(1..=3, double), [2, 4, 6])))));
        assert!((1..=AT_ONCE).contains(&most.into_inner()));
    }
}
