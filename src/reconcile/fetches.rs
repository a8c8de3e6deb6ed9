//! The way to a repository's poller, and what it brings back.

use std::collections::BTreeSet;
use std::time::Instant;

use tokio::sync::Notify;

use super::inbox::{Inbox, Round};
use crate::model::names::Commit;
use crate::policy::target::{Problem, Trigger};

/// What the last fetch found for a target.
#[derive(Debug, Clone)]
pub struct Head {
    /// As in [`super::ResolvedTarget`]: after a reload, a head may be of another reference.
    pub origin: String,
    pub commit: Result<Commit, Problem>,
    /// When the fetch began.
    pub as_of: Instant,
}

#[derive(Default)]
pub struct Fetches {
    requests: Inbox<BTreeSet<Trigger>, ()>,
    done: Notify,
}

impl Fetches {
    pub fn ask(&self, trigger: Trigger) {
        self.requests.post(|triggers| triggers.extend([trigger]));
    }

    /// Ends when the targets have been told of a fetch that began after this call.
    pub async fn fetch_now(&self, trigger: Trigger) {
        while self.requests.ask(|triggers| triggers.extend([trigger])).await.is_none() {}
    }

    /// Ends when there has been a fetch since it last ended: whatever caused that may have been about a pull request.
    pub async fn polled(&self) {
        self.done.notified().await;
    }

    /// For the poller.
    pub async fn next(&self) -> Round<BTreeSet<Trigger>, ()> {
        self.requests.next().await
    }

    pub fn finish(&self, round: Round<BTreeSet<Trigger>, ()>) {
        round.answer(&());
        self.done.notify_one();
    }

    pub fn is_asked(&self) -> bool {
        !self.requests.is_empty()
    }
}
