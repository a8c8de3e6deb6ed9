//! Tells our own requests from other people's, so that the agent never wakes itself and misses nobody else.
//!
//! Nothing that the server tells proves a request to be ours. An event names no caller. A record of the audit log has
//! a mark that any caller can choose, and a token that a person may hold too. So each request is remembered, and
//! explains the one event and the one record that it causes. Whatever comes beyond those is someone else's.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::time::Instant;

use crate::adapters::noust::api::Call;

/// The server reads an application's state before it tells of it, which can take a moment.
const TOLD_WITHIN: Duration = Duration::from_secs(5);
/// As many as a reader of the audit log pages back through.
const REQUESTS_KEPT: usize = 1024;

#[derive(Default)]
pub struct OwnEventFilter {
    /// Oldest first.
    requests: Mutex<VecDeque<Request>>,
    /// Texts are kept as hashes, which are small.
    hasher: RandomState,
}

struct Request {
    number: u64,
    route: u64,
    mark: u64,
    writes: bool,
    /// The application of which an event is still to come.
    echo: Option<u64>,
    progress: Progress,
}

#[derive(Clone, Copy)]
enum Progress {
    UnderWay,
    /// When its reply came, or its job was last seen running.
    Succeeded(Instant),
    Failed(Instant),
}

impl Request {
    fn had_ended_by(&self, moment: Instant) -> bool {
        matches!(self.progress, Progress::Succeeded(at) | Progress::Failed(at) if at + TOLD_WITHIN < moment)
    }
}

/// A request under way. It counts as failed unless it is told otherwise.
pub struct Attempt<'a> {
    filter: &'a OwnEventFilter,
    number: u64,
    has_succeeded: bool,
}

impl Attempt<'_> {
    pub fn succeed(mut self) {
        self.has_succeeded = true;
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let mut requests = self.filter.requests.lock();
        if let Some(request) = requests.iter_mut().rfind(|request| request.number == self.number) {
            let now = Instant::now();
            request.progress = if self.has_succeeded { Progress::Succeeded(now) } else { Progress::Failed(now) };
            request.echo = request.echo.filter(|_| self.has_succeeded);
        }
    }
}

impl OwnEventFilter {
    /// Before the request is sent, since word of it can come sooner than its reply.
    pub(in crate::adapters::noust) fn begin(&self, call: &Call, mark: &str) -> Attempt<'_> {
        let mut requests = self.requests.lock();
        let number = requests.back().map_or(0, |newest| newest.number + 1);
        if requests.len() == REQUESTS_KEPT {
            requests.pop_front();
        }
        requests.push_back(Request {
            number,
            route: self.route(call.method.as_str(), call.route()),
            mark: self.hasher.hash_one(mark),
            writes: call.writes,
            echo: call.echoing_application().map(|domain| self.hasher.hash_one(domain)),
            progress: Progress::UnderWay,
        });
        Attempt { filter: self, number, has_succeeded: false }
    }

    /// Whether an event of this application was expected, which it is no longer.
    pub fn take_echo(&self, domain: &str) -> bool {
        self.with_echoing(domain, |request| request.echo = None)
    }

    /// For a job of ours that is still running: its one event comes when it ends.
    pub fn keep_expecting(&self, domain: &str) {
        self.with_echoing(domain, |request| {
            if let Progress::Succeeded(at) = &mut request.progress {
                *at = Instant::now();
            }
        });
    }

    /// Whether there is such a request.
    fn with_echoing(&self, domain: &str, update: impl FnOnce(&mut Request)) -> bool {
        let (echo, now) = (Some(self.hasher.hash_one(domain)), Instant::now());
        let mut requests = self.requests.lock();
        requests.iter_mut().find(|request| request.echo == echo && !request.had_ended_by(now)).map(update).is_some()
    }

    fn route(&self, method: &str, path: &str) -> u64 {
        self.hasher.hash_one((method.to_ascii_lowercase(), percent_decode_str(path).decode_utf8_lossy()))
    }
}

/// What a record of the audit log says of the request behind it.
pub struct Recorded<'a> {
    pub method: &'a str,
    /// As it was sent to the server that we call.
    pub path: &'a str,
    /// `None` on a node, to which a central does not pass it on.
    pub mark: Option<&'a str>,
    pub has_succeeded: bool,
    /// It is the second record of a request, which tells what was written.
    pub is_detail: bool,
}

/// One reader's account of which of our requests it has met in an audit log.
pub struct OwnRecords<'a> {
    filter: &'a OwnEventFilter,
    /// The records of requests that had ended by then are behind the reader.
    since: Option<Instant>,
    met: BTreeSet<(u64, bool)>,
}

impl<'a> OwnRecords<'a> {
    pub fn new(filter: &'a OwnEventFilter, since: Option<Instant>) -> Self {
        Self { filter, since, met: BTreeSet::new() }
    }

    /// Whether one of our requests explains the record. That request explains no other.
    pub fn claim(&mut self, record: &Recorded) -> bool {
        let route = self.filter.route(record.method, record.path);
        let mark = record.mark.map(|mark| self.filter.hasher.hash_one(mark));
        let fits = |request: &&Request| {
            let is_same_outcome = match request.progress {
                Progress::UnderWay => true,
                Progress::Succeeded(_) => record.has_succeeded,
                Progress::Failed(_) => !record.has_succeeded,
            };
            request.route == route
                && mark.is_none_or(|mark| mark == request.mark)
                && is_same_outcome
                && (request.writes || !record.is_detail)
                && self.since.is_none_or(|since| !request.had_ended_by(since))
        };
        let requests = self.filter.requests.lock();
        requests.iter().filter(fits).any(|request| self.met.insert((request.number, record.is_detail)))
    }

    /// The reader has had all that the log held at this moment.
    pub fn caught_up_to(&mut self, moment: Instant) {
        self.since = Some(moment);
        let requests = self.filter.requests.lock();
        let oldest_open = requests.iter().find(|request| !request.had_ended_by(moment));
        self.met.retain(|(number, _)| oldest_open.is_some_and(|open| *number >= open.number));
    }
}

#[cfg(test)]
mod tests {
    use reqwest::Method;
    use serde_json::json;
    use tokio::time::advance;

    use super::*;
    use crate::model::names::Site;

    const RECORD: Recorded = Recorded {
        method: "post",
        path: "/api/apps/a.test/restart",
        mark: Some("m"),
        has_succeeded: true,
        is_detail: false,
    };

    fn restart(filter: &OwnEventFilter) -> Attempt<'_> {
        filter.begin(&Call::write(Method::POST, &Site::HERE, "/apps/a.test/restart", json!({})), "m")
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_explains_one_event_until_shortly_after_its_reply() {
        let filter = OwnEventFilter::default();
        let slow = restart(&filter);
        advance(TOLD_WITHIN * 2).await;
        slow.succeed();
        assert_eq!(["b.test", "a.test", "a.test"].map(|domain| filter.take_echo(domain)), [false, true, false]);

        restart(&filter).succeed();
        advance(TOLD_WITHIN * 2).await;
        assert!(!filter.take_echo("a.test"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_running_job_is_expected_to_end() {
        let filter = OwnEventFilter::default();
        restart(&filter).succeed();
        for _ in 0..4 {
            advance(TOLD_WITHIN / 2).await;
            filter.keep_expecting("a.test");
        }
        assert!(filter.take_echo("a.test"));
    }

    #[test]
    fn a_request_explains_one_record_to_each_reader() {
        let filter = OwnEventFilter::default();
        restart(&filter).succeed();
        for mut reader in [OwnRecords::new(&filter, None), OwnRecords::new(&filter, None)] {
            assert!(!reader.claim(&Recorded { method: "delete", ..RECORD }));
            assert!(!reader.claim(&Recorded { path: "/api/cron", ..RECORD }));
            assert!(!reader.claim(&Recorded { mark: Some("other"), ..RECORD }));
            assert!(reader.claim(&RECORD));
            reader.caught_up_to(Instant::now());
            assert!(!reader.claim(&RECORD));
        }
    }

    #[test]
    fn a_failed_request_explains_only_a_failure() {
        let filter = OwnEventFilter::default();
        drop(restart(&filter));
        let mut reader = OwnRecords::new(&filter, None);
        assert!(!filter.take_echo("a.test") && !reader.claim(&RECORD));
        assert!(reader.claim(&Recorded { has_succeeded: false, ..RECORD }));
    }

    #[test]
    fn a_question_explains_nothing_that_was_written() {
        let filter = OwnEventFilter::default();
        filter.begin(&Call::question(Method::POST, &Site::HERE, "/apps/a.test/restart", json!({})), "m").succeed();
        let mut reader = OwnRecords::new(&filter, None);
        assert_eq!([true, false].map(|is_detail| reader.claim(&Recorded { is_detail, ..RECORD })), [false, true]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_whose_record_was_passed_over_explains_no_later_one() {
        let filter = OwnEventFilter::default();
        let mut reader = OwnRecords::new(&filter, None);
        restart(&filter).succeed();
        advance(TOLD_WITHIN * 2).await;
        reader.caught_up_to(Instant::now());
        assert!(!reader.claim(&RECORD));
    }
}
