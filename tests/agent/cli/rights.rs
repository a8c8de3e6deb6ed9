//! Tokens, second persons and freezes.

use crate::rig::*;

on_both!(
    a_lesser_token_gets_a_true_plan_and_a_refusal_before_the_first_write,
    a_teams_token_never_takes_what_it_cannot_see_for_absent,
    a_held_call_waits_and_a_rejected_one_is_not_made_again,
    a_freeze_is_honoured_and_writes_carry_their_commit,
);

fn a_lesser_token_gets_a_true_plan_and_a_refusal_before_the_first_write(backend: Backend) {
    let server = Server::start(backend);
    let whole = hello(
        "env: {GREETING: hi, API_KEY: {from_env: SECRET}}, databases: [{engine: pg}], backups: {schedule: daily}",
    );
    Manifest::new(&server, &whole).converges("");
    let (read, no_sudo) = (server.issue(TokenKind::Read), server.issue(TokenKind::NoSudo));

    Manifest::new(&server, &greeting("hi")).with_token(&read).plan("--check").exits(0);
    let drift = Manifest::new(&server, &greeting("other")).with_token(&read);
    assert_has(
        &drift.plan("--check --json").exits(2).json(),
        json!({ "actions": [{ "kind": "app.env", "unverified": false }] }),
    );
    drift.apply("").exits(1).says("the token lacks the permission apps.manage");
    for token in [&read, &no_sudo] {
        let plan = Manifest::new(&server, &whole).with_token(token).plan("--json").exits(0).json();
        assert_has(
            &plan,
            json!({ "in_sync": false, "actions": [{ "summary": "change API_KEY", "unverified": true }] }),
        );
    }

    let text = format!(
        "projects: [{{team: acme, project: web}}]\n{}",
        hello(
            "branch: next, limits: {tasks_max: 99}, health: {path: /up}, environment: staging, backups: {schedule: weekly}"
        )
    );
    let manifest = Manifest::new(&server, &text).with_token(&no_sudo);
    let elevated: Vec<_> = manifest.plan("--json").json()["actions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|action| action["elevated"] == true)
        .collect();
    assert_eq!(elevated, [false, false, true, true, true, true, true]);
    assert_has(&manifest.apply("--json").exits(1).says("sudo mode").json(), json!({ "error": "token_lacks" }));
    assert!(!each(&server.get("/projects")["projects"], "slug").contains(&"web".into()));

    let narrow =
        Manifest::new(&server, &whole).with_token(&server.issue(TokenKind::Narrow(&["apps.read", "teams.read"])));
    let plan = narrow.plan("--json").exits(1).json();
    assert_eq!(each(&plan["actions"], "kind"), ["app.env"]);
    assert_eq!(each(&plan["notes"], "type").iter().filter(|kind| *kind == "unread").count(), 2, "{plan:#}");
}

fn a_teams_token_never_takes_what_it_cannot_see_for_absent(backend: Backend) {
    let server = Server::start(backend);
    let token = server.issue(TokenKind::Team);
    for text in [
        hello("source: 'git://127.0.0.1/hello.git'"),
        hello("team: default"),
        "cron: [{name: job, command: /bin/true}]".into(),
    ] {
        let plan = Manifest::new(&server, &text).with_token(&token).plan("--json").exits(1).json();
        assert_has(&plan, json!({ "actions": [], "notes": [{ "type": "unread" }] }));
    }
    let own = |fields: &str| {
        Manifest::new(&server, &format!("applications: [{{domain: own.test, {SITE}, team: acme, {fields}}}]"))
            .with_token(&token)
    };
    own("backups: {schedule: daily}").apply("").exits(1).says("root_equivalent");
    assert_eq!(server.domains(), ["hello.test"]);
    own("domains: [www.own.test]").converges("");
    assert_eq!(server.get("/apps/own.test")["team"], "acme");
}

fn a_held_call_waits_and_a_rejected_one_is_not_made_again(backend: Backend) {
    let server = Server::start(backend);
    server.enable_approvals();
    let manifest = Manifest::new(
        &server,
        &format!("{}cron: [{{name: job, command: /bin/true, enabled: false}}]", hello("backups: {schedule: daily}")),
    );
    let requests = || server.get("/approvals")["approvals"].take();

    for _ in 0..2 {
        let report = manifest.apply("--json --reason TICKET-1").exits(2).says("approve request 2").json();
        assert_has(
            &report,
            json!({ "ok": false, "outcomes": [{ "status": "waiting", "approval": 1 }, { "status": "waiting", "approval": 2 }, { "status": "waiting" }] }),
        );
    }
    assert!(each(&requests(), "reason")[0].starts_with("TICKET-1"));
    assert_eq!(server.get("/cron")["jobs"], json!([]));

    server.decide(1, false);
    server.decide(2, true);
    assert_eq!(
        each(&manifest.apply("--json").exits(1).says("request 1 was rejected").json()["outcomes"], "status"),
        ["blocked", "applied", "applied"]
    );
    assert_has(&server.get("/cron")["jobs"], json!([{ "name": "job", "enabled": false }]));
    manifest.apply("").exits(1);
    assert_eq!(each(&requests(), "state"), ["executed", "rejected"]);
}

fn a_freeze_is_honoured_and_writes_carry_their_commit(backend: Backend) {
    let server = Server::start(backend);
    let manifest = Manifest::new(&server, &format!("{}cron: [{{name: job, command: /bin/true}}]", greeting("thawed")));
    let checkout = Repository::create(manifest.folder.path().into());
    checkout.git("add -A");
    checkout.git("commit -qm manifest");
    let freeze = server.post("/deploy-freezes", json!({ "domain": "hello.test", "reason": "the sale" }));

    let report = manifest.apply("--json").exits(2).says("frozen: the sale").json();
    assert_has(
        &report,
        json!({ "outcomes": [{ "kind": "cron.set", "status": "applied" }, { "kind": "app.env", "status": "waiting" }] }),
    );
    assert_eq!(server.variables("hello.test")["GREETING"], "hi");
    server.call("DELETE", &format!("/deploy-freezes/{}", freeze["id"]), Value::Null);
    manifest.converges("--restart");
    assert_eq!(
        server.writes_marked(&format!("git-{}", checkout.git("rev-parse HEAD"))),
        ["/api/cron", "/api/apps/hello.test/env", "/api/apps/hello.test/restart"]
    );
}
