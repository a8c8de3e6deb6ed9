//! `demo`, as a newcomer runs it: with no server, no git program and no secret.

use std::fs;

use super::{contents, in_project};
use crate::rig::*;

/// In a folder with these files, which must be all that is there afterwards.
#[track_caller]
fn demo(files: &[(&str, &str)], arguments: &[&str]) -> Output {
    let home = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(home.path().join(name), text).unwrap());
    let before = contents(home.path());
    let mut command = program(home.path());
    let output = Output::of(command.env("PATH", "").env("TMPDIR", home.path()).arg("demo").args(arguments), &[]);
    assert_eq!(contents(home.path()), before);
    output
}

#[test]
fn the_tour_heals_reverts_rolls_back_and_approves() {
    let tour = demo(&[], &[]).exits(0).says("answers: Changed by hand").says("cron.remove sweep");
    tour.says("rolled back").says("approve").says("The demo ends");
}

#[test]
fn each_example_is_changed_reverted_and_rolled_back() {
    let path = |name: &str| in_project(name).display().to_string();
    let (plain, composed) = (path("examples/noust-manifest.yaml"), path("examples/environments/noust-manifest.yaml"));
    for arguments in [&[&*plain][..], &[&composed, "--environment", "production"]] {
        let rehearsal = demo(&[], arguments).exits(0).says("app.create shop.example.com").says("are made up");
        rehearsal.says("remove env.REHEARSAL").says("Rolled back");
    }
}

#[test]
fn what_the_simulator_lacks_is_stood_in_for_and_a_next_version_removes() {
    let today = "version: 1
applications:
  - {domain: api.test, type: container, source: registry.test/api, revision: 1.8.2, server: web-2, team: acme,
     files: [{name: /etc/key, content: {from_env: SECRET}}], limits: {cpu_quota_percent: 800}, health: {expect: 204}}
  - {domain: blog.test, recipe: wordpress, databases: [{engine: mysql}, {engine: 'mysql@two', env_var: TWO}], env: {MAIL: '{{team.MAIL}}'}}
  - {domain: docs.test, type: static, source: 'git@git.test:docs.git', branch: live}
  - {domain: shop.test, type: nodejs, source: 'https://git.test/shop.git', revision: 4f2c9e0d6a51}
";
    let tomorrow: String =
        today.lines().filter(|line| !line.contains("blog")).map(|line| format!("{line}\n")).collect();
    let rehearsal = demo(&[("a.yaml", today), ("b.yaml", &tomorrow)], &["a.yaml", "b.yaml"]).exits(0);
    rehearsal.says("app.create web-2:api.test").says("the one PostgreSQL").says("app.retire blog.test");
}

#[test]
fn an_empty_section_is_filled_however_it_is_written() {
    demo(&[("m.yaml", "version: 1\napplications: [{domain: a.test, env: []}]")], &["m.yaml"])
        .exits(0)
        .says("Rolled back");
}

#[test]
fn a_removal_that_waits_for_a_person_and_a_failure_each_end_it() {
    let one = |fields: &str| format!("version: 1\napplications: [{{domain: a.test, {fields}}}]");
    let files = [("good", &*one("")), ("bad", &one("env: {EXIT_AFTER: 0}")), ("empty", "version: 1")];
    demo(&files, &["good", "empty"]).exits(2).says("the manifest names nothing at all");
    demo(&files, &["good", "bad"]).exits(1).says("Rolled back");
}

#[test]
fn a_fault_in_a_manifest_is_told_with_its_place() {
    let faulty = [("m.yaml", "version: 1\napplications: [{domain: a.test, limit: {}}]")];
    demo(&faulty, &["m.yaml"]).exits(1).says("m.yaml:2").says("limits");
    demo(&[], &["absent.yaml"]).exits(1).says("absent.yaml");
}
