//! Every kind of change on one server.

use crate::rig::*;

on_both!(each_kind_is_applied_drifted_seen_and_healed);

fn each_kind_is_applied_drifted_seen_and_healed(backend: Backend) {
    let server = Server::empty(backend);
    let manifest = Manifest::new(
        &server,
        "projects: [{team: acme, project: web, name: Web, environments: [staging]}]
applications:
  - domain: hello.test
    source: git://127.0.0.1/hello.git
    branch: main
    ssl: false
    team: acme
    project: web
    environment: staging
    env: {GREETING: hello, API_KEY: {from_env: SECRET}, FILED: {from_file: beside}}
    domains: [www.hello.test]
    limits: {memory_max_mb: 256, cpu_quota_percent: 150, tasks_max: 64}
    health: {path: /up, expect: '200', timeout: 20}
    databases: [{engine: postgres}]
    backups: {schedule: daily, retention_count: 3}
  - {domain: recipe.test, recipe: hello, ssl: false}
cron:
  - {name: report, command: /bin/echo 'a b' 100% $HOME, schedule: hourly, app: hello.test, timeout: 60}
  - {name: idle, command: /bin/true, enabled: false}
",
    );
    std::fs::write(manifest.folder.path().join("beside"), "004\r\n").unwrap();

    let kinds = each(&manifest.converges("")["outcomes"], "kind");
    assert_eq!(
        kinds,
        [
            "project.create",
            "environment.create",
            "app.create",
            "app.create",
            "app.domain",
            "app.backups",
            "cron.set",
            "cron.set",
            "cron.state"
        ]
    );
    server.await_answer("www.hello.test", "hello");
    assert_has(&server.variables("hello.test"), json!({ "API_KEY": MARKER, "FILED": "004" }));
    assert_has(&manifest.apply("--json").exits(0).json(), json!({ "ok": true, "outcomes": [] }));
    assert_the_peer_finds_nothing(&server, &manifest);

    server
        .post("/apps/hello.test/move", json!({ "team": "default", "project": "default", "environment": "production" }));
    server.call("DELETE", "/teams/acme/projects/web", Value::Null);
    server.call("DELETE", "/apps/recipe.test?remove_files=true", Value::Null);
    server.call("PATCH", "/apps/hello.test/branch", json!({ "branch": "next" }));
    server.call("PATCH", "/apps/hello.test/limits", json!({ "memory_max_mb": 512 }));
    server.call("PATCH", "/apps/hello.test/health", json!({ "path": "/other" }));
    server.call("DELETE", "/apps/hello.test/domains/www.hello.test", Value::Null);
    server.call(
        "PATCH",
        "/apps/hello.test/env",
        json!({ "set": { "GREETING": "by hand", "API_KEY": "by hand" }, "unset": ["DATABASE_URL"] }),
    );
    server.post("/backup-schedules", json!({ "domain": "hello.test", "schedule": "weekly" }));
    server.post("/cron", json!({ "name": "report", "command": "/bin/false" }));
    server.post("/cron/idle/enable", Value::Null);

    let plan = manifest.plan("--check --json").exits(2).json();
    let all = "project.create environment.create app.create app.move app.branch app.limits app.health app.domain app.database app.env app.backups cron.set cron.state";
    assert_eq!(each(&plan["actions"], "kind").join(" "), all);
    assert_has(
        &plan["actions"][5]["fields"][0],
        json!({ "field": "limits.memory_max_mb", "old": "512", "new": "256" }),
    );
    assert_has(
        &plan["actions"][9],
        json!({ "summary": "change API_KEY, GREETING", "elevated": true, "unverified": false }),
    );
    assert!(!plan.to_string().contains("by hand") && !plan.to_string().contains("/bin/"), "{plan}");

    assert_has(
        &manifest.converges("--restart"),
        json!({ "restart": ["hello.test"], "activations": [{ "kind": "app.restart" }] }),
    );
    server.await_answer("www.hello.test", "hello");
    assert_the_peer_finds_nothing(&server, &manifest);
}

/// Noust's own client runs only against a real server.
fn assert_the_peer_finds_nothing(server: &Server, manifest: &Manifest) {
    if let Some(lab) = server.lab() {
        run(lab
            .command("cli", &["manifest", "plan", "--check"])
            .arg(manifest.folder.path().join("m.yaml"))
            .env("SECRET", MARKER));
    }
}
