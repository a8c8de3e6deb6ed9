//! The ways into a running daemon.

pub mod control;
pub mod http;

pub use crate::policy::rights::Viewer;
