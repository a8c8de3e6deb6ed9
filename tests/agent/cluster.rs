//! Several agents on one PostgreSQL. All of it is run by tests/real.

mod disagreeing;
mod faults;
mod history;
mod relay;
mod rolling;
mod sharing;
mod team;
