//! Whether anything grows with the passes.

use std::thread::sleep;

use super::Server;
use crate::Effort;
use crate::daemon::Host;
use crate::process::GLANCE;
use crate::statistics::Sample;
use crate::table::{self, row};
use crate::workload::Workload;

/// With drift coming and going all the time, so that the history fills up.
pub fn passes(effort: Effort) {
    let workload = Workload::of(20);
    let server = Server::holding(&workload);
    // This does in minutes what takes days, and the agent keeps to the limit that it is told.
    server.simulator.limit_rate(10_000_000);
    let host = Host::new(&workload.manifest(), "50ms", &[(server.api.clone(), "check: 1s".into())]);
    let daemon = host.start();
    daemon.log.reaches("in_sync");

    table::start("Many passes", &["Passes", "Resident memory", "File descriptors", "State folder"]);
    let marks: &[f64] = if effort.is_quick { &[100.0, 500.0] } else { &[1000.0, 5000.0, 10_000.0] };
    for passes in marks {
        while daemon.web.metric("pass_duration_seconds_count{target='t0'}") < *passes {
            for (value, state) in [("by hand", "drifted"), (&workload.value(1, 1), "in_sync")] {
                server.api.call(&workload.set_first_variable(1, value));
                daemon.log.reaches(state);
            }
            server.simulator.take_requests();
        }
        // A fetch holds some for a moment.
        let files = Sample::of(0..21, |_| {
            sleep(GLANCE);
            daemon.process().open_files() as f64
        });
        let memory = daemon.process().resident_mebibytes().unwrap();
        row!("{passes} | {memory:.1} MiB | {} | {} KiB", files.median(), host.state_bytes() / 1024);
    }
}
