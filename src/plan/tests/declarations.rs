use insta::assert_snapshot;

use super::fixture::{Fixture, application};
use super::server::*;
use crate::documents::declaration::Exported;
use crate::model::secret::Secret;
use crate::plan::facts::{Application, CronJob, DomainRole, Kept};

fn declaring(keys: &str, declaration: &str) -> Fixture {
    Fixture::declaring(&application(&format!("declaration: noust.yaml, {keys}")), declaration)
}

fn exporting(server: Server, export: &str) -> Server {
    server.with(facts![Declaration(a_test()) => Exported::new(Secret::new(export))])
}

#[test]
fn each_section_is_a_change_that_sends_nothing_else() {
    let declaration = "
app: {keep_releases: 3, limits: {tasks_max: 50}, health: {path: /up}}
source: {shallow: false}
build: {start: ./serve}
hooks: {pre_deploy: [{run: ./migrate}]}
env: {A: a}
domains: {aliases: [www.a.test]}
tasks: [{name: sweep, schedule: daily, command: ./sweep}]";
    let server = exporting(Server::running(), "app: {keep_releases: 5}")
        .with(facts![Variables(a_test()) => by_name([]), Domains(a_test()) => by_name([])]);
    assert_snapshot!(declaring("", declaration).snapshot(&server), @r#"
    declaration.health a.test: health.path: /up
      write: {"Declare":["declaration.health"]}
      hidden: "app:\n  health:\n    path: /up\n    expect: null\n    timeout: null\n"
    declaration.limits a.test: limits.tasks_max: 50
      write: {"Declare":["declaration.limits"]}
      hidden: "app:\n  limits:\n    memory_max_mb: null\n    cpu_quota_percent: null\n    tasks_max: 50\n"
    declaration.keep_releases a.test: keep_releases: 5 → 3
      write: {"Declare":["declaration.keep_releases"]}
      hidden: "app:\n  keep_releases: 3\n"
    declaration.source a.test: source_options.shallow: true → false
      write: {"Declare":["declaration.source"]}
      hidden: "source:\n  shallow: false\n"
    declaration.build a.test: set build.start
      write: {"Declare":["declaration.build"]}
      hidden: "build:\n  start: \"./serve\"\n"
    declaration.hooks a.test: set hooks.pre_deploy
      write: {"Declare":["declaration.hooks"]}
      hidden: "hooks:\n  pre_deploy:\n    - run: \"./migrate\"\n"
    declaration.env a.test: set A
      write: {"Declare":["declaration.env"]}
      hidden: "env:\n  A: a\n"
    declaration.domains a.test: domains.www.a.test: alias
      write: {"Declare":["declaration.domains"]}
      hidden: "domains:\n  aliases:\n    - www.a.test\n  redirects: []\n"
    declaration.tasks a.test: tasks.sweep: task; set tasks.sweep.command; tasks.sweep.schedule: *-*-* 02:00:00
      write: {"Declare":["declaration.tasks"]}
      hidden: "tasks:\n  - name: sweep\n    schedule: \"*-*-* 02:00:00\"\n    command: \"./sweep\"\n    user: null\n    working_directory: null\n    enabled: true\n"
    "#);
}

#[test]
fn compose_settings_are_only_for_a_stack() {
    let fixture = declaring("", "compose: {profiles: [web]}");
    let stack = Server::having(Application { r#type: "docker-compose".into(), ..running() });
    assert_snapshot!(fixture.snapshot(&exporting(stack, "{}")), @r#"
    declaration.compose a.test: compose.profiles: [] → ["web"]
      write: {"Declare":["declaration.compose"]}
      hidden: "compose:\n  profiles:\n    - web\n"
    "#);
    assert_snapshot!(fixture.snapshot(&exporting(Server::running(), "{}")), @"
    in sync
    [warning] a.test: its declaration's `compose` has no effect: it is no Compose stack
    ");
}

#[test]
fn a_declaration_builds_on_what_the_manifest_writes() {
    let fixture = declaring("health: {path: /manifest}", "app: {health: {timeout: 30}}");
    assert_snapshot!(fixture.snapshot(&Server::running().with(facts![Health(a_test()) => Kept::default()])), @r#"
    app.health a.test: health.path: /manifest
      write: {"Health":[{"path":"/manifest"},{}]}
    declaration.health a.test: health.timeout: 30
      after: app.health a.test
      write: {"Declare":["declaration.health"]}
      hidden: "app:\n  health:\n    path: /manifest\n    expect: null\n    timeout: 30\n"
    "#);
}

#[test]
fn what_a_list_leaves_out_is_removed_only_by_pruning() {
    let task = CronJob { app: Some("a.test".into()), ..CronJob::new(Secret::new("./old")) };
    let server = Server::running().with(facts![
        Domains(a_test()) => by_name([("a.test", DomainRole::Primary), ("old.test", DomainRole::Alias)]),
        CronJobs => by_name([("old", task)]),
    ]);
    let mut fixture = declaring("", "domains: {aliases: []}\ntasks: []");
    assert_snapshot!(fixture.snapshot(&server), @"
    in sync
    [unmanaged] cron:old
    ");
    fixture.prune = true;
    assert_snapshot!(fixture.snapshot(&server), @r#"
    declaration.prune a.test: remove domains.old.test
      write: {"RemoveDomain":"old.test"}
    declaration.prune old: remove tasks.old
      write: "RemoveTask"
    "#);
}
