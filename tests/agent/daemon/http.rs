use std::io::{Read, Write};
use std::net::TcpStream;

use crate::rig::*;

#[test]
fn a_webhook_needs_its_secret_and_a_burst_is_a_few_fetches() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let status = |route: &str, token: &str| {
        agent
            .client
            .post(format!("{}{route}", agent.url))
            .header("x-gitlab-token", token)
            .send()
            .unwrap()
            .status()
            .as_u16()
    };
    assert_eq!(
        [
            status("/hooks/infra", "wrong"),
            status("/hooks/other", Agent::hook_secret()),
            status("/hooks/infra", Agent::hook_secret())
        ],
        [401, 404, 202]
    );

    (0..200).for_each(|_| assert_eq!(agent.webhook("payload=not+even+JSON"), 202));
    agent.await_live(&agent.push(&greeting("last")));
    assert!(agent.metric("fetches_total{repository='infra',result='success'}") < 100.0);

    site.write(
        "config.yaml",
        &std::fs::read_to_string(site.path("config.yaml"))
            .unwrap()
            .replace(", webhook_secret: {from_env: HOOK_SECRET}", ""),
    );
    until(|| agent.webhook("{}"), |status| *status == 403);
}

#[test]
fn webhooks_can_have_a_listener_of_their_own() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.configure("");
    site.write(
        "config.yaml",
        &(std::fs::read_to_string(site.path("config.yaml")).unwrap() + "hooks_listen: 127.0.0.1:0\n"),
    );
    let mut agent = site.start();
    assert_eq!(
        (agent.webhook("{}"), agent.get("/healthz"), agent.get("/readyz")),
        (404, "ok\n".into(), "ready\n".into())
    );
    agent.url = format!(
        "http://{}",
        until(|| agent.events("listening"), |events| events.len() == 2)[1]["address"].as_str().unwrap()
    );
    assert_eq!(
        (agent.webhook("{}"), agent.client.get(format!("{}/api/status", agent.url)).send().unwrap().status().as_u16()),
        (202, 404)
    );
}

#[test]
fn idle_slow_and_huge_requests_keep_nobody_out() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", "");
    let send = |text: &str| {
        let mut stream = TcpStream::connect(agent.url.trim_start_matches("http://")).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    };
    let answer = |mut stream: TcpStream| {
        let mut text = String::new();
        // A connection that is pushed out may be reset.
        stream.read_to_string(&mut text).map(|_| text).unwrap_or_default()
    };
    let mut idle: Vec<_> = (0..400).map(|_| send("GET /metrics HTT")).collect();
    assert!(agent.get("/metrics").contains("noust_agent_build_info"));
    assert_eq!(answer(idle.swap_remove(0)), "");
    assert!(
        answer(send("POST /hooks/infra HTTP/1.1\r\nconnection: close\r\ncontent-length: 99999999999\r\n\r\n"))
            .starts_with("HTTP/1.1 413")
    );
    // The last is within the limit, so it is the deadline that closes it.
    assert!(!answer(idle.pop().unwrap()).contains("200"));
}

#[test]
fn the_series_do_not_grow_with_commits_former_applications_or_errors() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let series = || {
        agent
            .get("/metrics")
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(|line| line.rsplit_once(' ').unwrap().0.replace("a2.test", "hello.test"))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let before = series();
    for round in 0..3 {
        let commit = agent.push(&format!("unknown_{round}: 1"));
        agent.await_status(json!({ "state": "failed", "fetched": { "id": commit } }));
        agent.await_live(&agent.push(&format!("applications: [{{domain: a{round}.test, {SITE}}}]")));
    }
    assert_eq!(series(), before);
    assert!(before.len() < 130, "{before:?}");
}
