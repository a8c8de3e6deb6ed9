//! One target on many servers.

mod commands;
pub mod fleet;
mod telling;
mod waves;
