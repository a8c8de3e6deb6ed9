//! One outside thing each. What it calls things on the wire stays inside its module.

pub mod chat;
pub mod clock;
pub mod cluster;
pub mod forge;
pub mod git;
pub mod http_client;
pub mod local_files;
pub mod metrics;
pub mod noust;
mod pem;
pub mod prometheus;
pub mod sandbox;
pub mod secret_stores;
pub mod sign_in;
pub mod store;
pub mod tasks;
