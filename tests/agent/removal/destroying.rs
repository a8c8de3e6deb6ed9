//! `destroy` is the only deletion of an application, and a verified backup comes first.

use super::retiring::retire_hello;
use super::{ANCHOR, PRUNES, jobs};
use crate::rig::*;

on_both!(a_retired_application_is_backed_up_and_deleted_and_its_database_stays);

fn a_retired_application_is_backed_up_and_deleted_and_its_database_stays(backend: Backend) {
    let server = Server::start(backend);
    server.post("/apps", json!({ "domain": "site.test", "source": "git://127.0.0.1/site.git", "ssl": false }));
    server.post("/cron", json!({ "name": "hand", "command": "/bin/true", "app_domain": "hello.test" }));
    let site = Site::new(&server);
    let named = hello(&format!("{}, databases: [{{engine: pg}}]", HELLO.replace(", ssl: false", ""))) + ANCHOR;
    let agent = site.settled(&named, PRUNES);
    site.run("destroy hello.test").exits(1).says("the target main names it");
    site.run("destroy site.test").exits(1).says("owns no such application");
    retire_hello(&site, &agent);

    let report = site.run("destroy hello.test --json --reason gone").exits(0).json();
    let backup = server.get(&format!("/backups/{}", report["backup"].as_str().unwrap()));
    assert_eq!(each(&backup["database_backups"], "name"), ["hello_test_db"]);
    assert_eq!((server.domains(), jobs(&server)), (vec!["site.test".into()], json!({ "anchor": true, "hand": false })));
    assert!(each(&server.get("/databases/databases")["databases"], "name").contains(&"hello_test_db".into()));
    assert_has(&report["targets"][0], json!({ "state": "in_sync", "plan": { "retired": [] } }));
    site.run("history").says("destroy hello.test, after the backup");

    agent.await_live(&agent.push(&named));
}

#[test]
fn nothing_is_deleted_without_a_good_backup_or_once_git_names_it_again() {
    let server = Server::simulated();
    let (site, simulator) = (Site::new(&server), server.simulator());
    let agent = site.settled(&hello(""), "apply: auto");
    agent.await_live(&agent.push(ANCHOR));

    simulator.damage_backups(true);
    site.run("destroy hello.test").exits(1).says("is damaged");
    simulator.damage_backups(false);
    site.run("suspend --app hello.test").exits(0);
    site.run("destroy hello.test").exits(1).says("is suspended");
    site.run("resume --app hello.test").exits(0);

    simulator.hold_jobs(true);
    let destroy =
        site.command("destroy hello.test --config config.yaml").stderr(std::process::Stdio::piped()).spawn().unwrap();
    until(|| server.get("/jobs/active"), |active| active["jobs"] != json!([]));
    site.repository.commit(&hello(""));
    simulator.hold_jobs(false);
    let refusal = String::from_utf8(destroy.wait_with_output().unwrap().stderr).unwrap();
    assert!(refusal.contains("the target main names it"), "{refusal}");
    assert_eq!(server.visit("hello.test").1, "hi");
}
