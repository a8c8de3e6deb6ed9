//! One pass: observe, plan, gate, apply, and plan again.
//!
//! A [`Session`] is that flow, for the command line and the daemon alike. A [`Reconciler`] adds what an unattended
//! target needs around it: commits, policy and memory.

mod apply;
mod cell;
mod destruction;
mod fetches;
mod inbox;
mod job;
mod loader;
mod neighbours;
mod observe;
mod pass;
mod preview;
mod registry;
mod rollout_cell;
mod server;
mod services;
mod session;
mod source;
mod target;
mod turnstile;
mod verifier;
pub mod writeback;

pub use apply::{ApplyObserver, ApplyOptions};
pub use cell::{Keeper, TargetCell, Tenure};
pub use destruction::{Destruction, DestructionError};
pub use fetches::{Fetches, Head};
pub use job::Progress;
pub use loader::Loader;
pub use observe::observe;
pub use pass::{PassReport, Reconciler, Sighting, Wake, wake_followers};
pub use preview::{PreviewError, preview};
pub use registry::{Changes, Registry};
pub use rollout_cell::{Order, RolloutCell, Verb};
pub use server::Server;
pub use services::Services;
pub use session::{PlanOptions, Run, Session};
pub use source::ManifestSource;
pub use target::{Follower, ResolvedTarget};
pub use verifier::{Blindness, Case, Verifier};
