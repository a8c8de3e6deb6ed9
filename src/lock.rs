//! Mutexes without the ceremony of poisoning.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub trait Lock<T> {
    /// A panic in any task ends the daemon, so nobody goes on with a half-changed value.
    fn held(&self) -> MutexGuard<'_, T>;
}

impl<T> Lock<T> for Mutex<T> {
    fn held(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
