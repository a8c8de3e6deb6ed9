//! Noust 4.1 to 4.4, as their notes describe them. Only the simulator plays them: none has been published.

mod policy;

use crate::rig::*;
use crate::shipping::doctor::{assert_finds, doctor};

fn newer() -> Server {
    let server = Server::simulated();
    server.simulator().upgrade();
    server
}

#[test]
fn a_database_on_the_default_instance_is_known_shared_and_unlinked() {
    let server = newer();
    server.simulator().make_instance_the_default();
    let site = Site::new(&server);
    let shop = "{engine: postgresql, name: shop}";
    let manifest = hello(&format!("databases: [{shop}]"))
        + &format!("  - {{domain: other.test, {HELLO}, databases: [{shop}, {{engine: postgresql, env_var: OWN}}]}}");
    let agent = site.settled(&manifest, "apply: auto, prune: auto");
    let links = |domain| server.get(&format!("/apps/{domain}/databases"))["databases"].take();
    assert_eq!(each(&links("other.test"), "engine"), ["postgresql@pg17"; 2]);

    agent.await_live(&agent.push(&manifest.replacen(&format!("databases: [{shop}]"), "", 1)));
    assert_eq!(links("hello.test"), json!([]));
    assert_eq!(each(&links("other.test"), "database"), ["other_test_db", "shop"]);
    assert_eq!(each(&server.get("/databases/databases")["databases"], "name"), ["other_test_db", "shop"]);
}

#[test]
fn a_recipe_that_is_root_on_the_server_is_left_to_a_person() {
    let server = newer();
    let manifest = Manifest::new(&server, "applications: [{domain: tools.test, recipe: portainer}]");
    manifest.is_blocked("noust recipe install portainer -d DOMAIN --accept-root-equivalent");
}

#[test]
fn a_node_gets_a_lease_for_its_first_application_from_github() {
    let (central, node) = (newer(), newer());
    let name = central.join(&node);
    let application = format!("{{domain: new.test, server: {name}, source: 'github:acme/hello', ssl: false}}");
    Manifest::new(&central, &format!("applications: [{application}]")).converges("");
    assert_eq!(node.domains(), ["hello.test", "new.test"]);
}

#[test]
fn on_a_host_of_containers_the_url_is_that_of_the_port() {
    let server = newer();
    server.simulator().become_container_host();
    let user = format!("  - {{domain: other.test, {HELLO}, env: {{PEER: '${{applications.shop.outputs.url}}'}}}}");
    Manifest::new(&server, &format!("vars: {{}}\n{}{user}", hello("id: shop"))).apply("").says("applied");
    assert_eq!(server.variables("other.test")["PEER"], "http://simulator:3000");
}

#[test]
fn a_job_that_runs_once_is_in_no_plan_and_no_export() {
    let server = newer();
    for name in ["nightly", "tonight"] {
        server.post("/cron", json!({ "name": name, "command": "/bin/true" }));
    }
    server.simulator().schedule_once("tonight");
    let manifest = Manifest::new(&server, &greeting("hi"));
    for told in [manifest.plan(""), manifest.run("export")] {
        let told = told.exits(0).says("nightly");
        assert!(!told.stdout.contains("tonight"), "{}", told.stdout);
    }
}

#[test]
fn a_url_whose_user_is_masked_is_compared_whole_and_its_mask_is_never_exported() {
    let server = newer();
    let with = |user: &str| Manifest::new(&server, &hello(&format!("env: {{REPORTS: 'https://{user}@logs.test/1'}}")));
    with("ada").converges("");
    assert_eq!(server.get("/apps/hello.test/env")["variables"]["REPORTS"], "https://***@logs.test/1");
    let export = with("ada").run("export").exits(0).says("REPORTS");
    assert!(!export.stdout.contains("***@"), "{}", export.stdout);

    with("bob").plan("--check").exits(2);
    with("bob").converges("");
    assert_eq!(server.variables("hello.test")["REPORTS"], "https://bob@logs.test/1");
}

#[test]
fn its_own_restart_is_no_unknown_news() {
    let server = newer();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto, check: 1d");
    until(|| server.simulator().event_listeners(), |listeners| *listeners == 1);
    agent.await_live(&agent.push(&greeting("again")));
    server.set_variable("GREETING", "by hand");
    until(|| server.variables("hello.test")["GREETING"].take(), |greeting| greeting == "again");
    assert_eq!(agent.events("unknown news from the server; reading all of it again"), [Value::Null; 0]);
}

#[test]
fn doctor_tells_of_the_release_and_the_policy() {
    let server = newer();
    server.simulator().set_policy("apps.deploy", Verdict::Propose, Verdict::Alone);
    let site = Site::new(&server);
    site.repository.commit(&greeting("hi"));
    site.configure("apply: auto");
    let checks = doctor(&site, "");
    assert_finds(&checks, "ok server", "Noust 4.4.0, which this agent knows from its notes alone");
    assert_finds(&checks, "ok token", "holds or refuses its use of apps.deploy");
    site.write("token", &server.issue(TokenKind::Narrow(&["apps.read", "apps.manage"])));
    assert_finds(&doctor(&site, ""), "warning token", "settings.read");
}
