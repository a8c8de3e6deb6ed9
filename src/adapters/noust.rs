//! Noust's HTTP API. What it calls things on the wire stays in here.

mod api;
mod approvals;
mod budget;
mod client;
mod contexts;
mod error;
pub mod event_stream;
mod feed;
mod read;
mod resources;
mod sent;
mod silence;
mod version;
mod write;

pub use api::Api;
pub use client::{Client, Endpoint, RequestResult};
pub use contexts::Context;
pub use error::{ApiError, Cause};
pub use feed::{Feeds, Subscription};
pub use resources::jobs::JobState;
pub use sent::Sent;
pub use version::NoustVersion;
