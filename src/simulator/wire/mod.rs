//! The vocabulary of handlers: a call comes in by a route, and a reply or a refusal goes out.

mod call;
mod reply;
mod route;

pub use call::Call;
pub use reply::{Outcome, Refusal, Reply};
pub use route::{Parameters, Route};
