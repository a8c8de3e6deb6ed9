//! From a pull request to a green commit, on a real Gitea and a real server.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::HOSTILE;
use crate::rig::*;
use crate::shipping::doctor::{assert_finds, doctor};

/// As the owner of acme/infra has it. The agent is another user, with no more scopes than the manual names.
pub struct Gitea {
    folder: PathBuf,
    url: String,
    token: String,
    client: reqwest::blocking::Client,
}

impl Gitea {
    pub fn up(site: &Site) -> Self {
        // Gitea does not run as root, and has to get in.
        fs::set_permissions(site.path(""), fs::Permissions::from_mode(0o755)).unwrap();
        let (folder, port) = (site.path("gitea"), free_port());
        run(script("gitea").arg("up").arg(&folder).arg(port.to_string()));
        let read = |file: &str| fs::read_to_string(folder.join(file)).unwrap().trim().to_owned();
        site.server.issued.borrow_mut().extend([read("token"), read("agent-token")]);
        let authority = reqwest::Certificate::from_pem(read("ca.pem").as_bytes()).unwrap();
        let client = reqwest::blocking::Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0)
            .tls_certs_only([authority])
            .build()
            .unwrap();
        Self { url: format!("https://127.0.0.1:{port}"), token: read("token"), folder, client }
    }

    /// The keys of one of acme's repositories in the agent's configuration. `keys` are further ones for its `forge`.
    pub fn source(&self, name: &str, keys: &str) -> String {
        format!(
            "url: '{}/acme/{name}.git', poll: 1h, token: {{from_file: gitea/agent-token}}, ca_file: gitea/ca.pem, \
             forge: {{kind: gitea, {keys}}}",
            self.url
        )
    }

    /// Has it tell the agent of all that happens in one of acme's repositories, which the agent knows by that name.
    pub fn add_webhook(&self, name: &str, agent: &Agent) {
        let url = format!("{}/hooks/{name}", agent.url);
        let config = json!({ "url": url, "content_type": "json", "secret": Agent::hook_secret() });
        let hook = json!({ "type": "gitea", "active": true, "events": ["push", "pull_request"], "config": config });
        assert_eq!(self.try_call("POST", &format!("/repos/acme/{name}/hooks"), &hook).0, 201);
    }

    pub fn try_call(&self, method: &str, route: &str, body: &Value) -> (u16, String) {
        let request = self.client.request(method.parse().unwrap(), format!("{}/api/v1{route}", self.url));
        let request = if body.is_null() { request } else { request.json(body) };
        let response = request.bearer_auth(&self.token).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    /// Of the repository.
    #[track_caller]
    pub fn call(&self, method: &str, route: &str, body: Value) -> Value {
        let (status, text) = self.try_call(method, &format!("/repos/acme/infra{route}"), &body);
        assert!(status < 300, "{method} {route}: {status} {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub fn push(&self, site: &Site, refspec: &str) {
        self.git(&site.repository, "infra", "push", refspec);
    }

    /// Runs a command of git's between `clone` and one of acme's repositories.
    pub fn git(&self, clone: &Repository, name: &str, command: &str, refspec: &str) {
        let url = format!("{}/acme/{name}.git", self.url.replace("://", &format!("://acme:{}@", self.token)));
        let mut git = clone.command();
        run(git.env("GIT_SSL_CAINFO", self.folder.join("ca.pem")).args(command.split(' ')).args(["-q", &url, refspec]));
    }

    #[track_caller]
    fn await_comment(&self, text: &str) -> Value {
        let comments = || self.call("GET", "/issues/1/comments", Value::Null);
        let comments = until(comments, |comments| each(comments, "body").concat().contains(text));
        assert_has(&comments, json!([{ "user": { "login": "agent" } }]));
        comments[0].clone()
    }

    #[track_caller]
    fn await_status(&self, commit: &str, expected: Value) {
        let combined = || self.call("GET", &format!("/commits/{commit}/status"), Value::Null);
        until(combined, |combined| has(combined, &json!({ "statuses": [expected] })));
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", run(std::process::Command::new("tail").arg("-n30").arg(self.folder.join("gitea.log"))));
        }
        script("gitea").arg("down").arg(&self.folder).status().unwrap();
    }
}

#[test]
#[ignore = "run by tests/real"]
fn a_pull_request_is_planned_merged_and_turns_green() {
    let server = Server::start(Backend::Real);
    let mut site = Site::new(&server);
    let gitea = Gitea::up(&site);
    let first = site.repository.commit(&greeting("hi"));
    gitea.push(&site, "main");
    site.source = gitea.source("infra", "link: 'https://agent.test/'");
    site.configure("apply: auto, retry: 1s");
    let agent = site.start();
    gitea.await_status(&first, json!({ "context": "noust-agent/main", "status": "success" }));
    gitea.add_webhook("infra", &agent);

    // A conflict is the way for a pull request to put any text into the comment.
    let write_hostile_path = |content| {
        site.repository.write(&format!("@acme {HOSTILE}"), content);
        site.repository.commit(&greeting("hi"))
    };
    write_hostile_path("ours");
    gitea.push(&site, "main");
    site.repository.git("checkout -q -b topic main~");
    let head = write_hostile_path("theirs");
    gitea.push(&site, "topic");
    gitea.call("POST", "/pulls", json!({ "base": "main", "head": "topic", "title": "Greet" }));
    let conflict = gitea.await_comment("conflicts with the branch");
    gitea.await_status(&head, json!({ "context": "noust-agent/plan/main", "status": "failure" }));
    let render = |comment: &Value| {
        let text = json!({ "Text": comment["body"], "Mode": "comment" });
        gitea.try_call("POST", "/repos/acme/infra/markdown", &text).1
    };
    let html = render(&conflict);
    assert!(html.contains("evil.test") && !html.contains("<img"), "{html}");
    assert!(html.split("<a href=").skip(1).all(|link| link.contains("/acme/infra/commit/")), "{html}");

    // Any reader may open one in this way, so it counts as from a fork.
    gitea.push(&site, "HEAD:refs/for/main/without-a-branch");
    site.repository.git("reset -q --hard main");
    let head = site.repository.commit(&hello("env: {GREETING: merged}, limits: {memory_max_mb: 512}"));
    gitea.push(&site, "+topic");
    let planned = gitea.await_comment("2 changes to make");
    assert_eq!(planned["id"], conflict["id"]);
    assert!(render(&planned).contains("<table>"), "{planned}");
    gitea.await_status(&head, json!({ "context": "noust-agent/plan/main", "status": "success" }));
    assert_eq!(server.visit("hello.test").1, "hi");

    // Gitea refuses while it is still looking for conflicts.
    let merge = || gitea.try_call("POST", "/repos/acme/infra/pulls/1/merge", &json!({ "Do": "merge" }));
    until(merge, |(status, _)| *status == 200);
    let merged = gitea.call("GET", "/pulls/1", Value::Null)["merge_commit_sha"].take();
    let live = json!({ "context": "noust-agent/main", "status": "success", "description": "Live", "target_url": "https://agent.test/" });
    gitea.await_status(merged.as_str().unwrap(), live);
    assert_eq!(server.visit("hello.test"), (200, "merged".into()));
    assert_eq!(gitea.call("GET", "/issues/2/comments", Value::Null), json!([]));
    assert!(agent.events("status rejected").is_empty(), "{}", agent.log());
}

#[test]
#[ignore = "run by tests/real"]
fn doctor_finds_each_scope_that_a_token_lacks_and_makes_nothing() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let gitea = Gitea::up(&site);
    site.source = format!(
        "url: '{}/acme/infra.git', token: {{from_file: scoped}}, ca_file: gitea/ca.pem, forge: {{kind: gitea}}",
        gitea.url
    );
    site.configure("");
    site.write("scoped", &gitea.token);
    // An empty repository has no list of pull requests.
    assert_finds(&doctor(&site, ""), "ok forge", "takes the token");
    site.repository.commit(&greeting("hi"));
    gitea.push(&site, "main");
    until(|| gitea.call("GET", "", Value::Null)["empty"].take(), |empty| *empty == false);
    for (scopes, wanted, text) in [
        ("write:repository write:issue read:user", "ok forge", "takes the token"),
        ("read:repository write:issue read:user", "failed forge", "required=[write:repository]"),
        ("write:repository read:issue read:user", "failed forge", "required=[write:issue]"),
        ("write:repository write:issue", "failed forge", "required=[read:user]"),
    ] {
        let request =
            gitea.client.post(format!("{}/api/v1/users/acme/tokens", gitea.url)).basic_auth("acme", Some(&gitea.token));
        let made =
            request.json(&json!({ "name": scopes, "scopes": Vec::from_iter(scopes.split(' ')) })).send().unwrap();
        site.write("scoped", made.error_for_status().unwrap().json::<Value>().unwrap()["sha1"].as_str().unwrap());
        assert_finds(&doctor(&site, ""), wanted, text);
    }
    assert_eq!(gitea.call("GET", "/issues/comments", Value::Null), json!([]));
    assert_eq!(gitea.call("GET", "/commits/main/statuses", Value::Null), json!([]));

    site.source = site.source.replace("kind: gitea", "kind: gitea, statuses: false");
    site.configure("propose: [drift]");
    site.write("scoped", &fs::read_to_string(site.path("gitea/agent-token")).unwrap());
    assert_finds(&doctor(&site, ""), "ok forge", "may make branches");
    gitea.call("PUT", "/collaborators/agent", json!({ "permission": "read" }));
    assert_finds(&doctor(&site, ""), "failed forge", "nothing can be proposed");

    site.write("scoped", &gitea.token);
    gitea.call("PATCH", "", json!({ "has_pull_requests": false }));
    assert_finds(&doctor(&site, ""), "failed forge", "set `plans: false`");
}
