//! The secret stores of this host.

use super::HostPath;
use crate::documents::manifest::Source;
use crate::documents::yaml::{List, Located, Text, record};
use crate::model::names::{AwsRegion, AwsRoleArn, ServerUrl, VaultPath};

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

record! {
    #[derive(Default)]
    pub struct Aws {
        /// Where the secrets are: by default the region of the environment, the profile or the instance.
        region: Option<AwsRegion>,
        /// A profile of AWS's shared files, in place of AWS_PROFILE.
        profile: Option<Text>,
        /// A role to assume with the credentials that are found.
        role: Option<AwsRole>,
        /// One address for all services, in place of AWS's own. Plain http is for loopback only.
        endpoint: Option<ServerUrl>,
        /// An address for each service, such as its VPC endpoint. They win over `endpoint`.
        endpoints: Option<AwsEndpoints>,
    }
}

record! {
    pub struct AwsRole {
        /// The role's ARN.
        arn: AwsRoleArn,
        /// What its trust policy demands as sts:ExternalId.
        external_id: Option<Text<1224>>,
    }
}

record! {
    #[derive(Default)]
    pub struct AwsEndpoints {
        /// For `aws_secret`.
        secrets_manager: Option<ServerUrl>,
        /// For `aws_parameter`.
        ssm: Option<ServerUrl>,
        /// For assuming `role`.
        sts: Option<ServerUrl>,
    }
}

impl Vault {
    pub fn credentials(&self) -> impl Iterator<Item = &Located<Source>> {
        self.token.iter().chain(self.approle.iter().flat_map(|role| [&role.role_id, &role.secret_id]))
    }
}
