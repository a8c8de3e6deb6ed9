//! Beside `noust manifest`, on a real server of 200 applications. Each run has a token of its own.

use std::process::Command;
use std::sync::Mutex;
use std::thread::{scope, sleep};
use std::time::Duration;

use crate::measure::{cpu_seconds, median, memory, seconds, timed, wait_for};
use crate::rig::*;
use crate::{SCHEDULES, domain, manifest};

const SAVED_AS: &str = "scale-200";
const ROUNDS: usize = 5;
/// One default `check`, and time for its read to end.
const QUIET_FOR: Duration = Duration::from_secs(17 * 60);

pub struct Bench {
    server: Server,
}

/// What the server spends.
#[derive(Clone, Copy)]
struct Cost {
    cpu: f64,
    audit_bytes: f64,
}

/// One plan of the peer.
pub struct Peer {
    seconds: f64,
    requests: f64,
    cost: Cost,
}

impl Bench {
    pub fn start() -> Self {
        if !script("noust").args(["has", SAVED_AS]).status().unwrap().success() {
            let server = Server::boot(Backend::Real, "");
            Manifest::new(&server, &manifest(200)).apply("").exits(0);
            server.lab().unwrap().verb("save", &[SAVED_AS]);
        }
        let server = Server::boot(Backend::Real, SAVED_AS);
        // Timers that were missed while it was saved all run at boot.
        until(
            || server.lab().unwrap().shell("systemctl list-jobs --no-legend; pgrep -f 'noust[ ]backup' || true"),
            String::is_empty,
        );
        Self { server }
    }

    fn cost_of(&self, work: impl FnOnce()) -> Cost {
        let reading = || Cost {
            cpu: cpu_seconds(
                &self.server.lab().unwrap().shell("cat /proc/$(systemctl show --value -p MainPID noust-web)/stat"),
            ),
            audit_bytes: self.server.get("/audit/status")["total_bytes"].as_f64().unwrap(),
        };
        let before = reading();
        work();
        let after = reading();
        Cost { cpu: after.cpu - before.cpu, audit_bytes: after.audit_bytes - before.audit_bytes }
    }

    pub fn commands(&self, print: bool) -> Peer {
        let file = Manifest::new(&self.server, &manifest(200));
        let (home, peer) = (file.folder.path(), self.server.lab().unwrap().verb("peer", &[]));
        let run = |mut command: Command, line: &str, token: &str| {
            let remote =
                ["--remote", &self.server.url, "--token", "env:NOUST_TOKEN"].into_iter().filter(|_| !token.is_empty());
            timed(
                command.current_dir(home).env("NOUST_TOKEN", token).args(remote).arg("manifest").args(line.split(' ')),
            )
        };
        let token = || self.server.issue(TokenKind::Admin);
        let (mut ours, mut theirs, mut floors, mut peers) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.push((
                run(program(home), "validate m.yaml", "").0,
                run(program(home), "plan m.yaml --check", &token()),
            ));
            let (own, mut plan) = (token(), (0.0, 0.0));
            let cost = self.cost_of(|| plan = run(Command::new(&peer), "plan m.yaml --check", &own));
            peers.push((self.requests_of(&own), cost));
            theirs.push((run(Command::new(&peer), "validate m.yaml", "").0, plan));
            floors.extend(print.then(|| [2, 3, 4].map(|connections| self.bare_reads(connections, &token()))));
        }
        let medians = |runs: &[(f64, (f64, f64))]| {
            [
                median(runs.iter().map(|run| run.0)),
                median(runs.iter().map(|run| run.1.0)),
                median(runs.iter().map(|run| run.1.1)),
            ]
        };
        let ([validate, plan, peak], [their_validate, their_plan, their_peak]) = (medians(&ours), medians(&theirs));
        if print {
            let floor = (0..3).map(|index| median(floors.iter().map(|times| times[index]))).fold(f64::MAX, f64::min);
            println!(
                "| validate | {:.1} ms | {their_validate:.2} s | {:.0} times as fast |",
                validate * 1e3,
                their_validate / validate
            );
            println!(
                "| plan from cold | {plan:.2} s | {their_plan:.2} s | {:.2} times as fast; {:.2} times the floor of {floor:.2} s |",
                their_plan / plan,
                plan / floor
            );
            println!("| peak memory of that plan | {peak:.1} MiB | {their_peak:.1} MiB | |");
        }
        let cost = Cost {
            cpu: median(peers.iter().map(|peer| peer.1.cpu)),
            audit_bytes: median(peers.iter().map(|peer| peer.1.audit_bytes)),
        };
        Peer { seconds: their_plan, requests: median(peers.iter().map(|peer| peer.0)), cost }
    }

    /// In the last minute, by the server's own count.
    fn requests_of(&self, token: &str) -> f64 {
        let reply = http().get(format!("{}/api/teams", self.server.url)).bearer_auth(token).send().unwrap();
        let header = |name: &str| reply.headers()[name].to_str().unwrap().parse::<f64>().unwrap();
        header("x-ratelimit-limit") - header("x-ratelimit-remaining") - 1.0
    }

    /// The floor: what our plan reads, slowest first, on kept-alive connections, with nothing done about the answers.
    fn bare_reads(&self, connections: usize, token: &str) -> f64 {
        let lists = ["backup-schedules", "cron", "apps", "sites", "jobs/active", "auth/session"]
            .map(|route| (route.to_owned(), None));
        let previews = SCHEDULES.map(|schedule| ("cron/preview".to_owned(), Some(json!({ "schedule": schedule }))));
        let each_application = (1..=200)
            .flat_map(|number| ["env", "domains"].map(|part| (format!("apps/{}/{part}", domain(number)), None)));
        let (queue, url) = (Mutex::new(lists.into_iter().chain(previews).chain(each_application)), &self.server.url);
        let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let read = || {
            for (route, body) in std::iter::from_fn(|| queue.lock().unwrap().next()) {
                let url = format!("{url}/api/{route}");
                let request = body.map_or_else(|| client.get(&url), |body| client.post(&url).json(&body));
                request.bearer_auth(token).send().unwrap().error_for_status().unwrap().bytes().unwrap();
            }
        };
        seconds(|| scope(|threads| (0..connections).for_each(|_| drop(threads.spawn(read)))))
    }

    fn site(&self) -> Site<'_> {
        let mut site = Site::new(&self.server);
        site.source = "url: infra".into();
        site.write("token", &self.server.issue(TokenKind::Admin));
        site
    }

    pub fn latencies(&self, peer: &Peer) {
        let row = |work: &str, times: Vec<f64>| {
            let time = median(times);
            println!("| {work} | {time:.2} s | {:.2} s (a plan) | {:.3} of it |", peer.seconds, time / peer.seconds);
        };
        let (site, original) = (self.site(), manifest(200));
        let agent = site.settled(&original, "apply: auto, retry: 5s");
        let pushed = |round: usize| {
            let commit = site.repository.commit(&original.replace(
                "value-7-1\n",
                if round == ROUNDS { "value-7-1\n" } else { format!("round-{round}\n").leak() },
            ));
            let writes = || {
                agent.events("applied").iter().filter(|event| event["step"] == format!("app.env {}", domain(7))).count()
            };
            let time = seconds(|| {
                agent.announce();
                wait_for(|| writes() == round);
            });
            agent.await_live(&commit);
            time
        };
        row("webhook to one variable changed", (1..=ROUNDS).map(pushed).collect());
        println!("| peak memory of that daemon | {:.1} MiB | | |", memory(agent.child.id(), "VmHWM").unwrap());
        drop(agent);

        let site = self.site();
        let agent = site.settled(&original, "retry: 5s");
        let variable =
            |value: &str| ("PATCH", format!("/apps/{}/env", domain(9)), json!({ "set": { "VAR_1": value } }));
        let job = |command: &str| {
            ("POST", "/cron".to_owned(), json!({ "name": "job01", "command": command, "schedule": "daily" }))
        };
        let backups = |schedule: &str| {
            ("POST", "/backup-schedules".to_owned(), json!({ "domain": domain(9), "schedule": schedule }))
        };
        for (work, kind, change, undo) in [
            (
                "a variable changed through the API, to the metric",
                "app.env",
                variable("by hand"),
                variable("value-9-1"),
            ),
            ("a cron job, likewise", "cron.set", job("/bin/false"), job("/bin/echo job 1")),
            ("a backup schedule, likewise", "app.backups", backups("weekly"), backups("daily")),
        ] {
            let shows = |(method, route, body): &(&str, String, Value), count: f64| {
                // At a random point of the agent's look at the audit log.
                sleep(Duration::from_millis(fastrand::u64(2000..4000)));
                self.server.call(method, route, body.clone());
                seconds(|| wait_for(|| agent.metric(&format!("plan_changes{{kind='{kind}',target='main'}}")) == count))
            };
            row(work, (0..ROUNDS).map(|_| (shows(&change, 1.0), shows(&undo, 0.0)).0).collect());
        }
    }

    pub fn quiet(&self, peer: &Peer) {
        let idle = self.cost_of(|| sleep(Duration::from_secs(60)));
        let site = self.site();
        let agent = site.settled(&manifest(200), "apply: auto, retry: 5s");
        let requests = || agent.metric("api_request_duration_seconds_count{server='prod'}");
        let checked = || agent.metric("last_check_success_timestamp_seconds{target='main'}");
        let (requests_before, checked_before, minutes) = (requests(), checked(), QUIET_FOR.as_secs_f64() / 60.0);
        let cost = self.cost_of(|| sleep(QUIET_FOR));
        assert!(checked() > checked_before, "the time held no full read");
        let row = |what: &str, ours: f64, theirs: f64| {
            println!("| {what}, each quiet minute | {ours:.2} | {theirs:.2} | {:.4} of it |", ours / theirs)
        };
        row("requests", (requests() - requests_before) / minutes, peer.requests);
        row(
            "seconds of the server's CPU beyond its idle ones",
            cost.cpu / minutes - idle.cpu,
            peer.cost.cpu - idle.cpu * peer.seconds / 60.0,
        );
        row("bytes of audit log, the idle server's own included", cost.audit_bytes / minutes, peer.cost.audit_bytes);
        println!(
            "| the idle server alone, each minute | {:.2} s of CPU, {} bytes of audit log | | |",
            idle.cpu, idle.audit_bytes
        );
        println!("| peak memory of the quiet daemon | {:.1} MiB | | |", memory(agent.child.id(), "VmHWM").unwrap());
    }
}
