//! Lets one read of a document serve all who want it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub struct Cache<K, V> {
    /// After its last use.
    kept_for: Duration,
    slots: Mutex<BTreeMap<K, Slot<V>>>,
}

struct Slot<V> {
    used_at: Instant,
    /// Held for the length of a read, so that others wait for its result.
    last: Arc<Mutex<Option<Read<V>>>>,
}

pub struct Read<V> {
    pub began_at: Instant,
    pub result: V,
}

impl<K: Ord, V: Clone> Cache<K, V> {
    pub const fn new(kept_for: Duration) -> Self {
        Self { kept_for, slots: Mutex::new(BTreeMap::new()) }
    }

    /// The last result if it `will_do`, or else a new one.
    pub fn get(&self, key: K, will_do: impl FnOnce(&Read<V>) -> bool, read: impl FnOnce() -> V) -> V {
        self.get_or_update(key, will_do, |_| read())
    }

    /// As [`Self::get`], for a read that can make use of the result that it replaces.
    pub fn get_or_update(
        &self,
        key: K,
        will_do: impl FnOnce(&Read<V>) -> bool,
        read: impl FnOnce(Option<V>) -> V,
    ) -> V {
        let slot = self.slot(key);
        let mut last = slot.lock();
        let good = match last.take() {
            Some(last) if will_do(&last) => last,
            stale => Read { began_at: Instant::now(), result: read(stale.map(|stale| stale.result)) },
        };
        last.insert(good).result.clone()
    }

    fn slot(&self, key: K) -> Arc<Mutex<Option<Read<V>>>> {
        let (mut slots, now) = (self.slots.lock(), Instant::now());
        // Only a new key makes it grow.
        if !slots.contains_key(&key) {
            slots.retain(|_, slot| now - slot.used_at < self.kept_for);
        }
        let slot = slots.entry(key).or_insert_with(|| Slot { used_at: now, last: Arc::default() });
        slot.used_at = now;
        slot.last.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    #[test]
    fn a_read_serves_all_who_asked_before_it_began_and_nobody_else() {
        let (cache, reads) = (Cache::new(Duration::MAX), AtomicU32::new(0));
        let get = |key, asked_at| cache.get(key, |last| last.began_at >= asked_at, || reads.fetch_add(1, SeqCst) + 1);
        let poll = Instant::now();
        std::thread::scope(|scope| (0..20).for_each(|_| drop(scope.spawn(|| assert_eq!(get("a", poll), 1)))));
        assert_eq!(get("b", poll), 2);
        assert_eq!(get("a", Instant::now() + Duration::from_nanos(1)), 3);
    }

    #[test]
    fn what_is_no_longer_used_is_dropped() {
        let cache = Cache::new(Duration::ZERO);
        (0..10).for_each(|key| cache.get(key, |_| true, || ()));
        assert_eq!(cache.slots.lock().len(), 1);
    }
}
