//! The benchmark. `tests/benchmark` runs it, and docs/performance.md explains it.

#![allow(clippy::unwrap_used)]

mod measure;
mod real;
#[path = "../agent/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the scenarios use the rest")]
mod rig;
mod simulated;

fn main() {
    let parts: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    if wants("real") || wants("quiet") {
        let bench = real::Bench::start();
        let peer = bench.commands(wants("real"));
        if wants("real") {
            bench.latencies(&peer);
        }
        if wants("quiet") {
            bench.quiet(&peer);
        }
    }
    if wants("simulated") {
        simulated::many_files();
        simulated::many_targets();
        simulated::many_passes();
        simulated::many_webhooks();
    }
}

/// Static applications, each with five variables, an alias and a backup schedule, and 20 cron jobs.
fn manifest(applications: usize) -> String {
    let application = |number: usize| {
        let (domain, variables) = (
            domain(number),
            (1..=5).map(|index| format!("      VAR_{index}: value-{number}-{index}\n")).collect::<String>(),
        );
        format!(
            "  - domain: {domain}\n    source: git://127.0.0.1/site.git\n    type: static\n    ssl: false\n    env:\n{variables}    domains: [www.{domain}]\n    \
             backups: {{ schedule: daily, retention_count: 7, retention_days: 30, include_databases: true }}\n"
        )
    };
    let job = |number: usize| {
        format!(
            "  - {{ name: job{number:02}, command: /bin/echo job {number}, schedule: {} }}\n",
            SCHEDULES[number % 4]
        )
    };
    format!(
        "applications:\n{}cron:\n{}",
        (1..=applications).map(application).collect::<String>(),
        (1..=20).map(job).collect::<String>()
    )
}

const SCHEDULES: [&str; 4] = ["hourly", "daily", "weekly", "monthly"];

fn domain(number: usize) -> String {
    format!("app{number:03}.example.com")
}
