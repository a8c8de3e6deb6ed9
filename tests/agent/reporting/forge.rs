//! A stand-in for a forge, which hosts the site's repository as acme/infra.

mod api;
mod app;
mod git;
mod gitlab;
mod proposals;

use std::sync::{Arc, Mutex, MutexGuard};

pub use api::{AGENT, Comment, State};
pub use app::{App, new_key};
pub use proposals::Filing;

use super::listener::Listener;
use crate::rig::*;

const TOKEN: &str = "the-token-of-the-forge";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    GitHub,
    GitLab,
    Gitea,
}

pub struct Forge {
    kind: Kind,
    listener: Listener,
    repository: Repository,
    state: Arc<Mutex<State>>,
}

impl Forge {
    /// `keys` are further ones for the repository's `forge`.
    pub fn host(kind: Kind, site: &mut Site, keys: &str) -> Self {
        let (state, path) = (Arc::<Mutex<State>>::default(), site.repository.path.clone());
        let listener = Listener::start({
            let (state, path) = (state.clone(), path.clone());
            move |request| match request.uri.path().strip_prefix("/acme/infra.git/") {
                Some(route) => {
                    let refusal = state.lock().unwrap().app.as_mut().and_then(|app| app.refuse_fetch(&request));
                    refusal.unwrap_or_else(|| git::serve(&path, route, &request))
                }
                None => state.lock().unwrap().answer(kind, &Repository { path: path.clone() }, &request),
            }
        });
        site.write("forge-token", TOKEN);
        site.server.issued.borrow_mut().push(TOKEN.into());
        let forge = Self { kind, listener, repository: Repository { path }, state };
        site.source = forge.source(keys);
        forge
    }

    /// A GitHub that takes only the tokens of one app. `keys` are further ones for the repository.
    pub fn host_for_app(site: &mut Site, keys: &str) -> Self {
        let (forge, (key, pem)) = (Self::host(Kind::GitHub, site, ""), new_key());
        site.write("app.pem", &pem);
        site.server.issued.borrow_mut().extend(app::secrets(&pem));
        let app = format!("{{id: {}, private_key: {{from_file: app.pem}}}}", app::ID);
        site.source = format!("url: '{}/acme/infra.git', github_app: {app}, {keys}", forge.listener.url);
        forge.state().app = Some(App::new(&key));
        forge
    }

    pub fn app<T>(&self, look: impl FnOnce(&mut App) -> T) -> T {
        look(self.state().app.as_mut().unwrap())
    }

    fn source(&self, keys: &str) -> String {
        let (url, kind) = (&self.listener.url, format!("{:?}", self.kind).to_lowercase());
        format!(
            "url: '{url}/acme/infra.git', poll: 1h, token: {{from_file: forge-token}}, forge: {{kind: {kind}, {keys}}}"
        )
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Opens or replaces a pull request against `main` with this manifest. Gives its head.
    pub fn propose(&self, number: u64, manifest: &str) -> String {
        self.propose_change(number, |repository| drop(repository.commit(manifest)))
    }

    /// `change` commits on top of `main`.
    pub fn propose_change(&self, number: u64, change: impl FnOnce(&Repository)) -> String {
        self.repository.git("checkout -q --detach main");
        change(&self.repository);
        let head = self.repository.git("rev-parse HEAD");
        let namespace = if self.kind == Kind::GitLab { "merge-requests" } else { "pull" };
        self.repository.git(&format!("update-ref refs/{namespace}/{number}/head {head}"));
        self.repository.git("checkout -q main");
        self.state().pulls.entry(number).or_default().head.clone_from(&head);
        head
    }

    /// The agent's own.
    pub fn comments(&self, pull: u64) -> Vec<String> {
        let state = self.state();
        let own = state.comments.iter().filter(|comment| comment.pull == pull && comment.author == AGENT);
        own.map(|comment| comment.body.clone()).collect()
    }

    /// The agent must have exactly one.
    #[track_caller]
    pub fn await_comment(&self, pull: u64, text: &str) -> String {
        let comments = until(|| self.comments(pull), |comments| comments.iter().any(|body| body.contains(text)));
        assert_eq!(comments.len(), 1, "{comments:?}");
        comments.concat()
    }

    /// Each as `state: description`, oldest first, in GitHub's words.
    pub fn statuses(&self, commit: &str, subject: &str) -> Vec<String> {
        let context = format!("noust-agent/{subject}");
        let all = self.state().statuses.get(&(commit.to_owned(), context)).cloned().unwrap_or_default();
        all.iter().map(|status| status.replacen("running:", "pending:", 1).replacen("failed:", "failure:", 1)).collect()
    }

    #[track_caller]
    pub fn await_status(&self, commit: &str, subject: &str, beginning: &str) -> Vec<String> {
        until(|| self.statuses(commit, subject), |all| all.last().is_some_and(|last| last.starts_with(beginning)))
    }

    /// For showing that something does not happen: ends when a whole round has passed that began after this call.
    pub fn await_round(&self, agent: &Agent) {
        for _ in 0..2 {
            let before = self.state().listings;
            agent.announce();
            until(|| self.state().listings, |listings| *listings > before);
        }
    }
}
