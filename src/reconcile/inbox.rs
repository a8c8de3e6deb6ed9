//! Requests that merge while their receiver is busy, so that a burst costs one round and no memory.

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

pub struct Inbox<T, Answer> {
    pending: Mutex<Option<Round<T, Answer>>>,
    bell: Notify,
}

pub struct Round<T, Answer> {
    pub request: T,
    waiters: Vec<oneshot::Sender<Answer>>,
}

impl<T, Answer> Default for Inbox<T, Answer> {
    fn default() -> Self {
        Self { pending: Mutex::default(), bell: Notify::new() }
    }
}

impl<T: Default, Answer: Clone> Inbox<T, Answer> {
    pub fn post(&self, merge: impl FnOnce(&mut T)) {
        self.merge(|round| merge(&mut round.request));
    }

    /// Gives the answer of a round that began after this call, or `None` if the receiver is gone.
    pub async fn ask(&self, merge: impl FnOnce(&mut T)) -> Option<Answer> {
        let (sender, receiver) = oneshot::channel();
        self.merge(|round| {
            merge(&mut round.request);
            round.waiters.retain(|waiter| !waiter.is_closed());
            round.waiters.push(sender);
        });
        receiver.await.ok()
    }

    fn merge(&self, merge: impl FnOnce(&mut Round<T, Answer>)) {
        merge(self.pending.lock().get_or_insert_with(|| Round { request: T::default(), waiters: Vec::new() }));
        self.bell.notify_one();
    }

    pub async fn next(&self) -> Round<T, Answer> {
        loop {
            if let Some(round) = self.take() {
                return round;
            }
            self.bell.notified().await;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pending.lock().is_none()
    }

    fn take(&self) -> Option<Round<T, Answer>> {
        self.pending.lock().take()
    }
}

impl<T, Answer: Clone> Round<T, Answer> {
    pub fn answer(self, answer: &Answer) {
        // A waiter that has left needs no answer.
        self.waiters.into_iter().for_each(|waiter| drop(waiter.send(answer.clone())));
    }
}
