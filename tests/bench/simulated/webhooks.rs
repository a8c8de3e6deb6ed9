//! A flood of webhooks, each on a new connection as a forge sends them.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use super::Server;
use crate::Effort;
use crate::daemon::Host;
use crate::process::seconds;
use crate::statistics::Sample;
use crate::workload::Workload;

const SENDERS: u32 = 4;
const EACH: u32 = 2500;
const WITHIN: Duration = Duration::from_secs(10);

pub fn webhooks(_: Effort) {
    let workload = Workload::of(20);
    let server = Server::holding(&workload);
    let host = Host::new(&workload.manifest(), "1h", &[(server.api.clone(), String::new())]);
    let daemon = host.start();
    daemon.log.reaches("in_sync");
    let fetches = || daemon.web.metric("fetches_total{repository='infra',result='success'}");

    let (announce, fetches_before, started) = (daemon.web.webhook("x".repeat(8192)), fetches(), Instant::now());
    let send = |index| {
        sleep((started + WITHIN * index / EACH).saturating_duration_since(Instant::now()));
        seconds(&announce)
    };
    let times = scope(|threads| {
        let senders: Vec<_> = (0..SENDERS).map(|_| threads.spawn(|| (0..EACH).map(send).collect::<Vec<_>>())).collect();
        Sample::of(senders.into_iter().flat_map(|sender| sender.join().unwrap()), |time| time * 1e3)
    });
    println!(
        "\n{} signed webhooks of 8 KiB in {:.1} s are all answered (median {:.1} ms, slowest {:.0} ms), and make {} fetches.",
        SENDERS * EACH,
        started.elapsed().as_secs_f64(),
        times.median(),
        times.max(),
        fetches() - fetches_before,
    );
}
