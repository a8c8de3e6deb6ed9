use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{ProblemKind, TargetState};
use crate::plan::NoteKind;
use crate::policy::gates::{Controls, Reason, backoff};

impl TargetState {
    /// How long until the target must be looked at again, apart from its schedules.
    ///
    /// `soak` are the times that other targets want a commit proved for.
    pub fn next_wake(
        &self,
        controls: &Controls,
        retry: Duration,
        soak: &[Duration],
        now: DateTime<Utc>,
    ) -> Option<Duration> {
        let troubled = (self.volatile.troubled > 0).then(|| backoff(retry, self.volatile.troubled));
        if self.problem.is_some() {
            return troubled.filter(|_| !self.has_problem(ProblemKind::TokenRefused));
        }
        let is_busy = self.plan().is_some_and(|plan| plan.count(NoteKind::Busy) > 0) || !self.jobs.is_empty();
        let has_more = self.volatile.has_more && self.failures.is_empty();
        let is_polled = [Reason::FourEyes, Reason::Superseded, Reason::AnotherTarget]
            .into_iter()
            .any(|reason| self.hold(reason).is_some());

        let ends = self.waits().map(|hold| hold.until);
        let retries = self.failures.values().map(|failure| failure.retry_at);
        let expiries = controls.suspensions().map(|suspension| suspension.until);
        let proofs = soak.iter().map(|span| self.soaks.completes_at(*span));
        // A time that has passed with nothing changed must not make the worker spin.
        let moments =
            ends.chain(retries).chain(expiries).chain(proofs).flatten().map(|at| (at - now).to_std().unwrap_or(retry));
        moments.chain(troubled).chain((is_busy || has_more || is_polled).then_some(retry)).min()
    }
}
