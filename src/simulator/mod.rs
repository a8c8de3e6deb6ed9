//! A stateful simulator of the HTTP API of Noust 4.0.0, for tests and for `demo`. It uses nothing else of the agent.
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
//! It can also play Noust 4.4, as that release's notes describe it.

mod access;
mod clock;
mod dispatch;
mod events;
mod faults;
mod handle;
mod nginx;
mod repositories;
mod request;
mod resources;
mod rules;
mod server;
mod snapshot;
mod transport;
mod wire;

pub use access::TokenKind;
pub use faults::{Effect, Fault};
pub use handle::Simulator;
pub use request::Request;
pub use resources::approval_policy::Verdict;
pub use resources::fleet::NodeLink;
