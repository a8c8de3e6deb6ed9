use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ServerUrl;

/// Which server something is known of. Names in the configuration and tokens come and go, so it is the address.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ServerId(Arc<str>);

impl ServerId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&ServerUrl> for ServerId {
    fn from(url: &ServerUrl) -> Self {
        Self(url.to_string().into())
    }
}

impl fmt::Display for ServerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
