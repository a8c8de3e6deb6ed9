//! What the planner asks for and when, and what it makes of a fact that cannot be had.

use insta::assert_snapshot;

use super::fixture::{Fixture, application, plan};
use super::server::*;
use crate::model::secret::Secret;
use crate::plan::Topic;
use crate::plan::facts::CronJob;

#[test]
fn the_slow_lists_and_the_calendars_are_asked_for_before_any_other_list_has_come() {
    let manifest = application("env: {A: a}, backups: {schedule: daily}")
        + "\ncron: [{name: job, command: /bin/true, schedule: hourly}]";
    let server = Server::running().with(facts![Variables(a_test()) => by_name([])]);
    let (_, rounds) = Fixture::of(&manifest).observe(&server);
    let lines = rounds.iter().map(|round| format!("{:?}\n", Vec::from_iter(round.iter().map(|query| &query.topic))));
    assert_snapshot!(lines.collect::<String>(), @r#"
    [Permissions]
    [Backups, CronJobs, ActiveJobs, Calendar(Calendar("daily")), Calendar(Calendar("hourly"))]
    [Token, ApprovalPolicy, Applications, Freezes]
    [Sudo, WebSites, Variables(Domain("a.test"))]
    "#);
}

#[test]
fn a_list_that_cannot_be_read_is_not_an_empty_one() {
    let manifest = application(&format!("source: '{SOURCE}'")) + "\ncron: [{name: job, command: /bin/true}]";
    assert_snapshot!(plan(&manifest, &Server::empty().failing(Topic::Applications).forbidding(Topic::CronJobs)), @"
    [unread] the server: the server answered 500
    [unread] the server: the token may not read that
    ");
}

#[test]
fn what_can_be_read_is_still_planned() {
    let server = Server::running().failing(Topic::Variables(a_test()));
    assert_snapshot!(plan(&application("env: {A: a}, limits: {tasks_max: 50}"), &server), @r#"
    app.limits a.test: limits.tasks_max: 50
      write: {"Limits":{"tasks_max":50}}
    [unread] a.test: the server answered 500
    "#);
}

#[test]
fn what_a_teams_token_does_not_see_is_not_created() {
    let server = Server::empty().with(facts![SeesAll => false]);
    assert_snapshot!(plan(&application(&format!("source: '{SOURCE}'")), &server), @"[unread] a.test: the token does not see it, and it may belong to another team: name its `team` to have it created");
}

#[test]
fn freezes_that_cannot_be_read_hold_every_change() {
    assert_snapshot!(plan(&application("limits: {tasks_max: 50}"), &Server::running().failing(Topic::Freezes)), @r#"
    app.limits a.test: limits.tasks_max: 50
      write: {"Limits":{"tasks_max":50}}
      frozen: the server's freezes could not be read
    [unread] the server: the server answered 500
    "#);
}

#[test]
fn a_fact_that_only_foresees_a_refusal_may_be_forbidden() {
    let server = Server::running().forbidding(Topic::Cores);
    assert_snapshot!(plan(&application("limits: {cpu_quota_percent: 300}"), &server), @r#"
    app.limits a.test: limits.cpu_quota_percent: 300
      write: {"Limits":{"cpu_quota_percent":300}}
    "#);
}

#[test]
fn a_strangers_manifest_cannot_guess_a_command() {
    let server = Server::empty().with(facts![CronJobs => by_name([("job", CronJob::new(Secret::new("/bin/true")))])]);
    let guess = |command: &str| {
        let mut fixture = Fixture::of(&format!("cron: [{{name: job, command: {command}}}]"));
        fixture.untrusted = true;
        fixture.snapshot(&server).to_string()
    };
    assert_eq!([guess("/bin/true"), guess("/bin/false")], ["in sync\n"; 2]);
}
