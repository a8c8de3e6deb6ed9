//! Three servers, simulated or real, and the group `edge` on them.

use crate::rig::*;

/// A wave of one, and then the rest.
pub const CANARY: &str = "apply: auto, rollback: true, rollout: {waves: [1, 100%]}";
/// The first wave never ends by itself.
pub const LONG_CANARY: &str = "apply: auto, rollback: true, rollout: {waves: [1, 100%], for: 1h}";

/// The servers `eu-1`, `eu-2` and `us-1`, each with `hello.test`, the label `tier: edge` and the variable `region`.
pub struct Fleet(pub [Server; 3]);

const NAMES: [&str; 3] = ["eu-1", "eu-2", "us-1"];

impl Fleet {
    pub fn start(backend: Backend) -> Self {
        Self(NAMES.map(|_| Server::start(backend)))
    }

    /// With the token of each, which is searched for like the site's own.
    pub fn site(&self) -> Site<'_> {
        let site = Site::new(&self.0[0]);
        for (name, server) in NAMES.iter().zip(&self.0) {
            site.write(name, &server.token);
            site.server.issued.borrow_mut().push(server.token.clone());
        }
        site
    }

    /// Their entries in the configuration, for [`Site::configure_targets`].
    pub fn entries(&self) -> String {
        let entry = |(name, server): (&&str, &Server)| {
            let (url, region) = (&server.url, &name[..2]);
            format!(
                "{name}: {{url: '{url}', token: {{from_file: {name}}}, labels: {{tier: edge}}, vars: {{region: {region}}}}}"
            )
        };
        NAMES.iter().zip(&self.0).map(entry).collect::<Vec<_>>().join("\n  ")
    }

    pub fn configure(&self, site: &Site, keys: &str) {
        site.configure_targets(&[("edge", &edge(keys))], &self.entries());
    }

    /// Starts an agent that brings the greeting `good` to all three, and then has these keys.
    pub fn settled<'a>(&self, site: &'a Site, keys: &str) -> Agent<'a> {
        let commit = site.repository.commit(&saying("good"));
        self.configure(site, CANARY);
        let agent = site.start();
        await_live(&agent, &commit);
        self.reconfigure(site, &agent, keys);
        await_live(&agent, &commit);
        self.0.iter().for_each(|server| drop(server.take_writes()));
        agent
    }

    pub fn reconfigure(&self, site: &Site, agent: &Agent, keys: &str) {
        let reloads = || agent.events("configuration reloaded").len();
        let earlier = reloads();
        self.configure(site, keys);
        until(reloads, |count| *count > earlier);
    }

    pub fn greetings(&self) -> [String; 3] {
        self.0.each_ref().map(|server| server.variables("hello.test")["GREETING"].as_str().unwrap().to_owned())
    }
}

/// The keys of a target on all of the fleet.
pub fn edge(keys: &str) -> String {
    let servers = if keys.contains("servers:") { "" } else { "servers: {labels: {tier: edge}}, " };
    format!("server: null, {servers}{keys}")
}

pub fn saying(greeting: &str) -> String {
    hello(&format!("health: {{timeout: 5}}, env: {{GREETING: '{greeting}', REGION: '{{{{ region }}}}'}}"))
        + "vars: {region: null}\n"
}

pub fn crashing() -> String {
    saying("bad").replace("env: {", "env: {EXIT_AFTER: '0', ")
}

/// Waits until the group `edge` has all that is expected, and gives it.
#[track_caller]
pub fn await_group(agent: &Agent, expected: Value) -> Value {
    let group = || serde_json::from_str::<Value>(&agent.get("/api/status")).unwrap()["groups"][0].take();
    until(group, |group| has(group, &expected))
}

#[track_caller]
pub fn await_rollout(agent: &Agent, commit: &str, phase: &str) -> Value {
    await_group(agent, json!({ "rollout": { "commit": { "id": commit }, "phase": phase } }))
}

#[track_caller]
pub fn await_live(agent: &Agent, commit: &str) {
    await_group(agent, json!({ "state": "in_sync", "live": true, "rollout": { "commit": { "id": commit } } }));
}

#[track_caller]
pub fn await_progress(agent: &Agent, commit: &str, progress: &[&str]) -> Value {
    let members = Value::from_iter(progress.iter().map(|progress| json!({ "progress": progress })));
    await_group(agent, json!({ "rollout": { "commit": { "id": commit } }, "members": members }))
}
