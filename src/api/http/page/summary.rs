//! What is said of a target at a glance, on its card and at the top of its own page.

use chrono::{DateTime, Utc};

use super::applications::Applications;
use super::parts::{Badge, CommitLine, Moment, Prose, Tone};
use crate::policy::gates::ApplyMode;
use crate::policy::target::{Applying, Cause, Identity, ProblemKind, Status, SyncState};

pub struct Summary<'a> {
    pub identity: &'a Identity,
    pub state: SyncState,
    pub badge: Badge,
    /// Its first line.
    pub reason: Option<Prose>,
    pub fetched: Option<CommitLine<'a>>,
    pub applied: Option<CommitLine<'a>>,
    pub checked: Option<Moment>,
    pub out_of_sync_for: Option<Moment>,
    pub applying: Option<&'a Applying>,
    /// Whether a person holds it, which its state does not show while there is nothing to do.
    pub is_suspended: bool,
    pub is_pinned: bool,
    pub applications: Applications,
}

impl<'a> Summary<'a> {
    pub fn of(status: &'a Status, now: DateTime<Utc>) -> Self {
        let (record, (state, reason)) = (&status.state, status.sync_state());
        let is_starting = record.problem.as_ref().is_some_and(|problem| problem.kind == ProblemKind::Starting);
        let liveness = status.liveness();
        let (badge, reason) = match (state, liveness.obstacle()) {
            (SyncState::Unknown, _) if is_starting => (Tone::Unknown.badge("Starting"), reason),
            (SyncState::InSync, Some(obstacle)) => (Tone::Bad.badge("Not live"), Some(obstacle.reason.clone())),
            // That a later commit waits must not hide an application that is down.
            (SyncState::Waiting, Some(obstacle)) if record.deferral.is_some() && obstacle.cause == Cause::Unwell => {
                (Tone::Bad.badge("Not live"), Some(obstacle.reason.clone()))
            }
            _ => (state.into(), reason),
        };
        Self {
            identity: &status.identity,
            state,
            badge,
            reason: reason.as_deref().and_then(|reason| reason.lines().next()).map(Prose::from),
            fetched: record.fetched.as_ref().map(CommitLine::of),
            applied: record.applied.as_ref().map(CommitLine::of),
            checked: record.checked_at.map(|at| Moment::relative(at, now)),
            out_of_sync_for: record.out_of_sync_since.map(|since| Moment::elapsed(since, now)),
            applying: status.applying.as_ref(),
            is_suspended: status.controls.suspension.is_some(),
            is_pinned: status.controls.pin.is_some(),
            applications: Applications::of(status),
        }
    }

    /// Being in sync does not make up for an application that is down.
    pub fn tone(&self) -> Tone {
        if self.applications.unhealthy() > 0 { self.badge.tone.min(Tone::Caution) } else { self.badge.tone }
    }

    pub fn policy(&self) -> &'static str {
        match (self.identity.apply, self.identity.heal) {
            (ApplyMode::Never, _) => "reports only",
            (ApplyMode::Approve, true) => "applies on approval",
            (ApplyMode::Approve, false) => "applies on approval, leaves drift",
            (ApplyMode::Auto, true) => "applies by itself",
            (ApplyMode::Auto, false) => "applies by itself, leaves drift",
        }
    }

    /// A sentence, such as "production has drifted".
    pub fn headline(&self) -> String {
        let predicate = match self.state {
            SyncState::Applying => "is applying",
            SyncState::Unknown if self.badge.tone == Tone::Unknown => "is starting",
            SyncState::Unknown => "cannot be checked",
            SyncState::Failed => "has failed",
            SyncState::Waiting => "is waiting",
            SyncState::Pending => "is behind git",
            SyncState::Drifted => "has drifted",
            SyncState::Blocked => "is blocked",
            SyncState::Unverified => "cannot be fully compared",
            SyncState::InSync if self.badge.tone != Tone::Good => "is not live",
            SyncState::InSync => "is in sync",
        };
        format!("{} {predicate}", self.identity.name)
    }
}
