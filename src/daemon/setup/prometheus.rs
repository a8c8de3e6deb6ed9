//! The Prometheus that targets put their `queries` to.

use std::sync::Arc;

use super::Preparer;
use crate::adapters::prometheus::Prometheus;
use crate::config::{self, Config};
use crate::model::secret::Secret;

#[derive(Clone)]
pub struct PrometheusLink {
    pub client: Arc<Prometheus>,
    /// While these stay the same, a reload lets verifications go on.
    made_from: (config::Prometheus, Option<Secret>, Option<Vec<u8>>),
}

impl Preparer<'_> {
    pub(super) fn prometheus(&mut self, config: &Config) -> Option<PrometheusLink> {
        let given = config.prometheus.as_ref()?;
        let authorities = given.ca_file.as_ref().and_then(|path| self.file(path.under(&self.folder), &path.origin));
        let made_from = (given.value.clone(), self.credential(given.token.as_ref()), authorities);
        let earlier = self.earlier.and_then(|earlier| earlier.prometheus.as_ref());
        if let Some(same) = earlier.filter(|earlier| earlier.made_from == made_from) {
            return Some(same.clone());
        }
        let client = Prometheus::new(&given.url, made_from.1.as_ref(), made_from.2.as_deref());
        let client = client.map_err(|reason| self.faults.push(given.origin.says(reason))).ok()?;
        Some(PrometheusLink { client: Arc::new(client), made_from })
    }
}
