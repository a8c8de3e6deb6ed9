//! What is remembered of a target, and what follows from it: its state, and when to look again.

mod applications;
mod applying;
mod commands;
mod history;
mod outcome;
mod record;
mod state;
mod view;
mod wake;

pub use applications::{Configured, Standing};
pub use applying::{Applying, JobProgress};
pub use commands::{Commands, SYSTEM_STATE_DIR};
pub use history::{Action, Drift, Entry, Event, PassSummary, Trigger};
pub use outcome::{Outcome, OutcomeStatus, Work};
pub use record::{Anchor, Awaiting, Failure, Problem, ProblemKind, RunningJob, TargetState};
pub use state::State;
pub use view::{Identity, Status, TargetView};
pub use wake::next_wake;
