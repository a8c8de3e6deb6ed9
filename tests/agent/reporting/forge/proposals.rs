//! Branches, commits and pull requests that are made through the API, in the real repository.

use std::io::Write;
use std::process::Stdio;

use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

use super::api::{page, refusal, user};
use super::{AGENT, Kind};
use crate::reporting::listener::{Request, reply};
use crate::rig::*;

/// A pull request from a branch of the repository. Its number is its index plus one.
#[derive(Debug, Clone, PartialEq)]
pub struct Filing {
    pub branch: String,
    pub title: String,
    pub body: String,
    /// open, closed or merged.
    pub state: &'static str,
    pub author: u64,
}

pub struct Api<'a> {
    pub kind: Kind,
    pub repository: &'a Repository,
    pub filings: &'a mut Vec<Filing>,
}

impl Api<'_> {
    /// `None` for another route.
    pub fn answer(&mut self, words: &[&str], request: &Request) -> Option<Response> {
        let body = serde_json::from_slice::<Value>(&request.body).unwrap_or_default();
        let pulls = if self.kind == Kind::GitLab { "merge_requests" } else { "pulls" };
        Some(match (self.kind, request.method.as_str(), words) {
            (_, "POST", _) if !body.is_object() => return None,
            (_, "GET", [list]) if *list == pulls && request.query("sort").is_none() => self.list(request),
            (_, "POST", [list]) if *list == pulls => self.open(&body),
            (Kind::GitLab, "PUT", ["merge_requests", number])
            | (Kind::GitHub | Kind::Gitea, "PATCH", ["pulls", number]) => self.edit(number.parse().unwrap(), &body),
            (Kind::GitHub | Kind::Gitea, "GET", ["branches", name @ ..]) => self.branch(&decoded(&name.join("/"))),
            (Kind::GitHub, method, ["git", route @ ..]) => self.git_database(method, route, &body),
            (Kind::GitLab, "POST", ["repository", "commits"]) => self.commit_actions(&body),
            (Kind::Gitea, "POST", ["contents"]) => self.change_files(&body),
            (Kind::Gitea, "DELETE", ["branches", name @ ..]) => {
                self.repository.git(&format!("branch -D {}", decoded(&name.join("/"))));
                axum::http::StatusCode::NO_CONTENT.into_response()
            }
            _ => return None,
        })
    }

    /// What GitLab says of a branch beside its protection.
    pub fn head_of(&self, name: &str) -> Option<Value> {
        let id = self.resolve(&format!("refs/heads/{}", decoded(name)))?;
        Some(json!({ "message": self.repository.git(&format!("log -1 --format=%B {id}")), "id": id }))
    }

    fn branch(&self, name: &str) -> Response {
        match self.head_of(name) {
            None => refusal(404, "Branch not found"),
            Some(head) if self.kind == Kind::Gitea => reply(200, json!({ "commit": head })),
            Some(head) => {
                reply(200, json!({ "commit": { "sha": head["id"], "commit": { "message": head["message"] } } }))
            }
        }
    }

    fn list(&self, request: &Request) -> Response {
        let (state, branch) = (request.query("state").unwrap(), request.query("source_branch").map(decoded));
        let branch = branch.or(request.query("head").map(|head| decoded(head).strip_prefix("acme:").unwrap().into()));
        let is_listed = |filing: &Filing| {
            branch.as_ref().is_none_or(|branch| *branch == filing.branch)
                && (state == "all" || state.starts_with("open") == (filing.state == "open"))
        };
        let numbers = (1..=self.filings.len()).rev().filter(|number| is_listed(&self.filings[number - 1]));
        page(self.kind, numbers.map(|number| self.describe(number)).collect(), request)
    }

    fn describe(&self, number: usize) -> Value {
        let Filing { branch, body, state, author, .. } = &self.filings[number - 1];
        let (sha, url) = (self.resolve(branch), format!("https://forge.test/pulls/{number}"));
        if self.kind == Kind::GitLab {
            return json!({
                "iid": number, "web_url": url, "description": body, "sha": sha, "author": { "id": author },
                "state": if *state == "open" { "opened" } else { state },
                "source_branch": branch, "source_project_id": 1, "target_project_id": 1,
            });
        }
        let owner = if self.kind == Kind::GitHub { "acme:" } else { "" };
        json!({
            "number": number, "html_url": url, "body": body, "user": user(*author),
            "merged_at": (*state == "merged").then_some("2030-01-01T00:00:00Z"),
            "head": { "label": format!("{owner}{branch}"), "sha": sha, "repo": { "id": 1 } },
            "base": { "label": format!("{owner}main"), "repo": { "id": 1 } },
        })
    }

    fn open(&mut self, body: &Value) -> Response {
        let [head, base] =
            if self.kind == Kind::GitLab { ["source_branch", "target_branch"] } else { ["head", "base"] };
        let branch = text(&body[head]).to_owned();
        let is_taken = self.filings.iter().any(|other| other.branch == branch && other.state == "open");
        if is_taken || body[base] != "main" || self.resolve(&branch).is_none() {
            return refusal(422, "Validation Failed");
        }
        self.filings.push(Filing { branch, title: String::new(), body: String::new(), state: "open", author: AGENT });
        self.edit(self.filings.len(), body)
    }

    fn edit(&mut self, number: usize, change: &Value) -> Response {
        let filing = &mut self.filings[number - 1];
        let (body, closes) = match self.kind {
            Kind::GitLab => (&change["description"], change["state_event"] == "close"),
            Kind::GitHub | Kind::Gitea => (&change["body"], change["state"] == "closed"),
        };
        filing.title = change["title"].as_str().unwrap_or(&filing.title).to_owned();
        filing.body = text(body).to_owned();
        if closes {
            filing.state = "closed";
        }
        reply(200, self.describe(number))
    }

    fn git_database(&self, method: &str, route: &[&str], body: &Value) -> Response {
        let made = |sha: String| reply(201, json!({ "sha": sha }));
        match (method, route) {
            ("GET", ["commits", id]) => {
                reply(200, json!({ "tree": { "sha": self.resolve(&format!("{id}^{{tree}}")) } }))
            }
            ("POST", ["blobs"]) if body["encoding"] == "base64" => made(self.blob(&body["content"])),
            ("POST", ["trees"]) => {
                let entries = body["tree"].as_array().unwrap().iter();
                let entries = entries.map(|entry| {
                    (text(&entry["path"]), text(&entry["mode"]).into(), entry["sha"].as_str().map(Into::into))
                });
                made(self.tree(text(&body["base_tree"]), entries))
            }
            ("POST", ["commits"]) => {
                made(self.commit(text(&body["tree"]), text(&body["parents"][0]), &body["message"]))
            }
            ("POST", ["refs"]) if self.resolve(text(&body["ref"])).is_none() => {
                made(self.repository.git(&format!("update-ref {} {}", text(&body["ref"]), text(&body["sha"]))))
            }
            ("PATCH", ["refs", name @ ..]) if body["force"] == true => made(self.repository.git(&format!(
                "update-ref refs/{} {}",
                decoded(&name.join("/")),
                text(&body["sha"])
            ))),
            _ => refusal(422, "Validation Failed"),
        }
    }

    fn commit_actions(&self, body: &Value) -> Response {
        let branch = text(&body["branch"]);
        if self.resolve(branch).is_some() && body["force"] != true {
            return refusal(400, "A branch with this name already exists");
        }
        let files = body["actions"].as_array().unwrap();
        assert!(files.iter().all(|file| file["action"] == "delete" || file["encoding"] == "base64"));
        match self.commit_files(
            branch,
            text(&body["start_sha"]),
            files,
            ["action", "file_path"],
            &body["commit_message"],
        ) {
            Some(id) => reply(201, json!({ "id": id })),
            None => refusal(400, "A file with this name doesn't exist"),
        }
    }

    fn change_files(&self, body: &Value) -> Response {
        let (base, branch, files) =
            (text(&body["branch"]), text(&body["new_branch"]), body["files"].as_array().unwrap());
        let is_current =
            |file: &Value| self.resolve(&format!("{base}:{}", text(&file["path"]))).as_deref() == file["sha"].as_str();
        if self.resolve(branch).is_some() || !files.iter().all(is_current) {
            return refusal(422, "branch already exists, or sha does not match");
        }
        let sha = self.commit_files(branch, base, files, ["operation", "path"], &body["message"]).unwrap();
        reply(201, json!({ "commit": { "sha": sha } }))
    }

    /// A file keeps its mode. `None` if one is created that is there, or changed that is not.
    fn commit_files(
        &self,
        branch: &str,
        parent: &str,
        files: &[Value],
        [verb, path]: [&str; 2],
        message: &Value,
    ) -> Option<String> {
        let mut entries = Vec::new();
        for file in files {
            let (verb, path) = (text(&file[verb]), text(&file[path]));
            let mode = run(self.repository.command().args(["ls-tree", "--format=%(objectmode)", parent, path]));
            if mode.is_empty() != (verb == "create") {
                return None;
            }
            let mode = if mode.is_empty() { "100644".into() } else { mode };
            entries.push((path, mode, (verb != "delete").then(|| self.blob(&file["content"]))));
        }
        let commit = self.commit(&self.tree(parent, entries), parent, message);
        self.repository.git(&format!("update-ref refs/heads/{branch} {commit}"));
        Some(commit)
    }

    fn blob(&self, content: &Value) -> String {
        self.plumb(&["hash-object", "-w", "--stdin"], &BASE64_STANDARD.decode(text(content)).unwrap())
    }

    /// Each entry is a path, a mode, and a blob unless it is deleted.
    fn tree<'e>(&self, base: &str, entries: impl IntoIterator<Item = (&'e str, String, Option<String>)>) -> String {
        let line = |(path, mode, blob): (_, String, Option<String>)| match blob {
            Some(blob) => format!("{mode} {blob}\t{path}\n"),
            None => format!("0 {}\t{path}\n", "0".repeat(40)),
        };
        self.plumb(&["read-tree", base], b"");
        self.plumb(&["update-index", "--index-info"], entries.into_iter().map(line).collect::<String>().as_bytes());
        self.plumb(&["write-tree"], b"")
    }

    fn commit(&self, tree: &str, parent: &str, message: &Value) -> String {
        self.plumb(&["commit-tree", tree, "-p", parent], text(message).as_bytes())
    }

    fn resolve(&self, name: &str) -> Option<String> {
        let output = self.repository.command().args(["rev-parse", "-q", "--verify", name]).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().to_owned())
    }

    /// With an index of its own, so that the scenario's work tree is left alone.
    fn plumb(&self, arguments: &[&str], input: &[u8]) -> String {
        let mut git = self.repository.command();
        git.env("GIT_INDEX_FILE", self.repository.path.join(".git/index-of-the-forge")).args(arguments);
        let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "git {arguments:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap().into_owned()
}
