//! One target on many servers: which of them may have which commit.
//!
//! A [`Group`] is such a target, and each of its servers is a member: an ordinary target. A rollout is the way of one
//! commit through the members. [`RolloutState`] goes by their statuses, and tells each its [`Turn`].

mod approval;
mod group;
mod member;
mod part;
mod proof;
mod state;
mod step;
#[cfg(test)]
mod tests;
mod turn;
mod view;

pub use group::{Group, Pace};
pub use part::{Forecast, Part};
pub use state::{Phase, Progress, RolloutState};
pub use turn::{Access, Turn};
pub use view::{FoldedPlan, GroupStatus, GroupView, MemberView, Plans, some_of};
