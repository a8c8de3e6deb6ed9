//! A Noust server as a person at its console or its shell has it, whether simulated or real.

use std::cell::RefCell;
use std::time::Duration;

use noust_simulator::{NodeLink, Simulator, TokenKind};
use serde_json::{Value, json};

use super::lab::Lab;
use super::{each, http, until};

#[derive(Clone, Copy, PartialEq)]
pub enum Backend {
    Simulated,
    Real,
}

enum Machine {
    Simulated(Simulator),
    Real(Lab),
}

/// A scenario whose fault never struck has not tested what it says.
impl Drop for Machine {
    fn drop(&mut self) {
        if let (Self::Simulated(simulator), false) = (self, std::thread::panicking()) {
            let unused = simulator.unused_faults();
            assert!(unused.is_empty(), "these never struck; if that is meant, call `clear_faults`: {unused:?}");
        }
    }
}

pub struct Server {
    machine: Machine,
    pub url: String,
    /// May do everything.
    pub token: String,
    pub issued: RefCell<Vec<String>>,
    client: reqwest::blocking::Client,
    /// The time of the newest audit record that `take_writes` has seen.
    taken_until: RefCell<String>,
}

impl Server {
    /// With the teams `default` and `acme`.
    pub fn empty(backend: Backend) -> Self {
        Self::boot(backend, "suite-empty-4")
    }

    /// Also with `hello.test`, which answers `hi`.
    pub fn start(backend: Backend) -> Self {
        let server = Self::boot(backend, "suite-hello-4");
        if backend == Backend::Simulated {
            server.post("/apps", json!({ "domain": "hello.test", "source": "git://127.0.0.1/hello.git", "ssl": false, "env_vars": { "GREETING": "hi" } }));
        }
        server.await_answer("hello.test", "hi");
        server
    }

    pub fn simulated() -> Self {
        Self::start(Backend::Simulated)
    }

    /// `state` is what a real server was saved as; empty for a new one.
    pub fn boot(backend: Backend, state: &str) -> Self {
        let (url, token, machine) = match backend {
            Backend::Simulated => {
                let simulator = Simulator::start();
                // Scenarios do in seconds what takes hours, and the agent keeps to the limit that it is told.
                simulator.limit_rate(10_000_000);
                (simulator.url(), simulator.token(TokenKind::Admin), Machine::Simulated(simulator))
            }
            Backend::Real => {
                let lab = Lab::boot(state);
                let token = lab.verb("env", &[]).rsplit('=').next().unwrap().to_owned();
                (format!("http://127.0.0.1:{}", lab.port), token, Machine::Real(lab))
            }
        };
        let server = Self {
            machine,
            url,
            issued: RefCell::new(vec![token.clone()]),
            token,
            client: http(),
            taken_until: RefCell::default(),
        };
        if backend == Backend::Simulated {
            server.post("/teams", json!({ "name": "acme", "slug": "acme" }));
        }
        server
    }

    pub fn simulator(&self) -> &Simulator {
        let Machine::Simulated(simulator) = &self.machine else { panic!("the scenario needs the simulator") };
        simulator
    }

    pub fn lab(&self) -> Option<&Lab> {
        if let Machine::Real(lab) = &self.machine { Some(lab) } else { None }
    }

    /// Does on the simulator what the shell line does on a real server.
    fn either(&self, simulated: impl FnOnce(&Simulator), line: &str) {
        match &self.machine {
            Machine::Simulated(simulator) => simulated(simulator),
            Machine::Real(lab) => drop(lab.shell(line)),
        }
    }

    pub fn try_call(&self, method: &str, route: &str, body: &Value) -> Option<(u16, Value)> {
        let request =
            self.client.request(method.parse().unwrap(), format!("{}/api{route}", self.url)).bearer_auth(&self.token);
        let response = if body.is_null() { request } else { request.json(body) }.send().ok()?;
        Some((response.status().as_u16(), response.json().unwrap_or_default()))
    }

    /// It must succeed, and so must the job that it starts.
    #[track_caller]
    pub fn call(&self, method: &str, route: &str, body: Value) -> Value {
        // A long scenario on a fast machine can use up a minute's allowance.
        let send = || self.try_call(method, route, &body).expect("the server answers");
        let (status, reply) = until(send, |(_, reply)| reply["error"] != "rate_limited");
        assert!(status < 300, "{method} {route}: {status} {reply}");
        if let Some(id) =
            reply["job_id"].as_str().or(reply["results"][0]["job_id"].as_str()).filter(|_| method != "GET")
        {
            let job =
                until(|| self.get(&format!("/jobs/{id}")), |job| job["state"] != "queued" && job["state"] != "running");
            assert_eq!(job["state"], "succeeded", "{job}");
        }
        reply
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> Value {
        let reply = self.call("GET", route, Value::Null);
        assert!(!reply.is_null(), "GET {route} gave no JSON");
        reply
    }

    #[track_caller]
    pub fn post(&self, route: &str, body: Value) -> Value {
        self.call("POST", route, body)
    }

    pub fn set_variable(&self, name: &str, value: &str) {
        self.call("PATCH", "/apps/hello.test/env", json!({ "set": { name: value } }));
    }

    #[track_caller]
    pub fn variables(&self, domain: &str) -> Value {
        let variables = self.get(&format!("/apps/{domain}/env?unmask=true"))["variables"].take();
        assert!(variables.is_object(), "{domain} has no map of variables");
        variables
    }

    pub fn domains(&self) -> Vec<String> {
        let mut domains = each(&self.get("/apps")["apps"], "domain");
        domains.sort();
        domains
    }

    pub fn deployments(&self, domain: &str) -> usize {
        each(&self.get(&format!("/deployments?domain={domain}&limit=200"))["items"], "status").len()
    }

    /// The routes of the writes that carry this mark in the audit log, oldest first.
    pub fn writes_marked(&self, mark: &str) -> Vec<String> {
        let records = self.get(&format!("/audit?correlation_id={mark}&limit=200"))["items"].take();
        let calls = each(&records, "action")
            .into_iter()
            .zip(each(&records, "resource"))
            .filter(|(action, _)| action.starts_with("api."));
        calls.rev().map(|(_, route)| route).collect()
    }

    /// The writes since the last call of this, oldest first.
    pub fn take_writes(&self) -> Vec<String> {
        if self.lab().is_some() {
            return self.take_audited_writes();
        }
        self.simulator()
            .take_requests()
            .iter()
            .filter(|request| request.is_write())
            .map(|request| format!("{} {}", request.method, request.path))
            .collect()
    }

    /// The log files a dry run as a write, so those of the program are told by their mark.
    fn take_audited_writes(&self) -> Vec<String> {
        let records = self.get("/audit?limit=200")["items"].take();
        let times = each(&records, "timestamp");
        let since = self.taken_until.replace(times[0].clone());
        let new = records.as_array().unwrap().iter().zip(times).filter(|(_, time)| *time > since);
        let describe = |(record, _): (&Value, String)| {
            let method = record["action"].as_str().unwrap().strip_prefix("api.")?.to_uppercase();
            let is_read = method == "GET" || record["correlation_id"].as_str().unwrap().starts_with("noust-agent-read");
            (!is_read).then(|| format!("{method} {}", record["resource"].as_str().unwrap()))
        };
        new.rev().filter_map(describe).collect()
    }

    pub fn visit(&self, domain: &str) -> (u16, String) {
        match &self.machine {
            Machine::Simulated(simulator) => simulator.visit(domain),
            Machine::Real(lab) => {
                match self.client.get(format!("http://127.0.0.1:{}/", lab.port + 1)).header("host", domain).send() {
                    Ok(response) => (response.status().as_u16(), response.text().unwrap_or_default()),
                    Err(error) => (0, error.to_string()),
                }
            }
        }
    }

    #[track_caller]
    pub fn await_answer(&self, domain: &str, text: &str) {
        until(|| self.visit(domain), |(status, body)| *status == 200 && body == text);
    }

    /// Gives the application as it was when it had this status.
    #[track_caller]
    pub fn await_application(&self, domain: &str, status: &str) -> Value {
        until(|| self.get(&format!("/apps/{domain}")), |application| application["status"] == status)
    }

    /// `hello.test` obeys `GREETING`, `STATUS`, and `LISTEN_AFTER` and `EXIT_AFTER` in seconds.
    pub fn restart_with(&self, name: &str, value: &str) {
        self.set_variable(name, value);
        self.post("/apps/hello.test/restart", Value::Null);
    }

    /// Ages the simulator's processes. Real ones take their time, so wait for the outcome afterwards.
    pub fn hasten(&self, seconds: u64) {
        self.either(|simulator| simulator.hasten(Duration::from_secs(seconds)), "true");
    }

    /// The panel accepts connections and answers nothing, until this is called with `false`.
    pub fn hang(&self, hangs: bool) {
        let signal = if hangs { "STOP" } else { "CONT" };
        self.either(|simulator| simulator.hang(hangs), &format!("systemctl kill -s {signal} noust-web"));
    }

    pub fn await_idle(&self) {
        until(|| self.get("/jobs/active"), |active| active["jobs"] == json!([]));
    }

    pub fn issue(&self, kind: TokenKind) -> String {
        let token = match (&self.machine, kind) {
            (Machine::Simulated(simulator), _) => simulator.token(kind),
            (Machine::Real(lab), TokenKind::Narrow(permissions)) => {
                lab.verb("token", &["nosudo"]);
                let flags: String = permissions.iter().map(|name| format!(" --permission {name}")).collect();
                lab.shell(&format!(
                    "noust token create narrow-$$ --scope admin --owner nosudo{flags} | grep -oP 'Token: \\K\\S+'"
                ))
            }
            (Machine::Real(lab), _) => lab.verb("token", &[&format!("{kind:?}").to_lowercase()]),
        };
        self.issued.borrow_mut().push(token.clone());
        token
    }

    pub fn drop_database(&self, name: &str) {
        self.either(
            |simulator| simulator.drop_database("postgresql", name),
            &format!("cd / && sudo -u postgres dropdb --force {name}"),
        );
    }

    pub fn remove_site_link(&self, domain: &str) {
        self.either(
            |simulator| simulator.remove_site_link(domain),
            &format!("rm /etc/nginx/sites-enabled/{domain} && systemctl reload nginx"),
        );
    }

    /// Of `hello`. Gives its id.
    pub fn push_application_commit(&self, branch: &str) -> String {
        let git = "git -C /srv/git/hello.git -c user.name=lab -c user.email=lab@example.com";
        self.either(
            |simulator| drop(simulator.push_commit("hello", branch)),
            &format!("{git} branch -f {branch} $({git} commit-tree -p {branch} -m more {branch}^{{tree}})"),
        );
        self.head_commit("hello", branch)
    }

    /// Of `hello` or `site`.
    pub fn head_commit(&self, repository: &str, branch: &str) -> String {
        match &self.machine {
            Machine::Simulated(simulator) => simulator.head_commit(repository, branch),
            Machine::Real(lab) => lab.shell(&format!("git -C /srv/git/{repository}.git rev-parse {branch}")),
        }
    }

    /// The 7 digits that the server tells of the active release. Empty if that is of no commit.
    pub fn live_commit(&self, domain: &str) -> String {
        let releases = self.get(&format!("/apps/{domain}/releases"))["items"].take();
        let active = releases.as_array().unwrap().iter().find(|release| release["active"] == true).unwrap();
        active["commit"].as_str().unwrap_or_default().into()
    }

    pub fn enable_approvals(&self) {
        self.either(
            Simulator::enable_approvals,
            "noust config set approval.enabled true && systemctl restart noust-web",
        );
        self.await_api();
    }

    pub fn decide(&self, request: u64, approved: bool) {
        self.either(
            |simulator| simulator.decide_approval(request, approved),
            &format!("noust approval {} {request}", if approved { "approve" } else { "reject" }),
        );
    }

    /// A real job takes long enough by itself.
    pub fn hold_jobs(&self, held: bool) {
        self.either(|simulator| simulator.hold_jobs(held), "true");
    }

    pub fn kill_panel(&self) {
        self.either(Simulator::interrupt_jobs, "systemctl kill -s KILL noust-web; systemctl restart noust-web");
        self.await_api();
    }

    pub fn reboot(&self) {
        match &self.machine {
            Machine::Simulated(simulator) => simulator.reboot(),
            Machine::Real(lab) => drop(lab.verb("reboot", &[])),
        }
        self.await_api();
    }

    fn await_api(&self) {
        until(|| self.try_call("GET", "/teams", &Value::Null), |reply| matches!(reply, Some((200, _))));
    }

    /// Gives the name under which it manages `node`.
    pub fn join(&self, node: &Self) -> String {
        match (&self.machine, node.lab()) {
            (Machine::Real(lab), Some(node)) => {
                lab.verb("join", &[&node.name]);
                node.name.clone()
            }
            _ => {
                let name = format!("node-{}", node.url.rsplit(':').next().unwrap());
                self.simulator().join(&name, node.simulator());
                name
            }
        }
    }

    pub fn stop_node(&self, name: &str, node: &Self) {
        node.either(|_| self.simulator().set_node(name, NodeLink::Down), "systemctl stop noust-web");
    }

    pub fn deny_host_access(&self) {
        self.either(|simulator| simulator.set_host_access(false), "noust fleet access --level admin --host-access off");
    }

    /// On a node: takes back the central's token.
    pub fn refuse_central(&self, name: &str, central: &Self) {
        let own = self.get("/auth/tokens")["tokens"].take();
        match self.lab() {
            None => central.simulator().set_node(name, NodeLink::Refusing),
            Some(_) => {
                let id = &own
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|token| token["name"].as_str().unwrap().starts_with("fleet-"))
                    .unwrap()["id"];
                self.call("DELETE", &format!("/auth/tokens/{id}"), Value::Null);
            }
        }
    }
}
