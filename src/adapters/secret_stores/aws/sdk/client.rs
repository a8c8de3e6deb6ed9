//! The two questions that each service is asked: what a value is, and which version is the current one.

use std::sync::Arc;
use std::time::Instant;

use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_ssm::types::Parameter;
use parking_lot::Mutex;

use super::AwsError;
use super::runtime::wait_for;
use super::session::Session;
use crate::config;
use crate::model::names::AwsName;
use crate::model::secret::Secret;

const CURRENT_STAGE: &str = "AWSCURRENT";

#[derive(Clone)]
pub struct Fetched {
    pub value: Secret,
    pub version: Option<Version>,
    pub at: Instant,
}

/// What is deleted and made again may repeat a version, so each has a second part that does not repeat.
#[derive(Clone, PartialEq)]
pub enum Version {
    Secret { id: String, arn: String },
    Parameter { number: i64, modified_at_nanos: i128 },
}

pub struct Client {
    pub settings: config::Aws,
    session: Mutex<Option<Arc<Session>>>,
}

impl Client {
    pub fn new(settings: config::Aws) -> Self {
        Self { settings, session: Mutex::default() }
    }

    pub fn log_in(&self) -> Result<String, AwsError> {
        self.call(async |session| {
            session.credentials.provide_credentials().await?;
            Ok(session.region.to_string())
        })
    }

    pub fn fetch(&self, name: &AwsName) -> Result<Fetched, AwsError> {
        let (value, version) = self.call(async |session| match name {
            AwsName::Secret(name) => {
                let secret = session.secrets_manager.get_secret_value().secret_id(&**name).send().await?;
                if secret.secret_binary.is_some() {
                    return Err(AwsError::Binary);
                }
                Ok((secret.secret_string, Version::of_secret(secret.version_id, secret.arn)))
            }
            AwsName::Parameter(name) => {
                let parameter = session.ssm.get_parameter().name(&**name).with_decryption(true).send().await?.parameter;
                let version = parameter.as_ref().and_then(Version::of_parameter);
                Ok((parameter.and_then(|parameter| parameter.value), version))
            }
        })?;
        let value = value.ok_or_else(|| AwsError::Failed("AWS answered without a value: check the endpoint".into()))?;
        Ok(Fetched { value: Secret::new(value), version, at: Instant::now() })
    }

    /// Nothing is decrypted for it. `None` if no version is current.
    pub fn version(&self, name: &AwsName) -> Result<Option<Version>, AwsError> {
        self.call(async |session| match name {
            AwsName::Secret(name) => {
                let secret = session.secrets_manager.describe_secret().secret_id(&**name).send().await?;
                let mut versions = secret.version_ids_to_stages.into_iter().flatten();
                let current = versions.find(|(_, stages)| stages.iter().any(|stage| stage == CURRENT_STAGE));
                Ok(Version::of_secret(current.map(|(id, _)| id), secret.arn).filter(|_| secret.deleted_date.is_none()))
            }
            // DescribeParameters would take a right to list all parameters of the account.
            AwsName::Parameter(name) => {
                let reply = session.ssm.get_parameter().name(&**name).with_decryption(false).send().await?;
                Ok(reply.parameter().and_then(Version::of_parameter))
            }
        })
    }

    fn call<T>(&self, call: impl AsyncFnOnce(&Session) -> Result<T, AwsError>) -> Result<T, AwsError> {
        let session = self.session()?;
        let result = wait_for(call(&session));
        // The SDK reads its files once for a session, so only a new one finds keys that have been replaced.
        if result.as_ref().is_err_and(AwsError::is_about_credentials) {
            *self.session.lock() = None;
        }
        result
    }

    fn session(&self) -> Result<Arc<Session>, AwsError> {
        let mut open = self.session.lock();
        match &*open {
            Some(session) => Ok(session.clone()),
            None => Ok(open.insert(Arc::new(wait_for(Session::open(&self.settings))?)).clone()),
        }
    }
}

impl Version {
    fn of_secret(id: Option<String>, arn: Option<String>) -> Option<Self> {
        Some(Self::Secret { id: id?, arn: arn? })
    }

    fn of_parameter(parameter: &Parameter) -> Option<Self> {
        Some(Self::Parameter { number: parameter.version, modified_at_nanos: parameter.last_modified_date?.as_nanos() })
    }
}
