//! The git repositories that applications are deployed from.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter;

use crate::simulator::resources::applications::Kind;
use crate::simulator::wire::Refusal;

const DEFAULT_BRANCH: &str = "main";
/// Where Noust unpacks a recipe. That is a directory and no repository, so its one commit has an empty id.
pub const RECIPE_SOURCES: &str = "/var/lib/noust/recipe-sources/";
const HOST: &str = "git://127.0.0.1/";

#[derive(Clone)]
pub struct Commit {
    pub id: String,
    pub branch: String,
    pub kind: Kind,
    /// Only an upload tells its own.
    pub start_command: Option<String>,
}

impl Commit {
    fn new(kind: Kind, branch: &str) -> Self {
        let id = iter::repeat_with(|| fastrand::digit(16)).take(40).collect();
        Self { id, branch: branch.to_owned(), kind, start_command: None }
    }

    fn made_up(prefix: &str, branch: &str) -> Self {
        Self { id: format!("{:0<40}", prefix.to_ascii_lowercase()), ..Self::new(Kind::Python, branch) }
    }

    /// What stands for a commit where there is no repository.
    pub fn of_upload(start_command: Option<&str>) -> Self {
        Self {
            id: String::new(),
            branch: String::new(),
            kind: Kind::Python,
            start_command: start_command.map(Into::into),
        }
    }

    pub fn short_id(&self) -> Option<&str> {
        self.id.get(..7)
    }

    pub fn exits_at_start(&self) -> bool {
        self.kind == Kind::Python && self.branch == "broken"
    }
}

pub struct Repositories {
    /// Of each repository, oldest first.
    commits: BTreeMap<&'static str, Vec<Commit>>,
    /// Those on GitHub, as `owner/name`, to which a central has lent access.
    pub leased: BTreeSet<String>,
    /// Any source can be cloned, and has any branch and commit.
    pub has_everything: bool,
}

impl Default for Repositories {
    fn default() -> Self {
        let site = ["main", "next"].map(|branch| Commit::new(Kind::Static, branch));
        let hello = ["main", "next", "fragile", "broken"].map(|branch| Commit::new(Kind::Python, branch));
        let commits = BTreeMap::from([("site", site.into()), ("hello", hello.into())]);
        Self { commits, leased: BTreeSet::new(), has_everything: false }
    }
}

impl Repositories {
    pub fn head(&self, source: &str, branch: Option<&str>) -> Result<Commit, Refusal> {
        let branch = branch.unwrap_or(DEFAULT_BRANCH);
        if source.starts_with(RECIPE_SOURCES) {
            return Ok(Commit { id: String::new(), ..Commit::new(Kind::Static, branch) });
        }
        if self.has_everything {
            let mut hasher = DefaultHasher::new();
            (source, branch).hash(&mut hasher);
            return Ok(Commit::made_up(&format!("{:016x}", hasher.finish()), branch));
        }
        let head = self.commits(source)?.iter().rfind(|commit| commit.branch == branch);
        head.cloned().ok_or_else(|| unreadable(format!("{source} has no branch {branch}")))
    }

    pub fn commit(&self, source: &str, prefix: &str) -> Result<Commit, Refusal> {
        if self.has_everything {
            return Ok(Commit::made_up(prefix, DEFAULT_BRANCH));
        }
        let commit = self.commits(source)?.iter().find(|commit| commit.id.starts_with(&prefix.to_ascii_lowercase()));
        commit.cloned().ok_or_else(|| unreadable(format!("Commit {prefix} does not exist in the repository")))
    }

    pub fn head_of(&self, repository: &str, branch: &str) -> Option<String> {
        Some(self.commits.get(name_of(repository))?.iter().rfind(|commit| commit.branch == branch)?.id.clone())
    }

    pub fn push(&mut self, repository: &str, branch: &str) -> Option<String> {
        let commits = self.commits.get_mut(name_of(repository))?;
        let commit = Commit::new(commits.first()?.kind, branch);
        commits.push(commit.clone());
        Some(commit.id)
    }

    fn commits(&self, source: &str) -> Result<&Vec<Commit>, Refusal> {
        let leased = source.strip_prefix("github:").filter(|name| self.leased.contains(*name));
        let name =
            leased.and_then(|name| name.rsplit('/').next()).or(source.starts_with(HOST).then(|| name_of(source)));
        let commits = name.and_then(|name| self.commits.get(name));
        commits.ok_or_else(|| unreadable(format!("{source} cannot be cloned")))
    }
}

fn name_of(source: &str) -> &str {
    source.trim_start_matches(HOST).trim_end_matches('/').trim_end_matches(".git")
}

fn unreadable(detail: String) -> Refusal {
    Refusal::new(400, "sourceerror", detail)
}
