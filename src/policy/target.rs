//! What is remembered of a target, and what follows from it: how it stands, whether it is live, and when to look again.

mod applications;
mod applying;
mod claim;
mod commands;
mod event;
mod history;
mod last_plan;
mod liveness;
mod outcome;
mod problem;
mod revisions;
mod soaking;
mod state;
mod status;
mod succession;
mod sync_state;
#[cfg(test)]
mod tests;
mod verifying;
mod view;
mod wake;
mod whole;

pub use applications::{Configured, Standing};
pub use applying::{Applying, JobProgress};
pub use claim::{Claim, Description};
pub use commands::{Commands, SYSTEM_STATE_DIR};
pub use event::TargetEvent;
pub use history::{Action, Deed, Drift, Entry, Event, HistoryFilter, PassSummary, Trigger};
pub use last_plan::LastPlan;
pub use liveness::{Cause, Liveness, Obstacle};
pub use outcome::{Outcome, OutcomeStatus, Work};
pub use problem::{Problem, ProblemKind};
pub use revisions::Revisions;
pub use state::{Awaiting, Failure, Inputs, RunningJob, Source, TargetState, Volatile};
pub use status::{Identity, Status};
pub use succession::{Heir, Inheritance, Predecessor};
pub use sync_state::SyncState;
pub use view::TargetView;
