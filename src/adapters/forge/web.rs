//! The addresses of a forge's pages, for people.

use url::Url;

use crate::model::names::{CommitId, GitUrl};
use crate::policy::messages::{ForgeKind, ForgeSettings};

/// Only a scheme, a host, a port and a path are taken over, so it holds no credentials.
pub fn commit_page(repository: &GitUrl, settings: Option<&ForgeSettings>, commit: &CommitId) -> Option<Url> {
    let (kind, mut page, project) = match settings {
        Some(settings) => {
            let (api, project) = settings.locate(repository).ok()?;
            (settings.kind, home_of(&api.url)?, project)
        }
        None => {
            let (kind, home) = public_forge(repository.parsed().host()?)?;
            let path = repository.parsed().path.to_string();
            (kind, home.parse().ok()?, path.trim_matches('/').trim_end_matches(".git").to_owned())
        }
    };
    let route: &[_] = match kind {
        ForgeKind::GitLab => &["-", "commit"],
        ForgeKind::GitHub | ForgeKind::Gitea | ForgeKind::Forgejo => &["commit"],
    };
    page.path_segments_mut().ok()?.pop_if_empty().extend(project.split('/')).extend(route).push(&commit.to_string());
    Some(page)
}

fn public_forge(host: &str) -> Option<(ForgeKind, &'static str)> {
    match host.to_ascii_lowercase().as_str() {
        "github.com" | "ssh.github.com" => Some((ForgeKind::GitHub, "https://github.com")),
        "gitlab.com" | "altssh.gitlab.com" => Some((ForgeKind::GitLab, "https://gitlab.com")),
        "gitea.com" => Some((ForgeKind::Gitea, "https://gitea.com")),
        "codeberg.org" => Some((ForgeKind::Forgejo, "https://codeberg.org")),
        _ => None,
    }
}

/// `None` for an API that is not where a forge has it, such as behind a gateway.
fn home_of(api: &Url) -> Option<Url> {
    let (origin, path) = (api.origin().ascii_serialization(), api.path().trim_end_matches('/'));
    let home = match ["/api/v1", "/api/v3", "/api/v4"].into_iter().find_map(|root| path.strip_suffix(root)) {
        Some(folder) => format!("{origin}{folder}"),
        None if path.is_empty() => format!("https://{}", origin.strip_prefix("https://api.")?),
        None => return None,
    };
    home.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Without the commit, with which it must end.
    fn page(url: &str, forge: &str) -> Option<String> {
        let read = || crate::documents::yaml::read("f", forge.as_bytes(), |_, _| ()).unwrap().0;
        let (settings, commit): (Option<ForgeSettings>, _) = ((!forge.is_empty()).then(read), CommitId::none());
        let page = commit_page(&url.parse().unwrap(), settings.as_ref(), &commit)?;
        Some(page.as_str().strip_suffix(&commit.to_string()).unwrap().into())
    }

    #[test]
    fn a_public_forge_is_known_by_its_host_and_any_other_by_its_settings() {
        for (url, forge, expected) in [
            ("git@GitHub.com:acme/infra.git", "", "https://github.com/acme/infra/commit/"),
            ("ssh://git@altssh.gitlab.com:443/a/b/c.git", "", "https://gitlab.com/a/b/c/-/commit/"),
            ("https://codeberg.org/acme/infra.git/", "", "https://codeberg.org/acme/infra/commit/"),
            ("git@github.com:a/b\"><i>?#.git", "", "https://github.com/a/b%22%3E%3Ci%3E%3F%23/commit/"),
            ("https://github.com/acme/infra", "kind: github", "https://github.com/acme/infra/commit/"),
            ("git@git.test:acme/infra", "kind: github", "https://git.test/acme/infra/commit/"),
            ("ssh://deploy@git.test:2222/a/b/c.git", "kind: gitlab", "https://git.test/a/b/c/-/commit/"),
            ("http://127.0.0.1:3000/acme/infra", "kind: gitea", "http://127.0.0.1:3000/acme/infra/commit/"),
            (
                "git@ssh.test:x.git",
                "{kind: forgejo, project: a/b, api: 'https://web.test:8443/git/api/v1/?token=hunter2#x'}",
                "https://web.test:8443/git/a/b/commit/",
            ),
        ] {
            assert_eq!(page(url, forge).as_deref(), Some(expected), "{url}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for (url, forge) in [
            ("https://git.test/acme/infra.git", ""),
            ("https://github.com.example.test/acme/infra.git", ""),
            ("/srv/infra", ""),
            ("git@git.test:acme/infra", "{kind: gitea, api: 'https://gateway.test/forge'}"),
        ] {
            assert_eq!(page(url, forge), None, "{url}");
        }
    }

    #[test]
    fn a_user_and_a_password_are_left_behind() {
        let api = "https://ada:hunter2@git.test/api/v4".parse().unwrap();
        assert_eq!(home_of(&api).unwrap().as_str(), "https://git.test/");
    }
}
