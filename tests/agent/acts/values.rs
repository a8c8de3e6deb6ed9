//! An approver sees plain values before and after, and never a secret. The rig searches each output for the marker.

use super::await_plan;
use crate::rig::*;

const PLAIN: &str = "plain-value-0f-the-test";

/// A line for each field, with `-` for what is unset and `?` for what is hidden.
#[track_caller]
fn values(site: &Site, digest: &str) -> Vec<String> {
    let values = site.run("status main --values --json").exits(0).json()["values"].take();
    assert_eq!(values["digest"], digest);
    let text = |shown: &Value| match shown.as_str() {
        Some("unset") => "-".to_owned(),
        Some("hidden") => "?".to_owned(),
        _ => shown["plain"].as_str().unwrap().to_owned(),
    };
    let line =
        |one: &Value| format!("{} {} > {}", one["field"].as_str().unwrap(), text(&one["old"]), text(&one["new"]));
    let mut lines: Vec<_> = values["fields"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

/// With the manifest applied, and every later plan waiting.
fn approving<'a>(site: &'a Site, manifest: &str, keys: &str) -> Agent<'a> {
    drop(site.settled(manifest, &format!("apply: auto, {keys}")));
    site.settled(manifest, &format!("apply: approve, {keys}"))
}

#[test]
fn plain_values_are_told_on_demand_and_kept_nowhere() {
    let server = Server::simulated();
    server.set_variable("FOUND", "theirs");
    let site = Site::new(&server);
    let before = hello("env: {GREETING: hi, GONE: soon, FIXED: git}") + "cron: [{name: tidy, command: /bin/true}]";
    let agent = approving(&site, &before, "prune: auto");
    site.run("status main --values").exits(1).says("no plan that waits");
    server.set_variable("FIXED", "by hand");
    agent.await_waiting("approval");
    let after =
        hello(&format!("env: {{GREETING: {PLAIN}, FOUND: ours, FIXED: git, NEW: '1'}}, limits: {{tasks_max: 99}}"));
    let digest = await_plan(&agent, &agent.push(&(after + "cron: [{name: tidy, command: /bin/false}]")));
    server.take_writes();

    let expected = [
        "command /bin/true > /bin/false",
        "env.FIXED by hand > git",
        "env.FOUND theirs > ours",
        "env.GONE soon > -",
        &format!("env.GREETING hi > {PLAIN}"),
        "env.NEW - > 1",
        "limits.tasks_max - > 99",
    ];
    assert_eq!(values(&site, &digest), expected);
    site.run("status main --values").exits(0).says(PLAIN);
    site.run("reject").exits(0);
    assert_eq!(values(&site, &digest), expected);

    assert_eq!(server.take_writes(), [""; 0]);
    let stored = crate::project::files(&site.path("state")).into_iter().filter_map(|file| std::fs::read(file).ok());
    let stored = stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let told = [agent.log(), agent.get("/api/status"), site.run("history --json").stdout];
    assert!(!stored.chain(told).any(|text| text.contains(PLAIN)));
}

#[test]
fn whatever_is_or_may_be_a_secret_stays_hidden() {
    let server = Server::simulated();
    server.set_variable("ADOPTED", "was plain");
    server.set_variable("COPIED", &format!("x{MARKER}x"));
    server.set_variable("MASKED", "postgresql://shop:hunter2@db/shop");
    let site = Site::new(&server);
    site.repository.write("note", "from a file");
    let agent = site.settled("vars: {site: null}", "apply: approve, vars: {site: of-the-host}");
    let variables = "ADOPTED: {from_env: SECRET}, NOTE: {from_file: note}, COPIED: plain, MASKED: plain, \
        PLACE: 'at {{ site }}', API_KEY: written, FLAGS: '--password hunter2', \
        LOGIN: '${resources.db.outputs.password}'";
    let keys = "files: [{name: a.txt, content: text}], databases: [{id: db, engine: pg}]";
    let cron = "cron: [{name: ping, command: 'curl -u admin:hunter2 http://127.0.0.1/'}]";
    let manifest = format!("vars: {{site: null}}\n{}{cron}", hello(&format!("env: {{{variables}}}, {keys}")));
    let digest = await_plan(&agent, &agent.push(&manifest));

    let mut lines = values(&site, &digest);
    lines.retain(|line| ["command", "env.", "files."].iter().any(|start| line.starts_with(start)));
    let expected = [
        "command - > ?",
        "env.ADOPTED ? > ?",
        "env.API_KEY - > ?",
        "env.COPIED ? > plain",
        "env.FLAGS - > ?",
        "env.LOGIN - > ?",
        "env.MASKED ? > ?",
        "env.NOTE - > ?",
        "env.PLACE - > ?",
        "files.a.txt - > ?",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_value_that_git_once_took_from_a_secret_stays_hidden() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = approving(&site, &hello("env: {ONE: {from_env: SECRET}, TWO: {from_env: SECRET}}"), "prune: auto");
    // The server takes neither for a secret, and the manifest no longer knows the value.
    assert_eq!(server.get("/apps/hello.test/env")["variables"]["ONE"], MARKER);
    let digest = await_plan(&agent, &agent.push(&hello("env: {ONE: plain}")));
    assert_eq!(values(&site, &digest), ["env.ONE ? > plain", "env.TWO ? > -"]);
}
