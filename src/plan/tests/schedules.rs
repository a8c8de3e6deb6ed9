//! Cron jobs and backup schedules.

use insta::assert_snapshot;
use serde_json::json;

use super::fixture::{application, plan};
use super::server::*;
use crate::model::secret::Secret;
use crate::plan::facts::{BackupSchedule, CronJob, Kept};

fn with_job(job: CronJob) -> Server {
    Server::empty().with(facts![CronJobs => by_name([("job", job)])])
}

fn daily_job() -> CronJob {
    CronJob { calendar: DAILY.into(), ..CronJob::new(Secret::new("/bin/true")) }
}

#[test]
fn a_calendar_is_compared_in_its_normal_form() {
    assert_snapshot!(plan("cron: [{name: job, command: /bin/true, schedule: daily}]", &with_job(daily_job())), @"in sync");
}

#[test]
fn a_calendar_that_the_server_refuses_is_not_written() {
    let server = with_job(daily_job()).with(facts![Calendar(name("often")) => Err("that is no calendar".into())]);
    assert_snapshot!(plan("cron: [{name: job, command: /bin/false, schedule: often}]", &server), @"[blocked] cron:job: that is no calendar (write hourly, daily, weekly, monthly or a systemd calendar, not a crontab line)");
}

#[test]
fn a_job_is_written_whole_with_what_the_manifest_omits() {
    let server = with_job(CronJob { user: Some("ada".into()), enabled: false, ..daily_job() });
    assert_snapshot!(plan("cron: [{name: job, command: /bin/false}]", &server), @r#"
    cron.set job: change command
      write: {"Cron":{"calendar":"*-*-* 02:00:00","user":"ada","enabled":false}}
      hidden: "/bin/false"
    "#);
}

#[test]
fn switching_a_job_off_does_not_rewrite_it() {
    assert_snapshot!(plan("cron: [{name: job, command: /bin/true, enabled: false}]", &with_job(daily_job())), @r#"
    cron.state job: enabled: true → false
      write: {"CronEnabled":false}
    "#);
}

#[test]
fn a_job_needs_its_application() {
    let job = "cron: [{name: job, command: /bin/true, app: a.test}]";
    assert_snapshot!(plan(job, &Server::empty()), @"[blocked] cron:job: its application a.test does not exist: add it to the manifest, or correct `app`");
    assert_snapshot!(plan(&format!("{job}\n{}", application(&format!("source: '{SOURCE}'"))), &Server::empty()), @r#"
    app.create a.test: domain: a.test; source: https://git.test/a.git
      write: {"Create":{"ssl":true,"place":{"team":"default","project":"default","environment":"production"},"limits":{},"gate":{}}}
      hidden: "https://git.test/a.git"
    cron.set job: name: job; set command; app: a.test
      after: app.create a.test
      write: {"Cron":{"calendar":"daily","app":"a.test","enabled":true}}
      hidden: "/bin/true"
    "#);
}

#[test]
fn a_job_that_the_manifest_does_not_name_stays() {
    assert_snapshot!(plan("cron: []", &with_job(daily_job())), @"
    in sync
    [unmanaged] cron:job
    ");
}

#[test]
fn a_backup_schedule_keeps_its_destinations_and_its_zone() {
    let schedule = BackupSchedule {
        calendar: DAILY.into(),
        timezone: Some("Europe/Oslo".into()),
        retention_count: Some(3),
        retention_days: None,
        include_databases: true,
        kept: Kept([("destinations".into(), json!([{ "name": "offsite" }]))].into_iter().collect()),
    };
    let server = Server::running().with(facts![Backups => by_name([("a.test", schedule)])]);
    assert_snapshot!(plan(&application("backups: {schedule: daily}"), &server), @"in sync");
    assert_snapshot!(plan(&application("backups: {schedule: weekly}"), &server), @r#"
    app.backups a.test: backups.schedule: *-*-* 02:00:00 → weekly
      write: {"Backups":{"calendar":"weekly","timezone":"Europe/Oslo","retention_count":3,"include_databases":true,"kept":{"destinations":[{"name":"offsite"}]}}}
    "#);
}
