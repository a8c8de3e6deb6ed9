//! What cannot be done is said before anything is tried, and never counts as matching.

use crate::rig::*;

on_both!(a_plan_that_cannot_succeed_is_blocked, a_lost_link_is_drift_and_a_lost_database_is_for_a_person);

fn a_plan_that_cannot_succeed_is_blocked(backend: Backend) {
    let server = Server::start(backend);
    server.post("/apps/hello.test/domains", json!({ "domain": "old.test", "kind": "redirect" }));
    let new = |fields: &str| format!("applications: [{{domain: new.test, {fields}}}]");
    let port = &server.get("/apps/hello.test")["port"];
    for (text, reason) in [
        ("projects: [{team: nobody, project: web}]".into(), "the team nobody does not exist"),
        ("cron: [{name: job, command: /bin/true, app: gone.test}]".into(), "gone.test does not exist"),
        ("cron: [{name: job, command: /bin/true, schedule: sometimes}]".into(), "systemd calendar"),
        (hello("source: 'git://127.0.0.1/site.git'"), "its source is"),
        (hello("type: nodejs"), "its type is python"),
        (hello("port: 4999"), "its port is"),
        (hello("recipe: hello"), "its recipe is none"),
        (hello("branch: nowhere"), "nowhere"),
        (hello("team: nobody"), "the team nobody does not exist"),
        (hello("limits: {cpu_quota_percent: 6400}"), "cores"),
        (hello("databases: [{engine: mysql}]"), "mysql is not installed"),
        (hello("databases: [{engine: postgresq}]"), "did you mean `postgresql`"),
        (hello("databases: [{engine: pg, env_var: GREETING}]"), "holds something else"),
        (hello("env: {A: '{{project.MISSING}}'}"), "a shared variable of its project"),
        (hello("env: {A: '{{peer:gone.test/URL}}'}"), "an application that does not exist"),
        (hello("domains: [old.test]"), "is a redirect"),
        (new("ssl: false"), "no `source` or `recipe`"),
        (new("recipe: wordpres"), "has no recipe wordpres"),
        (new(&format!("{HELLO}, branch: nowhere")), "nowhere"),
        (new(&format!("{HELLO}, type: pyton")), "did you mean `python`"),
        (new(&format!("{HELLO}, port: {port}")), "belongs to hello.test"),
        (new(&format!("{HELLO}, domains: [old.test]")), "is served by hello.test"),
        (new(&format!("{HELLO}, project: fresh, databases: [{{engine: mysql}}]")), "mysql is not installed"),
    ] {
        Manifest::new(&server, &text).is_blocked(reason);
    }
    let mixed = Manifest::new(&server, &hello("type: nodejs, env: {GREETING: applied}"));
    let report = mixed.apply("--json").exits(1).json();
    assert_has(&report, json!({ "ok": false, "outcomes": [{ "status": "applied" }] }));
    assert!(report["warnings"][0].as_str().unwrap().contains("its type is python"), "{report}");

    server.call("PUT", "/teams/default/projects/default/variables/SHARED", json!({ "value": "yes" }));
    Manifest::new(&server, &hello("env: {A: '{{project.SHARED}} {{app.URL}}'}")).converges("");
    for place in ["environment: staging", "project: web"] {
        Manifest::new(&server, &hello(place)).converges("");
    }
    assert_has(
        &server.get("/apps/hello.test"),
        json!({ "team": "default", "project": "web", "environment": "staging" }),
    );
}

fn a_lost_link_is_drift_and_a_lost_database_is_for_a_person(backend: Backend) {
    let server = Server::start(backend);
    let with = |variable: &str| {
        Manifest::new(
            &server,
            &hello(&format!(
                "domains: [www.hello.test], databases: [{{engine: pg}}, {{engine: pg, name: second, env_var: {variable}}}]"
            )),
        )
    };
    with("SECOND_URL").converges("");
    let url = server.variables("hello.test")["DATABASE_URL"].take();

    server.call("PATCH", "/apps/hello.test/env", json!({ "unset": ["DATABASE_URL"] }));
    server.call("PUT", "/apps/hello.test/domains/www.hello.test/enabled", json!({ "enabled": false }));
    let summaries = each(&with("OTHER_URL").converges("")["outcomes"], "summary");
    let expected = [
        "domains.www.hello.test: disabled → alias",
        "databases.postgresql: not linked → linked",
        "databases.postgresql.second: linked as SECOND_URL → linked as OTHER_URL",
    ];
    assert_eq!(summaries, expected);
    assert_eq!(server.variables("hello.test")["DATABASE_URL"], url);
    server.await_answer("www.hello.test", "hi");

    server.drop_database("second");
    with("OTHER_URL").is_blocked("the postgresql database second is gone");
    with("OTHER_URL").apply("").exits(1);
    let links = server.get("/apps/hello.test/databases")["databases"].take();
    assert!(links.as_array().unwrap().iter().any(|link| link["exists"] == false), "{links}");
}
