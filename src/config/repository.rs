use std::time::Duration;

use serde_json::{Value, json};

use super::{HostPath, Schedule};
use crate::documents::manifest::Source;
use crate::documents::yaml::{FromYaml, Located, Node, Reader, Span, Text, record};
use crate::model::names::GitUrl;
use crate::policy::messages::ForgeSettings;

record! {
    pub struct Repository {
        /// https, ssh, git:// or a local path. It must hold no credentials.
        url: Option<GitUrl>,
        /// In place of a URL: a folder that is read as it is, and watched for changes.
        directory: Option<HostPath>,
        /// How often it is fetched: a duration, or a cron expression in UTC. 60s by default.
        poll: Option<Schedule>,
        /// The deadline of one fetch: 2m by default.
        timeout: Option<Span>,
        /// Goes with the token: x-access-token by default.
        username: Option<Text>,
        /// For https.
        token: Option<Located<Source>>,
        /// Certificates that replace the system's authorities.
        ca_file: Option<HostPath>,
        /// An HTTP proxy, such as http://proxy.internal:3128.
        proxy: Option<Text<1024>>,
        /// For ssh: the private key.
        ssh_key: Option<HostPath>,
        /// For ssh: the server's host keys, which are never relearnt.
        known_hosts: Option<HostPath>,
        /// Without it, webhooks for this repository are refused.
        webhook_secret: Option<Located<Source>>,
        /// The forge that hosts it, for plans on pull requests and for commit statuses.
        forge: Option<Located<ForgeSettings>>,
    }
}

impl Repository {
    pub fn credentials(&self) -> impl Iterator<Item = &Located<Source>> {
        let of_forge = self.forge.iter().flat_map(|forge| &forge.token);
        [&self.token, &self.webhook_secret].into_iter().flatten().chain(of_forge)
    }

    /// `None` without a forge.
    pub fn forge_token(&self) -> Option<&Located<Source>> {
        self.forge.as_ref()?.token.as_ref().or(self.token.as_ref())
    }

    pub fn poll(&self) -> Schedule {
        self.poll.clone().unwrap_or(Schedule::Every(Duration::from_secs(60)))
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(120), |span| span.0)
    }
}

impl FromYaml for GitUrl {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| text.trim().parse())
    }

    fn schema() -> Value {
        json!({ "type": "string", "minLength": 1 })
    }
}
