//! Each forge's routes, paging, limits and refusals, as far as the agent meets them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use axum::response::Response;

use super::gitlab::GitLab;
use super::{App, Filing, Kind, TOKEN, app, proposals};
use crate::reporting::listener::{Request, reply, with_headers};
use crate::rig::*;

/// The account of the token.
pub const AGENT: u64 = 7;

#[derive(Default)]
pub struct State {
    pub pulls: BTreeMap<u64, Pull>,
    pub filings: Vec<Filing>,
    /// A comment's id is its index.
    pub comments: Vec<Comment>,
    /// By commit and context.
    pub statuses: BTreeMap<(String, String), Vec<String>>,
    pub requests: usize,
    pub writes: usize,
    pub listings: usize,
    /// Given in place of the next answers.
    pub refusals: VecDeque<Response>,
    pub is_down: bool,
    /// The next new comment is kept, and answered with an error.
    pub loses_a_reply: bool,
    /// Each write of a proposal is carried out, and answered with an error unless the same was sent before.
    pub loses_each_first_reply: bool,
    sent: BTreeSet<String>,
    /// Each list starts with a `null` and with an entry of another form.
    pub lists_junk: bool,
    /// The day on which the token expires.
    pub expires: Option<&'static str>,
    /// The token may do less than its account.
    pub is_read_only: bool,
    pub gitlab: GitLab,
    /// With one, only its tokens are taken, and by git too.
    pub app: Option<App>,
}

#[derive(Default)]
pub struct Pull {
    pub head: String,
    /// `main` if there is none.
    pub branch: Option<&'static str>,
    pub is_fork: bool,
}

pub struct Comment {
    /// 0 once it is deleted.
    pub pull: u64,
    pub author: u64,
    pub body: String,
}

impl State {
    pub(super) fn answer(&mut self, kind: Kind, repository: &Repository, request: &Request) -> Response {
        self.requests += 1;
        if let Some(refusal) = self.refusals.pop_front().or(self.is_down.then(|| refusal(503, "down"))) {
            return refusal;
        }
        if let Some(answer) = self.app.as_mut().and_then(|app| app.answer(request)) {
            return answer;
        }
        if self.app.is_none() && request.header("authorization") != format!("Bearer {TOKEN}") {
            return refusal(401, &format!("Bad credentials: {}", request.header("authorization")));
        }
        self.writes += usize::from(request.method != "GET");
        if self.is_read_only && request.method != "GET" {
            return refusal(403, "Resource not accessible by personal access token");
        }
        let (root, project) = match kind {
            Kind::GitHub => ("/api/v3", "/repos/acme/infra"),
            Kind::GitLab => ("/api/v4", "/projects/acme%2Finfra"),
            Kind::Gitea => ("/api/v1", "/repos/acme/infra"),
        };
        let route = request.uri.path().strip_prefix(root).unwrap_or_default();
        let words: Vec<_> = match route.strip_prefix(project) {
            Some(rest) => rest.split('/').skip(1).collect(),
            None if route == "/user" => return reply(200, json!({ "id": AGENT, "login": "agent" })),
            None if route == "/personal_access_tokens/self" => {
                let scope = if self.is_read_only { "read_api" } else { "api" };
                return reply(200, json!({ "scopes": [scope], "expires_at": self.expires }));
            }
            None => return refusal(404, "Not Found"),
        };
        let mut proposals = proposals::Api { kind, repository, filings: &mut self.filings };
        if let Some(answer) = proposals.answer(&words, request) {
            let is_lost =
                self.loses_each_first_reply && !request.body.is_empty() && self.sent.insert(request.text().into());
            return if is_lost { refusal(502, "Bad Gateway") } else { answer };
        }
        match (request.method.as_str(), words.as_slice(), kind == Kind::GitLab) {
            ("GET", [], true) => reply(200, self.gitlab.project()),
            ("GET", [], false) => {
                let expiry = self.expires.filter(|_| kind == Kind::GitHub).map(|day| format!("{day} 00:00:00 UTC"));
                let headers =
                    Vec::from_iter(expiry.as_deref().map(|at| ("github-authentication-token-expiration", at)));
                with_headers(reply(200, json!({ "default_branch": "main" })), &headers)
            }
            ("GET", ["repository", "branches", name], true) => match proposals.head_of(name) {
                Some(head) => reply(200, self.gitlab.branch(name, head)),
                None => refusal(404, "Branch Not Found"),
            },
            ("GET", ["merge_requests", number, "pipelines"], true) => reply(200, self.gitlab.pipelines_of(number)),
            ("POST", _, _) if !request.json().is_object() => refusal(422, "Invalid request"),
            ("GET", ["pulls"], false) if request.query("state") == Some("open") => self.list_pulls(kind, request),
            ("GET", ["merge_requests"], true) if request.query("state") == Some("opened") => {
                self.list_pulls(kind, request)
            }
            (method, ["issues", pull, "comments"], false) | (method, ["merge_requests", pull, "notes"], true) => {
                let pull = pull.parse().unwrap();
                if method == "GET" { self.list_comments(kind, pull, request) } else { self.comment(pull, request) }
            }
            ("PATCH", ["issues", "comments", id], false) | ("PUT", ["merge_requests", _, "notes", id], true) => {
                self.edit(id.parse().unwrap(), request)
            }
            ("POST", ["statuses", commit], _) => self.set_status(kind, commit, &request.json()),
            _ => refusal(404, "Not Found"),
        }
    }

    fn list_pulls(&mut self, kind: Kind, request: &Request) -> Response {
        self.listings += usize::from(request.query("page") == Some("1"));
        let describe = |(number, pull): (&u64, &Pull)| {
            let (branch, source) = (pull.branch.unwrap_or("main"), if pull.is_fork { 2 } else { 1 });
            if kind == Kind::GitLab {
                json!({ "iid": number, "sha": pull.head, "source_branch": "topic", "target_branch": branch, "source_project_id": source, "target_project_id": 1 })
            } else {
                let head = json!({ "ref": "topic", "sha": pull.head, "repo": { "id": source } });
                json!({ "number": number, "head": head, "base": { "ref": branch, "repo": { "id": 1 } } })
            }
        };
        page(kind, self.junk().chain(self.pulls.iter().rev().map(describe)).collect(), request)
    }

    fn list_comments(&self, kind: Kind, pull: u64, request: &Request) -> Response {
        let author = if kind == Kind::GitLab { "author" } else { "user" };
        let of_pull = self.comments.iter().enumerate().filter(|(_, comment)| comment.pull == pull);
        let all = of_pull.map(|(id, comment)| json!({ "id": id, "body": comment.body, author: user(comment.author) }));
        let all = self.junk().chain(all);
        // Gitea does not page these.
        if kind == Kind::Gitea { reply(200, all.collect()) } else { page(kind, all.collect(), request) }
    }

    fn junk(&self) -> impl Iterator<Item = Value> {
        [Value::Null, json!({ "number": 9, "head": null })].into_iter().filter(|_| self.lists_junk)
    }

    fn comment(&mut self, pull: u64, request: &Request) -> Response {
        self.comments.push(Comment { pull, author: AGENT, body: String::new() });
        let created = self.edit(self.comments.len() - 1, request);
        if std::mem::take(&mut self.loses_a_reply) { refusal(502, "Bad Gateway") } else { created }
    }

    fn edit(&mut self, id: usize, request: &Request) -> Response {
        let body = request.json()["body"].as_str().unwrap().to_owned();
        match self.comments.get_mut(id).filter(|comment| comment.pull != 0) {
            None => refusal(404, "Not Found"),
            Some(_) if body.chars().count() > 65_536 => refusal(422, "Body is too long"),
            Some(comment) => {
                comment.body = body;
                reply(200, json!({ "id": id }))
            }
        }
    }

    fn set_status(&mut self, kind: Kind, commit: &str, status: &Value) -> Response {
        let text = |field: &str| status[field].as_str().unwrap().to_owned();
        let (context, states) = match kind {
            Kind::GitLab => (text("name"), ["pending", "running", "success", "failed"]),
            Kind::GitHub | Kind::Gitea => (text("context"), ["pending", "success", "failure", "error"]),
        };
        let (state, description) = (text("state"), text("description"));
        if !states.contains(&&*state) || description.chars().count() > 140 || description.contains('😀') {
            return refusal(422, "Validation Failed");
        }
        let pipeline = match (kind == Kind::GitLab).then(|| self.gitlab.place(commit, status)).transpose() {
            Ok(pipeline) => pipeline,
            Err(code) => return refusal(code, "Refused"),
        };
        let earlier = self.statuses.entry((commit.to_owned(), context)).or_default();
        let was = earlier.last().and_then(|last| last.split(':').next());
        if kind == Kind::GitLab
            && matches!((was, &*state), (Some("pending" | "running"), "pending") | (Some("running"), "running"))
        {
            return refusal(400, "Cannot transition status via :enqueue from :pending");
        }
        earlier.push(format!("{state}: {description}"));
        reply(201, json!({ "pipeline_id": pipeline }))
    }
}

/// Each is a bot, so that only its id or its login tells it from the agent's.
pub(super) fn user(id: u64) -> Value {
    let name = if id == AGENT { app::SLUG } else { "stranger" };
    json!({ "id": id, "login": format!("{name}[bot]"), "type": "Bot" })
}

/// Never more than 20 on a page, as an administrator may set it. The link leads nowhere.
pub(super) fn page(kind: Kind, all: Vec<Value>, request: &Request) -> Response {
    let number = |name| request.query(name).unwrap().parse::<usize>().unwrap();
    let size = number(if kind == Kind::Gitea { "limit" } else { "per_page" }).min(20);
    let start = (number("page") - 1) * size;
    let link = if start + size < all.len() { "</nowhere>; rel=\"next\"" } else { "</nowhere>; rel=\"first\"" };
    with_headers(reply(200, all.into_iter().skip(start).take(size).collect()), &[("link", link)])
}

pub(super) fn refusal(status: u16, message: &str) -> Response {
    reply(status, json!({ "message": message }))
}
