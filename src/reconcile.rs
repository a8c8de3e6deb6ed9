//! One pass: observe, plan, gate, apply, and plan again.
//!
//! A [`Session`] is that flow, for the command line and the daemon alike. A [`Reconciler`] adds what an unattended
//! target needs around it: commits, policy and memory.

mod apply;
mod job;
mod loader;
mod observe;
mod preview;
mod registry;
mod services;
mod session;
mod source;
mod target;

pub use apply::{ApplyObserver, ApplyOptions};
pub use job::Progress;
pub use loader::Loader;
pub use observe::observe;
pub use preview::{PreviewError, preview};
pub use registry::StatusRegistry;
pub use services::Services;
pub use session::{PlanOptions, Run, Session};
pub use source::ManifestSource;
pub use target::{Head, PassReport, Reconciler, ResolvedTarget, Wake, blocking};
