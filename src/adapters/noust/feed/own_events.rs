//! Tells our own calls from other people's, so that the agent never wakes itself.
//!
//! An event does not say who caused it, and a dry run causes one too. So each of our calls is expected to echo once:
//! whatever comes beyond that is someone else's.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// The server reads an application's state before it tells of it, which can take a moment.
const ECHOES_WITHIN: Duration = Duration::from_secs(5);
const MARKS_KEPT: usize = 64;

#[derive(Default)]
pub struct OwnEventFilter {
    expected: Mutex<VecDeque<(String, Instant)>>,
    /// What our latest writes are marked with in the audit log.
    marks: Mutex<VecDeque<String>>,
}

impl OwnEventFilter {
    pub fn expect(&self, domain: &str) {
        self.current().push_back((domain.into(), Instant::now() + ECHOES_WITHIN));
    }

    /// For a job of ours that is still running: its one echo comes when it ends.
    pub fn keep_expecting(&self, domain: &str) {
        if self.take(domain) {
            self.expect(domain);
        }
    }

    /// Whether an echo was expected, which it is no longer.
    pub fn take(&self, domain: &str) -> bool {
        let mut expected = self.current();
        expected.iter().position(|(of, _)| of == domain).and_then(|index| expected.remove(index)).is_some()
    }

    pub fn wrote_as(&self, mark: &str) {
        let mut marks = self.marks.lock();
        if !marks.iter().any(|known| known == mark) {
            marks.truncate(MARKS_KEPT - 1);
            marks.push_front(mark.into());
        }
    }

    pub(super) fn is_our_mark(&self, mark: &str) -> bool {
        mark == crate::adapters::noust::api::READ_MARK || self.marks.lock().iter().any(|known| known == mark)
    }

    fn current(&self) -> parking_lot::MutexGuard<'_, VecDeque<(String, Instant)>> {
        let (mut expected, now) = (self.expected.lock(), Instant::now());
        while expected.pop_front_if(|(_, until)| *until < now).is_some() {}
        expected
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_call_explains_one_event_for_a_short_while() {
        let own_events = OwnEventFilter::default();
        own_events.expect("a.test");
        assert_eq!(
            [own_events.take("b.test"), own_events.take("a.test"), own_events.take("a.test")],
            [false, true, false]
        );
        own_events.expect("a.test");
        tokio::time::advance(ECHOES_WITHIN * 2).await;
        assert!(!own_events.take("a.test"));
    }
}
