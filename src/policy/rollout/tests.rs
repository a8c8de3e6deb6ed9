//! The state machine, with members whose passes are played by hand, on a clock that moves only when it is told to.

mod approvals;
mod course;
mod fleet;
mod servers;
