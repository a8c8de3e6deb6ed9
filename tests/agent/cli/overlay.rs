//! What a manifest omits stays as it is, although the server replaces whole objects.

use crate::rig::*;

on_both!(
    backups_keep_what_a_manifest_cannot_say,
    limits_and_health_keep_what_is_omitted,
    cron_jobs_keep_their_schedule_and_stay_off
);

fn backups_keep_what_a_manifest_cannot_say(backend: Backend) {
    let server = Server::start(backend);
    if let Some(lab) = server.lab() {
        lab.shell("noust config set security.allow_private_hosts 127.0.0.1 --list");
        server.kill_panel();
        server.post(
            "/backup-destinations",
            json!({ "name": "far", "verify": false, "backend": "sftp", "fields": { "host": "127.0.0.1", "user": "u", "pass": "p" } }),
        );
    }
    let rest = json!({ "timezone": "Europe/Madrid", "retention_gb": 5.0, "retention_days": 12, "max_runtime_seconds": 600, "include_databases": false, "remote_only": true, "destinations": [{ "name": "far", "retention_count": 2 }] });
    let mut by_hand = rest.clone();
    (by_hand["domain"], by_hand["schedule"]) = ("hello.test".into(), "daily".into());
    server.post("/backup-schedules", by_hand);
    let schedule = || server.get("/backup-schedules")["schedules"][0].take();
    let backups = |fields: &str| Manifest::new(&server, &hello(&format!("backups: {{{fields}}}")));

    backups("schedule: daily").plan("--check").exits(0);
    backups("schedule: '*-*-* 02:00:00'").plan("--check").exits(0);
    backups("schedule: 'Mon..Fri 03:30', retention_count: 9").converges("");
    assert_has(&schedule(), rest);
    assert_has(&schedule(), json!({ "retention_count": 9, "on_calendar": "Mon..Fri *-*-* 03:30:00 Europe/Madrid" }));

    let before = schedule();
    let crontab = backups("schedule: '0 2 * * *'");
    crontab.is_blocked("not a crontab line");
    crontab.apply("").exits(1);
    assert_eq!(schedule()["on_calendar"], before["on_calendar"]);

    backups("schedule: 'Mon..Fri 03:30', retention_days: null").converges("");
    assert_has(&schedule(), json!({ "retention_count": 9, "retention_days": null }));
}

fn limits_and_health_keep_what_is_omitted(backend: Backend) {
    let server = Server::start(backend);
    server.call(
        "PATCH",
        "/apps/hello.test/limits",
        json!({ "memory_max_mb": 256, "cpu_quota_percent": 50, "tasks_max": 64 }),
    );
    let health =
        json!({ "expect": "200", "timeout": 11, "method": "GET", "host": "inner.test", "interval": 3, "retries": 4 });
    server.call("PATCH", "/apps/hello.test/health", health.clone());

    let partial = Manifest::new(&server, &hello("limits: {memory_max_mb: 300}, health: {path: /up}"));
    partial.plan("").says("limits.memory_max_mb: 256 → 300");
    partial.converges("");
    assert_has(
        &server.get("/apps/hello.test"),
        json!({ "memory_max_mb": 300, "cpu_quota_percent": 50, "tasks_max": 64, "health_path": "/up" }),
    );
    assert_has(&server.get("/apps/hello.test/health"), health);

    Manifest::new(&server, &hello("limits: {tasks_max: null}, health: {timeout: null, expect: '200, 204'}"))
        .converges("");
    assert_has(
        &server.get("/apps/hello.test"),
        json!({ "memory_max_mb": 300, "tasks_max": null, "health_timeout": null, "health_expect": "200,204" }),
    );
    Manifest::new(&server, &hello("limits: {}, health: {expect: [200, 204-204]}")).plan("--check").exits(0);
}

fn cron_jobs_keep_their_schedule_and_stay_off(backend: Backend) {
    let server = Server::start(backend);
    server.post("/cron", json!({ "name": "job", "command": "/bin/echo one", "schedule": "*:0/15", "user": "root", "app_domain": "hello.test", "timeout": 9 }));
    server.post("/cron/job/disable", Value::Null);
    let kept = json!({ "on_calendar": "*-*-* *:00/15:00", "user": "root", "app_domain": "hello.test", "timeout": 9, "enabled": false });
    let job = |fields: &str| Manifest::new(&server, &format!("cron: [{{name: job, {fields}}}]"));

    job("command: '/bin/echo   \"one\"', schedule: '*:0/15'").plan("--check").exits(0);
    for fields in ["command: /bin/echo two", "command: /bin/echo three, enabled: false"] {
        assert_eq!(each(&job(fields).converges("")["outcomes"], "summary"), ["change command"]);
        assert_has(&server.get("/cron")["jobs"][0], kept.clone());
    }
}
