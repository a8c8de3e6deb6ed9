//! Three hosts for agents, with one repository, one database and the same servers.

use super::relay::Relay;
use crate::rig::*;

/// Short, so that a takeover is, and long enough for a machine that is busy with other scenarios.
const LEASE: &str = "5s";

pub struct Team<'a> {
    pub postgres: Postgres,
    pub hosts: [Host<'a>; 3],
    /// One before each server.
    pub proxies: Vec<Proxy>,
}

pub struct Host<'a> {
    pub site: Site<'a>,
    /// Its way to the database.
    pub relay: Relay,
}

impl<'a> Team<'a> {
    /// The servers are `s0`, `s1` and so on.
    pub fn new(servers: &'a [Server]) -> Self {
        let postgres = Postgres::on(free_port());
        let mut hosts = [(); 3].map(|()| Host { site: Site::new(&servers[0]), relay: Relay::to(postgres.port) });
        let source = format!("url: '{}', poll: 1h", hosts[0].site.repository.path.display());
        for Host { site, relay } in &mut hosts {
            site.source.clone_from(&source);
            site.write("database-url", &postgres.url_through(relay.port));
            servers.iter().enumerate().for_each(|(index, server)| site.write(&format!("token{index}"), &server.token));
        }
        Self { postgres, hosts, proxies: servers.iter().map(|server| Proxy::to(&server.url)).collect() }
    }

    pub fn repository(&self) -> &Repository {
        &self.hosts[0].site.repository
    }

    /// Target `tN` is on server `sN`, and has the keys that are given for it. `more` are further top-level keys.
    pub fn configure(&self, targets: &[&str], more: &str) {
        (0..3).for_each(|host| self.configure_host(host, targets, more));
    }

    pub fn configure_host(&self, host: usize, targets: &[&str], more: &str) {
        let named =
            targets.iter().enumerate().map(|(index, keys)| (format!("t{index}"), format!("server: s{index}, {keys}")));
        self.write_configuration(host, &named.collect::<Vec<_>>(), more);
    }

    pub fn write_configuration(&self, host: usize, targets: &[(String, String)], more: &str) {
        let site = &self.hosts[host].site;
        let server = |(index, proxy): (usize, &Proxy)| {
            format!("  s{index}: {{url: '{}', token: {{from_file: token{index}}}}}\n", proxy.url)
        };
        let target = |(name, keys): &(String, String)| {
            format!(
                "  {name}: {{<<: {{repository: infra, branch: main, retry: 100ms, verify: {{for: 10ms}}}}, {keys}}}\n"
            )
        };
        let sections = [
            "version: 1\nlisten: 127.0.0.1:0\nstate_dir: state".into(),
            format!("store: {{postgres: {{from_file: database-url}}, lease: {LEASE}}}"),
            format!("repositories:\n  infra: {{{}, webhook_secret: {{from_env: HOOK_SECRET}}}}", site.source),
            format!("servers:\n{}", self.proxies.iter().enumerate().map(server).collect::<String>()),
            format!("targets:\n{}", targets.iter().map(target).collect::<String>()),
            more.into(),
        ];
        site.write("config.yaml", &sections.join("\n"));
    }

    pub fn start(&self) -> Vec<Agent<'_>> {
        self.hosts.iter().map(|host| host.site.start()).collect()
    }

    /// Tries again where the answer is that the target was between two agents.
    #[track_caller]
    pub fn command(&self, host: usize, line: &str) -> Value {
        until(|| self.try_command(host, line), Option::is_some).unwrap()
    }

    #[track_caller]
    pub fn try_command(&self, host: usize, line: &str) -> Option<Value> {
        let reply = self.hosts[host].site.run(&format!("{line} --json")).json();
        let code = reply["error"].as_str();
        assert!(matches!(code, None | Some("moved" | "unheld" | "store")), "{line}: {reply}");
        code.is_none().then_some(reply)
    }
}

pub fn status(agent: &Agent) -> Value {
    serde_json::from_str(&agent.get("/api/status")).unwrap()
}

pub fn name(agent: &Agent) -> Value {
    status(agent)["cluster"]["agent"].take()
}

/// Ends when these agents, and no others, are at work, hold a like number of servers, and say the same of every target.
#[track_caller]
pub fn await_agreement<'a>(agents: impl IntoIterator<Item = &'a Agent<'a>>) -> Value {
    let agents: Vec<_> = agents.into_iter().collect();
    let is_settled = |all: &Vec<Value>| {
        let [targets, members] =
            [&all[0]["targets"], &all[0]["cluster"]["agents"]].map(|list| list.as_array().unwrap());
        let most = targets.len().div_ceil(agents.len());
        let holds_its_part = |member: &Value| {
            let held = targets.iter().filter(|target| target["agent"] == member["name"]).count();
            member["role"] != "standby" && member["servers"] == held && held <= most
        };
        members.len() == agents.len()
            && members.iter().all(holds_its_part)
            && members.iter().any(|member| member["role"] == "leader")
            && targets.iter().all(|target| target["agent"].is_string() && target["problem"] != "starting")
            && all.iter().all(|one| one["targets"] == all[0]["targets"] && one["cluster"]["agents"] == json!(members))
    };
    until(|| agents.iter().map(|agent| status(agent)).collect(), is_settled).swap_remove(0)
}

/// The index of the agent that holds the target.
#[track_caller]
pub fn holder(agents: &[Agent], target: &str) -> usize {
    let find = || agents.iter().position(|agent| agent.status_of(target)["agent"] == name(agent));
    until(find, Option::is_some).unwrap()
}

#[track_caller]
pub fn leader(agents: &[Agent]) -> usize {
    until(|| agents.iter().position(|agent| agent.metric("cluster_leader") == 1.0), Option::is_some).unwrap()
}

#[track_caller]
pub fn await_live(agent: &Agent, targets: &[&str], commit: &str) {
    for target in targets {
        agent.await_target(target, json!({ "state": "in_sync", "live": true, "applied": { "id": commit } }));
    }
}
