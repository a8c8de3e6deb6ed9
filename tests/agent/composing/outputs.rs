//! Outputs of databases and applications, and databases that are shared.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::rig::*;

on_both!(one_apply_finishes_what_is_not_known_yet, a_database_is_its_engine_and_its_name);

fn databases(server: &Server) -> Vec<String> {
    let mut names = each(&server.get("/databases/databases?engine=postgresql")["databases"], "name");
    names.retain(|name| name != "postgres");
    names.sort();
    names
}

fn one_apply_finishes_what_is_not_known_yet(backend: Backend) {
    let server = Server::start(backend);
    let manifest = Manifest::new(
        &server,
        &format!(
            "shared: {{orders: {{engine: pg, name: orders}}}}
applications:
  - domain: hello.test
    ssl: false
    databases: [{{shared: orders, env_var: ORDERS_URL}}]
    env: {{GREETING: 'see ${{applications.api.outputs.url}}', LOGIN: 'as ${{shared.orders.outputs.user}} with ${{shared.orders.outputs.password}}'}}
    files: [{{name: db.ini, content: 'port=${{shared.orders.outputs.port}}'}}]
    outputs: {{URL: '${{shared.orders.outputs.url}}'}}
  - {{domain: api.test, id: api, {HELLO}, databases: [{{shared: orders, id: db}}],
     env: {{GREETING: '${{resources.db.outputs.name}} at ${{resources.db.outputs.host}}:${{resources.db.outputs.port}}'}}}}"
        ),
    );
    let plan = manifest.plan("--json").exits(0).says("GREETING (known after apply)").json();
    assert_eq!(each(&plan["actions"], "target")[0], "api.test");
    manifest.converges(&format!("--restart --result result.json --expect {}", plan["digest"].as_str().unwrap()));
    server.await_answer("hello.test", "see http://api.test");
    assert_eq!(server.get("/apps/api.test/env")["predefined"]["NOUST_URL"], "http://api.test");
    server.await_answer("api.test", "orders at localhost:5432");
    assert_eq!(databases(&server), ["orders"]);

    // A later link uses the first application's account, and that application owns the database.
    let (variables, url) = (server.variables("hello.test"), server.variables("api.test")["DATABASE_URL"].take());
    let password = url.as_str().unwrap().split([':', '@']).nth(2).unwrap();
    assert_has(&variables, json!({ "ORDERS_URL": url, "LOGIN": format!("as api_test_user with {password}") }));
    assert_eq!(server.get("/apps/hello.test/env")["secrets"]["LOGIN"]["secret"], true);
    let result = manifest.folder.path().join("result.json");
    assert_eq!(fs::metadata(&result).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(
        serde_json::from_slice::<Value>(&fs::read(result).unwrap()).unwrap(),
        json!({ "hello.test": { "URL": url } })
    );

    server.issued.borrow_mut().push(password.into());
    server.set_variable("LOGIN", "by hand");
    manifest.apply("").exits(0).says("change LOGIN");
    let manifest = manifest.with_token(&server.issue(TokenKind::Read));
    assert_has(&manifest.plan("--json").json(), json!({ "in_sync": false }));
    manifest.plan("").says("unverified").says("LOGIN");
}

fn a_database_is_its_engine_and_its_name(backend: Backend) {
    let server = Server::start(backend);
    let own = |keys: &str| Manifest::new(&server, &hello(&format!("databases: [{{engine: pg, {keys}}}]")));
    own("params: {version: 9}").is_blocked("not 9");
    own("params: {instance: big}").is_blocked("no instance big");
    own("id: one, params: {version: 15}").converges("");
    own("id: another, name: hello_test_db").plan("--check").exits(0);

    let shared = |id: &str, more: &str| {
        let users = hello(&format!("databases: [{{shared: {id}}}]")) + more;
        Manifest::new(&server, &format!("shared: {{{id}: {{engine: postgresql, name: hello_test_db}}}}\n{users}"))
    };
    shared("moved", "").plan("--check").exits(0);
    server.drop_database("hello_test_db");
    let newcomer = format!("  - {{domain: new.test, {HELLO}, databases: [{{shared: renamed}}]}}");
    shared("renamed", &newcomer).is_blocked("is gone");
    assert_eq!(server.domains(), ["hello.test"]);
}

#[test]
fn a_token_that_cannot_read_a_password_is_refused_before_the_first_write() {
    let server = Server::simulated();
    let token = server.issue(TokenKind::Narrow(&["apps.read", "apps.manage", "databases.read", "databases.write"]));
    for use_of_it in ["env", "outputs"] {
        let fields =
            format!("databases: [{{engine: pg, id: db}}], {use_of_it}: {{P: '${{resources.db.outputs.password}}'}}");
        let manifest = Manifest::new(&server, &format!("vars: {{}}\n{}", hello(&fields))).with_token(&token);
        server.take_writes();
        manifest.apply("--result out.yaml").exits(1).says("secrets.reveal");
        assert_eq!(server.take_writes(), [""; 0]);
    }
}

#[test]
fn an_approved_plan_is_finished_by_the_daemon_and_no_password_is_kept() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", "apply: approve");
    let fields = "databases: [{engine: pg, id: db}], env: {GREETING: '${resources.db.outputs.password}'}";
    let commit = agent.push(&format!("vars: {{}}\n{}", hello(fields)));
    let waiting = agent.await_waiting("approval");
    site.run(&format!("approve {}", waiting["approval"]["digest"].as_str().unwrap())).exits(0);
    agent.await_live(&commit);
    let password = server.variables("hello.test")["GREETING"].as_str().unwrap().to_owned();
    server.await_answer("hello.test", &password);
    server.issued.borrow_mut().push(password);
}

#[test]
fn the_graph_has_each_dependency_and_names_stay_text() {
    let server = Server::simulated();
    let text =
        "shared: {s: {engine: pg, name: 'a\"] <b>'}}\ncron: [{name: job, command: x, app: a.test}]\napplications:
  - {domain: a.test, env: {B: '${applications.b.test.outputs.url}'}}\n  - {domain: b.test, databases: [{shared: s}]}";
    let graph = Manifest::new(&server, text).run("graph m.yaml").exits(0).stdout;
    let expected = [
        "flowchart LR",
        r#"n0["b.test"]"#,
        r#"n1[("postgresql a#34;#93; #60;b#62;")]"#,
        r#"n2["a.test"]"#,
        r#"n3(["cron job"])"#,
        "n0 --> n1",
        "n2 -. outputs .-> n0",
        "n3 --> n2",
    ];
    assert_eq!(graph.lines().map(str::trim).collect::<Vec<_>>(), expected);
}
