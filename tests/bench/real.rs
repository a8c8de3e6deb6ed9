//! On real servers, and mostly beside `noust manifest`, the client that comes with Noust.

mod commands;
mod lab;
mod quiet;
mod reactions;
mod rollbacks;
mod server;

pub use commands::commands;
pub use quiet::quiet;
pub use reactions::reactions;
pub use rollbacks::rollbacks;
pub use server::Server;
