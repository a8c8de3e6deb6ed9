//! A stateful simulator of the HTTP API of Noust 4.0.0, for tests and demonstrations.
//!
//! It keeps the real server's traps on purpose: writes that replace a whole object, a `202` that is a refusal,
//! variables that are saved but not live. A client that is wrong about Noust is wrong here too.
//!
//! The simulated machine has two cores, PostgreSQL and Redis, and can never obtain a certificate. It reaches two
//! repositories: `git://127.0.0.1/site.git` (static; `main`, `next`) and `git://127.0.0.1/hello.git` (Python; `main`,
//! `next`, `broken`), which answers every path with its variable `GREETING`. Three more variables make it misbehave:
//! `LISTEN_AFTER` and `EXIT_AFTER` in seconds, and `STATUS`. As under systemd, a process that exits is started again
//! after 10 seconds, and is given up after five starts.
//!
//! ```
//! use noust_simulator::{Effect, Fault, Simulator, TokenKind};
//!
//! let noust = Simulator::start();
//! let (url, token) = (noust.url(), noust.token(TokenKind::Admin));
//! noust.inject(Fault::new(Effect::DropReply).method("POST").path("/apps"));
//! // Run a client against `url` with `token`, then look at what it did.
//! assert!(!noust.requests().iter().any(|request| request.is_write()));
//! ```

mod access;
mod clock;
mod dispatch;
mod events;
mod faults;
mod nginx;
mod repositories;
mod request;
mod resources;
mod rules;
mod server;
mod simulator;
mod snapshot;
mod transport;
mod wire;

pub use access::TokenKind;
pub use faults::{Effect, Fault};
pub use request::Request;
pub use resources::fleet::NodeLink;
pub use simulator::Simulator;
