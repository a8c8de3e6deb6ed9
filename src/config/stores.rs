//! The secret stores of this host.

use super::HostPath;
use crate::documents::manifest::Source;
use crate::documents::yaml::{List, Located, Text, record};
use crate::model::names::{ServerUrl, VaultPath};

record! {
    pub struct Vault {
        /// Its address. Plain http is for loopback only.
        url: ServerUrl,
        /// A token, which is renewed.
        token: Option<Located<Source>>,
        /// In place of a token: a role to log in as.
        approle: Option<AppRole>,
        /// The namespace of the mounts.
        namespace: Option<Text>,
        /// Certificates that replace the system's authorities.
        ca_file: Option<Located<HostPath>>,
    }
}

record! {
    pub struct AppRole {
        /// The role's identifier.
        role_id: Located<Source>,
        /// Its secret.
        secret_id: Located<Source>,
        /// Where the method is mounted: approle by default.
        mount: Option<VaultPath>,
    }
}

record! {
    pub struct Sops {
        /// The identities that open the sops files named in this configuration. A target has its own.
        age: List<Located<Source>>,
    }
}

impl Vault {
    pub fn credentials(&self) -> impl Iterator<Item = &Located<Source>> {
        self.token.iter().chain(self.approle.iter().flat_map(|role| [&role.role_id, &role.secret_id]))
    }
}
