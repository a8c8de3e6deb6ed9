//! What a release has promised: its commands, flags, keys, JSON fields and metrics, and that its state opens.
//!
//! `NOUST_TEST_PIN=1` adds what is new to `released/`. Nothing is ever taken out of there.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::project::{root, schema};
use crate::released::{self, Expectation, copy_state};
use crate::rig::*;
use crate::rollouts::fleet::{Fleet, await_group, saying};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn is_pinning() -> bool {
    std::env::var_os("NOUST_TEST_PIN").is_some()
}

#[track_caller]
fn assert_pinned(name: &str, present: BTreeSet<String>) {
    let mut pinned: BTreeSet<_> =
        fs::read_to_string(released::path(name)).unwrap_or_default().lines().map(String::from).collect();
    if is_pinning() {
        pinned.extend(present.iter().cloned());
        fs::write(released::path(name), pinned.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    }
    assert_eq!(Vec::from_iter(&pinned - &present), [""; 0], "these were released, and must stay");
    assert_eq!(Vec::from_iter(&present - &pinned), [""; 0], "if these are meant to stay, run with NOUST_TEST_PIN=1");
}

pub fn keys_of_schema(schema: &Value, path: &str) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    for (key, field) in schema["properties"].as_object().into_iter().flatten() {
        keys.insert(format!("{path}.{key}"));
        keys.extend(keys_of_schema(field, &format!("{path}.{key}")));
    }
    let choices = schema["anyOf"].as_array().into_iter().flatten();
    for inner in choices.chain(["items", "additionalProperties"].iter().filter_map(|keyword| schema.get(keyword))) {
        keys.extend(keys_of_schema(inner, path));
    }
    keys
}

fn keys_of_json(value: &Value, path: &str) -> BTreeSet<String> {
    let of_items = value.as_array().into_iter().flatten().flat_map(|item| keys_of_json(item, path));
    let of_fields =
        value.as_object().into_iter().flatten().flat_map(|(key, field)| keys_of_json(field, &format!("{path}.{key}")));
    of_items.chain(of_fields).chain([path.to_owned()]).collect()
}

fn flags_of(command: &str) -> BTreeSet<String> {
    let help = Output::of(program(root()).args(command.split(' ').skip(1)).arg("-h"), &[]).exits(0).stdout;
    let mut found = BTreeSet::from([command.to_owned()]);
    for line in help.lines().map(str::trim).filter(|line| line.starts_with('-')) {
        let flags = line.split([' ', ',']).filter(|word| !word.is_empty()).take_while(|word| word.starts_with('-'));
        found.extend(flags.map(|flag| format!("{command} {flag}")));
    }
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for name in listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name)) {
        found.extend(flags_of(&format!("{command} {name}")));
    }
    found
}

#[test]
fn commands_flags_and_keys_stay() {
    assert_pinned("commands.txt", flags_of("noust-agent"));
    let keys = ["manifest", "config", "declaration"].map(|document| keys_of_schema(&schema(document).json(), document));
    assert_pinned("keys.txt", keys.into_iter().flatten().collect());
}

#[test]
fn the_fields_of_the_commands_stay() {
    let server = Server::simulated();
    let manifest =
        Manifest::new(&server, &hello("env: {GREETING: new}, databases: [{engine: pg}]").replace(", ssl: false", ""));
    let lines =
        ["validate m.yaml", "graph m.yaml", "plan m.yaml", "apply m.yaml --yes --restart", "validate /dev/null"];
    let fields = lines
        .map(|line| keys_of_json(&manifest.run(&format!("{line} --json")).json(), line.split(' ').next().unwrap()));
    assert_pinned("command-fields.txt", fields.into_iter().flatten().collect());
}

/// Leaves a state with drift that was healed, a pin, a suspension, and a plan that waits.
#[test]
fn the_daemons_fields_and_metrics_stay_and_every_released_state_opens() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("first"), "apply: auto, fence: {kinds: [app.env]}");
    server.set_variable("GREETING", "by hand");
    let is_whole = |drift: &Value| drift["healed"] == true && drift["changed_by"] != json!([]);
    until(|| site.run("history --json").json(), |found| found["history"].as_array().unwrap().iter().any(is_whole));
    let commit = agent.push(&hello("limits: {tasks_max: 99}"));
    agent.await_waiting("approval");
    site.run(&format!("pin {commit} --reason kept")).exits(0);
    site.run("suspend --app hello.test --reason hotfix").exits(0);
    let status =
        until(|| agent.status_of("main"), |status| each(&status["waiting"], "reason") == ["approval", "suspended"]);

    let history = site.run("history --json --limit 100").json();
    let answers = [("status", &status), ("history", &history), ("capture", &site.run("capture --json").json())];
    assert_pinned(
        "daemon-fields.txt",
        answers.into_iter().flat_map(|(name, answer)| keys_of_json(answer, name)).collect(),
    );
    let metrics = agent.get("/metrics");
    let series = metrics.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap().0);
    let without_values = |series: &str| series.split('"').step_by(2).collect::<String>();
    let named = series.map(|series| {
        if series.contains("le=") || series.contains("version=") { without_values(series) } else { series.into() }
    });
    assert_pinned("metrics.txt", named.collect());

    agent.signal(rustix::process::Signal::TERM);
    until(|| site.path("state/control.sock").exists() && site.run("status").code == 0, |is_running| !is_running);
    drop(agent);
    let own = released::path(&format!("state-{VERSION}"));
    if is_pinning() && !own.exists() {
        copy_state(&site.path("state"), &own);
        Expectation::keep(&own, &site, &status, &history);
    }
    assert!(own.exists(), "keep a state of this release: run with NOUST_TEST_PIN=1");
    assert_eq!(format_of(&own), format_of(&site.path("state")), "a new format takes a new version");
    for state in released::states() {
        let expected = Expectation::of(&state);
        let site = expected.site(&server);
        copy_state(&state, &site.path("state"));
        expected.is_met_by(&site);
    }
}

#[test]
fn the_fields_and_metrics_of_a_group_stay() {
    let fleet = Fleet::start(Backend::Simulated);
    let site = fleet.site();
    site.repository.commit(&saying("new"));
    fleet.configure(&site, "apply: approve");
    let agent = site.start();
    let group = await_group(&agent, json!({ "state": "waiting", "plans": [{ "awaits_approval": true }] }));
    let metrics = agent.get("/metrics");
    let series = metrics.lines().filter(|line| line.starts_with("noust_agent_rollout"));
    let series = series.map(|line| line.rsplit_once(' ').unwrap().0.to_owned());
    assert_pinned("groups.txt", keys_of_json(&group, "group").into_iter().chain(series).collect());
}

#[test]
#[ignore = "run by tests/real"]
fn the_fields_and_metrics_of_a_cluster_stay() {
    let (server, postgres) = (Server::simulated(), Postgres::on(free_port()));
    let site = Site::new(&server);
    let commit = site.repository.commit(&greeting("hi"));
    site.configure("");
    site.add_section(&postgres.section(""));
    let agent = site.start();
    agent.await_live(&commit);
    let metrics = agent.get("/metrics");
    let series = metrics.lines().filter(|line| line.starts_with("noust_agent_cluster"));
    let series = series.map(|line| line.rsplit_once(' ').unwrap().0.to_owned());
    let fields = keys_of_json(&site.run("status --json").json()["cluster"], "cluster");
    assert_pinned("cluster.txt", fields.into_iter().chain(series).collect());
}

/// A dump of the database, and an export, each with a pin, a suspension and a history.
#[test]
#[ignore = "run by tests/real"]
fn every_released_database_and_export_opens() {
    let (server, postgres) = (Server::simulated(), Postgres::on(free_port()));
    let own = released::path(&format!("shared/{VERSION}"));
    if is_pinning() && !own.exists() {
        let site = Site::new(&server);
        site.configure("apply: auto");
        site.add_section(&postgres.section(""));
        let commit = site.repository.commit(&greeting("first"));
        let mut agent = site.start();
        agent.await_live(&commit);
        site.run(&format!("pin {commit} --reason kept")).exits(0);
        site.run("suspend --app hello.test --reason hotfix").exits(0);
        fs::create_dir_all(&own).unwrap();
        Expectation::keep(&own, &site, &agent.status_of("main"), &site.run("history --json --limit 100").json());
        agent.signal(rustix::process::Signal::TERM);
        agent.child.wait().unwrap();
        site.run(&format!("state export {}", own.join("state.export").display())).exits(0);
        // Only the newest psql knows these lines.
        let is_portable = |line: &&str| !line.starts_with("\\restrict") && !line.starts_with("\\unrestrict");
        let dump: String = postgres.dump().lines().filter(is_portable).map(|line| format!("{line}\n")).collect();
        fs::write(own.join("database.sql"), dump).unwrap();
    }
    assert!(own.exists(), "keep a database of this release: run with NOUST_TEST_PIN=1");
    for release in fs::read_dir(released::path("shared")).unwrap().map(|entry| entry.unwrap().path()) {
        let expected = Expectation::of(&release);
        let site = expected.site(&server);
        site.add_section(&postgres.section(""));
        postgres.restore(&fs::read_to_string(release.join("database.sql")).unwrap());
        expected.is_met_by(&site);
        postgres.restore("");
        site.run(&format!("state import {}", release.join("state.export").display())).exits(0);
        expected.is_met_by(&site);
    }
}

/// SQLite's `user_version`, from the file's header.
fn format_of(state: &Path) -> u32 {
    u32::from_be_bytes(fs::read(state.join("state.db")).unwrap()[60..64].try_into().unwrap())
}
