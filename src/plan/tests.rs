//! A manifest and a server's facts in, a snapshot of the plan out. `cargo insta review` updates the snapshots.

mod applications;
mod databases;
mod declarations;
mod fixture;
mod fleet;
mod properties;
mod reading;
mod removals;
mod revisions;
mod schedules;
mod server;
mod snapshot;
mod variables;
