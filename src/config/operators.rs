//! Who may act over HTTP, and how they are known.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::Config;
use crate::documents::manifest::Source;
use crate::documents::yaml::{FromYaml, List, Located, Node, NonEmpty, Reader, Text, record};
use crate::policy::rights::Verb;

record! {
    pub struct Operator {
        /// What it presents, of at least 16 characters.
        token: Option<Located<Source>>,
        /// Those who have this role when the trusted proxy names them.
        users: List<Text, 1000>,
        /// Likewise, by a group that the trusted proxy names.
        groups: List<Text, 100>,
        /// The targets that it sees, where `*` stands for any text: all by default.
        targets: Option<NonEmpty<Located<Text>>>,
        /// What it may do to them: nothing by default.
        may: List<Verb, 100>,
    }
}

record! {
    pub struct TrustedProxy {
        /// Its addresses or networks. From anywhere else, its headers count for nothing.
        from: NonEmpty<Network>,
        /// The header with the user's name, such as X-Forwarded-User.
        user_header: HeaderName,
        /// The header with the user's groups, separated by commas.
        groups_header: Option<HeaderName>,
    }
}

impl TrustedProxy {
    pub fn is_at(&self, address: IpAddr) -> bool {
        self.from.iter().any(|network| network.0.contains(&address.to_canonical()))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Network(IpNet);

impl FromYaml for Network {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| {
            match text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from)) {
                Ok(network) if network.prefix_len() > 0 => Ok(Self(network)),
                Ok(_) => Err("is every address, so anyone could be anyone: list those of the proxy".into()),
                Err(_) => Err("must be an IP address or a network, such as 10.0.0.5 or 10.0.0.0/28".into()),
            }
        })
    }

    fn schema() -> Value {
        json!({ "type": "string", "minLength": 2 })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct HeaderName(pub String);

impl FromYaml for HeaderName {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| match text.trim() {
            name if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => {
                Ok(Self(name.to_ascii_lowercase()))
            }
            _ => Err("must be the name of a header, such as X-Forwarded-User".into()),
        })
    }

    fn schema() -> Value {
        json!({ "type": "string", "pattern": "^[A-Za-z0-9-]+$" })
    }
}

pub(super) fn check(config: &Config, reader: &mut Reader) {
    let proxy = config.trusted_proxy.as_ref();
    for operator in config.operators.values() {
        let is_by_proxy = !operator.users.is_empty() || !operator.groups.is_empty();
        let fault = match (&operator.token, proxy) {
            _ if reader.has_faults_in(&operator.origin) => continue,
            (None, _) if !is_by_proxy => "is nobody: give it a `token`, `users` or `groups`",
            (_, None) if is_by_proxy => "has `users` or `groups`, which take a `trusted_proxy`",
            (_, Some(proxy)) if !operator.groups.is_empty() && proxy.groups_header.is_none() => {
                "has `groups`, which take `trusted_proxy.groups_header`"
            }
            _ => continue,
        };
        reader.fault(&operator.origin, fault);
    }
}
