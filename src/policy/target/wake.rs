use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{ProblemKind, State, TargetState};
use crate::plan::NoteKind;
use crate::policy::gates::{Controls, Reason, backoff};

/// How long until the target must be looked at again, apart from its schedules.
///
/// `troubled` counts the passes in a row that did not get through. `soak` are the times that others want it proved for.
pub fn next_wake(
    record: &TargetState,
    controls: &Controls,
    retry: Duration,
    troubled: u32,
    soak: &[Duration],
    now: DateTime<Utc>,
) -> Option<Duration> {
    let token_refused = record.problem.as_ref().is_some_and(|problem| problem.kind == ProblemKind::TokenRefused);
    if record.problem.is_some() {
        return (!token_refused).then(|| backoff(retry, troubled));
    }
    let unread = (record.state().0 == State::Unknown).then(|| backoff(retry, troubled));
    let busy = record.plan.as_ref().is_some_and(|plan| plan.count(NoteKind::Busy) > 0) || !record.jobs.is_empty();
    let polled = busy || record.holds.iter().any(|hold| hold.reason == Reason::FourEyes);

    let ends = record.holds.iter().map(|hold| hold.until);
    let retries = record.failures.values().map(|failure| failure.retry_at);
    let expiries = controls.suspensions().map(|suspension| suspension.until);
    let proofs = soak.iter().map(|span| record.soaks.completes_at(*span));
    // A time that has passed with nothing changed must not make the worker spin.
    let moments =
        ends.chain(retries).chain(expiries).chain(proofs).flatten().map(|at| (at - now).to_std().unwrap_or(retry));
    moments.chain(unread).chain(polled.then_some(retry)).min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::PlanView;
    use crate::policy::gates::Hold;

    const RETRY: Duration = Duration::from_secs(5);

    fn wake(record: &TargetState, troubled: u32) -> Option<u64> {
        next_wake(record, &Controls::default(), RETRY, troubled, &[], DateTime::UNIX_EPOCH).map(|wait| wait.as_secs())
    }

    fn in_sync() -> TargetState {
        TargetState { plan: Some(PlanView { empty: true, ..PlanView::default() }), ..TargetState::default() }
    }

    #[test]
    fn a_problem_is_retried_ever_more_slowly_up_to_a_cap() {
        let record = TargetState { problem: Some(ProblemKind::Server.because("down")), ..in_sync() };
        assert_eq!([1, 2, 3, 7, u32::MAX].map(|troubled| wake(&record, troubled)), [5, 10, 20, 320, 320].map(Some));
    }

    #[test]
    fn what_needs_a_person_sets_no_timer() {
        assert_eq!(wake(&in_sync(), 0), None);
        assert_eq!(wake(&TargetState { problem: Some(ProblemKind::TokenRefused.because("")), ..in_sync() }, 1), None);
        let mut record = in_sync();
        record.fail("app.create a.test", "broken", None, DateTime::UNIX_EPOCH);
        assert_eq!(wake(&record, 0), None);
    }

    #[test]
    fn the_nearest_end_wins() {
        let mut record = in_sync();
        record.holds.insert(Hold::new(Reason::Window, "").until(Some(DateTime::UNIX_EPOCH + Duration::from_secs(60))));
        assert_eq!(wake(&record, 0), Some(60));
        for _ in 0..3 {
            record.fail("app.env a.test", "503", Some(RETRY), DateTime::UNIX_EPOCH);
        }
        assert_eq!(wake(&record, 0), Some(20));
    }
}
