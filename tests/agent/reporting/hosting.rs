//! A stand-in or a real Gitea, as a person uses it who answers the agent's pull requests.

use super::forge::{Forge, Kind};
use super::gitea::Gitea;
use crate::rig::*;

pub enum Hosting {
    StandIn(Forge),
    Real(Gitea),
}

#[derive(Debug, Clone, PartialEq)]
pub struct PullRequest {
    pub number: usize,
    pub branch: String,
    pub title: String,
    pub body: String,
    /// open, closed or merged.
    pub state: String,
}

/// So that every request to the forge is about a proposal.
const QUIET: &str = "plans: false, statuses: false";

impl Hosting {
    /// Without a kind it is real.
    pub fn of(kind: Option<Kind>, site: &mut Site) -> Self {
        let Some(kind) = kind else {
            let gitea = Gitea::up(site);
            site.source = gitea.source("infra", QUIET);
            return Self::Real(gitea);
        };
        Self::StandIn(Forge::host(kind, site, QUIET))
    }

    /// Oldest first.
    pub fn pull_requests(&self) -> Vec<PullRequest> {
        match self {
            Self::StandIn(forge) => {
                let filings = forge.state().filings.clone().into_iter().zip(1..);
                filings
                    .map(|(one, number)| PullRequest {
                        number,
                        branch: one.branch,
                        title: one.title,
                        body: one.body,
                        state: one.state.into(),
                    })
                    .collect()
            }
            Self::Real(gitea) => {
                let text = |value: &Value| value.as_str().unwrap().to_owned();
                let listed = gitea.call("GET", "/pulls?state=all&sort=oldest", Value::Null);
                let read = |pull: &Value| PullRequest {
                    number: pull["number"].as_u64().unwrap() as usize,
                    branch: text(&pull["head"]["label"]),
                    title: text(&pull["title"]),
                    body: text(&pull["body"]),
                    state: if pull["merged"] == true { "merged".into() } else { text(&pull["state"]) },
                };
                listed.as_array().unwrap().iter().map(read).collect()
            }
        }
    }

    /// Waits until the pull requests are exactly in these states, and gives the last.
    #[track_caller]
    pub fn await_states(&self, states: &[&str]) -> PullRequest {
        until(|| self.pull_requests(), |all| all.iter().map(|pull| &pull.state).eq(states)).pop().unwrap()
    }

    pub fn close(&self, pull: &PullRequest) {
        match self {
            Self::StandIn(forge) => forge.state().filings[pull.number - 1].state = "closed",
            Self::Real(gitea) => {
                drop(gitea.call("PATCH", &format!("/pulls/{}", pull.number), json!({ "state": "closed" })))
            }
        }
    }

    /// Gives the new head of `main`.
    pub fn merge(&self, site: &Site, pull: &PullRequest) -> String {
        match self {
            Self::StandIn(forge) => {
                let mut state = forge.state();
                site.repository.git(&format!("merge -q --no-ff -m merge {}", pull.branch));
                state.filings[pull.number - 1].state = "merged";
            }
            Self::Real(gitea) => {
                // Gitea refuses while it is still looking for conflicts.
                let route = format!("/repos/acme/infra/pulls/{}/merge", pull.number);
                until(|| gitea.try_call("POST", &route, &json!({ "Do": "merge" })), |(status, _)| *status == 200);
                gitea.git(&site.repository, "infra", "pull --ff-only", "main");
            }
        }
        site.repository.git("rev-parse main")
    }

    /// Makes a branch of the site's repository the forge's.
    pub fn push(&self, site: &Site, branch: &str) {
        if let Self::Real(gitea) = self {
            gitea.push(site, &format!("+{branch}"));
            // It takes the first push in a moment later, and has no pull requests until then.
            until(|| gitea.call("GET", "", Value::Null)["empty"].take(), |empty| *empty == false);
        }
    }

    /// Commits the manifest on `main`, and pushes it.
    pub fn commit(&self, site: &Site, manifest: &str) -> String {
        let commit = site.repository.commit(manifest);
        self.push(site, "main");
        commit
    }

    /// Brings its branch into the site's repository, and gives its head.
    pub fn fetch(&self, site: &Site, PullRequest { branch, .. }: &PullRequest) -> String {
        if let Self::Real(gitea) = self {
            gitea.git(&site.repository, "infra", "fetch", &format!("+{branch}:{branch}"));
        }
        site.repository.git(&format!("rev-parse {branch}"))
    }

    /// The lines that it takes from `main` and adds to it, and the modes that it changes.
    pub fn changes(&self, site: &Site, pull: &PullRequest) -> Vec<String> {
        let diff = site.repository.git(&format!("diff -U0 main...{}", self.fetch(site, pull)));
        let is_change = |line: &&str| {
            line.contains(" mode ")
                || (line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---"))
        };
        diff.lines().filter(is_change).map(String::from).collect()
    }

    /// Waits until the newest pull request is open, and says and adds this. Gives it.
    #[track_caller]
    pub fn await_adding(&self, site: &Site, text: &str) -> PullRequest {
        let look = || {
            let pull = self.pull_requests().pop().filter(|pull| pull.state == "open")?;
            Some((self.changes(site, &pull), self.fetch(site, &pull), pull))
        };
        let (.., pull) = until(look, |seen| {
            seen.as_ref().is_some_and(|(lines, head, pull)| {
                pull.body.contains(head) && lines.iter().any(|line| line.starts_with('+') && line.contains(text))
            })
        })
        .unwrap();
        pull
    }
}
