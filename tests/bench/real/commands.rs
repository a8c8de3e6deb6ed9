//! `validate`, and a plan from cold.

use std::sync::Mutex;
use std::thread::scope;

use serde_json::json;

use super::server::{Program, Server};
use crate::Effort;
use crate::api::{self, Api, Call};
use crate::process::{Usage, seconds};
use crate::statistics::{Sample, interleave};
use crate::table::{self, row};
use crate::workload::{SCHEDULES, Workload};

enum Planner {
    Program(Program),
    Floor { connections: usize },
}

pub fn commands(server: &Server, effort: Effort) {
    let rounds = effort.rounds(16, 6);
    table::start(&format!("Commands (rounds: {rounds})"), &["Work", "Agent", "Beside", "Ratio"]);

    let runs = interleave(rounds, &[Program::Agent, Program::Peer], |program| server.validate(*program));
    let [agent, peer] = [&runs[0], &runs[1]].map(|runs| Sample::of(runs, |run| run.seconds));
    let (ours, theirs) = (agent.median() * 1e3, peer.median());
    row!("`validate` | {ours:.1} ms | `noust manifest`, {theirs:.2} s | {:.0} times as fast", peer.over(&agent));

    let connections: &[usize] = if effort.is_quick { &[3] } else { &[2, 3] };
    let floors = connections.iter().map(|&connections| Planner::Floor { connections });
    let planners: Vec<_> = [Program::Agent, Program::Peer].map(Planner::Program).into_iter().chain(floors).collect();
    let runs = interleave(rounds, &planners, |planner| match (planner, server.new_token()) {
        (Planner::Program(program), api) => server.plan(*program, &api),
        (Planner::Floor { connections }, api) => floor(&server.workload, &api, *connections),
    });
    let times: Vec<_> = runs.iter().map(|runs| Sample::of(runs, |run| run.seconds)).collect();
    let (agent, peer) = (&times[0], &times[1]);
    let (ours, theirs) = (agent.median(), peer.median());
    row!("`plan` from cold | {ours:.2} s | `noust manifest`, {theirs:.2} s | {} times as fast", peer.over(agent));
    for (connections, floor) in connections.iter().zip(&times[2..]) {
        let (bare, ratio) = (floor.median(), agent.over(floor));
        row!("The same | {ours:.2} s | the floor on {connections} connections, {bare:.2} s | {ratio} times as long");
    }

    let compare = |what: &str, unit: &str, figure: fn(&Usage) -> f64| {
        let [agent, peer] = [&runs[0], &runs[1]].map(|runs| Sample::of(runs, figure));
        let (ours, theirs) = (agent.median(), peer.median());
        row!("{what} | {ours:.2} {unit} | `noust manifest`, {theirs:.2} {unit} | {} of it", agent.over(&peer));
    };
    compare("CPU of that plan", "s", |run| run.cpu_seconds);
    compare("Peak memory of that plan", "MiB", |run| run.peak_mebibytes);
}

/// What the agent's plan reads, slowest first, on kept-alive connections, with nothing done about the answers.
fn floor(workload: &Workload, api: &Api, connections: usize) -> Usage {
    let lists = ["/backup-schedules", "/cron", "/apps", "/sites", "/jobs/active", "/auth/session"].map(Call::get);
    let previews = SCHEDULES.map(|schedule| Call("POST /cron/preview".into(), json!({ "schedule": schedule })));
    let of_application =
        |number| ["env", "domains"].map(|part| Call::get(&format!("/apps/{}/{part}", workload.domain(number))));
    let calls = lists.into_iter().chain(previews).chain(workload.numbers().flat_map(of_application));
    let (queue, client) = (Mutex::new(calls), api::keeping_alive());
    let read = || {
        for call in std::iter::from_fn(|| queue.lock().unwrap().next()) {
            api.send_by(&client, &call).bytes().unwrap();
        }
    };
    let seconds = seconds(|| scope(|threads| (0..connections).for_each(|_| drop(threads.spawn(read)))));
    Usage { seconds, ..Usage::default() }
}
