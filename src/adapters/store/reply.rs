use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::sync::oneshot;

use super::{Place, StoreError};

/// The store's answer. The work is queued already, and is done whether or not this is awaited.
#[must_use = "it may tell of a failure"]
pub struct Reply<T> {
    answer: oneshot::Receiver<Result<T, StoreError>>,
    place: Place,
}

impl<T> Reply<T> {
    pub(super) fn channel(place: Place) -> (oneshot::Sender<Result<T, StoreError>>, Self) {
        let (sender, answer) = oneshot::channel();
        (sender, Self { answer, place })
    }

    /// For a thread that may block.
    pub fn wait(self) -> Result<T, StoreError> {
        self.answer.blocking_recv().unwrap_or_else(|_| Err(StoreError::Ended(self.place.clone())))
    }
}

impl<T> Future for Reply<T> {
    type Output = Result<T, StoreError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.answer)
            .poll(context)
            .map(|answer| answer.unwrap_or_else(|_| Err(StoreError::Ended(self.place.clone()))))
    }
}
