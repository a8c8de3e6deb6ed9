//! What the SDK's errors mean. Their texts are not passed on: they may quote a reply, or a `credential_process`.

use std::error::Error;
use std::{io, iter};

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_ssm::error::{ProvideErrorMetadata, SdkError};

use crate::adapters::secret_stores::SecretError;
use crate::model::names::AwsName;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AwsError {
    #[error("AWS denies it")]
    Denied,
    #[error("is not there: check the name, the region and the account")]
    Missing,
    #[error("is marked for deletion, or closed by the service that manages it: restore it, or name another")]
    Withdrawn,
    #[error("is binary: store it as text, and encode other bytes as base64")]
    Binary,
    #[error("AWS cannot decrypt it: enable its KMS key, and allow kms:Decrypt on that")]
    Undecryptable,
    #[error("no region is known for AWS: set AWS_REGION, or `region` under `aws` in the configuration")]
    NoRegion,
    #[error(
        "no credentials for AWS are found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, name a profile, \
         or give the instance or the container a role"
    )]
    NoCredentials,
    /// Their source has failed, and may not the next time.
    #[error("cannot get credentials for AWS: {0}")]
    LoginFailed(String),
    #[error("{0}")]
    LoginRefused(&'static str),
    /// No request can be made as it is set up.
    #[error("{0}")]
    Unusable(String),
    /// This request failed, and others may not.
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Down(String),
}

impl AwsError {
    pub fn is_about_credentials(&self) -> bool {
        matches!(self, Self::NoCredentials | Self::LoginFailed(_) | Self::LoginRefused(_))
    }

    pub fn stops_every_read(&self) -> bool {
        self.is_about_credentials() || matches!(self, Self::NoRegion | Self::Down(_))
    }

    pub fn about(self, name: &AwsName) -> SecretError {
        let action = match name {
            AwsName::Secret(_) => "secretsmanager:GetSecretValue",
            AwsName::Parameter(_) => "ssm:GetParameter",
        };
        match self {
            Self::Denied => SecretError::Denied(format!(
                "cannot be read: {self}; check the name, and allow {action} on it and kms:Decrypt on its key"
            )),
            Self::Undecryptable | Self::LoginRefused(_) => SecretError::Denied(format!("cannot be read: {self}")),
            Self::Missing | Self::Withdrawn => SecretError::Missing(self.to_string()),
            Self::Binary => SecretError::Invalid(self.to_string()),
            Self::Unusable(_) => SecretError::Invalid(format!("cannot be read: {self}")),
            // An instance whose metadata service is silent for a moment has neither region nor credentials.
            Self::NoRegion | Self::NoCredentials | Self::LoginFailed(_) | Self::Failed(_) | Self::Down(_) => {
                SecretError::Unavailable(self.to_string())
            }
        }
    }

    /// Only a code of AWS's own says anything of the secret: a bare 403 or 404 may be a proxy's.
    fn of_reply(status: u16, code: Option<&str>) -> Self {
        match (code.unwrap_or_default(), status) {
            ("ResourceNotFoundException" | "ParameterNotFound", _) => Self::Missing,
            ("InvalidRequestException", _) => Self::Withdrawn,
            ("AccessDeniedException" | "AccessDenied", _) => Self::Denied,
            ("DecryptionFailure" | "InvalidKeyId", _) => Self::Undecryptable,
            ("UnrecognizedClientException" | "InvalidClientTokenId" | "InvalidSignatureException", _) => {
                Self::LoginRefused("AWS refuses the credentials: check the access key, and this host's clock")
            }
            // The SDK goes on with the old ones while their source is down.
            ("ExpiredTokenException" | "ExpiredToken", _) => Self::LoginFailed("they have expired; renew them".into()),
            ("ThrottlingException", _) | (_, 429) => {
                Self::Down("AWS limits the rate: raise its quota, or poll less often".into())
            }
            (_, 502..=504) => Self::Down(format!("AWS answered {status}")),
            _ => Self::Failed(format!("AWS answered {status}: check the endpoint, or see why in CloudTrail")),
        }
    }

    fn of_credentials(error: &CredentialsError) -> Self {
        match error {
            CredentialsError::CredentialsNotLoaded(_) => Self::NoCredentials,
            CredentialsError::NonRecoverable(_) | CredentialsError::SourceExpired(_) => Self::LoginRefused(
                "AWS refuses the role or the session: check the access key, the role's trust policy and `external_id`, \
                 or run `aws sso login`",
            ),
            CredentialsError::InvalidConfiguration(_) => Self::LoginRefused(
                "the credentials for AWS are set up wrongly: check the profile, or the instance's role",
            ),
            _ => Self::LoginFailed(
                network_fault(error)
                    .unwrap_or_else(|| "their source has failed; see what `aws sts get-caller-identity` says".into()),
            ),
        }
    }
}

/// The services share this type.
impl<E: Error + ProvideErrorMetadata + 'static> From<SdkError<E>> for AwsError {
    fn from(error: SdkError<E>) -> Self {
        if let SdkError::ServiceError(reply) = &error {
            return Self::of_reply(reply.raw().status().as_u16(), reply.err().code());
        }
        cause::<CredentialsError>(&error).map(Self::of_credentials).unwrap_or_else(|| {
            let fault = network_fault(&error).unwrap_or_else(|| "no whole answer came".into());
            Self::Down(format!("cannot reach AWS: {fault}; check the network, the region and the endpoint"))
        })
    }
}

impl From<CredentialsError> for AwsError {
    fn from(error: CredentialsError) -> Self {
        Self::of_credentials(&error)
    }
}

/// In the words of the system or of TLS, which know nothing of the request.
fn network_fault(error: &(dyn Error + 'static)) -> Option<String> {
    cause::<io::Error>(error).map(ToString::to_string)
}

fn cause<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
    iter::successors(Some(error), |&error| error.source()).find_map(|error| error.downcast_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(error: AwsError) -> SecretError {
        error.about(&AwsName::Secret("shop".parse().unwrap()))
    }

    #[test]
    fn a_reply_that_says_nothing_of_the_secret_leaves_it_unknown() {
        for (status, code) in [
            (404, None),
            (403, None),
            (500, Some("InternalServiceError")),
            (400, Some("ThrottlingException")),
            (400, Some("ExpiredTokenException")),
        ] {
            assert!(matches!(told(AwsError::of_reply(status, code)), SecretError::Unavailable(_)), "{status} {code:?}");
        }
    }

    #[test]
    fn what_a_source_of_credentials_says_is_not_repeated() {
        for error in [
            CredentialsError::provider_error("hunter2"),
            CredentialsError::invalid_configuration("hunter2"),
            CredentialsError::not_loaded("hunter2"),
            CredentialsError::unhandled("hunter2"),
        ] {
            assert!(!told(error.into()).to_string().contains("hunter2"));
        }
    }
}
