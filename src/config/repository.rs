use std::time::Duration;

use serde_json::{Value, json};

use super::{HostPath, Schedule};
use crate::documents::manifest::Source;
use crate::documents::yaml::{FromYaml, Int, Located, Node, Reader, Span, Text, record};
use crate::model::names::{GitUrl, Transport};
use crate::policy::messages::{ForgeKind, ForgeSettings, WebUrl};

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
        /// In place of a token: the GitHub App to sign in as.
        github_app: Option<Located<GitHubApp>>,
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

record! {
    pub struct GitHubApp {
        /// Its App ID, or its client ID.
        id: Text<64>,
        /// What the .pem file from GitHub holds.
        private_key: Located<Source>,
        /// The id of its installation: looked up by default.
        installation: Option<Int<1, { u32::MAX }>>,
    }
}

impl Repository {
    pub fn credentials(&self) -> impl Iterator<Item = &Located<Source>> {
        let of_forge = self.forge.iter().flat_map(|forge| &forge.token);
        let of_app = self.github_app.iter().map(|app| &app.private_key);
        [&self.token, &self.webhook_secret].into_iter().flatten().chain(of_forge).chain(of_app)
    }

    /// `None` without a forge, and where the app is to call it.
    pub fn forge_token(&self) -> Option<&Located<Source>> {
        self.forge.as_ref()?.token.as_ref().or(self.token.as_ref())
    }

    /// Only then does a fetch take a token.
    pub fn is_fetched_over_http(&self) -> bool {
        self.url.as_ref().is_some_and(|url| matches!(url.transport(), Transport::Https | Transport::Http))
    }

    /// The root of the API that its app signs in to, and the repository's name there.
    pub fn locate_on_github(&self) -> Result<(WebUrl, String), String> {
        let url = self.url.as_ref().ok_or("needs the repository's `url`: a directory is not on GitHub")?;
        match &self.forge {
            Some(forge) => forge.locate(url),
            None => ForgeSettings::of(ForgeKind::GitHub)
                .locate(url)
                .map_err(|fault| format!("needs a `forge`, which {fault}")),
        }
    }

    /// Whether both sign in with the same settings, at the same place and by the same way.
    pub fn has_same_app_as(&self, other: &Self) -> bool {
        self.github_app == other.github_app
            && self.proxy == other.proxy
            && self.locate_on_github() == other.locate_on_github()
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
