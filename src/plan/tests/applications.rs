//! An application itself: its creation, origin, place, settings and names.

use insta::assert_snapshot;
use serde_json::json;

use super::fixture::{Fixture, application, plan};
use super::server::*;
use crate::model::secret::Secret;
use crate::plan::RunState;
use crate::plan::facts::{ActiveJob, Application, DomainRole, Freeze, Kept, Limits, Project, Token, WebSite};

fn limited(memory_max_mb: u32) -> Server {
    let limits = Limits { memory_max_mb: Some(memory_max_mb), tasks_max: Some(50), ..Limits::default() };
    Server::having(Application { limits, ..running() })
}

fn b_test_serving(name: &str) -> Server {
    let site = WebSite { enabled: true, tls: true, edited_outside: false, names: names([name]) };
    Server::empty().with(facts![WebSites => by_name([("b.test", site)])])
}

#[test]
fn a_creation_carries_what_the_first_start_needs_and_the_rest_follows() {
    let keys = "env: {A: a}, limits: {tasks_max: 50}, domains: [www.a.test], backups: {schedule: daily}";
    assert_snapshot!(plan(&application(&format!("source: '{SOURCE}', {keys}")), &Server::empty()), @r#"
    app.create a.test: domain: a.test; source: https://git.test/a.git; limits.tasks_max: 50; set A
      write: {"Create":{"ssl":true,"place":{"team":"default","project":"default","environment":"production"},"limits":{"tasks_max":50},"gate":{}}}
      hidden: "https://git.test/a.git"
      hidden: A "a"
    app.domain a.test: domains.www.a.test: alias
      after: app.create a.test
      write: {"AddAlias":"www.a.test"}
    app.backups a.test: backups.schedule: daily
      after: app.create a.test
      write: {"Backups":{"calendar":"daily","retention_count":7,"retention_days":30,"include_databases":true,"kept":{}}}
    "#);
}

#[test]
fn nothing_of_a_new_application_is_made_if_a_part_is_blocked() {
    let manifest = application(&format!("source: '{SOURCE}', domains: [taken.test], backups: {{schedule: daily}}"));
    assert_snapshot!(plan(&manifest, &b_test_serving("taken.test")), @"[blocked] a.test: taken.test is served by b.test: remove it there first");
}

#[test]
fn a_new_application_cannot_take_the_port_of_another() {
    let server = Server::empty().with(facts![Applications => by_name([("old.test", running())])]);
    assert_snapshot!(plan(&application(&format!("source: '{SOURCE}', port: 3000")), &server), @"
    [blocked] a.test: port 3000 belongs to old.test: choose another, or leave `port` out
    [unmanaged] old.test
    ");
}

#[test]
fn an_application_with_a_running_job_is_left_alone() {
    let job = ActiveJob { id: "7".into(), domain: Some("a.test".into()), creates: false };
    let server = Server::running().with(facts![ActiveJobs => vec![job]]);
    assert_snapshot!(plan(&application("limits: {tasks_max: 50}"), &server), @"[busy] a.test: left alone while job 7 runs");
}

#[test]
fn a_stopped_application_is_noted_and_not_started() {
    let server = Server::having(Application { status: RunState::Stopped, ..running() });
    assert_snapshot!(plan(&application("branch: main"), &server), @"
    in sync
    [unhealthy] a.test: is stopped
    ");
}

#[test]
fn another_source_is_blocked_and_another_spelling_of_it_is_not() {
    assert_snapshot!(plan(&application("source: 'https://git.test/a/'"), &Server::running()), @"in sync");
    assert_snapshot!(plan(&application("source: 'https://git.test/b', branch: next"), &Server::running()), @"[blocked] a.test: its source is https://git.test/a.git, not https://git.test/b: correct the manifest, or change the source in Noust");
}

#[test]
fn a_branch_is_followed_only_if_the_source_has_it() {
    let judging =
        |judgement| Server::running().with(facts![Branch(a_test(), Secret::new(SOURCE), "next".into()) => judgement]);
    let manifest = application("branch: next");
    assert_snapshot!(plan(&manifest, &judging(Ok("python".into()))), @r#"
    app.branch a.test: branch: main → next
      write: {"Branch":"next"}
    "#);
    assert_snapshot!(plan(&manifest, &judging(Err("there is no branch next".into()))), @"[blocked] a.test: there is no branch next");
}

#[test]
fn a_move_comes_after_the_place_that_it_needs() {
    let blog = Project { name: "Blog".into(), environments: names(["production"]) };
    let server = Server::running()
        .with(facts![Teams => names(["acme"]), Projects => [((name("acme"), name("blog")), blog)].into()]);
    assert_snapshot!(plan(&application("team: acme, project: shop, environment: staging"), &server), @r#"
    project.create acme/shop: project: shop
      write: {"Project":{"team":"acme","project":"shop","name":"shop"}}
    environment.create acme/shop/staging: environment: staging
      after: project.create acme/shop
      write: {"Environment":{"team":"acme","project":"shop","environment":"staging"}}
    app.move a.test: team: default → acme; project: default → shop; environment: production → staging
      after: project.create acme/shop
      after: environment.create acme/shop/staging
      write: {"Move":{"team":"acme","project":"shop","environment":"staging"}}
    "#);
    assert_snapshot!(plan(&application("team: nobody, project: shop"), &server), @"[blocked] nobody/shop: the team nobody does not exist: create it with `noust team create nobody`");
}

#[test]
fn limits_that_the_manifest_omits_are_sent_back() {
    assert_snapshot!(plan(&application("limits: {memory_max_mb: 512}"), &limited(256)), @r#"
    app.limits a.test: limits.memory_max_mb: 256 → 512
      write: {"Limits":{"memory_max_mb":512,"tasks_max":50}}
    "#);
}

#[test]
fn a_quota_beyond_the_cores_is_blocked() {
    let server = Server::running().with(facts![Cores => 2]);
    assert_snapshot!(plan(&application("limits: {cpu_quota_percent: 300}"), &server), @"[blocked] a.test: a quota of 300% is more than the server's 2 cores: lower cpu_quota_percent to 200 at most");
}

#[test]
fn a_health_check_keeps_what_a_manifest_cannot_say() {
    let kept = Kept([("retries".into(), json!(3))].into_iter().collect());
    let server = Server::running().with(facts![Health(a_test()) => kept]);
    assert_snapshot!(plan(&application("health: {path: /up}"), &server), @r#"
    app.health a.test: health.path: /up
      write: {"Health":[{"path":"/up"},{"retries":3}]}
    "#);
}

#[test]
fn each_alias_is_a_change_of_its_own() {
    let roles = by_name([
        ("a.test", DomainRole::Primary),
        ("off.test", DomainRole::DisabledAlias),
        ("moved.test", DomainRole::Redirect),
        ("extra.test", DomainRole::Alias),
    ]);
    let server = Server::running().with(facts![Domains(a_test()) => roles]);
    assert_snapshot!(plan(&application("domains: [new.test, off.test, moved.test]"), &server), @r#"
    app.domain a.test: domains.new.test: alias
      write: {"AddAlias":"new.test"}
    app.domain a.test: domains.off.test: disabled → alias
      write: {"EnableAlias":"off.test"}
    [blocked] a.test: moved.test is a redirect, not an alias: remove it in Noust, or from `domains`
    [unmanaged] a.test: domains extra.test
    "#);
}

#[test]
fn what_once_matched_is_drift_and_only_healing_undoes_it() {
    let mut fixture = Fixture::of(&application("limits: {memory_max_mb: 512}")).having_seen(&limited(512));
    assert_snapshot!(fixture.snapshot(&limited(256)), @r#"
    app.limits a.test (drift): limits.memory_max_mb: 256 → 512
      write: {"Limits":{"memory_max_mb":512,"tasks_max":50}}
    "#);
    fixture.heal = false;
    assert_eq!(fixture.plan(&limited(256)).changes, []);
}

#[test]
fn a_change_names_the_rights_that_it_lacks_and_the_freeze_that_holds_it() {
    let manifest = application("limits: {tasks_max: 50}");
    let freeze = Freeze { domain: None, reason: "a sale".into(), ends_at: None };
    let reader = Server::running().with(facts![Permissions => names([]), Freezes => vec![freeze]]);
    assert_snapshot!(plan(&manifest, &reader), @r#"
    app.limits a.test: limits.tasks_max: 50
      write: {"Limits":{"tasks_max":50}}
      lacks: the permission apps.manage
      frozen: a sale
    "#);
    let without_sudo = Server::running().with(facts![Token => Token { sudo: Some(false), expires_at: None }]);
    assert_snapshot!(plan(&manifest, &without_sudo), @r#"
    app.limits a.test: limits.tasks_max: 50
      write: {"Limits":{"tasks_max":50}}
      lacks: sudo mode
    "#);
}
