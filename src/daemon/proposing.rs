//! Changes to git, as pull requests. The daemon's own are worked out from what passes and fetches have left, and no
//! pass ever waits for one.

mod desk;
mod occasion;
mod proposer;
mod updates;

pub use desk::{Desk, ProposalError, Standing};
pub use proposer::Proposer;
