//! How soon a daemon acts on a push, and how soon it sees a change on the server.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::Server;
use crate::Effort;
use crate::api::Call;
use crate::daemon::Host;
use crate::process::{seconds, wait_until};
use crate::statistics::{Sample, interleave};
use crate::table::{self, row};
use crate::workload::Workload;

/// The application that is changed.
const NUMBER: usize = 9;

struct Drift {
    what: &'static str,
    /// The label of the metric that shows it.
    kind: &'static str,
    change: Call,
    undo: Call,
}

pub fn reactions(server: &Server, effort: Effort) {
    let rounds = effort.rounds(12, 6);
    // Before any daemon runs: the peer's dry runs would wake it.
    let peer = server.peer_plans(rounds);
    let title = format!("Reactions (rounds: {rounds}), beside a plan by `noust manifest` of {:.2} s", peer.median());
    table::start(&title, &["From", "To", "Time", "Of that plan"]);

    let (times, peak) = pushes(server, rounds);
    row!("A webhook | one variable changed | {:.2} s | {:.3}", times.median(), times.over(&peer));
    let drifts = drifts(&server.workload);
    for (drift, times) in drifts.iter().zip(detections(server, &drifts, rounds)) {
        row!(
            "{} changed through the API | the metric | {:.2} s | {:.3}",
            drift.what,
            times.median(),
            times.over(&peer)
        );
    }
    let listings = Sample::of(0..rounds, |_| seconds(|| drop(server.admin.call(&Call::get("/backup-schedules")))));
    row!(
        "Asking for the backup schedules, with no agent | the reply | {:.2} s | {:.3}",
        listings.median(),
        listings.over(&peer)
    );
    println!("\nThe daemon that applied the pushes peaked at {peak:.1} MiB.");
}

/// Also gives the daemon's peak memory.
fn pushes(server: &Server, rounds: usize) -> (Sample, f64) {
    let (original, value) = (server.workload.manifest(), server.workload.value(NUMBER, 1));
    let host = Host::new(&original, "1h", &[(server.new_token(), "apply: auto, verify: {for: 10ms}".into())]);
    let daemon = host.start();
    daemon.log.reaches("in_sync");
    let announce = daemon.web.webhook("{}".into());
    let push = |manifest: &str| {
        host.commit(manifest);
        let sent = Instant::now();
        announce();
        let applied = daemon.log.next("applied");
        assert_eq!(applied.fields["step"], format!("app.env {}", server.workload.domain(NUMBER)));
        daemon.log.reaches("in_sync");
        (applied.at - sent).as_secs_f64()
    };
    let times = Sample::of(0..rounds, |round| push(&original.replace(&value, &format!("round-{round}"))));
    push(&original);
    (times, daemon.process().peak_mebibytes().unwrap())
}

fn drifts(workload: &Workload) -> [Drift; 3] {
    [
        Drift {
            what: "A variable",
            kind: "app.env",
            change: workload.set_first_variable(NUMBER, "by hand"),
            undo: workload.set_first_variable(NUMBER, &workload.value(NUMBER, 1)),
        },
        Drift {
            what: "A cron job",
            kind: "cron.set",
            change: Workload::set_cron_job(1, "/bin/false"),
            undo: Workload::set_cron_job(1, "/bin/echo job 1"),
        },
        Drift {
            what: "A backup schedule",
            kind: "app.backups",
            change: workload.set_backups(NUMBER, "weekly"),
            undo: workload.set_backups(NUMBER, "daily"),
        },
    ]
}

fn detections(server: &Server, drifts: &[Drift], rounds: usize) -> Vec<Sample> {
    let host = Host::new(&server.workload.manifest(), "1h", &[(server.new_token(), String::new())]);
    let daemon = host.start();
    daemon.log.reaches("in_sync");
    let times = interleave(rounds, drifts, |drift| {
        let shows = |count| {
            wait_until(|| daemon.web.metric(&format!("plan_changes{{kind='{}',target='t0'}}", drift.kind)) == count)
        };
        // The agent looks at the audit log every two seconds: the change comes at any point between two looks.
        sleep(Duration::from_millis(fastrand::u64(500..2500)));
        server.admin.call(&drift.change);
        let time = seconds(|| shows(1.0));
        server.admin.call(&drift.undo);
        shows(0.0);
        time
    });
    times.into_iter().map(|times| Sample::of(times, |time| time)).collect()
}
