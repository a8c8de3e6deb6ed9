//! Whether an application is well after a change, and what follows if it is not.

mod breakage;
mod trial;
mod trials;
mod watch;

pub use breakage::{Breakage, Recovery};
pub use trial::{Before, Evidence, Trial};
pub use trials::{TrialEvent, Trials};
pub use watch::{Look, Watch};
