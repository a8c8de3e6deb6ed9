//! Signals, reloads, and a store that cannot be trusted.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use rustix::process::Signal;

use crate::rig::*;

on_both!(after_a_kill_the_running_job_is_followed_and_nothing_is_deployed_twice);

fn after_a_kill_the_running_job_is_followed_and_nothing_is_deployed_twice(backend: Backend) {
    let server = Server::empty(backend);
    let site = Site::new(&server);
    let mut agent = site.settled("", "apply: auto, retry: 200ms");
    for (fields, deployments) in [("branch: main, env: {GREETING: \"a\\nb\"}", 1), ("branch: next", 2)] {
        server.hold_jobs(true);
        let commit = agent.push(&hello(&format!("source: 'git://127.0.0.1/hello.git', {fields}")));
        until(|| agent.events("following a job"), |events| !events.is_empty());
        drop(agent);
        agent = site.start();
        agent.await_waiting("job");
        server.hold_jobs(false);
        agent.await_live(&commit);
        server.await_answer("hello.test", "a\nb");
        assert_eq!(server.deployments("hello.test"), deployments);
    }
}

#[test]
fn a_restart_that_is_owed_survives_a_kill() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    server.simulator().inject(Fault::new(Effect::Hang).path("/restart"));
    let commit = agent.push(&greeting("new"));
    until(|| server.take_writes(), |writes| writes.iter().any(|write| write.ends_with("/restart")));
    drop(agent);
    site.start().await_live(&commit);
    assert_eq!(server.visit("hello.test").1, "new");
}

#[test]
fn a_signal_stops_it_between_changes_and_a_failure_meanwhile_is_learnt() {
    for signal in [Signal::TERM, Signal::INT] {
        let server = Server::simulated();
        let site = Site::new(&server);
        let mut agent = site.settled("", "apply: auto");
        server.hold_jobs(true);
        server.take_writes();
        agent.push(&format!(
            "applications: [{{domain: bad.test, {HELLO}, branch: broken}}]\ncron: [{{name: job, command: x}}]"
        ));
        until(|| agent.events("following a job"), |events| !events.is_empty());
        agent.signal(signal);
        assert!(agent.child.wait().unwrap().success());
        drop(agent);

        server.hold_jobs(false);
        server.await_idle();
        site.start().await_status(json!({ "state": "failed", "failures": [{ "step": "app.create bad.test" }] }));
        assert_eq!(server.take_writes(), ["POST /api/apps"]);
    }
}

#[test]
fn an_interrupted_apply_on_the_command_line_is_no_success() {
    let server = Server::simulated();
    server.hold_jobs(true);
    let manifest = Manifest::new(&server, &format!("applications: [{{domain: new.test, {SITE}}}]"));
    let mut apply = manifest
        .command("apply m.yaml --yes")
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    until(|| server.get("/jobs/active")["jobs"].take(), |jobs| *jobs != json!([]));
    rustix::process::kill_process(rustix::process::Pid::from_child(&apply), Signal::INT).unwrap();
    assert_eq!(apply.wait().unwrap().code(), Some(1));
}

#[test]
fn a_changed_configuration_takes_effect_and_a_bad_one_is_refused() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let reloads = |result: &str| agent.metric(&format!("reloads_total{{result='{result}'}}"));
    agent.signal(Signal::HUP);
    until(|| reloads("success"), |count| *count == 1.0);

    site.configure("aply: never");
    until(|| agent.log(), |log| log.contains("did you mean `apply`"));
    agent.await_live(&agent.push(&greeting("still applied")));

    site.configure_targets(
        &[("added", "server: late")],
        &format!("late: {{url: '{}', token: {{from_file: late}}}}", server.url),
    );
    until(|| agent.log(), |log| log.contains("the file late cannot be read"));
    site.write("late", &server.token);
    agent.await_target("added", json!({ "state": "in_sync" }));
    assert!(!agent.get("/metrics").contains("target=\"main\""));
}

#[test]
fn the_state_belongs_to_one_agent_and_its_group() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "");
    site.run("run").exits(1).says("another agent is using");
    site.run("status").exits(0).says("main: in sync");
    let mode = |name: &str| fs::metadata(site.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        ["state", "state/control.sock", "state/state.db", "state/fingerprint.key"].map(mode),
        [0o750, 0o660, 0o600, 0o600]
    );
    drop(agent);
    site.run("status").exits(1).says("no agent is running");
}

#[test]
fn a_damaged_or_newer_store_is_reported_and_left_as_it_is() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    site.run("suspend").exits(0);
    drop(agent);
    site.repository.commit(&greeting("must wait"));
    // The kill may have left a journal, which would mend the file.
    site.run("run --once").exits(2);

    let (path, whole) = (site.path("state/state.db"), fs::read(site.path("state/state.db")).unwrap());
    let altered = |range: std::ops::Range<usize>, byte| {
        whole.iter().enumerate().map(|(at, was)| if range.contains(&at) { byte } else { *was }).collect::<Vec<_>>()
    };
    let cases = [
        (altered(0..16, 7), "damaged"),
        (altered(4096..16384, 7), "damaged"),
        (whole[..5000].into(), "damaged"),
        (Vec::new(), "damaged"),
        (altered(63..64, 99), "newer version"),
    ];
    for (bytes, cause) in cases {
        fs::write(&path, &bytes).unwrap();
        site.run("run --once").exits(1).says(cause);
        assert!(fs::read(&path).unwrap() == bytes);
    }
    fs::write(&path, whole).unwrap();
    site.run("run --once").exits(2).says("suspended");
    assert_eq!(server.variables("hello.test")["GREETING"], "hi");
}

#[test]
#[ignore = "run by tests/real"]
fn a_full_disk_stops_writes_and_forgets_no_suspension() {
    struct Mount(std::path::PathBuf);
    impl Drop for Mount {
        fn drop(&mut self) {
            Command::new("umount").arg("--lazy").arg(&self.0).status().unwrap();
        }
    }
    let server = Server::simulated();
    let site = Site::new(&server);
    fs::create_dir(site.path("state")).unwrap();
    run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=1m", "tmpfs"]).arg(site.path("state")));
    let _mount = Mount(site.path("state"));
    let agent = site.settled(&greeting("hi"), "apply: auto");
    assert!(fs::write(site.path("state/filler"), vec![1; 2 << 20]).is_err());

    server.take_writes();
    agent.push(&greeting("new"));
    assert!(
        agent.await_status(json!({ "state": "failed", "problem": "store" }))["reason"]
            .as_str()
            .unwrap()
            .contains("disk is full")
    );
    site.run("suspend").exits(1).says("it is in force");
    fs::remove_file(site.path("state/filler")).unwrap();
    agent.await_waiting("suspended");
    drop(agent);
    site.start().await_waiting("suspended");
    assert_eq!(server.take_writes(), [""; 0]);
}

#[test]
fn systemd_hears_of_readiness_life_and_the_end() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.configure("");
    let systemd = UnixDatagram::bind(site.path("notify")).unwrap();
    systemd.set_read_timeout(Some(std::time::Duration::from_secs(150))).unwrap();
    // The watchdog is for the process that systemd names, and only a shell knows its id beforehand.
    let mut shell = Command::new("sh");
    shell
        .args(["-c", "WATCHDOG_PID=$$ exec \"$0\" run --config config.yaml \"$@\"", env!("CARGO_BIN_EXE_noust-agent")])
        .current_dir(site.path(""));
    let agent = site
        .spawn(shell.env("HOOK_SECRET", "x").env("NOTIFY_SOCKET", site.path("notify")).env("WATCHDOG_USEC", "300000"));
    let hear = |word: &str| {
        let mut buffer = [0; 256];
        until(
            || systemd.recv(&mut buffer).map(|length| String::from_utf8_lossy(&buffer[..length]).into_owned()).unwrap(),
            |text| text.starts_with(word),
        );
    };
    hear("READY=1");
    hear("WATCHDOG=1");
    agent.signal(Signal::HUP);
    hear("RELOADING=1");
    hear("READY=1");
    agent.signal(Signal::TERM);
    hear("STOPPING=1");
}
