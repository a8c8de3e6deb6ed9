//! How a forge or a receiver is named in the configuration.

use std::str::FromStr;

use url::Url;

use crate::documents::manifest::Source;
use crate::documents::yaml::{Located, Text, keywords, record};
use crate::model::names::{ConfigName, GitUrl, Name, ServerUrl, Transport};

keywords! {
    pub enum ForgeKind {
        GitHub = "github",
        GitLab = "gitlab",
        Gitea = "gitea",
        Forgejo = "forgejo",
    }
}

keywords! {
    pub enum ReceiverKind {
        Slack = "slack",
        Discord = "discord",
        Teams = "teams",
        Ntfy = "ntfy",
        Json = "json",
    }
}

record! {
    pub struct ForgeSettings {
        /// Which API the forge has.
        kind: ForgeKind,
        /// The root of the API: by default, where this kind of forge has it on the repository's host.
        api: Option<WebUrl>,
        /// The repository's name on the forge, such as acme/infra: by default, the path of its URL.
        project: Option<Text>,
        /// For the API: the repository's own token or app by default.
        token: Option<Located<Source>>,
        /// Whether pull requests get a comment with their plan: true by default.
        plans: Option<bool>,
        /// Whether pull requests from forks are planned too: false by default.
        forks: Option<bool>,
        /// Whether commits get statuses: true by default.
        statuses: Option<bool>,
        /// Names the statuses, the comment and the branches: noust-agent by default. Each agent needs its own.
        name: Option<ConfigName>,
        /// Where a status leads, such as the status page.
        link: Option<WebUrl>,
    }
}

impl ForgeSettings {
    /// With every default.
    pub fn of(kind: ForgeKind) -> Self {
        Self {
            kind,
            api: None,
            project: None,
            token: None,
            plans: None,
            forks: None,
            statuses: None,
            name: None,
            link: None,
        }
    }

    pub fn plans(&self) -> bool {
        self.plans.unwrap_or(true)
    }

    pub fn forks(&self) -> bool {
        self.forks.unwrap_or(false)
    }

    pub fn statuses(&self) -> bool {
        self.statuses.unwrap_or(true)
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("noust-agent")
    }

    /// The root of the API, and the repository's name in it.
    pub fn locate(&self, repository: &GitUrl) -> Result<(WebUrl, String), String> {
        let url = gix::url::parse(repository.to_string().as_str()).ok();
        let Some((url, host)) = url.as_ref().and_then(|url| Some((url, url.host()?))) else {
            return Err("needs the repository's `url` on the forge, not a local path".into());
        };
        let path = url.path.to_string();
        let project = self.project.as_deref().unwrap_or(path.trim_matches('/').trim_end_matches(".git"));
        if !self.kind.is_project(project) {
            return Err("needs `project`: the repository's name on the forge, such as acme/infra".into());
        }
        if let Some(api) = &self.api {
            return Ok((api.clone(), project.to_owned()));
        }
        let host = host.to_ascii_lowercase();
        // These serve ssh on port 443, and nothing else.
        let host = match &*host {
            "ssh.github.com" => "github.com",
            "altssh.gitlab.com" => "gitlab.com",
            other => other,
        };
        // The port of ssh says nothing of the web server's.
        let origin = match (repository.transport(), url.port) {
            (Transport::Http, port) => format!("http://{host}:{}", port.unwrap_or(80)),
            (Transport::Https, Some(port)) => format!("https://{host}:{port}"),
            _ => format!("https://{host}"),
        };
        let api = match self.kind {
            ForgeKind::GitHub if host == "github.com" || host.ends_with(".ghe.com") => format!("https://api.{host}"),
            ForgeKind::GitHub => format!("{origin}/api/v3"),
            ForgeKind::GitLab => format!("{origin}/api/v4"),
            ForgeKind::Gitea | ForgeKind::Forgejo => format!("{origin}/api/v1"),
        };
        let api = api.parse().map_err(|_| "needs `api`: an https address, since a token is sent to it")?;
        Ok((api, project.to_owned()))
    }
}

impl ForgeKind {
    fn is_project(self, name: &str) -> bool {
        let is_segment = |segment: &str| {
            !matches!(segment, "" | "." | "..")
                && segment.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
        };
        // Only GitLab has groups within groups.
        let depth = name.split('/').count();
        name.split('/').all(is_segment) && (depth == 2 || (depth > 2 && self == Self::GitLab))
    }
}

/// An address to which a secret may be sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WebUrl {
    pub url: Url,
    pub origin: ServerUrl,
}

impl Name for WebUrl {
    const PATTERN: &str = r"^https?://\S+$";
}

/// No error quotes the text: the address of a chat's webhook is its password.
impl FromStr for WebUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text.trim()).ok().filter(Url::has_host);
        let url = url.ok_or("must be a whole address that starts with https://")?;
        Ok(Self { origin: url.as_str().parse()?, url })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate(settings: &str, url: &str) -> Result<String, String> {
        let (settings, _): (ForgeSettings, _) =
            crate::documents::yaml::read("f", settings.as_bytes(), |_, _| ()).unwrap();
        settings.locate(&url.parse().unwrap()).map(|(api, project)| format!("{} {project}", api.url))
    }

    #[test]
    fn the_api_follows_from_the_url() {
        for (kind, url, expected) in [
            ("github", "git@github.com:acme/infra.git", "https://api.github.com/ acme/infra"),
            ("github", "ssh://git@ssh.github.com:443/acme/infra.git", "https://api.github.com/ acme/infra"),
            ("github", "git@GitHub.com:acme/infra.git", "https://api.github.com/ acme/infra"),
            ("gitlab", "ssh://git@altssh.gitlab.com:443/acme/infra.git", "https://gitlab.com/api/v4 acme/infra"),
            ("github", "https://git.test/acme/infra", "https://git.test/api/v3 acme/infra"),
            ("gitlab", "ssh://git@git.test:2222/a/b/c.git", "https://git.test/api/v4 a/b/c"),
            ("forgejo", "https://git.test:3000/acme/infra.git/", "https://git.test:3000/api/v1 acme/infra"),
            ("gitea", "http://[::1]:3000/acme/infra", "http://[::1]:3000/api/v1 acme/infra"),
        ] {
            assert_eq!(locate(&format!("kind: {kind}"), url).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn what_cannot_be_derived_is_asked_for() {
        for (url, key) in [
            ("https://git.test/gitea/acme/infra", "`project`"),
            ("http://git.test/acme/infra", "`api`"),
            ("/srv/infra", "`url`"),
        ] {
            assert!(locate("kind: gitea", url).unwrap_err().contains(key), "{url}");
        }
    }
}
