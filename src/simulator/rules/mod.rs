//! How Noust reads text. Nothing here touches the server's state.

pub mod calendar;
pub mod names;
pub mod references;
pub mod secrecy;
pub mod yaml;
