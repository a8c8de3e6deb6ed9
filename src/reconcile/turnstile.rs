//! Lets a few targets at a time do what takes memory or a thread, so that the first are ready early.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

/// Work that takes longer is waiting for someone else, and must not keep the other targets waiting too.
const TURN: Duration = Duration::from_secs(3);

pub struct Turnstile {
    places: Semaphore,
    capacity: usize,
}

impl Turnstile {
    pub fn new(capacity: usize) -> Self {
        Self { places: Semaphore::new(capacity), capacity }
    }

    /// Work that takes no place does not queue.
    pub async fn pass<T>(&self, places: usize, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if places > 0 {
            let _taken = self.places.acquire_many(places.min(self.capacity) as u32).await;
            if let Ok(result) = timeout(TURN, &mut work).await {
                return result;
            }
        }
        work.await
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn work_takes_turns_and_one_that_hangs_loses_its_place() {
        let (turnstile, start) = (Turnstile::new(2), Instant::now());
        let work = [(9, 1), (2, 600), (1, 1), (1, 1), (0, 1)].map(|(places, seconds)| {
            turnstile.pass(places, async move {
                let began = start.elapsed().as_secs();
                sleep(Duration::from_secs(seconds)).await;
                began
            })
        });
        assert_eq!(join_all(work).await, [0, 1, 4, 4, 0]);
    }
}
