//! Who may call, with which rights, and how often.

mod caller;
mod roles;
mod throttle;
mod tokens;

pub use caller::Caller;
pub use throttle::Throttle;
pub use tokens::{TokenKind, Tokens};
