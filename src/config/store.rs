//! A store that several agents share.

use std::time::Duration;

use super::{Config, HostPath};
use crate::documents::manifest::Source;
use crate::documents::yaml::{Located, Reader, Span, record};

const DEFAULT_LEASE: Duration = Duration::from_secs(10);
const SHORTEST_LEASE: Duration = Duration::from_secs(2);

record! {
    pub struct Store {
        /// The URL of a PostgreSQL database, with its password.
        postgres: Located<Source>,
        /// Certificates that replace the system's authorities.
        ca_file: Option<Located<HostPath>>,
        /// A secret that masks the key of the fingerprints in the database. Every agent needs the same.
        key: Option<Located<Source>>,
        /// For how long an agent holds a server without renewing: 10s by default, and at least 2s.
        lease: Option<Located<Span>>,
    }
}

impl Store {
    pub fn lease(&self) -> Duration {
        self.lease.as_ref().map_or(DEFAULT_LEASE, |lease| lease.value.0)
    }

    pub fn credentials(&self) -> impl Iterator<Item = &Located<Source>> {
        std::iter::once(&self.postgres).chain(&self.key)
    }
}

pub(super) fn check(config: &Config, reader: &mut Reader) {
    let too_short = config.store.iter().filter(|store| store.lease() < SHORTEST_LEASE);
    for lease in too_short.flat_map(|store| &store.lease) {
        reader.fault(&lease.origin, "must be at least 2s");
    }
}
