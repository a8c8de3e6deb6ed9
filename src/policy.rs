//! What follows from a plan: whether it may be applied, how its target stands, and what people are told.

pub mod cluster;
pub mod gates;
pub mod messages;
pub mod rights;
pub mod rollout;
pub mod target;
pub mod verification;
