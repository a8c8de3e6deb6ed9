//! Where a manifest is in git: a repository, a reference, a commit.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use gix::url::Scheme;
use serde::{Deserialize, Serialize};

use super::VersionRange;

/// The full name of a commit, in lower-case hexadecimal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CommitId(String);

impl CommitId {
    /// Git's own name for no commit.
    pub fn none() -> Self {
        Self("0".repeat(40))
    }

    pub fn short(&self) -> &str {
        &self.0[..7]
    }
}

impl FromStr for CommitId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self(text.to_ascii_lowercase()))
        } else {
            Err("a commit is named by all of its 40 hexadecimal digits".into())
        }
    }
}

impl TryFrom<String> for CommitId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Debug, Clone, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: CommitId,
    /// One printable line, of bounded length.
    pub subject: String,
    /// A name, likewise. It is what the commit claims, and proves nothing.
    pub author: Option<String>,
}

/// Without the author, which a commit that release 0.1.0 stored lacks.
impl PartialEq for Commit {
    fn eq(&self, other: &Self) -> bool {
        (&self.id, &self.subject) == (&other.id, &other.subject)
    }
}

/// Says which kind of name is meant, so that a tag can never stand in for a branch.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Reference {
    DefaultBranch,
    Branch(String),
    Tag(String),
    /// The highest tag that matches, with or without a leading `v`.
    Semver(VersionRange),
    Commit(CommitId),
}

impl Reference {
    pub fn branch(name: &str) -> Result<Self, String> {
        short_name("branch", "refs/heads/", name).map(Self::Branch)
    }

    pub fn tag(name: &str) -> Result<Self, String> {
        short_name("tag", "refs/tags/", name).map(Self::Tag)
    }
}

fn short_name(kind: &str, namespace: &str, name: &str) -> Result<String, String> {
    if name.starts_with(namespace) {
        return Err(format!("name the {kind} without `{namespace}`"));
    }
    let full_name = format!("{namespace}{name}");
    if name == "HEAD" || name.starts_with('-') || gix::validate::reference::name(full_name.as_str().into()).is_err() {
        return Err(format!("{name:?} is not a valid name for a {kind}"));
    }
    Ok(name.to_owned())
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DefaultBranch => f.write_str("default branch"),
            Self::Branch(name) => write!(f, "branch {name}"),
            Self::Tag(name) => write!(f, "tag {name}"),
            Self::Semver(range) => write!(f, "semver {range}"),
            Self::Commit(id) => write!(f, "commit {}", id.short()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Https,
    Http,
    Ssh,
    Git,
    Local,
}

/// The address of a repository. It holds no credentials, so it can be shown anywhere.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GitUrl {
    parsed: Box<gix::Url>,
    /// Parses to the same address.
    text: String,
}

impl GitUrl {
    pub fn transport(&self) -> Transport {
        match self.parsed.scheme {
            Scheme::Https => Transport::Https,
            Scheme::Http => Transport::Http,
            Scheme::Ssh => Transport::Ssh,
            Scheme::Git => Transport::Git,
            _ => Transport::Local,
        }
    }

    /// Whether the repository is on this host, as a local path is.
    pub fn is_loopback(&self) -> bool {
        self.parsed.host_unbracketed().is_none_or(|host| {
            host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        })
    }

    /// Whatever the transport and the user, and with or without `.git`.
    pub fn is_same_repository(&self, other: &Self) -> bool {
        let place = |url: &Self| {
            let (host, path) = (url.parsed.host().map(str::to_ascii_lowercase), url.parsed.path.to_string());
            // Forges ignore case, and `host:path` has no first slash.
            let path = if host.is_some() { path.trim_start_matches('/').to_ascii_lowercase() } else { path };
            (host, PathBuf::from(path.trim_end_matches('/').trim_end_matches(".git")))
        };
        let has_same_port = self.parsed.port_or_default() == other.parsed.port_or_default();
        place(self) == place(other) && (has_same_port || self.transport() != other.transport())
    }

    /// Anchors a relative local path at `folder`, and leaves any other address as it is.
    pub fn relative_to(&self, folder: &Path) -> Self {
        let mut url = self.clone();
        if self.transport() == Transport::Local && !self.parsed.path.starts_with(b"/") {
            url.text = folder.join(self.parsed.path.to_string()).to_string_lossy().into();
            url.parsed.path = url.text.as_str().into();
        }
        url
    }

    pub fn parsed(&self) -> &gix::Url {
        &self.parsed
    }
}

/// No error quotes the text, which may hold a token.
impl FromStr for GitUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const UNSUPPORTED: &str =
            "not a git URL: use https://, http://, ssh://, user@host:path, git:// or a local path";
        if has_credentials(text) {
            return Err("a git URL must not hold credentials: remove all up to the `@`, and give `username` and `token` apart from it".into());
        }
        let url = gix::url::parse(text).map_err(|_| UNSUPPORTED)?;
        let is_supported = match url.scheme {
            Scheme::Https | Scheme::Http | Scheme::Ssh | Scheme::Git => url.host().is_some(),
            Scheme::File => url.host().is_none(),
            _ => false,
        };
        if !is_supported || url.path.starts_with(b":") || text.contains(char::is_control) {
            return Err(UNSUPPORTED.into());
        }
        let looks_like_option = |part: Option<&str>| part.is_some_and(|part| part.starts_with('-'));
        if [Some(text), url.user(), url.host()].into_iter().any(looks_like_option) || url.path.starts_with(b"-") {
            return Err("no part of a git URL may begin with `-`".into());
        }
        if matches!(url.scheme, Scheme::Https | Scheme::Http) && text.contains(['?', '#']) {
            return Err("a git URL must not have a query or a fragment".into());
        }
        Ok(Self { text: usual_spelling(&url).unwrap_or_else(|| text.into()), parsed: Box::new(url) })
    }
}

/// gix cannot write every address that it reads, such as `ssh://host/~/a%20b.git`.
fn usual_spelling(url: &gix::Url) -> Option<String> {
    let mut bytes = Vec::new();
    url.write_to(&mut bytes).ok()?;
    String::from_utf8(bytes)
        .ok()
        .filter(|text| gix::url::parse(text.as_str()).is_ok_and(|again| again.path == url.path))
}

/// Over ssh a lone user name is an account; anywhere else it is usually a token.
fn has_credentials(text: &str) -> bool {
    let (scheme, rest) = text.split_once("://").unwrap_or(("ssh", text));
    let authority = rest.split('/').next().unwrap_or_default();
    authority
        .rsplit_once('@')
        .is_some_and(|(user, _)| !matches!(scheme, "ssh" | "git+ssh" | "ssh+git") || user.contains(':'))
}

impl fmt::Display for GitUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> GitUrl {
        text.parse().unwrap()
    }

    #[test]
    fn one_repository_has_many_addresses() {
        let infra = url("https://git.test/acme/infra.git");
        for same in
            ["https://Git.test:443/Acme/infra/", "git@git.test:acme/infra.git", "ssh://git.test:2222/acme/infra"]
        {
            assert!(infra.is_same_repository(&url(same)), "{same}");
        }
        for other in ["https://git.test/acme/shop.git", "https://git.test:8443/acme/infra.git", "/acme/infra.git"] {
            assert!(!infra.is_same_repository(&url(other)), "{other}");
        }
    }

    #[test]
    fn urls_keep_their_text_and_know_where_they_lead() {
        for (text, transport, is_loopback) in [
            ("https://git.example.com/acme/infra.git", Transport::Https, false),
            ("http://127.0.0.1:3000/infra", Transport::Http, true),
            ("http://127.0.0.1.example.com/infra", Transport::Http, false),
            ("http://[::1]:3000/infra", Transport::Http, true),
            ("ssh://git@localhost:2222/infra", Transport::Ssh, true),
            ("git@example.com:acme/infra.git", Transport::Ssh, false),
            ("git://example.com/infra", Transport::Git, false),
            ("file:///srv/infra", Transport::Local, true),
            ("../my infra", Transport::Local, true),
        ] {
            let url = url(text);
            assert_eq!((url.to_string().as_str(), url.transport(), url.is_loopback()), (text, transport, is_loopback));
        }
    }

    #[test]
    fn a_path_survives_being_written_and_read_again() {
        for (text, path) in [
            ("ssh://host/~/a%20b.git", "~/a b.git"),
            ("ssh://git@host:2222/~ada/100%25.git", "~ada/100%.git"),
            ("ssh://host/srv/caf%C3%A9.git", "/srv/café.git"),
            ("git+ssh://git@host/infra.git", "/infra.git"),
            ("git@host:a b%20.git", "a b%20.git"),
            ("git@ssh.dev.azure.com:v3/acme/My%20Project/infra", "v3/acme/My%20Project/infra"),
            ("https://dev.azure.com/acme/My%20Project/_git/infra", "/acme/My Project/_git/infra"),
        ] {
            assert_eq!(url(&url(text).to_string()).parsed().path, path, "{text}");
        }
    }

    #[test]
    fn refuses_credentials_without_quoting_them() {
        for text in [
            "https://hunter2@example.com/r",
            "https://me:hunter2@example.com/r",
            "https://me:hunter2/x@example.com/r",
            "ssh://me:hunter2@example.com/r",
            "me:hunter2@example.com:r",
            "https://example.com/r?token=hunter2",
        ] {
            assert!(!text.parse::<GitUrl>().expect_err(text).contains("hunter2"));
        }
    }

    #[test]
    fn refuses_options_and_other_schemes() {
        for text in
            ["", "-x", "ssh://-x/r", "ssh://-x@host/r", "host:-x", "ext::sh", "ftp://host/r", "file://host/r", "a\nb"]
        {
            assert!(text.parse::<GitUrl>().is_err(), "{text}");
        }
    }

    #[test]
    fn anchors_only_relative_paths() {
        for (text, anchored) in [("infra", "/etc/infra"), ("/srv/infra", "/srv/infra"), ("host:infra", "host:infra")] {
            assert_eq!(url(text).relative_to(Path::new("/etc")).to_string(), anchored);
        }
    }

    #[test]
    fn a_commit_that_was_stored_without_its_author_is_the_same_commit() {
        let stored: Commit =
            serde_json::from_value(serde_json::json!({ "id": "a".repeat(40), "subject": "x" })).unwrap();
        assert_eq!(stored, Commit { author: Some("Ada".into()), ..stored.clone() });
        assert_ne!(stored, Commit { id: CommitId::none(), ..stored.clone() });
    }

    #[test]
    fn validates_names() {
        assert_eq!(Reference::branch("release/1.x").unwrap().to_string(), "branch release/1.x");
        for name in ["", "a..b", "a b", "a*", "-a", "HEAD", "a.lock", "refs/heads/main"] {
            assert!(Reference::branch(name).is_err(), "{name}");
        }
        assert_eq!("AB".repeat(20).parse::<CommitId>().unwrap().short(), "abababa");
        assert!(serde_json::from_str::<CommitId>("\"abc\"").is_err());
    }
}
