//! What a commit's status says.

use serde::{Deserialize, Serialize};

use crate::model::names::CommitId;
use crate::plan::NoteKind;
use crate::policy::gates::{ApplyMode, Reason};
use crate::policy::target::{ProblemKind, State, Status, TargetState};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The agent is at work on it.
    Pending,
    /// Something else has to happen first.
    Waiting,
    Success,
    /// A later commit went live before it did. A forge shows it as a success.
    Superseded,
    Failure,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitStatus {
    pub phase: Phase,
    pub description: String,
}

impl Phase {
    pub fn because(self, description: impl Into<String>) -> CommitStatus {
        CommitStatus { phase: self, description: description.into() }
    }
}

impl CommitStatus {
    /// Of the newest commit of the target's reference. `None` while there is nothing to say.
    pub fn of_target(status: &Status) -> Option<(CommitId, Self)> {
        let record = &*status.record;
        let commit = record.fetched.as_ref()?.id.clone();
        // Not the status's own state, so that the retries of a failure do not make it flicker.
        let (state, reason) = record.state();
        let reason = reason.unwrap_or_default();
        let pin = record.holds.iter().find(|hold| hold.reason == Reason::Pinned);
        let verdict = match (state, pin) {
            (State::Unknown, _) => Self::while_blind(record)?,
            (_, Some(pin)) => waiting(&pin.message),
            (State::Failed, _) => Self::of_failure(record, &reason),
            _ if status.applying.is_some() => Phase::Pending.because("Being applied"),
            (State::Pending | State::Drifted, _) if status.identity.apply == ApplyMode::Never => {
                waiting(&format!("{reason}, and this target only reports"))
            }
            (State::InSync | State::Unverified, _) if record.applied == record.fetched => Self::once_applied(record),
            (State::Waiting | State::Blocked | State::Drifted, _) => waiting(&reason),
            (State::Applying | State::Pending | State::InSync | State::Unverified, _) => {
                Phase::Pending.because("Being applied")
            }
        };
        Some((commit, verdict))
    }

    /// Without the error, which names hosts that the repository's readers need not know.
    fn while_blind(record: &TargetState) -> Option<Self> {
        match record.problem.as_ref().map(|problem| problem.kind) {
            Some(ProblemKind::Starting) => None,
            Some(ProblemKind::Repository) => Some(waiting("the agent cannot fetch the repository")),
            _ => Some(waiting("the agent cannot read all of the server")),
        }
    }

    /// The errors of secrets and of the store name paths of the host.
    fn of_failure(record: &TargetState, reason: &str) -> Self {
        Phase::Failure.because(match record.problem.as_ref().map(|problem| problem.kind) {
            Some(ProblemKind::Secret) => "Failed: a secret cannot be read; `noust-agent status` says which".into(),
            Some(ProblemKind::Store) => "Failed: the agent cannot write its state".into(),
            _ => format!("Failed: {reason}"),
        })
    }

    fn once_applied(record: &TargetState) -> Self {
        let mut notes = record.plan.iter().flat_map(|plan| &plan.notes);
        match notes.find(|note| matches!(note.kind, NoteKind::Unhealthy | NoteKind::NotLive | NoteKind::Unverified)) {
            Some(note) if note.kind == NoteKind::Unverified => waiting(&format!("it may not be live: {note}")),
            Some(note) => waiting(&format!("applied, but {note}")),

            None => Phase::Success.because("Live"),
        }
    }
}

fn waiting(reason: &str) -> CommitStatus {
    Phase::Waiting.because(format!("Waiting: {reason}"))
}
