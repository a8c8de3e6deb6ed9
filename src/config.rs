//! The agent's configuration. It belongs to the host: nothing in a repository can change it.

mod after;
mod check;
mod essence;
mod group;
mod notification;
mod operators;
mod page;
mod proposals;
mod reporting;
mod repository;
mod schedule;
mod store;
mod stores;
mod target;

#[cfg(test)]
mod tests;
mod verification;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

pub use after::Prerequisite;
pub use essence::Essence;
pub use group::Placed;
pub use notification::Receiver;
pub use operators::{Operator, TrustedProxy};
pub use page::StatusPage;
pub use proposals::Proposed;
pub use repository::Repository;
pub use schedule::Schedule;
use serde_json::{Value, json};
pub use store::Store;
pub use stores::Aws;
use target::Grants;
pub use target::Target;
pub use verification::Prometheus;

use crate::documents::compose::Given;
use crate::documents::manifest::Source;
use crate::documents::yaml::{self, FromYaml, Int, Located, Map, Node, Reader, Text, record};
use crate::model::diagnostic::Faults;
use crate::model::names::{ConfigName, LabelKey, LabelValue, ServerUrl, VariableName};
pub use crate::policy::rights::Verb;

record! {
    pub struct Config {
        /// The version of the format.
        version: Int<1, 1>,
        /// Address and port for metrics, health, status and webhooks: 127.0.0.1:9620 by default.
        listen: Option<Address>,
        /// Moves the webhooks to a listener of their own, so that they can be exposed alone.
        hooks_listen: Option<Address>,
        /// The store, the git cache and the control socket: systemd's state folder by default, else the user's.
        state_dir: Option<HostPath>,
        /// A PostgreSQL database for the store, which several agents can share. By default it is a file in `state_dir`.
        store: Option<Store>,
        /// Where manifests are.
        repositories: Map<ConfigName, Located<Repository>, 1000>,
        /// Noust servers.
        servers: Map<ConfigName, Located<Server>, 1000>,
        /// Each is one manifest, at one reference, on one server or on many.
        targets: Map<ConfigName, Located<Target>, 1000>,
        /// Who is told of drift, applies and failures.
        notifications: Map<ConfigName, Located<Receiver>, 100>,
        /// Who may see the status page and /api/status.
        status_page: Option<StatusPage>,
        /// Who may act over HTTP. Without them, nothing can be changed that way.
        operators: Map<ConfigName, Located<Operator>, 1000>,
        /// A proxy that signs people in, and names them in a header.
        trusted_proxy: Option<TrustedProxy>,
        /// The server that the `queries` of targets are put to.
        prometheus: Option<Located<Prometheus>>,
        /// The Vault or OpenBao that `hvault_kv2` reads.
        vault: Option<Located<stores::Vault>>,
        /// How `aws_secret` and `aws_parameter` reach AWS: by default as AWS's own tools would.
        aws: Option<Aws>,
        /// For the agent's own secrets in sops files.
        sops: Option<stores::Sops>,
    }
}

record! {
    pub struct Server {
        /// The console's address. Plain http is for loopback only.
        url: ServerUrl,
        /// An API token.
        token: Located<Source>,
        /// Certificates that replace the system's authorities.
        ca_file: Option<Located<HostPath>>,
        /// What the `servers` of a target choose it by.
        labels: Map<LabelKey, LabelValue, 100>,
        /// Variables of a composed manifest, for every target of this server. They win over the target's.
        vars: Map<VariableName, Given>,
    }
}

impl Config {
    /// `file` is only for messages.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Faults> {
        yaml::read(file, bytes, check::across_fields).map(|(config, _)| config)
    }

    pub fn listen(&self) -> SocketAddr {
        self.listen.map_or(SocketAddr::from(([127, 0, 0, 1], 9620)), |address| address.0)
    }

    /// The agent's own secrets, which no manifest may read.
    pub fn credentials(&self) -> impl Iterator<Item = &Located<Source>> {
        let of_repositories = self.repositories.values().flat_map(|repository| repository.credentials());
        of_repositories
            .chain(self.servers.values().map(|server| &server.token))
            .chain(self.notifications.values().flat_map(|receiver| receiver.credentials()))
            .chain(self.status_page.iter().flat_map(|page| &page.token))
            .chain(self.targets.values().flat_map(|target| &target.secrets).flat_map(|grants| grants.age.iter()))
            .chain(self.operators.values().flat_map(|operator| &operator.token))
            .chain(self.prometheus.iter().flat_map(|prometheus| &prometheus.token))
            .chain(self.store.iter().flat_map(Store::credentials))
            .chain(self.keys_of_stores())
    }

    /// `None` if nothing here leads to AWS. Its section may be left out, since each key has a default.
    pub fn aws(&self) -> Option<Aws> {
        let mut granted = self.targets.values().flat_map(|target| &target.secrets).flat_map(Grants::aws_prefixes);
        let is_named = granted.next().is_some() || self.credentials().any(|source| source.aws_name().is_some());
        self.aws.clone().or_else(|| is_named.then(Aws::default))
    }

    /// Those of the credentials that open a store, and so cannot be in one.
    pub fn keys_of_stores(&self) -> impl Iterator<Item = &Located<Source>> {
        let of_vault = self.vault.iter().flat_map(|vault| vault.credentials());
        of_vault.chain(self.sops.iter().flat_map(|sops| sops.age.iter()))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Address(pub SocketAddr);

impl FromYaml for Address {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let parse = |text: &str| text.trim().replacen("localhost:", "127.0.0.1:", 1).parse().map(Self);
        reader.parse(node, |text| {
            parse(text).map_err(|_| "must be an address and a port, such as 127.0.0.1:9620 or \"[::]:9620\"".into())
        })
    }

    fn schema() -> Value {
        json!({ "type": "string", "pattern": ":[0-9]+$" })
    }
}

/// A relative one starts at the configuration's folder.
#[derive(Debug, Clone, PartialEq)]
pub struct HostPath(Text<4096>);

impl HostPath {
    pub fn under(&self, folder: &Path) -> PathBuf {
        folder.join(&*self.0)
    }
}

impl FromYaml for HostPath {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        match Text::read(node, reader)? {
            text if text.starts_with('~') => reader.refuse(node, "must not start with `~`: write the home folder out"),
            text => Some(Self(text)),
        }
    }

    fn schema() -> Value {
        json!({ "type": "string", "minLength": 1 })
    }
}
