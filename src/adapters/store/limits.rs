//! How much a store keeps.

use chrono::TimeDelta;

/// Of each kind of event, for each target.
pub const ENTRIES_KEPT: u32 = 1000;
pub const POSTS_KEPT_IN_A_SERIES: u32 = 200;
/// So that the entries and posts of what was removed from the configuration go too.
pub const KEPT_FOR: TimeDelta = TimeDelta::days(400);
/// The oldest rows whose age is looked at for each new one. They go faster than they come, and never all at once.
pub const OLDEST_LOOKED_AT: u32 = 10;
