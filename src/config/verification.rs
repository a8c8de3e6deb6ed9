//! How applications are verified after a change.

use super::{Config, HostPath};
use crate::documents::manifest::Source;
use crate::documents::yaml::{List, Located, Reader, Span, Text, record};
use crate::model::diagnostic::Origin;
use crate::policy::messages::WebUrl;

record! {
    pub struct Verify {
        /// For how long each application must be well after it was created, restarted or deployed: 15s by default.
        r#for: Option<Span>,
        /// PromQL, asked at the end of that time, with $domain for the application. Any series is a failure.
        queries: List<Located<Text<4096>>, 20>,
    }
}

record! {
    pub struct Prometheus {
        /// Its address, before /api/v1. Plain http is for loopback only.
        url: WebUrl,
        /// A bearer token.
        token: Option<Located<Source>>,
        /// Certificates that replace the system's authorities.
        ca_file: Option<Located<HostPath>>,
    }
}

pub(super) fn check(config: &Config, reader: &mut Reader) {
    if config.prometheus.is_none() && !reader.has_faults_in(&Origin { path: "prometheus".into(), ..reader.start() }) {
        for query in config.targets.values().filter_map(|target| target.queries().first()) {
            reader.fault(&query.origin, "needs a server to ask: add `prometheus: {url: …}` to the configuration");
        }
    }
    for target in config.targets.values().filter(|target| target.rolls_back() && !target.restart()) {
        reader.fault(&target.origin, "has `rollback`, which has to restart what it puts back: remove `restart: false`");
    }
}
