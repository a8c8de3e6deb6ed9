//! The benchmark. `tests/benchmark` runs it, and docs/performance.md explains it.

mod api;
mod daemon;
mod process;
mod real;
mod simulated;
mod statistics;
mod table;
mod workload;

use std::cell::LazyCell;
use std::process::ExitCode;

const REAL: [&str; 3] = ["commands", "reactions", "rollbacks"];
const SIMULATED: [&str; 5] = ["targets", "agents", "files", "passes", "webhooks"];

/// How much to measure.
#[derive(Clone, Copy, Default)]
struct Effort {
    is_quick: bool,
    rounds: Option<usize>,
}

impl Effort {
    fn rounds(self, full: usize, quick: usize) -> usize {
        self.rounds.unwrap_or(if self.is_quick { quick } else { full })
    }
}

fn main() -> ExitCode {
    let Some((parts, effort)) = parse(std::env::args().skip(1)) else {
        let parts = format!("real ({}), quiet, simulated ({})", REAL.join(", "), SIMULATED.join(", "));
        eprintln!("usage: tests/benchmark [--quick] [--rounds N] [PART]...\nparts: {parts}");
        return ExitCode::FAILURE;
    };
    let wants = |part| parts.contains(&part);
    {
        // Ends with this block, so that it takes no CPU from the simulated parts.
        let server = LazyCell::new(real::Server::boot);
        if wants("commands") {
            real::commands(&server, effort);
        }
        if wants("reactions") {
            real::reactions(&server, effort);
        }
        if wants("quiet") {
            real::quiet(&server);
        }
    }
    if wants("rollbacks") {
        real::rollbacks(effort);
    }
    let measures: [fn(Effort); 5] =
        [simulated::targets, simulated::agents, simulated::files, simulated::passes, simulated::webhooks];
    for (part, measure) in SIMULATED.into_iter().zip(measures) {
        if wants(part) {
            measure(effort);
        }
    }
    ExitCode::SUCCESS
}

fn parse(mut arguments: impl Iterator<Item = String>) -> Option<(Vec<&'static str>, Effort)> {
    let all = || REAL.into_iter().chain(["quiet"]).chain(SIMULATED);
    let (mut parts, mut effort) = (Vec::new(), Effort::default());
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            // Cargo adds it.
            "--bench" => {}
            "--quick" => effort.is_quick = true,
            "--rounds" => effort.rounds = Some(arguments.next()?.parse().ok().filter(|rounds| *rounds > 0)?),
            "real" => parts.extend(REAL),
            "simulated" => parts.extend(SIMULATED),
            name => parts.push(all().find(|part| *part == name)?),
        }
    }
    if parts.is_empty() {
        // A quiet daemon cannot be watched quickly.
        parts.extend(all().filter(|part| !effort.is_quick || *part != "quiet"));
    }
    Some((parts, effort))
}
