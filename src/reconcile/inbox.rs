//! Requests that merge while their receiver is busy, so that a burst costs one round and no memory.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

pub struct Inbox<T, Answer> {
    pending: Mutex<Option<Round<T, Answer>>>,
    is_open: AtomicBool,
    bell: Notify,
}

pub struct Round<T, Answer> {
    pub request: T,
    waiters: Vec<oneshot::Sender<Answer>>,
}

impl<T, Answer> Default for Inbox<T, Answer> {
    fn default() -> Self {
        Self { pending: Mutex::default(), is_open: AtomicBool::new(true), bell: Notify::new() }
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

    /// While it is closed there is no receiver, and what has been or is asked is dropped.
    pub fn set_open(&self, is_open: bool) {
        self.is_open.store(is_open, Ordering::SeqCst);
        self.pending.lock().take_if(|_| !is_open);
    }

    fn merge(&self, merge: impl FnOnce(&mut Round<T, Answer>)) {
        let mut pending = self.pending.lock();
        if self.is_open.load(Ordering::SeqCst) {
            merge(pending.get_or_insert_with(|| Round { request: T::default(), waiters: Vec::new() }));
            self.bell.notify_one();
        }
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
