//! Reads through AWS's own crates. A value is fetched once, and after that only its version is asked for.

mod client;
mod error;
mod runtime;
mod session;

use std::fmt;
use std::sync::Once;
use std::time::{Duration, Instant};

use client::{Client, Fetched};
use error::AwsError;

use crate::adapters::secret_stores::SecretError;
use crate::adapters::secret_stores::cache::Cache;
use crate::adapters::secret_stores::outage::OutageGuard;
use crate::config;
use crate::model::names::AwsName;
use crate::model::secret::Secret;

/// A version does not show that the right to the value, or its KMS key, has been taken away.
const FETCH_AGAIN_AFTER: Duration = Duration::from_secs(3600);

pub struct Aws {
    client: Client,
    outage: OutageGuard<AwsError>,
    reads: Cache<AwsName, Result<Fetched, AwsError>>,
    warned_of_versions: Once,
}

impl Aws {
    /// Nothing is looked for or called until the first read.
    pub fn new(settings: config::Aws) -> Self {
        Self {
            client: Client::new(settings),
            outage: OutageGuard::new(AwsError::stops_every_read),
            reads: Cache::new(FETCH_AGAIN_AFTER),
            warned_of_versions: Once::new(),
        }
    }

    pub fn settings(&self) -> &config::Aws {
        &self.client.settings
    }

    /// Finds credentials and assumes the role, as a first read would. Gives the region.
    pub fn log_in(&self) -> Result<String, String> {
        self.client.log_in().map_err(|error| error.to_string())
    }

    pub(in crate::adapters::secret_stores) fn read(
        &self,
        name: &AwsName,
        asked_at: Instant,
    ) -> Result<Secret, SecretError> {
        let update = |last: Option<Result<_, _>>| self.current(name, last.and_then(Result::ok));
        let shared = || self.reads.get_or_update(name.clone(), |last| last.began_at >= asked_at, update);
        self.outage.call(asked_at, shared).map(|fetched| fetched.value).map_err(|error| error.about(name))
    }

    /// What is `known` is given only if AWS has just confirmed it.
    fn current(&self, name: &AwsName, known: Option<Fetched>) -> Result<Fetched, AwsError> {
        match known {
            Some(known) if known.at.elapsed() < FETCH_AGAIN_AFTER && self.is_current(name, &known)? => Ok(known),
            _ => self.client.fetch(name),
        }
    }

    fn is_current(&self, name: &AwsName, known: &Fetched) -> Result<bool, AwsError> {
        match self.client.version(name) {
            Ok(version) => Ok(version.is_some() && version == known.version),
            // Many policies allow the value alone, and fetching it answers the question too.
            Err(AwsError::Denied) if matches!(name, AwsName::Secret(_)) => {
                self.warned_of_versions.call_once(|| {
                    let remedy = "allow secretsmanager:DescribeSecret";
                    tracing::warn!(%name, remedy, "cannot ask AWS for a version, so each poll fetches the value");
                });
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }
}

impl fmt::Debug for Aws {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings().fmt(f)
    }
}
