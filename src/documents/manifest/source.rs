//! Where a secret is to be found. Inert until it is resolved.

use std::fmt;

use serde_json::Value;

use crate::documents::yaml::{Content, FromYaml, Node, Reader, Text, record};
use crate::model::names::{AwsName, AwsParameterName, AwsSecretName, FileName, VaultPath};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Env(String),
    File(String),
    Credential(FileName),
    /// One key of a document, or all of its text.
    Stored(Document, Option<String>),
}

/// Several secrets that are read at once.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Document {
    Vault { mount: VaultPath, path: VaultPath },
    Sops(String),
    Aws(AwsName),
}

record! {
    pub struct SourceKeys {
        /// A variable of the environment that the agent runs in.
        from_env: Option<Text<1024>>,
        /// A file. A relative path starts at the folder of the file that names it.
        from_file: Option<Text<1024>>,
        /// A credential that systemd passes to the service.
        from_credential: Option<FileName>,
        /// A key in version 2 of the key-value store of Vault or OpenBao.
        hvault_kv2: Option<VaultKey>,
        /// A key in a file that sops encrypted for age recipients.
        sops: Option<SopsKey>,
        /// A secret in AWS Secrets Manager.
        aws_secret: Option<AwsSecretKey>,
        /// A parameter in AWS Systems Manager Parameter Store.
        aws_parameter: Option<AwsParameterKey>,
    }
}

record! {
    pub struct VaultKey {
        /// The secret's path below the mount.
        path: VaultPath,
        /// One of its keys.
        key: Text,
        /// Where the store is mounted: secret by default.
        mount: Option<VaultPath>,
    }
}

record! {
    pub struct SopsKey {
        /// YAML or JSON. A relative path starts at the folder of the file that names it.
        file: Text<1024>,
        /// One of its keys, with dots for a nested one.
        key: Text,
    }
}

record! {
    pub struct AwsSecretKey {
        /// The secret's name, not its ARN.
        name: AwsSecretName,
        /// One of the keys of its JSON, with dots for a nested one: all of its text by default.
        key: Option<Text>,
    }
}

record! {
    pub struct AwsParameterKey {
        /// The parameter's name, not its ARN.
        name: AwsParameterName,
        /// One of the keys of its JSON, with dots for a nested one: all of its text by default.
        key: Option<Text>,
    }
}

impl Source {
    pub fn document(&self) -> Option<&Document> {
        if let Self::Stored(document, _) = self { Some(document) } else { None }
    }

    pub fn aws_name(&self) -> Option<&AwsName> {
        if let Some(Document::Aws(name)) = self.document() { Some(name) } else { None }
    }

    /// The path of the file that holds it, as it is written.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::File(path) | Self::Stored(Document::Sops(path), _) => Some(path),
            Self::Env(_) | Self::Credential(_) | Self::Stored(Document::Vault { .. } | Document::Aws(_), _) => None,
        }
    }
}

impl SourceKeys {
    fn sources(self) -> Vec<Source> {
        let Self { from_env, from_file, from_credential, hvault_kv2, sops, aws_secret, aws_parameter } = self;
        let in_vault = |VaultKey { path, key, mount }| {
            let mount = mount.unwrap_or_else(VaultPath::default_mount);
            Source::Stored(Document::Vault { mount, path }, Some(key.to_string()))
        };
        let in_aws = |name, key: Option<Text>| Source::Stored(Document::Aws(name), key.as_deref().map(str::to_owned));
        let sources = [
            from_env.map(|name| Source::Env(name.to_string())),
            from_file.map(|path| Source::File(path.to_string())),
            from_credential.map(Source::Credential),
            hvault_kv2.map(in_vault),
            sops.map(|sops| Source::Stored(Document::Sops(sops.file.to_string()), Some(sops.key.to_string()))),
            aws_secret.map(|secret| in_aws(AwsName::Secret(secret.name), secret.key)),
            aws_parameter.map(|parameter| in_aws(AwsName::Parameter(parameter.name), parameter.key)),
        ];
        sources.into_iter().flatten().collect()
    }
}

impl FromYaml for Source {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let Content::Map(entries) = &node.content else {
            let advice =
                "must be a reference such as {from_env: NAME} or {from_file: PATH}: a secret is never written here";
            return reader.refuse(node, advice);
        };
        match <[Self; 1]>::try_from(SourceKeys::read(node, reader)?.sources()) {
            Ok([only]) => Some(only),
            Err(_) if entries.len() == 1 && reader.has_faults_in(&reader.origin(node.position)) => None,
            Err(_) => reader.refuse(
                node,
                "needs exactly one of from_env, from_file, from_credential, hvault_kv2, sops, aws_secret and aws_parameter \
                 (quote a value that starts with `{`)",
            ),
        }
    }

    fn schema() -> Value {
        let mut schema = SourceKeys::schema();
        schema["minProperties"] = 1.into();
        schema["maxProperties"] = 1.into();
        schema
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "the environment variable {name}"),
            Self::File(path) => write!(f, "the file {path}"),
            Self::Credential(name) => write!(f, "the credential {name}"),
            Self::Stored(document, Some(key)) => write!(f, "the key {key} of {document}"),
            Self::Stored(document, None) => document.fmt(f),
        }
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vault { mount, path } => write!(f, "{mount}/{path} in Vault"),
            Self::Sops(file) => write!(f, "the sops file {file}"),
            Self::Aws(name) => name.fmt(f),
        }
    }
}
