//! Takes the place of `sdk.rs` in a build without the feature `aws`, which so understands the same files.

use std::time::Instant;

use crate::adapters::secret_stores::SecretError;
use crate::config;
use crate::model::names::AwsName;
use crate::model::secret::Secret;

const LEFT_OUT: &str = "this build of noust-agent has no AWS: install the package, or build it with `--features aws`";

#[derive(Debug)]
pub struct Aws(config::Aws);

impl Aws {
    pub fn new(settings: config::Aws) -> Self {
        Self(settings)
    }

    pub fn settings(&self) -> &config::Aws {
        &self.0
    }

    pub fn log_in(&self) -> Result<String, String> {
        Err(LEFT_OUT.into())
    }

    pub(in crate::adapters::secret_stores) fn read(&self, _: &AwsName, _: Instant) -> Result<Secret, SecretError> {
        Err(SecretError::Invalid(format!("cannot be read: {LEFT_OUT}")))
    }
}
