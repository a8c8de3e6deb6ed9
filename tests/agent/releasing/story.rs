//! From a tag to production and back, with a real Gitea and two real servers.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::reporting::gitea::Gitea;
use crate::reporting::hosting::Hosting;
use crate::rig::*;

/// The code of `hello.test`: on the forge as acme/shop, and on each server, which has no network, as a copy.
struct Code<'a> {
    clone: Repository,
    gitea: &'a Gitea,
    servers: [&'a Server; 2],
}

impl<'a> Code<'a> {
    fn host(site: &Site, gitea: &'a Gitea, servers: [&'a Server; 2]) -> Self {
        let bundle = servers[0].lab().unwrap().shell("git -C /srv/git/hello.git bundle create -q - main | base64 -w0");
        fs::write(site.path("bundle"), BASE64_STANDARD.decode(bundle).unwrap()).unwrap();
        let clone = Repository::create(site.path("shop"));
        clone.git("pull -q ../bundle main");
        assert_eq!(gitea.try_call("POST", "/user/repos", &json!({ "name": "shop", "private": true })).0, 201);
        let reader = json!({ "permission": "read" });
        assert_eq!(gitea.try_call("PUT", "/repos/acme/shop/collaborators/agent", &reader).0, 204);
        Self { clone, gitea, servers }
    }

    /// A commit on `main` with which the application answers `name`.
    fn publish(&self, name: &str, tag: Option<&str>) -> String {
        let source = fs::read_to_string(self.clone.path.join("app.py")).unwrap();
        let line = source.lines().find(|line| line.contains("self.wfile.write")).unwrap();
        self.clone.write("app.py", &source.replace(line, &format!("        self.wfile.write(b'{name}')")));
        self.clone.git("commit -q -m code");
        self.clone.git("bundle create -q ../bundle main");
        let bundle = BASE64_STANDARD.encode(fs::read(self.clone.path.with_file_name("bundle")).unwrap());
        for server in self.servers {
            let fetch = "git -C /srv/git/hello.git fetch -q /root/bundle main:main";
            server.lab().unwrap().shell(&format!("echo {bundle} | base64 -d >/root/bundle && {fetch}"));
        }
        tag.into_iter().for_each(|tag| drop(self.clone.git(&format!("tag -a -m release {tag}"))));
        self.gitea.git(&self.clone, "shop", "push --follow-tags", "main");
        self.clone.git("rev-parse HEAD")
    }
}

fn manifest(revision: &str) -> String {
    let environment = |name| format!("  {name}:\n    revision: '{revision}' # v1.0.0\n    memory: 256\n");
    let application = "applications:\n  - domain: hello.test\n    ssl: false\n    revision: '{{ revision }}'\n    \
        limits:\n      memory_max_mb: '{{ memory }}'\n";
    format!("{application}environments:\n{}{}", environment("staging"), environment("production"))
}

#[test]
#[ignore = "run by tests/real"]
fn a_tag_reaches_production_as_it_was_tested_and_a_hand_change_reaches_git() {
    let [staging, production] = [(); 2].map(|()| Server::start(Backend::Real));
    let mut site = Site::new(&staging);
    let hosting = Hosting::Real(Gitea::up(&site));
    let Hosting::Real(gitea) = &hosting else { unreachable!() };
    let code = Code::host(&site, gitea, [&staging, &production]);
    let first = code.publish("first", Some("v1.0.0"));
    let start = hosting.commit(&site, &manifest(&first));
    site.source = gitea.source("infra", "");
    let updates = "updates: [{application: hello.test, repository: shop, semver: ^1}]";
    site.configure_targets(
        &[
            ("staging", &format!("apply: auto, retry: 1s, branch: main, environment: staging, {updates}")),
            (
                "production",
                "apply: auto, retry: 1s, environment: production, server: second, heal: false, propose: [drift]",
            ),
        ],
        &site.second_server(&production),
    );
    site.add_repository("shop", &gitea.source("shop", ""));
    let agent = site.start();
    ["infra", "shop"].into_iter().for_each(|name| gitea.add_webhook(name, &agent));
    let await_serving = |commit: &str, answers: [&str; 2]| {
        for target in ["staging", "production"] {
            agent.await_target(target, json!({ "state": "in_sync", "live": true, "applied": { "id": commit } }));
        }
        assert_eq!([&staging, &production].map(|server| server.visit("hello.test").1), answers);
    };
    await_serving(&start, ["first", "first"]);

    let tested = code.publish("tested", Some("v1.1.0"));
    let update = hosting.await_adding(&site, &format!("{tested}' # v1.1.0"));
    await_serving(&hosting.merge(&site, &update), ["tested", "first"]);

    code.publish("untested", None);
    let address = site.run("promote staging production --propose").exits(0).stdout;
    let promotion = hosting.await_adding(&site, &format!("{tested}' # v1.1.0"));
    assert!(promotion.number == 2 && address.ends_with("/acme/infra/pulls/2\n"), "{address}");
    let promoted = hosting.merge(&site, &promotion);
    await_serving(&promoted, ["tested", "tested"]);
    assert_eq!(production.live_commit("hello.test"), tested[..7]);

    site.repository.git(&format!("revert --no-edit -m 1 {promoted}"));
    hosting.push(&site, "main");
    await_serving(&site.repository.git("rev-parse HEAD"), ["tested", "first"]);

    production.call("PATCH", "/apps/hello.test/limits", json!({ "memory_max_mb": 384 }));
    production.post("/apps/hello.test/restart", Value::Null);
    let drift = hosting.await_adding(&site, "384");
    assert_eq!(hosting.changes(&site, &drift), ["-    memory: 256", "+    memory: 384"]);
    production.await_answer("hello.test", "first");
    let process = || production.lab().unwrap().shell("pgrep -f '[a]pp.py'");
    let (before, _) = (process(), [&staging, &production].map(Server::take_writes));
    await_serving(&hosting.merge(&site, &drift), ["tested", "first"]);
    assert_has(&agent.status_of("production"), json!({ "plan": { "empty": true } }));
    assert_eq!((process(), [&staging, &production].map(Server::take_writes)), (before, [vec![], vec![]]));
    hosting.await_states(&["merged"; 3]);
}
