//! Seeded rounds in which the agent that is writing to a server is struck. Each ends converged, with nothing deployed
//! twice, nothing written by the agent that lost the server, and all that people had been promised still there.

use fastrand::Rng;
use rustix::process::Signal;

use super::team::*;
use crate::rig::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Blow {
    Kill,
    /// Until another agent has done its work.
    Freeze,
    CutOff,
    RestartDatabase,
    /// For so long that every lease lapses.
    StopDatabase,
    SetClock,
}

const BLOWS: [Blow; 6] =
    [Blow::Kill, Blow::Freeze, Blow::CutOff, Blow::RestartDatabase, Blow::StopDatabase, Blow::SetClock];

struct Rounds<'a> {
    team: &'a Team<'a>,
    servers: &'a [Server],
    agents: Vec<Agent<'a>>,
    rng: Rng,
    /// The reasons of the commands that were acknowledged.
    promised: Vec<String>,
}

/// It takes several writes and one deployment.
fn manifest(round: usize) -> String {
    let branch = ["main", "next"][round % 2];
    hello(&format!("branch: {branch}, env: {{GREETING: round {round}}}, limits: {{tasks_max: {}}}", 100 + round))
}

impl Rounds<'_> {
    /// Through any agent.
    fn command(&mut self, line: &str) -> Value {
        let attempt = || {
            let reason = format!("reason-{}", self.rng.u64(..));
            let reply = self.team.try_command(self.rng.usize(..3), &format!("{line} --reason {reason}"))?;
            self.promised.push(reason);
            Some(reply)
        };
        until(attempt, Option::is_some).unwrap()
    }

    /// `t0` is written to when the blow comes, `t1` is pinned, and `t2` has an approval that it cannot use yet.
    fn play(&mut self, round: usize, blow: Blow, earlier: &str) -> String {
        let team = self.team;
        self.command(&format!("pin t1 {earlier}"));
        self.command("suspend t0");
        self.command("suspend t2 --for 3h");
        let commit = team.repository().commit(&manifest(round));
        self.agents[self.rng.usize(..3)].announce();
        let waiting = self.agents[0].await_target("t2", json!({ "planned": { "id": commit }, "approval": {} }));
        self.command(&format!("approve t2 {}", waiting["approval"]["digest"].as_str().unwrap()));

        let mut writes = vec![Mischief::None; self.rng.usize(..4)];
        writes.push(Mischief::DelayReply);
        team.proxies[0].spoil(Vec::new(), writes);
        self.command("resume t0");
        until(|| team.proxies[0].is_holding(), |is_holding| *is_holding);
        let victim = holder(&self.agents, "t0");
        self.strike(victim, blow);
        team.proxies[0].let_replies_through();
        await_live(&self.agents[(victim + 1) % 3], &["t0"], &commit);

        self.servers[0].take_writes();
        self.revive(victim, blow);
        let targets = await_agreement(&self.agents)["targets"].take();
        assert_eq!(self.servers[0].take_writes(), [""; 0]);
        assert_has(&targets[1], json!({ "pin": { "commit": { "id": earlier } }, "applied": { "id": earlier } }));
        assert_has(&targets[2], json!({ "approved": {}, "suspensions": [{}], "applied": { "id": earlier } }));

        self.command("unpin t1");
        self.command("resume t2");
        await_live(&self.agents[victim], &["t0", "t1", "t2"], &commit);
        for server in self.servers {
            assert_eq!(server.visit("hello.test").1, format!("round {round}"));
            assert_eq!(server.deployments("hello.test"), 1 + round);
        }
        commit
    }

    fn strike(&mut self, victim: usize, blow: Blow) {
        let (Team { hosts, postgres, .. }, agent) = (self.team, &mut self.agents[victim]);
        match blow {
            Blow::Kill => agent.child.kill().unwrap(),
            Blow::Freeze => agent.signal(Signal::STOP),
            Blow::CutOff => hosts[victim].relay.cut(true),
            Blow::RestartDatabase => postgres.restart(),
            Blow::StopDatabase => {
                postgres.stop();
                until(
                    || self.agents.iter().map(|agent| agent.metric("cluster_connected")).sum(),
                    |sum: &f64| *sum == 0.0,
                );
                postgres.start();
            }
            Blow::SetClock => hosts[victim].site.set_clock(self.rng.i32(4..30)),
        }
    }

    fn revive(&mut self, victim: usize, blow: Blow) {
        let (host, agent) = (&self.team.hosts[victim], &self.agents[victim]);
        match blow {
            Blow::Kill => {
                drop(self.agents.remove(victim));
                self.agents.insert(victim, host.site.start());
            }
            Blow::Freeze => agent.signal(Signal::CONT),
            Blow::CutOff => host.relay.cut(false),
            Blow::RestartDatabase | Blow::StopDatabase => {}
            Blow::SetClock => {
                until(|| status(agent)["cluster"]["impediment"]["cause"].take(), |cause| cause == "clock");
                host.site.set_clock(0);
            }
        }
    }
}

fn fault_run(seed: u64) {
    let servers = [(); 3].map(|()| Server::simulated());
    let team = Team::new(&servers);
    team.configure(&["apply: auto", "apply: auto", "apply: approve"], "");
    team.hosts.iter().for_each(|host| host.site.set_clock(0));
    let mut commit = team.repository().commit(&greeting("hi"));
    let mut rounds = Rounds {
        team: &team,
        servers: &servers,
        agents: team.start(),
        rng: Rng::with_seed(seed),
        promised: Vec::new(),
    };
    await_live(&rounds.agents[0], &["t0", "t1", "t2"], &commit);
    await_agreement(&rounds.agents);

    let mut blows = BLOWS;
    rounds.rng.shuffle(&mut blows);
    for (round, blow) in (1..).zip(blows) {
        eprintln!("seed {seed}, round {round}: {blow:?}");
        commit = rounds.play(round, blow, &commit);
    }
    let history = team.command(0, "history --limit 1000")["history"].take();
    let count = |reason: &String| history.as_array().unwrap().iter().filter(|entry| entry["reason"] == *reason).count();
    assert!(rounds.promised.iter().all(|reason| count(reason) == 1), "{:?} in {history:#}", rounds.promised);
}

#[test]
#[ignore = "run by tests/real"]
fn eighteen_rounds_with_three_agents() {
    std::thread::scope(|scope| (0..3).for_each(|seed| drop(scope.spawn(move || fault_run(seed)))));
}
