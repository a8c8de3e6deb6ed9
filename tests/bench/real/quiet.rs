//! What a daemon costs the server while nothing happens.

use std::thread::sleep;
use std::time::Duration;

use super::server::{Program, Server};
use crate::api::{Api, Call, HTTP};
use crate::daemon::Host;
use crate::process::{Cpu, seconds};
use crate::statistics::Sample;
use crate::table::{self, row};

/// One default `check`, and time for its read to end.
const MINUTES: u32 = 17;
const MINUTE: Duration = Duration::from_secs(60);
const PEER_PLANS: usize = 5;

/// What the server spends.
struct Cost {
    seconds: f64,
    cpu_seconds: f64,
    audit_bytes: f64,
}

pub fn quiet(server: &Server) {
    let idle = cost_of(server, || sleep(MINUTE));
    let cpu_beyond_idle = |cost: &Cost| cost.cpu_seconds - idle.cpu_seconds * cost.seconds / idle.seconds;
    let plan = |_| {
        let api = server.new_token();
        (cost_of(server, || _ = server.plan(Program::Peer, &api)), recent_requests(&api))
    };
    let plans: Vec<_> = (0..PEER_PLANS).map(plan).collect();

    let host = Host::new(&server.workload.manifest(), "1m", &[(server.new_token(), "apply: auto".into())]);
    let daemon = host.start();
    daemon.log.reaches("in_sync");
    let requests = || daemon.web.metric("api_request_duration_seconds_count{server='s0'}");
    let checked = || daemon.web.metric("last_check_success_timestamp_seconds{target='t0'}");
    let (requests_before, checked_before) = (requests(), checked());
    let cost = cost_of(server, || sleep(MINUTE * MINUTES));
    assert!(checked() > checked_before, "the time held no full read");

    table::start(&format!("A quiet daemon, {MINUTES} minutes"), &["Each minute", "Agent", "`noust manifest`", "Ratio"]);
    let compare = |what: &str, digits: usize, in_all: f64, each_plan: Sample| {
        let (ours, theirs) = (in_all / f64::from(MINUTES), each_plan.median());
        row!("{what} | {ours:.digits$} | {theirs:.digits$} | {:.3}", ours / theirs);
    };
    compare("Requests", 0, requests() - requests_before, Sample::of(&plans, |(_, requests)| *requests));
    compare(
        &format!("Seconds of the server's CPU, beyond its idle {:.2}", idle.cpu_seconds),
        2,
        cpu_beyond_idle(&cost),
        Sample::of(&plans, |(cost, _)| cpu_beyond_idle(cost)),
    );
    compare(
        &format!("Bytes of audit log, the idle server's {} included", idle.audit_bytes),
        0,
        cost.audit_bytes,
        Sample::of(&plans, |(cost, _)| cost.audit_bytes),
    );
    println!("\nThe daemon peaked at {:.1} MiB.", daemon.process().peak_mebibytes().unwrap());
}

fn cost_of(server: &Server, work: impl FnOnce()) -> Cost {
    let cpu = || Cpu::parse(&server.shell("cat /proc/$(systemctl show --value -p MainPID noust-web)/stat")).total();
    let audit = || server.admin.call(&Call::get("/audit/status"))["total_bytes"].as_f64().unwrap();
    let (audit_before, cpu_before) = (audit(), cpu());
    let seconds = seconds(work);
    Cost { seconds, cpu_seconds: cpu() - cpu_before, audit_bytes: audit() - audit_before }
}

/// Of this token in the last minute, by the server's own count.
fn recent_requests(api: &Api) -> f64 {
    let reply = api.send_by(&HTTP, &Call::get("/teams"));
    let header = |name: &str| reply.headers()[name].to_str().unwrap().parse::<f64>().unwrap();
    header("x-ratelimit-limit") - header("x-ratelimit-remaining") - 1.0
}
