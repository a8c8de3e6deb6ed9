//! One daemon from cold, with many targets. Each has a simulated server of its own.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use super::Server;
use crate::Effort;
use crate::daemon::Host;
use crate::process::{GLANCE, Process, seconds};
use crate::statistics::{Sample, interleave};
use crate::table::{self, row};
use crate::workload::Workload;

const BETWEEN_SCRAPES: Duration = Duration::from_millis(100);

/// A row of the table.
struct Fleet<'a> {
    label: String,
    servers: &'a [Server],
    host: Host,
}

/// One start, until all targets are in sync.
struct Run {
    first_seconds: f64,
    all_seconds: f64,
    cpu_seconds: f64,
    simulator_cpu_seconds: f64,
    peak_mebibytes: f64,
    peak_threads: f64,
    scrape_milliseconds: Sample,
}

pub fn targets(effort: Effort) {
    let (large, small) = (Workload::of(200), Workload::of(20));
    let alike: Vec<_> = (0..100).map(|_| Server::holding(&large)).collect();
    let distinct: Vec<_> = (0..100).map(|index| Server::holding(&large.clone().named(&format!("t{index}")))).collect();
    let many: Vec<_> = (0..1000).map(|_| Server::holding(&small)).collect();
    let composed = large.clone().named("{{ name }}").manifest() + "vars: {name: null}\n";
    let fleets = [
        Fleet::new("1 of 200 applications", &alike[..1], &large.manifest(), |_| String::new()),
        Fleet::new("10 of 200", &alike[..10], &large.manifest(), |_| String::new()),
        Fleet::new("100 of 200", &alike, &large.manifest(), |_| String::new()),
        Fleet::new("100 of 200, all different", &distinct, &composed, |index| format!("vars: {{name: t{index}}}")),
        Fleet::new("1,000 of 20", &many, &small.manifest(), |_| String::new()),
    ];

    let rounds = effort.rounds(10, 1);
    let runs = interleave(rounds, &fleets, |fleet| fleet.run(false));
    let columns = [
        "Targets",
        "First in sync",
        "All in sync",
        "CPU",
        "The simulators' CPU",
        "Peak memory",
        "Peak threads",
        "A scrape: median, slowest",
    ];
    table::start(&format!("Many targets (rounds: {rounds})"), &columns);
    for (fleet, runs) in fleets.iter().zip(&runs) {
        // Apart from the rounds: the longer a run, the more scrapes it gets, whose CPU would bend the ratios.
        let scraped = fleet.run(true);
        let median = |figure: fn(&Run) -> f64| Sample::of(runs, figure).median();
        let highest = |figure: fn(&Run) -> f64| Sample::of(runs.iter().chain([&scraped]), figure).max();
        row!(
            "{} | {:.2} s | {:.2} s | {:.2} s | {:.2} s | {:.1} MiB | {} | {:.0} ms, {:.0} ms",
            fleet.label,
            median(|run| run.first_seconds),
            median(|run| run.all_seconds),
            median(|run| run.cpu_seconds),
            median(|run| run.simulator_cpu_seconds),
            highest(|run| run.peak_mebibytes),
            highest(|run| run.peak_threads),
            scraped.scrape_milliseconds.median(),
            scraped.scrape_milliseconds.max(),
        );
    }
    let [ten, hundred] = [&runs[1], &runs[2]];
    let growth = |figure: fn(&Run) -> f64| Sample::of(hundred, figure).over(&Sample::of(ten, figure));
    let first = Sample::of(hundred, |run| run.first_seconds).over(&Sample::of(hundred, |run| run.all_seconds));
    println!(
        "\nFrom 10 targets to 100, CPU grows {:.1} times and the time {:.1} times.\n\
         The first of 100 is in sync after {first:.3} of the whole time.",
        growth(|run| run.cpu_seconds),
        growth(|run| run.all_seconds),
    );
}

impl<'a> Fleet<'a> {
    fn new(label: &str, servers: &'a [Server], manifest: &str, keys: fn(usize) -> String) -> Self {
        let targets: Vec<_> =
            servers.iter().enumerate().map(|(index, server)| (server.api.clone(), keys(index))).collect();
        Self { label: label.into(), servers, host: Host::new(manifest, "1h", &targets) }
    }

    fn run(&self, is_scraped: bool) -> Run {
        let simulator_cpu_before = Process::this().cpu().own;
        let daemon = self.host.start();
        let (process, web, done) = (daemon.process(), &daemon.web, AtomicBool::new(false));
        let run = scope(|threads| {
            let counts = threads.spawn(|| sample_until(&done, GLANCE, || process.threads()));
            let scrape = || is_scraped.then(|| seconds(|| drop(web.scrape())) * 1e3);
            let done = &done;
            let scrapes = threads.spawn(move || sample_until(done, BETWEEN_SCRAPES, scrape));
            let finish = Finish(done);

            let (mut in_sync, mut times) = (BTreeSet::new(), Vec::new());
            while in_sync.len() < self.servers.len() {
                let pass = daemon.log.reaches("in_sync");
                in_sync.insert(pass.fields["span"]["target"].as_str().expect("a pass names its target").to_owned());
                times.push((pass.at - daemon.started).as_secs_f64());
            }
            let (cpu_seconds, simulator_cpu) = (process.cpu().total(), Process::this().cpu().own);
            drop(finish);
            Run {
                first_seconds: times[0],
                all_seconds: times[times.len() - 1],
                cpu_seconds,
                simulator_cpu_seconds: simulator_cpu - simulator_cpu_before,
                peak_threads: counts.join().unwrap().max(),
                scrape_milliseconds: scrapes.join().unwrap(),
                peak_mebibytes: process.peak_mebibytes().unwrap(),
            }
        });
        drop(daemon);
        self.servers.iter().for_each(|server| drop(server.simulator.take_requests()));
        run
    }
}

/// Takes its last figure after the end, so that a short run has one too.
fn sample_until(done: &AtomicBool, pause: Duration, figure: impl Fn() -> Option<f64>) -> Sample {
    let mut figures = Vec::new();
    while !done.load(Ordering::Relaxed) {
        figures.extend(figure());
        sleep(pause);
    }
    Sample::of(figures.into_iter().chain(figure()), |figure| figure)
}

/// Ends the sampling, also when the run fails.
struct Finish<'a>(&'a AtomicBool);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
