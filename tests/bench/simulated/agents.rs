//! Three agents on one PostgreSQL, at their defaults: what each needs, what the database is asked, and a takeover.

#[allow(dead_code, reason = "the scenarios use the rest")]
#[path = "../../agent/rig/postgres.rs"]
mod postgres;

use std::net::TcpListener;
use std::thread::sleep;
use std::time::{Duration, Instant};

use postgres::Postgres;

use super::Server;
use crate::Effort;
use crate::daemon::{Daemon, Host};
use crate::statistics::Sample;
use crate::table::{self, row};
use crate::workload::Workload;

/// A scrape takes CPU from what is measured.
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
/// One poll of the repository, which wakes every target.
const QUIET_FOR: Duration = Duration::from_secs(60);

struct Run {
    all_seconds: f64,
    peak_mebibytes: f64,
    statements_a_second: f64,
    held_seconds: f64,
    in_sync_seconds: f64,
    survivors_mebibytes: f64,
}

pub fn agents(effort: Effort) {
    let (workload, rounds) = (Workload::of(20), effort.rounds(3, 1));
    let servers: Vec<_> = (0..1000).map(|_| Server::holding(&workload)).collect();
    let columns = [
        "Servers",
        "All in sync",
        "Peak memory of an agent",
        "Statements a second, quiet",
        "After a kill: all held",
        "All in sync again",
        "Peak memory of the two",
    ];
    table::start(&format!("Several agents (rounds: {rounds})"), &columns);
    for servers in [&servers[..3], &servers] {
        let runs: Vec<_> = (0..rounds).map(|_| run(servers, &workload)).collect();
        let of = |figure: fn(&Run) -> f64| Sample::of(&runs, figure);
        row!(
            "{} | {:.1} s | {:.1} MiB | {:.1} | {:.1} s | {:.1} s | {:.1} MiB",
            servers.len(),
            of(|run| run.all_seconds).median(),
            of(|run| run.peak_mebibytes).max(),
            of(|run| run.statements_a_second).median(),
            of(|run| run.held_seconds).max(),
            of(|run| run.in_sync_seconds).max(),
            of(|run| run.survivors_mebibytes).max(),
        );
    }
}

fn run(servers: &[Server], workload: &Workload) -> Run {
    let port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).unwrap().port();
    let postgres = Postgres::on(port);
    configure(&postgres, "fsync = on");
    let targets: Vec<_> = servers.iter().map(|server| (server.api.clone(), String::new())).collect();
    let (host, started) = (Host::new(&workload.manifest(), "1m", &targets), Instant::now());
    let mut agents = host.start_several(3, &postgres.section(""));
    let share = servers.len().div_ceil(3) as f64;
    let is_in_sync = |agents: &[Daemon]| sum(agents, r#"target_state{state="in_sync""#) == servers.len() as f64;
    let all_seconds = seconds_until(started, || {
        is_in_sync(&agents) && agents.iter().all(|agent| agent.web.metric("cluster_servers_held") <= share)
    });

    configure(&postgres, "log_statement = 'all'");
    let statements = || {
        postgres.log().lines().filter(|line| line.contains("LOG:  statement") || line.contains("LOG:  execute")).count()
    };
    let before = statements();
    sleep(QUIET_FOR);
    let statements_a_second = (statements() - before) as f64 / QUIET_FOR.as_secs_f64();
    configure(&postgres, "log_statement = 'none'");
    let peak_mebibytes = peak(&agents);

    agents.sort_by_key(|agent| agent.web.metric("cluster_leader") == 1.0);
    let killed = Instant::now();
    drop(agents.pop());
    let held_seconds = seconds_until(killed, || sum(&agents, "target_state{") == servers.len() as f64);
    let in_sync_seconds = seconds_until(killed, || is_in_sync(&agents));
    servers.iter().for_each(|server| drop(server.simulator.take_requests()));
    Run {
        all_seconds,
        peak_mebibytes,
        statements_a_second,
        held_seconds,
        in_sync_seconds,
        survivors_mebibytes: peak(&agents),
    }
}

fn configure(postgres: &Postgres, setting: &str) {
    postgres.administer(&format!("ALTER SYSTEM SET {setting}"));
    postgres.administer("SELECT pg_reload_conf()");
}

/// Of all series that begin so, on all agents.
fn sum(agents: &[Daemon], series: &str) -> f64 {
    let (texts, series) =
        (Vec::from_iter(agents.iter().map(|agent| agent.web.scrape())), format!("noust_agent_{series}"));
    let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| line.starts_with(&series));
    lines.filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok()).sum()
}

fn peak(agents: &[Daemon]) -> f64 {
    Sample::of(agents, |agent| agent.process().peak_mebibytes().unwrap()).max()
}

fn seconds_until(since: Instant, is_there: impl Fn() -> bool) -> f64 {
    while !is_there() {
        assert!(since.elapsed() < Duration::from_secs(600), "gave up waiting");
        sleep(BETWEEN_LOOKS);
    }
    since.elapsed().as_secs_f64()
}
