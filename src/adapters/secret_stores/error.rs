//! Why a secret could not be had, by what will cure it.

/// Each text goes on from the name of the source: "… is not set".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SecretError {
    /// The store gives no answer for now, so nothing is known of the secret. Waiting may cure it.
    #[error("cannot be read: {0}")]
    Unavailable(String),
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Missing(String),
    /// It is there, and cannot be used as it is.
    #[error("{0}")]
    Invalid(String),
}

impl SecretError {
    pub(super) fn of_file(error: std::io::Error) -> Self {
        let reason = format!("cannot be read: {error}");
        match error.kind() {
            std::io::ErrorKind::NotFound => Self::Missing(reason),
            std::io::ErrorKind::PermissionDenied => Self::Denied(reason),
            _ => Self::Invalid(reason),
        }
    }
}
