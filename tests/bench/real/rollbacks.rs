//! How long a bad push keeps the good version from answering.

use std::time::Instant;

use super::lab::Lab;
use crate::Effort;
use crate::api::{Api, Call, HTTP};
use crate::daemon::Host;
use crate::process::{seconds, wait_until};
use crate::statistics::{Sample, interleave};
use crate::table::{self, row};

const HEALTH_TIMEOUT: f64 = 5.0;
/// What goes wrong, and the variable of the lab's application that does it.
const FAULTS: [(&str, &str); 3] =
    [("Answers 500", "STATUS: '500'"), ("Exits at once", "EXIT_AFTER: '0'"), ("Never listens", "LISTEN_AFTER: '600'")];

pub fn rollbacks(effort: Effort) {
    let rounds = effort.rounds(6, 2);
    let lab = Lab::boot("");
    let answers_well = || {
        let reply = HTTP.get(&lab.web_url).header("host", "hello.test").send().unwrap();
        reply.status().is_success() && reply.text().unwrap() == "good"
    };
    let keys = "apply: auto, rollback: true, verify: {for: 2s}";
    let host = Host::new(&manifest("GREETING: good"), "1h", &[(lab.admin.clone(), keys.into())]);
    let daemon = host.start();
    daemon.log.reaches("in_sync");
    let announce = daemon.web.webhook("{}".into());

    let restart = Sample::of(0..rounds, |_| {
        forget_restarts(&lab);
        seconds(|| {
            restart(&lab.admin);
            wait_until(answers_well);
        })
    });
    let times = interleave(rounds, &FAULTS, |(_, variable)| {
        forget_restarts(&lab);
        host.commit(&manifest(&format!("GREETING: bad, {variable}")));
        let sent = Instant::now();
        announce();
        daemon.log.next("verification failed");
        wait_until(answers_well);
        let time = sent.elapsed().as_secs_f64();
        daemon.log.next("verified");
        time
    });

    let goal = HEALTH_TIMEOUT + 2.0 * restart.median() + 2.0;
    let title =
        format!("Going back (rounds: {rounds}); a restart takes {:.2} s, so the goal is {goal:.2} s", restart.median());
    table::start(&title, &["The bad version", "Median", "Slowest"]);
    for ((fault, _), times) in FAULTS.iter().zip(times) {
        let times = Sample::of(times, |time| time);
        row!("{fault} | {:.2} s | {:.2} s", times.median(), times.max());
    }
}

fn manifest(variables: &str) -> String {
    format!(
        "version: 1\napplications:\n  - {{domain: hello.test, source: 'git://127.0.0.1/hello.git', ssl: false, \
         health: {{timeout: {HEALTH_TIMEOUT}}}, env: {{{variables}}}}}\n"
    )
}

fn restart(api: &Api) {
    api.call(&Call("POST /apps/hello.test/restart".into(), serde_json::json!({})));
}

/// systemd refuses a sixth start within five minutes.
fn forget_restarts(lab: &Lab) {
    lab.verb("exec", &["systemctl", "reset-failed", "*hello*"]);
}
