//! The command line removes what `--previous` names and the manifest does not.

use std::fs;

use super::ANCHOR;
use super::reverting::{everything, make_things_by_hand, settings};
use crate::rig::*;

on_both!(what_the_previous_manifest_named_goes_and_a_retired_application_returns);

fn following<'a>(server: &'a Server, previous: &str, body: &str) -> Manifest<'a> {
    let manifest = Manifest::new(server, body);
    fs::write(manifest.folder.path().join("old.yaml"), format!("version: 1\n{previous}")).unwrap();
    manifest
}

fn what_the_previous_manifest_named_goes_and_a_retired_application_returns(backend: Backend) {
    let server = Server::start(backend);
    make_things_by_hand(&server);
    let (before, added) = (settings(&server), everything().replace("engine: pg", "engine: pg, name: shop"));
    Manifest::new(&server, &added).converges("");
    let reverted = following(&server, &added, &greeting("hi"));
    reverted.plan("--check").exits(0);
    let plan = reverted.plan("--previous old.yaml --check --json").exits(2).json();
    let kinds =
        "cron.remove app.backups app.file app.env app.env app.env app.database app.domain app.health app.limits";
    assert_eq!(each(&plan["actions"], "kind").join(" "), kinds);
    assert!(
        plan["actions"]
            .as_array()
            .unwrap()
            .iter()
            .all(|action| has(action, &json!({ "removes": true, "doubt": null })))
    );
    reverted.apply("--previous old.yaml --restart").exits(0);
    reverted.plan("--previous old.yaml --check").exits(0);
    assert_eq!(settings(&server), before);

    let retired = following(&server, &greeting("hi"), ANCHOR);
    assert_has(
        &retired.apply("--previous old.yaml --json").exits(0).json()["after"],
        json!({ "retired": ["hello.test"] }),
    );
    assert_has(&server.get("/apps/hello.test"), json!({ "status": "stopped", "enabled": false }));
    Manifest::new(&server, &greeting("hi")).converges("");
    server.await_answer("hello.test", "hi");
    assert_eq!(settings(&server)["jobs"]["hand"], true);
}

#[test]
fn a_removal_in_doubt_takes_someone_who_has_read_the_plan() {
    let server = Server::simulated();
    server.set_variable("EDITED", "by hand");
    server.set_variable("LOST_KEY", "unknown");
    let manifest = following(&server, &hello("env: {EDITED: ours, LOST_KEY: {from_env: UNSET}}"), &hello(""));
    manifest.apply("--previous old.yaml").exits(2).says("it is not known to be as git set it").says("--expect DIGEST");
    assert_eq!(server.variables("hello.test").as_object().unwrap().len(), 3);
    let digest = manifest.plan("--previous old.yaml --json").json()["digest"].take();
    manifest.apply(&format!("--previous old.yaml --expect {}", digest.as_str().unwrap())).exits(0);
    assert_eq!(server.variables("hello.test"), json!({ "GREETING": "hi" }));

    following(&server, &hello(""), "").apply("--previous old.yaml").exits(2).says("names nothing at all");
    following(&server, "corn: []", &hello("")).apply("--previous old.yaml").exits(1).says("old.yaml:2:1");
    manifest.plan("--previous missing.yaml").exits(1).says("missing.yaml");
    assert_eq!(server.visit("hello.test").1, "hi");
}
