//! The simulator for the tests and the benchmark. Its source is in the program, for `demo`, and is no public item there.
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

#[path = "../../../src/simulator/mod.rs"]
mod simulator;

pub use simulator::*;
