use super::pass::SharedManifests;
use super::registry::Registry;
use super::server::Servers;
use super::turnstile::Turnstile;
use crate::adapters::metrics::Metrics;
use crate::adapters::store::Store;

/// What all targets share.
pub struct Services {
    pub store: Store,
    pub metrics: Metrics,
    pub registry: Registry,
    pub servers: Servers,
    pub(super) manifests: SharedManifests,
    /// A place for each thread that reads git or composes a manifest.
    pub(super) local_work: Turnstile,
    /// A place for each thread that waits for a secret store.
    pub(super) secret_reads: Turnstile,
    /// A place for each resource that is being planned.
    pub(super) planning: Turnstile,
}

impl Services {
    pub fn new(store: Store, metrics: Metrics) -> Self {
        Self {
            store,
            metrics,
            registry: Registry::default(),
            servers: Servers::default(),
            manifests: SharedManifests::default(),
            local_work: Turnstile::new(2),
            secret_reads: Turnstile::new(4),
            planning: Turnstile::new(500),
        }
    }
}
