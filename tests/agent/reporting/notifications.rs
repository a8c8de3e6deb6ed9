//! Who is told what, and what a receiver's trouble costs.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};

use super::HOSTILE;
use super::listener::Request;
use super::receivers::{Receivers, SIGNING_KEY};
use crate::rig::*;

on_both!(confirming: drift_is_told_with_its_author);

fn drift_is_told_with_its_author(backend: Backend) {
    let (server, receivers) = (Server::start(backend), Receivers::start());
    let site = Site::new(&server);
    let commit = site.repository.commit(&greeting("hi"));
    receivers.configure(&site, &[("main", "apply: auto, heal: false")], &[("all", "")]);
    let agent = site.start();
    agent.await_live(&commit);

    server.set_variable("GREETING", MARKER);
    let records = server.get("/audit?action=api.patch&limit=1");
    let change = json!({ "kind": "app.env", "resource": "hello.test", "summary": "change GREETING", "changed_by": [records["items"][0]["actor"]] });
    assert_has(&receivers.await_events("all", "drift"), json!({ "commit": { "id": commit }, "changes": [change] }));
    drop(agent);

    let agent = site.start();
    agent.await_status(json!({ "state": "drifted" }));
    server.set_variable("GREETING", "hi");
    receivers.await_events("all", "drift recovered");
    if let Some(lab) = server.lab() {
        lab.shell("noust env set hello.test GREETING=shell");
        let authors = receivers.await_events("all", "drift recovered drift")["changes"][0]["changed_by"].take();
        assert!(authors[0].as_str().is_some_and(|author| author.contains("root")), "{authors}");
    }
}

#[test]
fn each_event_is_told_once_to_those_who_asked() {
    let (server, receivers) = (Server::simulated(), Receivers::start());
    let site = Site::new(&server);
    site.repository.write("other.yaml", "version: 1\n");
    let first = site.repository.commit(&greeting("hi"));
    receivers.configure(
        &site,
        &[("main", "apply: approve, check: 50ms"), ("other", "path: other.yaml")],
        &[("all", ""), ("failures", "events: [failed]"), ("others", "targets: [other]")],
    );
    let agent = site.start();
    agent.await_live(&first);

    let commit = agent.push(&greeting(MARKER));
    let request = receivers.await_events("all", "approval");
    assert_has(&request, json!({ "target": "main", "server": "prod", "changes": [{ "summary": "change GREETING" }] }));
    agent.await_more_passes(3);
    Output::of(&mut site.command(request["command"].as_str().unwrap().strip_prefix("noust-agent ").unwrap()), &[])
        .exits(0);
    let changes = json!([{ "kind": "app.env" }, { "kind": "app.restart" }]);
    assert_has(
        &receivers.await_events("all", "approval applied"),
        json!({ "commit": { "id": commit }, "changes": changes }),
    );

    let invalid = agent.push(&hello("limit: {}"));
    let failure = receivers.await_events("all", "approval applied failed");
    assert!(failure["commit"]["id"] == invalid && failure["reason"].as_str().unwrap().contains("did you mean"));
    until(|| agent.metric("notifications_total{receiver='all',result='sent'}"), |sent| *sent == 3.0);
    until(|| agent.metric("notifications_total{receiver='failures',result='sent'}"), |sent| *sent == 1.0);
    drop(agent);

    let agent = site.start();
    agent.await_status(json!({ "state": "failed" }));
    agent.await_more_passes(3);
    agent.push(&greeting(MARKER));
    receivers.await_events("all", "approval applied failed recovered");
    receivers.await_events("failures", "failed");
    assert!(receivers.requests("others").is_empty());
}

#[test]
fn drift_that_is_healed_at_once_is_told_each_time() {
    let (server, receivers) = (Server::simulated(), Receivers::start());
    let site = Site::new(&server);
    let commit = site.repository.commit(&greeting("hi"));
    receivers.configure(&site, &[("main", "apply: auto")], &[("all", "")]);
    let agent = site.start();
    agent.await_live(&commit);
    for events in ["drift applied", "drift applied drift applied"] {
        server.set_variable("GREETING", "by hand");
        receivers.await_events("all", events);
    }
}

#[test]
fn each_kind_gets_its_format_and_hostile_text_stays_text() {
    let (server, receivers) = (Server::simulated(), Receivers::start());
    let site = Site::new(&server);
    site.repository.commit(&(0..60).fold(greeting("new"), |manifest, index| {
        manifest + &format!("  - {{domain: application-number-{index}.test, {HELLO}}}\n")
    }));
    run(site.repository.command().args(["commit", "-q", "--amend", "-m", HOSTILE]));
    let kinds = [
        ("slack", "kind: slack"),
        ("discord", "kind: discord"),
        ("teams", "kind: teams"),
        ("ntfy", "kind: ntfy, token: {from_env: SECRET}"),
        ("json", ""),
    ];
    receivers.configure(&site, &[("main", "apply: approve")], &kinds);
    site.run("run --once").exits(2);
    let [slack, discord, teams, ntfy, signed] = kinds.map(|(name, _)| receivers.requests(name).remove(0));

    for (text, bold) in [(&slack.json()["text"], "*"), (&discord.json()["content"], "**")] {
        let parts: Vec<_> = text.as_str().unwrap().split("```").collect();
        let [title, block, command] = parts[..] else { panic!("{text}") };
        assert_eq!(title, format!("{bold}main on prod: waiting for approval{bold}\n"));
        assert!(block.contains("everyone") && !block.contains("@e") && block.ends_with(" more\n"), "{block}");
        assert!(command.starts_with("\n`noust-agent approve main "), "{command}");
    }
    // Mattermost shows an escape in code as it is.
    assert!(!slack.text().contains(['<', '&']) && slack.text().contains("‹!channel>"), "{}", slack.text());
    assert_eq!(discord.uri.query(), Some("wait=true"));
    assert!(discord.json()["content"].as_str().unwrap().chars().count() <= 2000);
    assert_has(&discord.json(), json!({ "allowed_mentions": { "parse": [] } }));

    let card =
        json!({ "contentType": "application/vnd.microsoft.card.adaptive", "content": { "type": "AdaptiveCard" } });
    assert_has(&teams.json(), json!({ "type": "message", "attachments": [card] }));
    let blocks = teams.json()["attachments"][0]["content"]["body"].take();
    assert!(each(&blocks, "type").iter().all(|kind| kind == "RichTextBlock"), "no other kind is free of Markdown");
    let lines: Vec<_> = blocks.as_array().unwrap().iter().flat_map(|block| each(&block["inlines"], "text")).collect();
    assert_eq!(lines[0], "main on prod: waiting for approval");
    assert!(lines[1].contains("evil.test") && !lines[1].contains("https://") && !lines[1].contains('<'), "{lines:?}");
    assert!(lines.last().unwrap().starts_with("noust-agent approve main "), "{lines:?}");

    assert_eq!(ntfy.header("title"), "main on prod: waiting for approval");
    assert_eq!(ntfy.header("authorization"), format!("Bearer {MARKER}"));
    assert!(ntfy.body.len() <= 4096 && ntfy.text().contains("app.create application-number-0.test"), "{}", ntfy.text());

    let message = format!("{}.{}.{}", signed.header("webhook-id"), signed.header("webhook-timestamp"), signed.text());
    let mac = Hmac::<sha2::Sha256>::new_from_slice(SIGNING_KEY.as_bytes()).unwrap().chain_update(message).finalize();
    assert_eq!(signed.header("webhook-signature"), format!("v1,{}", BASE64_STANDARD.encode(mac.into_bytes())));
    assert_has(&signed.json(), json!({ "commit": { "subject": HOSTILE }, "more_changes": 41 }));
}

#[test]
fn teams_is_not_hurried_and_is_tried_again_until_it_accepts() {
    let (server, receivers) = (Server::simulated(), Receivers::start());
    let site = Site::new(&server);
    site.repository.commit("no manifest");
    receivers.configure(&site, &[("main", ""), ("other", "")], &[("teams", "kind: teams")]);
    receivers.answer("teams", 429);
    let agent = site.start();
    receivers.await_requests("teams", 1);
    receivers.answer("teams", 202);
    until(|| agent.metric("notifications_total{receiver='teams',result='sent'}"), |sent| *sent == 2.0);
    let requests = receivers.requests("teams");
    assert!(requests.windows(2).all(|pair| (pair[1].arrived - pair[0].arrived).as_millis() > 250));
    assert!(agent.metric("notifications_total{receiver='teams',result='retried'}") > 0.0);
    until(|| agent.metric("notifications_queued{receiver='teams'}"), |queued| *queued == 0.0);
}

#[test]
fn a_dead_receiver_harms_nothing_and_catches_up_after_a_restart() {
    let (server, receivers) = (Server::simulated(), Receivers::start());
    let site = Site::new(&server);
    let commit = site.repository.commit(&greeting("one"));
    let names = ["down", "gone", "moved", "silent", "well"];
    receivers.configure(&site, &[("main", "apply: auto")], &names.map(|name| (name, "")));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    site.write("silent.url", &format!("http://{}/{MARKER}", silent.local_addr().unwrap()));
    [("down", 503), ("gone", 404), ("moved", 307)]
        .into_iter()
        .for_each(|(name, status)| receivers.answer(name, status));
    let agent = site.start();
    agent.await_live(&commit);
    agent.await_live(&agent.push(&greeting("two")));
    receivers.await_events("well", "applied applied");
    for name in ["gone", "moved"] {
        until(
            || agent.metric(&format!("notifications_total{{receiver='{name}',result='dropped'}}")),
            |count| *count == 2.0,
        );
    }
    drop(silent);
    until(|| agent.metric("notifications_total{receiver='silent',result='retried'}"), |count| *count > 0.0);
    assert_eq!(agent.metric("notifications_queued{receiver='down'}"), 2.0);
    assert_eq!(agent.metric("applies_total{result='failure',target='main'}"), 0.0);
    assert!(receivers.requests("redirected").is_empty());
    drop(agent);

    receivers.answer("down", 200);
    let tries = receivers.requests("down").len();
    let _agent = site.start();
    let requests = receivers.await_requests("down", tries + 2);
    assert_eq!(requests[0].header("webhook-id"), requests[tries].header("webhook-id"));
    let bodies = |requests: &[Request]| requests.iter().map(Request::json).collect::<Vec<_>>();
    assert_eq!(bodies(&requests[tries..]), bodies(&receivers.requests("well")));
}

#[test]
fn a_full_queue_drops_its_oldest() {
    let (server, receivers) = (Server::simulated(), Receivers::start());
    let site = Site::new(&server);
    site.repository.commit("no manifest");
    let names: Vec<_> = (0..105).map(|index| format!("target-{index}")).collect();
    let targets: Vec<_> = names.iter().map(|name| (name.as_str(), "retry: 1h")).collect();
    receivers.configure(&site, &targets, &[("down", "")]);
    receivers.answer("down", 500);
    let agent = site.start();
    until(|| agent.metric("notifications_total{receiver='down',result='dropped'}"), |dropped| *dropped == 5.0);
    assert_eq!(agent.metric("notifications_queued{receiver='down'}"), 100.0);

    receivers.configure(&site, &targets[..1], &[("other", "")]);
    until(|| agent.get("/metrics"), |metrics| metrics.contains("receiver=\"other\"") && !metrics.contains("\"down\""));
}

#[test]
fn nobody_is_asked_to_approve_what_staging_has_not_passed() {
    let (server, receivers) = (Server::simulated(), Receivers::start());
    let site = Site::new(&server);
    site.repository.write("staging.yaml", "version: 1\ncron: [{name: job, command: /bin/true}]");
    site.repository.commit(&greeting("new"));
    let main = "apply: approve, check: 50ms, after: {target: staging, for: 10ms}";
    let configure =
        |staging| receivers.configure(&site, &[("main", main), ("staging", staging)], &[("all", "targets: [main]")]);
    configure("path: staging.yaml");
    let agent = site.start();
    until(|| agent.status_of("main"), |status| each(&status["waiting"], "reason") == ["approval", "after"]);
    agent.await_more_passes(3);
    assert_eq!(agent.metric("notifications_queued{receiver='all'}"), 0.0);
    assert_eq!(receivers.requests("all").len(), 0);

    configure("path: staging.yaml, apply: auto");
    receivers.await_events("all", "approval");
}
