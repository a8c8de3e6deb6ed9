//! A real Prometheus and a real Alertmanager.

use std::fs;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{Agent, Site, free_port, http, until};

pub const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/prometheus/noust-agent.rules.yml");

pub struct Prometheus(Service);

impl Prometheus {
    /// With the rules that are shipped, but for their minutes of waiting.
    pub fn scraping(agent: &Agent, site: &Site, alertmanager: Option<&Alertmanager>) -> Self {
        site.write(
            "rules.yml",
            &fs::read_to_string(RULES).unwrap().replace("for: 15m", "for: 3s").replace("for: 4m", "for: 3s"),
        );
        let at = |address: &str| json!([{ "targets": [address.trim_start_matches("http://")] }]);
        let alertmanagers = alertmanager.map(|manager| json!({ "static_configs": at(&manager.0.address) }));
        let config = json!({
            "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
            "rule_files": ["rules.yml"],
            "scrape_configs": [{ "job_name": "noust-agent", "static_configs": at(&agent.url) }],
            "alerting": { "alertmanagers": alertmanagers.as_slice() },
        });
        let flags = ["--storage.tsdb.path=tsdb", "--rules.alert.resend-delay=1s"];
        let prometheus = Self(Service::start("prometheus", site, &config, &flags));
        until(|| prometheus.query("noust_agent_drifts_total"), |series| !series.is_empty());
        prometheus
    }

    /// The `data` of a route of its API, which must not refuse the parameters.
    #[track_caller]
    pub fn ask(&self, route: &str, parameters: &[(&str, &str)]) -> Value {
        let url = url::Url::parse_with_params(&format!("http://{}/api/v1/{route}", self.0.address), parameters);
        let mut reply: Value = http().get(url.unwrap()).send().unwrap().json().unwrap();
        assert_eq!(reply["status"], "success", "{parameters:?}: {reply}");
        reply["data"].take()
    }

    #[track_caller]
    pub fn query(&self, expression: &str) -> Vec<Value> {
        self.ask("query", &[("query", expression)])["result"].as_array().unwrap().clone()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.address)
    }

    pub fn await_alert(&self, name: &str, application: &str) {
        let series = format!("ALERTS{{alertstate='firing',alertname='{name}',application='{application}'}}");
        until(|| self.query(&series), |firing| !firing.is_empty());
    }

    pub fn await_firing(&self, alerts: &[&str]) {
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

pub struct Alertmanager(Service);

impl Alertmanager {
    /// Posts each alert, and its end, to the webhook.
    pub fn posting_to(webhook: &str, site: &Site) -> Self {
        let config = json!({
            "route": { "receiver": "hook", "group_by": ["alertname", "target"], "group_wait": "0s", "group_interval": "1s" },
            "receivers": [{ "name": "hook", "webhook_configs": [{ "url": webhook }] }],
        });
        let flags = ["--storage.path=alerts", "--cluster.listen-address="];
        Self(Service::start("prometheus-alertmanager", site, &config, &flags))
    }
}

struct Service {
    child: Child,
    address: String,
}

impl Service {
    fn start(program: &str, site: &Site, config: &Value, flags: &[&str]) -> Self {
        site.write(&format!("{program}.yml"), &config.to_string());
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new(program);
        command.current_dir(site.path("")).args(flags).stderr(Stdio::null());
        command.args([format!("--config.file={program}.yml"), format!("--web.listen-address={address}")]);
        let service = Self { child: command.spawn().unwrap(), address };
        let ready = || http().get(format!("http://{}/-/ready", service.address)).send()?.error_for_status();
        until(ready, Result::is_ok).unwrap();
        service
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}
