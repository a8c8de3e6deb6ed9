//! The dashboard, the alerts and their runbook.

use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::{Json, Router, routing};

use super::{StandIn, text_of};
use crate::rig::*;

#[test]
fn each_alert_links_to_its_own_entry_in_the_runbook() {
    let (rules, runbook) = (std::fs::read_to_string(RULES).unwrap(), text_of("docs/runbook.md"));
    let mut alerts = Vec::new();
    for rule in rules.split("- alert: ").skip(1) {
        let name = rule.lines().next().unwrap();
        let link = format!("runbook_url: file:///usr/share/doc/noust-agent/runbook.md#{}\n", name.to_lowercase());
        assert!(rule.contains(&link), "{name} lacks {link}");
        let entry = format!("(../runbook.md#{})", name.to_lowercase());
        assert!(text_of("docs/guides/monitoring.md").contains(&entry), "{name}");
        alerts.push(name);
    }
    assert!(!alerts.is_empty());
    assert_eq!(runbook.lines().filter_map(|line| line.strip_prefix("## ")).collect::<Vec<_>>(), alerts);
}

#[test]
#[ignore = "run by tests/real"]
fn the_alert_rules_pass_their_cases() {
    let cases = RULES.replace(".yml", ".test.yml");
    assert!(run(Command::new("promtool").args(["test", "rules", &cases])).contains("SUCCESS"));
}

#[test]
#[ignore = "run by tests/real"]
fn each_query_of_the_dashboard_finds_data() {
    let dashboard: Value = serde_json::from_str(&text_of("packaging/grafana/noust-agent.dashboard.json")).unwrap();
    let server = Server::simulated();
    server.simulator().expire_at(&server.token, 4_000_000_000);
    let mut site = Site::new(&server);
    site.source = "url: infra, poll: 1s".into();
    // Something for every panel: a change that is held, an unmanaged application, a rollback, a receiver and a forge.
    let (other, theirs) = (Server::simulated(), |text: &str| format!("version: 1\n{}", greeting(text)));
    site.repository.write("other.yaml", &theirs("hi"));
    let held = format!("applications: [{{domain: site.test, {SITE}}}]");
    site.repository.commit(&held);
    let targets =
        [("main", "apply: approve"), ("other", "apply: auto, rollback: true, server: second, path: other.yaml")];
    site.configure_targets(&targets, &site.second_server(&other));
    let outside = StandIn::serving(Router::new());
    site.write("chat", &outside.url);
    let sections = format!(
        "notifications: {{chat: {{kind: slack, url: {{from_file: chat}}}}}}\nrepositories:\n  \
        other: {{url: '{}/acme/other.git', token: {{from_env: SECRET}}, forge: {{kind: gitea}}}}\n",
        outside.url
    );
    let config = std::fs::read_to_string(site.path("config.yaml")).unwrap();
    site.write("config.yaml", &config.replace("repositories:\n", &sections));
    let agent = site.start();
    agent.await_target("other", json!({ "live": true }));
    other.set_variable("EXIT_AFTER", "0");
    site.repository.write("other.yaml", &theirs("new"));
    agent.push(&held);
    agent.await_target("other", json!({ "broken": [{ "recovery": "rollback_failed" }] }));
    agent.await_waiting("approval");
    let prometheus = Prometheus::scraping(&agent, &site, None);

    let variable = dashboard["templating"]["list"][1]["query"].as_str().unwrap();
    let (series, label) = variable.trim_start_matches("label_values(").trim_end_matches(')').split_once(", ").unwrap();
    assert_eq!(prometheus.ask(&format!("label/{label}/values"), &[("match[]", series)]), json!(["main", "other"]));

    let panels = dashboard["panels"].as_array().unwrap();
    let number = |series: &Value| series["value"][1].as_str().unwrap().parse::<f64>().unwrap();
    let answers = |panel: &Value| -> Vec<Value> {
        let mut all = Vec::new();
        for query in panel["targets"].as_array().unwrap() {
            let written = query["expr"].as_str().unwrap();
            let expression = written
                .replace("$target", if written.contains("_application_") { "other" } else { "main" })
                .replace("$__rate_interval", "1m");
            let has_data = |found: &[Value]| !found.is_empty() && found.iter().all(|series| number(series).is_finite());
            let (_, found) = until(|| (written, prometheus.query(&expression)), |(_, found)| has_data(found));
            for label in query["legendFormat"].as_str().unwrap().split("{{").skip(1) {
                let label = label.split("}}").next().unwrap();
                assert!(found.iter().all(|series| series["metric"][label].is_string()), "{label} of {written}");
            }
            all.extend(found);
        }
        all
    };
    panels.iter().for_each(|panel| assert!(!answers(panel).is_empty(), "{panel}"));

    let titled = |title: &str| panels.iter().find(|panel| panel["title"] == title).unwrap();
    assert_eq!(number(&answers(titled("Targets not in sync"))[0]), 1.0);
    let timeline = titled("State");
    let names = timeline["fieldConfig"]["defaults"]["mappings"][0]["options"].as_object().unwrap();
    assert_eq!(names[&number(&answers(timeline)[0]).to_string()]["text"], "waiting");
    let mut shown: Vec<_> = names.values().map(|name| name["text"].as_str().unwrap()).collect();
    shown.sort_unstable();
    assert_eq!(prometheus.ask("label/state/values", &[]), json!(shown));
}

#[test]
#[ignore = "run by tests/real"]
fn an_alert_and_its_end_reach_a_receiver_through_alertmanager() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "");
    let receiver = Receiver::start();
    let alertmanager = Alertmanager::posting_to(&receiver.hook.url, &site);
    let _prometheus = Prometheus::scraping(&agent, &site, Some(&alertmanager));

    server.set_variable("GREETING", "by hand");
    assert_has(
        &receiver.await_alert("NoustPlanNotEmpty", "firing"),
        json!({
            "labels": { "target": "main", "severity": "warning" },
            "annotations": {
                "summary": "main has differed from git for 15 minutes",
                "runbook_url": "file:///usr/share/doc/noust-agent/runbook.md#noustplannotempty",
            },
        }),
    );
    // As the runbook says.
    site.run("status main").says("drifted");
    agent.push(&greeting("by hand"));
    receiver.await_alert("NoustPlanNotEmpty", "resolved");
}

/// A webhook that keeps the alerts that it is sent.
struct Receiver {
    hook: StandIn,
    alerts: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    fn start() -> Self {
        let alerts = Arc::<Mutex<Vec<Value>>>::default();
        let kept = alerts.clone();
        let keep = |Json(message): Json<Value>| async move {
            kept.lock().unwrap().extend_from_slice(message["alerts"].as_array().unwrap());
        };
        Self { hook: StandIn::serving(Router::new().route("/", routing::post(keep))), alerts }
    }

    #[track_caller]
    fn await_alert(&self, name: &str, status: &str) -> Value {
        let wanted = |alert: &Value| alert["labels"]["alertname"] == name && alert["status"] == status;
        let all = until(|| self.alerts.lock().unwrap().clone(), |all| all.iter().any(wanted));
        all.into_iter().find(wanted).unwrap()
    }
}
