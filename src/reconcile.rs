//! One pass: observe, plan, gate, apply, and plan again.
//!
//! A [`Session`] is that flow, for the command line and the daemon alike. A [`Reconciler`] adds what an unattended
//! target needs around it: commits, policy and memory.

mod apply;
mod board;
mod job;
mod loader;
mod observe;
mod preview;
mod services;
mod session;
mod source;
mod target;

pub use apply::{Manner, Witness};
pub use board::Board;
pub use job::Progress;
pub use loader::Loader;
pub use observe::observe;
pub use preview::{PreviewError, preview};
pub use services::Services;
pub use session::{Run, Session, Wants};
pub use source::ManifestSource;
pub use target::{Head, PassReport, Reconciler, Setup, Wake, blocking};
