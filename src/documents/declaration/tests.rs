use serde_json::json;

use super::*;
use crate::documents::manifest::Manifest;

fn parse(text: &str) -> Declaration {
    Declaration::parse("d.yaml", text.as_bytes()).unwrap()
}

#[test]
fn each_fault_is_reported_at_its_key_without_its_value() {
    for (text, fault) in [
        ("tasks: [{name: a, schedule: daily, command: x, colour: red}]", "tasks[0].colour: unknown key"),
        ("tasks: [{name: a, schedule: daily, command: \"x 'hunter2\"}]", "tasks[0].command: has a quote"),
        ("tasks: [&t {name: a, schedule: daily, command: x}, *t]", "tasks[1]: has the name of an earlier"),
        ("app: {health: {path: //evil}}", "app.health.path: must be a path"),
        ("app: {keep_releases: 51}", "app.keep_releases: must be a whole number from 1 to 50"),
        ("source: {watch_paths: [../x]}", "source.watch_paths: must be a glob"),
        ("compose: {up_args: --privileged=hunter2}", "compose.up_args: may hold only"),
        ("compose: {build_args: [--build-arg, hunter2]}", "compose.build_args: --build-arg takes NAME=VALUE"),
        ("build: {runtime: go@1}", "build.runtime: must be node"),
        ("build: {start: x, publish_directory: dist}", "build.publish_directory: is for files"),
        ("hooks: {pre_deploy: [{run: ../hunter2}]}", "hooks.pre_deploy[0].run: must name its program"),
        ("hooks: {pre_deploy: [{run: x, workdir: /etc}]}", "hooks.pre_deploy[0].workdir: must be relative"),
        ("hooks: {preview_post_create: [{run: x, migrates: no}]}", "hooks.preview_post_create[0]: is a preview's"),
        ("env: {API_KEY: hunter2}", "env.API_KEY: looks like a secret"),
        ("env: {DSN: 'postgres://u:hunter2@db/x'}", "env.DSN: looks like a secret"),
        ("env: {SEED: hunter2Zq8Lm4Xw9Bv3Kc7Jd5F}", "env.SEED: looks like a secret"),
        ("env: {TEXT: \"hunter2\\nb\"}", "env.TEXT: must be one line"),
        ("domains: {aliases: [a.test], redirects: [A.test]}", "domains.redirects[0]: is among the aliases"),
    ] {
        let faults = Declaration::parse("d.yaml", text.as_bytes()).unwrap_err().to_string();
        assert!(faults.contains(fault) && !faults.contains("hunter2"), "{text}: {faults}");
    }
}

#[test]
fn an_empty_section_says_none_and_an_omitted_one_says_nothing() {
    let (stated, omitted) = (parse("{tasks: [], domains: {}, hooks: {}}"), parse("# nothing yet\n"));
    assert!(stated.tasks.is_some() && stated.domains.is_some() && stated.hooks.is_some());
    assert!(omitted.tasks.is_none() && omitted.domains.is_none() && omitted.hooks.is_none());
}

#[test]
fn spellings_that_the_server_stores_alike_are_equal() {
    let written = parse(
        "source: {lfs: true, watch_paths: \"/a/**\\n# b\\n! c\\n/a/**\"}
compose: {file: ./x//c.yml, profiles: 'a, b', up_args: --timeout=5}
build: {base_directory: ./, start: 'run  \"a b\"', runtime: NodeJS@LTS}
hooks: {pre_deploy: [{run: [x, $y], timeout: 600, migrates: false}], post_deploy: []}",
    );
    let exported = Exported::new(Secret::new(
        "source: {lfs: 'on', watch_paths: [a/**, '!c']}
compose: {file: x/c.yml, profiles: [a, b], up_args: [--timeout, '5']}
build: {start: run 'a b', runtime: node@lts}
hooks: {pre_deploy: [{run: x $y}]}
env: {TEXT: \"a\\nb\"}",
    ));
    let blocks = exported.contents.unwrap().blocks;
    for block in Block::ALL {
        assert_eq!(json!(written.block(block).unwrap().0), json!(blocks[&block].0));
    }
}

#[test]
fn only_a_field_that_both_files_set_differently_is_a_conflict() {
    let manifest = "version: 1
applications:
  - {domain: a.test, port: 80, limits: {tasks_max: 20}, env: {A: one, B: {from_env: B}}, domains: [www.a.test]}
  - {domain: b.test, domains: [www.b.test]}
cron: [{name: job, command: run 'x', schedule: daily, app: a.test, timeout: 5}]";
    let (manifest, _) = Manifest::parse("m.yaml", manifest.as_bytes()).unwrap();
    let conflicts = |text| {
        let found = parse(text).conflicts(&manifest.applications[0], &manifest);
        found.into_iter().map(|conflict| conflict.origin.path.to_string()).collect::<Vec<_>>()
    };
    let agreeing = "app: {port: 80, limits: {tasks_max: 20, memory_max_mb: 64}}
env: {A: one, C: three}
domains: {aliases: [www.a.test]}
tasks: [{name: job, command: run x, schedule: '*-*-* 02:00:00'}]";
    assert_eq!(conflicts(agreeing), [""; 0]);
    let differing = "app: {port: 81, limits: {tasks_max: null}}
env: {A: two, B: plain}
domains: {aliases: [www.b.test], redirects: [www.a.test]}
tasks: [{name: job, command: run y, schedule: daily}]";
    assert_eq!(
        conflicts(differing),
        ["app.limits", "app.port", "env.A", "env.B", "domains.aliases[0]", "domains.redirects[0]", "tasks[0]"]
    );
}
