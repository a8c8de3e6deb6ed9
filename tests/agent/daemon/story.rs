//! From a push to an alert and back, with a real Prometheus where the server is real.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use crate::rig::*;

on_both!(a_push_is_deployed_and_a_change_by_hand_is_alerted_on_and_healed);

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/prometheus/noust-agent.rules.yml");

fn a_push_is_deployed_and_a_change_by_hand_is_alerted_on_and_healed(backend: Backend) {
    let server = Server::empty(backend);
    let site = Site::new(&server);
    let agent = site.settled("", "apply: auto");
    let prometheus = server.lab().map(|_| Prometheus::scraping(&agent, &site));

    let commit = agent
        .push(&hello("source: 'git://127.0.0.1/hello.git', env: {GREETING: from git, API_KEY: {from_env: SECRET}}"));
    server.await_answer("hello.test", "from git");
    agent.await_live(&commit);
    assert_eq!(server.writes_marked(&format!("git-{commit}")), ["/api/apps"]);
    assert!(
        agent
            .events("pass ended")
            .iter()
            .any(|event| has(event, &json!({ "trigger": "webhook", "state": "in_sync", "changes": 1 }))),
        "{}",
        agent.log()
    );

    site.run("suspend --reason hotfix").exits(0);
    server.set_variable("GREETING", "by hand");
    server.post("/apps/hello.test/restart", Value::Null);
    server.await_answer("hello.test", "by hand");
    until(|| agent.metric("plan_changes{kind='app.env',target='main'}"), |changes| *changes == 1.0);
    prometheus.iter().for_each(|prometheus| prometheus.await_firing(&["NoustDriftSeen", "NoustPlanNotEmpty"]));

    site.run("resume").exits(0);
    server.await_answer("hello.test", "from git");
    agent.await_live(&commit);
    assert_eq!(agent.metric("applies_total{result='success',target='main'}"), 2.0);
    assert_eq!(agent.metric("out_of_sync_since_timestamp_seconds{target='main'}"), 0.0);
    site.run("history")
        .exits(0)
        .says("drift app.env hello.test: change GREETING (healed ")
        .says("suspend by operator (uid ");
    prometheus.iter().for_each(|prometheus| prometheus.await_firing(&["NoustDriftSeen"]));

    if let Some(lab) = server.lab() {
        // The server does not notice a restart behind its back, so it would say that nothing needs one.
        lab.shell("sed -i 's/^GREETING=.*/GREETING=edited/' /var/www/apps/hello-test/shared/.env && systemctl restart 'hello-test@*'");
        server.await_answer("hello.test", "edited");
        site.run("sync --wait").exits(0);
        server.await_answer("hello.test", "from git");
        run(lab
            .command("cli", &["manifest", "plan", "--check"])
            .arg(site.path("infra/noust-manifest.yaml"))
            .env("SECRET", MARKER));

        let mut lint = Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
        lint.stdin.take().unwrap().write_all(agent.get("/metrics").as_bytes()).unwrap();
        assert!(lint.wait().unwrap().success());
    }
}

#[test]
#[ignore = "run by tests/real"]
fn the_alert_rules_pass_their_cases() {
    assert!(
        run(Command::new("promtool").args(["test", "rules", &RULES.replace(".yml", ".test.yml")])).contains("SUCCESS")
    );
}

struct Prometheus {
    child: Child,
    url: String,
}

impl Prometheus {
    /// With the rules that are shipped, but for their quarter of an hour.
    fn scraping(agent: &Agent, site: &Site) -> Self {
        site.write("rules.yml", &fs::read_to_string(RULES).unwrap().replace("for: 15m", "for: 3s"));
        let job = json!({ "job_name": "noust-agent", "static_configs": [{ "targets": [agent.url.trim_start_matches("http://")] }] });
        let config = json!({ "global": { "scrape_interval": "1s", "evaluation_interval": "1s" }, "rule_files": ["rules.yml"], "scrape_configs": [job] });
        site.write("prometheus.yml", &config.to_string());
        let address = format!("127.0.0.1:{}", free_port());
        let flags =
            ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", &format!("--web.listen-address={address}")];
        let child =
            Command::new("prometheus").current_dir(site.path("")).args(flags).stderr(Stdio::null()).spawn().unwrap();
        let prometheus = Self { child, url: format!("http://{address}") };
        until(|| prometheus.query("noust_agent_drifts_total"), |series| series.len() == 1);
        prometheus
    }

    fn query(&self, expression: &str) -> Vec<Value> {
        let reply = http()
            .get(format!("{}/api/v1/query?query={expression}", self.url))
            .send()
            .and_then(|reply| reply.json::<Value>());
        reply.unwrap_or_default()["data"]["result"].as_array().cloned().unwrap_or_default()
    }

    fn await_firing(&self, alerts: &[&str]) {
        let firing = || {
            let mut names: Vec<_> = self
                .query("ALERTS{alertstate='firing'}")
                .iter()
                .map(|alert| alert["metric"]["alertname"].as_str().unwrap().to_owned())
                .collect();
            names.sort();
            names
        };
        until(firing, |names| names == alerts);
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}
