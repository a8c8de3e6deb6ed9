//! References, rewrites and other sources, through the running daemon.

use std::fs;
use std::net::TcpListener;

use crate::rig::*;

#[test]
fn rewritten_history_is_held_until_a_person_accepts_it() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let rewritten = site.repository.commit_with(&greeting("rewritten"), "--amend");
    site.repository.git("reflog expire --expire=now --all");
    site.repository.git("gc -q --prune=now");
    agent.announce();
    assert!(
        agent.await_waiting("rewritten")["reason"]
            .as_str()
            .unwrap()
            .contains(&format!("sync main --accept {}", &rewritten[..7]))
    );
    site.run(&format!("pin {rewritten}")).exits(1);
    site.run("sync --accept 1234567").exits(1);

    drop(agent);
    let agent = site.start();
    agent.await_waiting("rewritten");
    assert_eq!(server.visit("hello.test").1, "hi");
    site.run(&format!("sync main --accept {} --wait", &rewritten[..7])).exits(0);
    assert_eq!(server.visit("hello.test").1, "rewritten");
}

#[test]
fn a_deleted_branch_is_never_applied_from_memory() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    site.repository.git("branch -m main gone");
    assert_eq!(
        agent.webhook(&json!({ "ref": "refs/heads/main", "after": "0".repeat(40), "deleted": true }).to_string()),
        202
    );
    agent.await_status(json!({ "state": "unknown", "problem": "repository" }));
    server.set_variable("GREETING", "by hand");
    agent.await_status(json!({ "state": "unknown", "plan": { "counts": { "app.env": 1 } } }));
    assert_eq!(server.variables("hello.test")["GREETING"], "by hand");

    site.repository.git("branch -m gone main");
    site.run("sync --wait").exits(0);
}

#[test]
fn an_unreachable_repository_is_retried_until_it_is_back() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let commit = site.repository.commit(&greeting("new"));
    site.configure("apply: auto");
    fs::rename(site.path("infra"), site.path("away")).unwrap();
    let agent = site.start();
    agent.await_status(json!({ "state": "unknown", "problem": "repository" }));
    until(|| agent.metric("fetches_total{repository='infra',result='failure'}"), |failures| *failures >= 2.0);
    fs::rename(site.path("away"), site.path("infra")).unwrap();
    agent.await_live(&commit);
}

#[test]
fn each_kind_of_reference_is_followed() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let tagged = |tag: &str| {
        let commit = site.repository.commit(&greeting(tag));
        site.repository.git(&format!("tag -f -a -m tag {tag}"));
        commit
    };
    let [first, _, second, _] = ["prod", "prod-2", "v1.2.0", "v2.0.0"].map(tagged);
    site.configure_targets(
        &[("main", "tag: prod"), ("range", "semver: ^1.0"), ("fixed", &format!("commit: {second}"))],
        "",
    );
    let agent = site.start();
    for (target, commit) in [("main", &first), ("range", &second), ("fixed", &second)] {
        agent.await_target(target, json!({ "planned": { "id": commit } }));
    }
    let [moved, higher] = ["prod", "v1.10.0"].map(tagged);
    agent.announce();
    for (target, commit) in [("main", &moved), ("range", &higher), ("fixed", &second)] {
        agent.await_target(target, json!({ "planned": { "id": commit } }));
    }
}

#[test]
fn a_remote_that_hangs_meets_the_deadline_and_leaks_no_token() {
    let server = Server::simulated();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut site = Site::new(&server);
    site.source =
        format!("url: 'http://{}/infra', token: {{from_env: SECRET}}, timeout: 300ms", silent.local_addr().unwrap());
    site.configure("");
    assert_has(
        &site.run("run --once --json").exits(1).says("timed out after 300ms").json(),
        json!({ "targets": [{ "state": "unknown" }] }),
    );
}

#[test]
fn a_directory_is_watched_and_cannot_be_left() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    site.source = "directory: work, poll: 1h".into();
    site.write("work/noust-manifest.yaml", &format!("version: 1\n{}", greeting("{from_file: beside}")));
    site.write("work/beside", "first");
    site.configure("apply: auto");
    let agent = site.start();
    server.await_answer("hello.test", "first");
    site.write("work/beside", "second");
    server.await_answer("hello.test", "second");
    site.write("work/noust-manifest.yaml", &format!("version: 1\n{}", greeting("third")));
    server.await_answer("hello.test", "third");

    std::os::unix::fs::symlink(site.path("token"), site.path("work/link")).unwrap();
    site.write("work/noust-manifest.yaml", &format!("version: 1\n{}", greeting("{from_file: link}")));
    assert!(agent.await_status(json!({ "state": "failed" }))["reason"].as_str().unwrap().contains("leads outside"));
}
