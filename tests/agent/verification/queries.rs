//! Prometheus has a say, and one that cannot be asked has none.

use std::sync::{Arc, Mutex};

use super::*;
use crate::reporting::listener::{Listener, reply};

fn configure(site: &Site, query: &str, prometheus: &str) {
    let keys = format!("{ROLLS_BACK}, verify: {{for: 3s, queries: ['{query}']}}");
    site.configure_targets(&[("main", &keys)], &format!("\nprometheus: {{{prometheus}}}"));
}

#[test]
fn a_prometheus_that_gives_no_result_is_neither_a_pass_nor_a_failure() {
    let answer = Arc::new(Mutex::new((502, Value::Null)));
    let given = answer.clone();
    let prometheus = Listener::start(move |request| {
        let is_expected = request.uri.path() == "/prefix/api/v1/query"
            && request.header("authorization") == format!("Bearer {MARKER}")
            && request.query("query") == Some("errors%7Bdomain%3D%22hello.test%22%7D");
        let (status, body) = if is_expected { given.lock().unwrap().clone() } else { (404, Value::Null) };
        reply(status, body)
    });
    let server = Server::simulated();
    let site = Site::new(&server);
    let settings = format!("url: '{}/prefix/', token: {{from_file: prometheus-token}}", prometheus.url);
    site.write("prometheus-token", MARKER);
    configure(&site, r#"errors{domain="$domain"}"#, &settings);
    let (commit, agent) = (site.repository.commit(&good()), site.start());
    let result =
        |kind: &str, result: Value| json!({ "status": "success", "data": { "resultType": kind, "result": result } });
    for (next, words) in [
        ((502, Value::Null), "answers 502"),
        ((400, json!({ "status": "error", "error": format!("bad {MARKER}") })), "bad ***"),
        ((200, result("scalar", json!([0, "1"]))), "gives a plain value"),
    ] {
        *answer.lock().unwrap() = next;
        let unknown = || agent.await_status(json!({ "state": "unknown", "live": false, "broken": [] }));
        until(unknown, |status| status["reason"].as_str().unwrap().contains(words));
    }
    *answer.lock().unwrap() = (200, result("vector", json!([])));
    agent.await_live(&commit);
}

/// The agent's own metrics stand in for an application's: one series is there only while a change is verified.
#[test]
#[ignore = "run by tests/real"]
fn a_real_prometheus_fails_a_commit_and_alerts_on_what_follows() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&good(), ROLLS_BACK);
    let prometheus = Prometheus::scraping(&agent, &site, None);
    let ask = |query: &str, url: &str| {
        let reloads = agent.events("configuration reloaded").len();
        configure(&site, query, &format!("url: '{url}'"));
        until(|| agent.events("configuration reloaded").len(), |now| *now > reloads);
    };
    let is_new = r#"noust_agent_application_quarantined{application="$domain"} == 0 and on (target) noust_agent_target_state{state="applying"} == 1"#;
    ask(is_new, &prometheus.url());
    let broken = await_broken(&agent, &agent.push(&with("GREETING: bad")), "rolled_back");
    assert_says(&broken["seen"], r#"fails the query `noust_agent_application_quarantined{application="hello.test"}"#);
    assert_eq!(server.visit("hello.test").1, "good");
    prometheus.await_alert("NoustRolledBack", "hello.test");

    ask("up == 1", &prometheus.url());
    assert_says(&await_broken(&agent, &agent.push(&with("GREETING: innocent")), "not_tried")["why"], "failing before");
    prometheus.await_alert("NoustApplicationUnhealthy", "hello.test");

    ask("up == 0", &format!("http://127.0.0.1:{}", free_port()));
    let commit = agent.push(&with("GREETING: fixed"));
    assert_says(&agent.await_status(json!({ "state": "unknown" }))["reason"], "Prometheus cannot be reached");
    ask("up ==", &prometheus.url());
    until(|| agent.status_of("main")["reason"].to_string(), |reason| reason.contains("parse error"));
    ask("up == 0", &prometheus.url());
    agent.await_live(&commit);
}
