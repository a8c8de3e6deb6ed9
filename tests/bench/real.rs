//! On a real server of 200 applications, beside `noust manifest`, the client that comes with Noust.

mod commands;
mod quiet;
mod reactions;
mod server;

pub use commands::commands;
pub use quiet::quiet;
pub use reactions::reactions;
pub use server::Server;
