use crate::rig::*;

on_both!(a_central_plans_and_applies_on_its_nodes);

fn a_central_plans_and_applies_on_its_nodes(backend: Backend) {
    let (central, first, second) = (Server::empty(backend), Server::empty(backend), Server::empty(backend));
    let alone = Manifest::new(
        &central,
        "servers: [{name: none}]\nplacements: [{domain: a.test, servers: [none]}]\napplications: [{domain: a.test, server: none}]",
    );
    assert_has(
        &alone.plan("--check --json").exits(0).json(),
        json!({ "actions": [], "notes": [{ "type": "warning" }, { "type": "warning" }] }),
    );
    alone.plan("--strict").exits(2);

    let (one, two) = (central.join(&first), central.join(&second));
    central.call("PUT", &format!("/fleet/servers/{one}/labels"), json!({ "labels": { "kept": "yes" } }));
    let text = format!(
        "servers: [{{name: {one}, labels: {{role: web}}, team: acme}}]
placements: [{{domain: a.test, servers: [{one}, {two}], serial: 50%, canary: {one}}}]
applications:
  - {{domain: a.test, server: {one}, {HELLO}, project: web, env: {{GREETING: on a node, API_KEY: {{from_env: SECRET}}}}, backups: {{schedule: daily}}}}
  - {{domain: a.test, server: {two}, {SITE}}}
cron: [{{name: job, command: /bin/true, server: {one}}}]"
    );
    let manifest = Manifest::new(&central, &text);
    let report = manifest.converges("");
    assert_eq!(
        each(&report["outcomes"], "kind"),
        [
            "server.team",
            "server.labels",
            "project.create",
            "app.create",
            "app.create",
            "app.backups",
            "cron.set",
            "placement.set"
        ]
    );
    assert_has(&report["outcomes"][3], json!({ "target": "a.test", "server": one }));
    first.await_answer("a.test", "on a node");
    assert!(central.domains().is_empty());
    let nodes = central.get("/nodes")["items"].take();
    assert!(
        nodes
            .as_array()
            .unwrap()
            .iter()
            .any(|node| has(node, &json!({ "team": "acme", "labels": { "kept": "yes", "role": "web" } }))),
        "{nodes}"
    );

    let exported = manifest.run("export").exits(0).says(&format!("server: {one}")).says("placements:").stdout;
    let again = Manifest::new(&central, &exported.replace("version: 1\n", ""));
    let secret = exported.lines().find_map(|line| line.trim().strip_prefix("from_env: ")).unwrap();
    again.output(again.command("plan m.yaml --check").env(secret, MARKER)).exits(0);

    Manifest::new(&central, "placements: [{domain: a.test, max_failures: 1}]").converges("");
    assert_has(
        &central.get("/fleet/placements")["placements"][0],
        json!({ "serial": "50%", "canary": one, "max_failures": 1 }),
    );

    // A token that may not compare a secret on a node still sees the drift beside it.
    first.call("PATCH", "/apps/a.test/limits", json!({ "tasks_max": 99 }));
    first.post("/cron", json!({ "name": "job", "command": "/bin/false" }));
    let read = Manifest::new(&central, &text).with_token(&central.issue(TokenKind::Read));
    assert_has(
        &read.plan("--check --json").exits(2).json(),
        json!({ "actions": [{ "unverified": true }, { "kind": "cron.set" }] }),
    );
    first.deny_host_access();
    manifest.apply("").exits(1).says("host access");

    let is_unread_beside_the_drift = || {
        let plan = manifest.plan("--json").exits(1).json();
        assert_has(
            &plan,
            json!({ "in_sync": false, "actions": [{ "kind": "cron.set", "server": one }], "notes": [{ "type": "unread", "target": two }] }),
        );
    };
    second.refuse_central(&two, &central);
    is_unread_beside_the_drift();
    central.stop_node(&two, &second);
    is_unread_beside_the_drift();
}
