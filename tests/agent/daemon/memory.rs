//! What is remembered belongs to a server and a history, not to a name or a spelling.

use crate::rig::*;

#[test]
fn a_rewrite_stays_held_under_another_address_reference_or_name() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    site.repository.write("moved.yaml", &format!("version: 1\n{}", greeting("moved")));
    let agent = site.settled(&greeting("hi"), "apply: auto");
    site.repository.git("tag v1");
    let rewritten = site.repository.commit_with(&greeting("rewritten"), "--amend");
    agent.announce();
    agent.await_waiting("rewritten");
    drop(agent);

    site.source = format!("url: 'file://{}/', poll: 1h", site.repository.path.display());
    site.configure("apply: auto");
    let agent = site.start();
    let is_held = json!({ "fetched": { "id": rewritten }, "state": "waiting", "waiting": [{ "reason": "rewritten" }] });
    agent.await_status(is_held.clone());
    for (detour, seen) in
        [("apply: auto, tag: v1", json!({ "state": "in_sync" })), ("", json!({ "apply": "never", "waiting": [] }))]
    {
        site.configure(detour);
        agent.await_status(seen);
        site.configure("apply: auto");
        agent.await_status(is_held.clone());
    }
    for (name, keys) in [("renamed", "apply: auto"), ("moved", "apply: auto, path: moved.yaml")] {
        site.configure_targets(&[(name, keys)], "");
        agent.await_target(name, is_held.clone());
    }
    site.configure_targets(&[("moved", "apply: auto, path: moved.yaml"), ("added", "apply: auto")], "");
    agent.await_target("added", json!({ "fetched": { "id": rewritten } }));
    site.configure_targets(&[("added", "apply: auto")], "");
    agent.await_target("added", is_held);
    assert_eq!(server.visit("hello.test").1, "hi");
}

#[test]
fn a_pin_and_a_suspension_follow_a_rename_and_not_a_name_that_is_used_again() {
    let (server, other) = (Server::simulated(), Server::simulated());
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    site.run(&format!("pin {}", site.repository.git("rev-parse HEAD"))).exits(0);
    site.run("suspend").exits(0);
    let commit = agent.push(&greeting("new"));

    site.configure_targets(&[("renamed", "apply: auto, path: ./noust-manifest.yaml")], "");
    agent.await_target("renamed", json!({ "pin": {}, "suspensions": [{}], "waiting": [{ "reason": "pinned" }] }));
    site.run("history renamed").says("suspend");

    let second = site.second_server(&other);
    site.configure_targets(&[("watcher", "server: second")], &second);
    agent.await_target("watcher", json!({ "state": "pending" }));
    site.configure_targets(&[("watcher", "server: second"), ("renamed", "apply: auto, server: second")], &second);
    agent.await_target("renamed", json!({ "pin": null, "suspensions": [], "applied": { "id": commit }, "live": true }));
    assert_eq!([&server, &other].map(|server| server.visit("hello.test").1), ["hi", "new"]);
}

#[test]
fn what_one_server_had_is_no_drift_on_another() {
    let (server, other) = (Server::simulated(), Server::simulated());
    let mut site = Site::new(&server);
    drop(site.settled(&greeting("new"), "apply: auto, heal: false"));

    site.url.clone_from(&other.url);
    site.write("token", &other.token);
    site.configure("apply: auto, heal: false");
    other.simulator().inject(Fault::new(Effect::Status(500, "internal", "no")).always());
    site.run("run --once").exits(1);
    other.simulator().clear_faults();
    site.run("run --once").exits(0);
    assert_eq!(other.visit("hello.test").1, "new");
}

#[test]
fn a_history_longer_than_a_page_comes_whole_and_in_order() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let _agent = site.settled("", "");
    for number in 0..110 {
        site.run(&format!("suspend --reason {number}")).exits(0);
    }
    let history = site.run("history --json --limit 4000000000").json()["history"].take();
    let commands: Value =
        history.as_array().unwrap().iter().filter(|entry| entry["event"] == "command").cloned().collect();
    assert_eq!(each(&commands, "reason"), (0..110).rev().map(|number| number.to_string()).collect::<Vec<_>>());
    assert_eq!(site.run("history --json --limit 105").json()["history"].as_array().unwrap().len(), 105);
}
