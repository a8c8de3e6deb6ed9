//! A revert reverts.

use super::{PRUNES, await_doubt, jobs, orphans};
use crate::rig::*;

on_both!(
    a_revert_puts_the_server_back_and_leaves_the_data_and_all_that_was_made_by_hand,
    what_was_changed_is_put_back_as_it_was_found,
    what_was_found_overwritten_or_edited_waits_for_a_person,
    an_alias_moves_from_one_application_to_another,
    labels_and_placements_go_and_no_node_is_touched,
    what_a_declaration_drops_goes_too,
);

pub fn everything() -> String {
    hello(
        "env: {GREETING: hi, EXTRA: one, API_KEY: {from_env: SECRET}}, domains: [www.hello.test], \
         limits: {tasks_max: 99}, health: {timeout: 20}, backups: {schedule: daily, retention_count: 3}, \
         databases: [{engine: pg}], files: [{name: conf/a.txt, content: text, variable: CONF}]",
    ) + "cron: [{name: nightly, app: hello.test, command: /bin/true}]\n"
}

/// All that a manifest can say of `hello.test`, as the API shows it.
pub fn settings(server: &Server) -> Value {
    let (application, part) =
        (server.get("/apps/hello.test"), |name: &str| server.get(&format!("/apps/hello.test/{name}")));
    let schedules = server.get("/backup-schedules")["schedules"].take();
    let schedules = schedules
        .as_array()
        .unwrap()
        .iter()
        .map(|one| json!([one["on_calendar"], one["retention_count"], one["retention_days"]]));
    json!({
        "own": (["tasks_max", "memory_max_mb", "health_timeout", "health_path"].map(|key| application[key].clone())),
        "variables": server.variables("hello.test"),
        "names": each(&part("domains")["domains"], "domain"),
        "files": each(&part("mounts")["mounts"], "target"),
        "links": each(&part("databases")["databases"], "database"),
        "backups": schedules.collect::<Value>(),
        "jobs": jobs(server),
    })
}

pub fn make_things_by_hand(server: &Server) {
    server.set_variable("BY_HAND", "kept");
    server.post("/apps/hello.test/domains", json!({ "domain": "hand.test" }));
    server.call("PATCH", "/apps/hello.test/limits", json!({ "memory_max_mb": 300 }));
    server.call("PUT", "/apps/hello.test/mounts", json!({ "target": "hand.txt", "content": "kept" }));
    server.post(
        "/apps/hello.test/databases",
        json!({ "engine": "postgresql", "name": "hand", "env_var": "HAND_URL", "restart": false }),
    );
    server.post("/cron", json!({ "name": "hand", "command": "/bin/true", "app_domain": "hello.test" }));
    server.post("/apps/hello.test/restart", Value::Null);
}

fn a_revert_puts_the_server_back_and_leaves_the_data_and_all_that_was_made_by_hand(backend: Backend) {
    let server = Server::start(backend);
    make_things_by_hand(&server);
    let (before, site) = (settings(&server), Site::new(&server));
    let agent = site.settled(&greeting("hi"), PRUNES);
    let added = everything().replace("engine: pg", "engine: pg, name: shop");
    agent.await_live(&agent.push(&added));
    assert_eq!(server.visit("www.hello.test").1, "hi");
    let sql = |statement: &str| {
        server.lab().map(|lab| lab.shell(&format!("cd / && sudo -u postgres psql -At shop -c '{statement}'")))
    };
    sql("CREATE TABLE orders AS SELECT 7 AS number");
    let backup = server.post("/backups", json!({ "domain": "hello.test" }));
    site.run("status --owned").says("created by").says("found as written");

    server.take_writes();
    site.repository.git("revert --no-edit HEAD");
    agent.announce();
    let status =
        agent.await_status(json!({ "live": true, "applied": { "id": site.repository.git("rev-parse HEAD") } }));
    let writes = server.take_writes();
    assert_eq!(writes.iter().filter(|write| write.ends_with("/restart")).count(), 1, "{writes:?}");
    assert_eq!((settings(&server), orphans(&status)), (before, vec![]));
    assert_eq!(status["owns"], json!({ "found": 2 }));
    assert!(each(&server.get("/databases/databases")["databases"], "name").contains(&"shop".into()));
    assert_eq!(each(&server.get("/backups")["backups"], "domain"), ["hello.test"], "{backup}");

    agent.await_live(&agent.push(&added));
    sql("SELECT number FROM orders").into_iter().for_each(|rows| assert_eq!(rows, "7"));
}

fn what_was_changed_is_put_back_as_it_was_found(backend: Backend) {
    let server = Server::start(backend);
    server.call("PATCH", "/apps/hello.test/limits", json!({ "tasks_max": 50, "restart": true }));
    server.call("PATCH", "/apps/hello.test/health", json!({ "path": "/before" }));
    server.post("/backup-schedules", json!({ "domain": "hello.test", "schedule": "weekly", "retention_count": null }));
    server.post("/cron", json!({ "name": "job", "command": "/bin/true", "schedule": "weekly" }));
    server.post("/cron/job/disable", Value::Null);
    server.post("/apps/hello.test/domains", json!({ "domain": "off.test" }));
    server.call("PUT", "/apps/hello.test/domains/off.test/enabled", json!({ "enabled": false }));
    server.post("/apps/hello.test/databases", json!({ "engine": "postgresql", "env_var": "OLD_URL" }));
    let (before, site) = (settings(&server), Site::new(&server));
    let changed = hello(
        "limits: {tasks_max: 99}, health: {path: /after}, backups: {schedule: daily, retention_count: 2}, \
         domains: [off.test], databases: [{engine: pg, env_var: NEW_URL}]",
    ) + "cron: [{name: job, command: /bin/true, schedule: hourly, timeout: 5}]";
    let agent = site.settled(&changed, PRUNES);
    let owned = site.run("status --owned --json").json()["owned"].take();
    let limit =
        json!({ "resource": "hello.test", "field": "limits.tasks_max", "provenance": "changed", "previous": "50" });
    assert!(owned.as_array().unwrap().iter().any(|field| has(field, &limit)), "{owned:#}");
    assert!(agent.get("/targets/main").contains("from 50"));

    let status = agent.await_live(&agent.push(&hello("")));
    assert_eq!((settings(&server), &status["owns"]), (before, &json!({ "found": 1 })));
    assert_has(&server.get("/cron")["jobs"], json!([{ "on_calendar": "Mon *-*-* 02:00:00", "timeout": null }]));
    assert_has(
        &server.get("/apps/hello.test/domains")["domains"][1],
        json!({ "domain": "off.test", "enabled": false }),
    );
}

fn what_was_found_overwritten_or_edited_waits_for_a_person(backend: Backend) {
    let server = Server::start(backend);
    server.set_variable("OVERWRITTEN", "theirs");
    let site = Site::new(&server);
    let named = "env: {GREETING: hi, OVERWRITTEN: ours, EDITED: ours, EDITED_KEY: ours, OURS: ours}, \
                 files: [{name: a.txt, content: ours}], backups: {schedule: daily}";
    drop(site.settled(&(hello(named) + "cron: [{name: job, command: /bin/true}]"), PRUNES));
    server.set_variable("EDITED", "theirs");
    server.set_variable("EDITED_KEY", MARKER);
    server.call("PUT", "/apps/hello.test/mounts", json!({ "target": "a.txt", "content": "theirs" }));
    server.post("/backup-schedules", json!({ "domain": "hello.test", "schedule": "daily", "retention_gb": 4 }));
    server.post("/cron", json!({ "name": "job", "command": "/bin/true", "timeout": 9 }));
    let mut kept = settings(&server);
    kept["variables"].as_object_mut().unwrap().shift_remove("OURS");

    let (commit, agent) = (site.repository.commit(&hello("")), site.start());
    until(|| server.variables("hello.test"), |variables| variables.get("OURS").is_none());
    await_doubt(&agent, "main", &commit, "env.EDITED_KEY of hello.test is no longer in git, but it has been changed");
    let status = agent.status_of("main");
    let doubts = each(&status["plan"]["actions"], "doubt");
    let count = |words: &str| doubts.iter().filter(|doubt| doubt.contains(words)).count();
    assert_eq!(["changed on the server", "another value", "there before"].map(count), [5, 1, 1], "{doubts:#?}");
    assert_eq!(settings(&server), kept);

    site.run("release hello.test --field env.GREETING").exits(0);
    let status = until(
        || agent.await_status(json!({ "approval": {} })),
        |status| status["approval"]["actions"].as_array().unwrap().len() == 6,
    );
    site.run(&format!("approve {}", status["approval"]["digest"].as_str().unwrap())).exits(0);
    assert_has(&settings(&server), json!({ "files": [], "backups": [] }));
    assert_eq!((server.variables("hello.test"), jobs(&server)), (json!({ "GREETING": "hi" }), json!({})));
}

fn an_alias_moves_from_one_application_to_another(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let manifest = |first: &str, second: &str| hello(first) + &format!("  - {{domain: site.test, {SITE}, {second}}}\n");
    let agent = site.settled(&manifest("domains: [www.test]", ""), PRUNES);
    agent.await_live(&agent.push(&manifest("", "domains: [www.test]")));
    server.await_answer("www.test", "<h1>site</h1>\n");
    agent.await_live(&agent.push(&manifest("domains: [www.test]", "")));
    server.await_answer("www.test", "hi");
}

fn labels_and_placements_go_and_no_node_is_touched(backend: Backend) {
    let (central, node) = (Server::empty(backend), Server::start(backend));
    let name = central.join(&node);
    central.call(
        "PUT",
        &format!("/fleet/servers/{name}/labels"),
        json!({ "labels": { "hand": "kept", "tier": "old" } }),
    );
    central.call("PUT", "/fleet/placements/hand.test", json!({ "nodes": [name], "serial": 2 }));
    let fleet = || {
        json!([
            central.get("/nodes")["items"][0]["labels"],
            central.get("/fleet/placements")["placements"]
                .as_array()
                .unwrap()
                .iter()
                .map(|one| json!([one["domain"], one["serial"], one["nodes"]]))
                .collect::<Value>()
        ])
    };
    let (before, site) = (fleet(), Site::new(&central));
    let on_node = |more: &str| hello(&format!("server: {name}, {more}"));
    let manifest = format!(
        "{}servers: [{{name: {name}, labels: {{tier: new, role: web}}}}]\n\
         placements: [{{domain: hello.test, servers: [{name}]}}, {{domain: hand.test, serial: 50%}}]",
        on_node("env: {EXTRA: one}")
    );
    let agent = site.settled(&manifest, PRUNES);
    assert_ne!(fleet(), before);
    agent.await_live(&agent.push(&on_node("")));
    assert_eq!((fleet(), node.variables("hello.test")), (before, json!({ "GREETING": "hi" })));
    node.await_answer("hello.test", "hi");
}

fn what_a_declaration_drops_goes_too(backend: Backend) {
    let server = Server::start(backend);
    make_things_by_hand(&server);
    let (before, site) = (settings(&server), Site::new(&server));
    site.repository.write(
        "d.yaml",
        "app: {limits: {tasks_max: 99}}\nenv: {EXTRA: one}\ndomains: {aliases: [a.test], redirects: [r.test]}\n\
         tasks: [{name: my.task, schedule: hourly, command: /bin/true}]",
    );
    let agent = site.settled(&hello("declaration: d.yaml"), &format!("{PRUNES}, declarations: {{commands: true}}"));
    let status = agent.await_live(&agent.push(&hello("")));
    assert_eq!((settings(&server), &status["owns"]), (before, &json!({ "found": 1 })));
}

#[test]
fn without_prune_leftovers_are_orphans_until_they_are_released_ignored_or_pruned() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&everything(), "apply: auto");
    server.take_writes();
    let status = agent.await_live(&agent.push(&greeting("hi")));
    assert_eq!((orphans(&status).len(), agent.metric("plan_notes{target='main',type='orphaned'}")), (10, 10.0));
    assert!(
        orphans(&status)
            .contains(&"cron:nightly: is no longer in git: `prune` removes it, and `release` keeps it".into())
    );
    assert!(agent.get("/targets/main").contains("No longer in git"));

    site.run("release cron:nightli").exits(1).says("did you mean `cron:nightly`?");
    site.run("release hello.test --field env.EXTRAS").exits(1).says("did you mean `env.EXTRA`?");
    site.run("release cron:nightly").exits(0);
    site.run("release hello.test --field backups").exits(0);
    site.configure("apply: auto, ignore: [{application: hello.test, fields: [env.EXTRA]}]");
    until(|| orphans(&agent.status_of("main")), |orphans| orphans.len() == 7);
    assert_eq!(server.take_writes(), [""; 0]);

    drop(agent);
    site.configure(PRUNES);
    site.run("run --once").exits(0);
    let left = settings(&server);
    assert_eq!(
        (&left["variables"], &left["jobs"]),
        (&json!({ "GREETING": "hi", "EXTRA": "one" }), &json!({ "nightly": true }))
    );
    assert_has(
        &left,
        json!({ "backups": [["*-*-* 02:00:00", 3, 30]], "links": [], "files": [], "names": ["hello.test"] }),
    );
}

#[test]
fn a_removal_passes_every_gate_and_does_not_hold_up_the_rest() {
    for (keys, reason) in [
        ("prune: approve", "removals wait for approval"),
        ("prune: auto, prune_limit: 1", "the plan has 2 removals, and the limit is 1"),
        ("prune: auto, fence: {kinds: [app.limits]}", "outside the fence"),
    ] {
        let server = Server::simulated();
        let site = Site::new(&server);
        let agent = site.settled(&hello("env: {A: one, B: two}"), "apply: auto");
        site.configure(&format!("apply: auto, {keys}"));
        until(|| agent.events("configuration reloaded"), |reloads| !reloads.is_empty());
        let commit = agent.push(&hello("limits: {tasks_max: 99}"));
        until(
            || agent.await_status(json!({ "planned": { "id": commit } })),
            |status| status["plan"]["counts"] == json!({ "app.env": 2 }),
        );
        let digest = await_doubt(&agent, "main", &commit, reason);
        assert_has(&server.get("/apps/hello.test/pending"), json!({ "pending": false }));
        assert_has(
            &agent.status_of("main")["plan"],
            json!({ "actions": [{ "removes": true, "summary": "remove env.A" }, {}] }),
        );

        site.run("suspend").exits(0);
        site.run(&format!("approve {digest}")).says("The approval is kept");
        assert_eq!(server.variables("hello.test")["A"], "one");
        site.run("resume").exits(0);
        agent.await_live(&commit);
        assert_eq!(server.variables("hello.test"), json!({ "GREETING": "hi" }));
    }
}

#[test]
fn what_is_released_while_git_names_it_stays_when_git_drops_it() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&hello("env: {A: one}"), PRUNES);
    site.run("release hello.test --field env.A").exits(0);
    drop(agent);
    site.repository.commit(&hello(""));
    let report = site.run("run --once --json").exits(0).json();
    assert_eq!((&server.variables("hello.test")["A"], orphans(&report["targets"][0])), (&json!("one"), vec![]));
}

#[test]
fn a_job_that_loses_its_application_is_as_one_that_never_had_it() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("cron: [{name: job, command: /bin/true, app: hello.test, user: root}]", PRUNES);
    agent.await_live(&agent.push("cron: [{name: job, command: /bin/true}]"));
    assert_has(
        &server.get("/cron")["jobs"],
        json!([{ "app_domain": "", "user": "www-data", "working_directory": "" }]),
    );
}

#[test]
fn a_job_that_is_changed_and_switched_on_again_by_one_commit_stays_on() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("cron: [{name: job, command: /bin/echo one, enabled: false}]", PRUNES);
    server.take_writes();
    agent.await_live(&agent.push("cron: [{name: job, command: /bin/echo two}]"));
    assert_has(&server.get("/cron")["jobs"], json!([{ "command": "/bin/echo two", "enabled": true }]));
    assert_eq!(server.take_writes(), ["POST /api/cron", "POST /api/cron/job/disable", "POST /api/cron"]);
}

#[test]
fn a_revert_that_would_keep_fewer_backups_waits_for_a_person() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&hello("backups: {schedule: daily, retention_count: 90}"), PRUNES);
    await_doubt(&agent, "main", &agent.push(&hello("backups: {schedule: daily}")), "delete backups sooner");
    assert_eq!(settings(&server)["backups"], json!([["*-*-* 02:00:00", 90, 30]]));
}

#[test]
fn an_orphan_that_was_edited_and_is_named_again_counts_as_overwritten() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&hello("env: {A: one}"), "apply: auto");
    agent.await_live(&agent.push(&hello("")));
    server.set_variable("A", "theirs");
    agent.await_live(&agent.push(&hello("env: {A: two}")));
    site.configure(PRUNES);
    await_doubt(&agent, "main", &agent.push(&hello("")), "it had another value");
}

#[test]
fn an_alias_stays_where_it_is_while_its_taker_is_held() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let manifest = |first: &str, second: &str| hello(first) + &format!("  - {{domain: site.test, {SITE}, {second}}}\n");
    let agent = site.settled(&manifest("domains: [www.test]", ""), PRUNES);
    site.run("suspend --app site.test").exits(0);
    agent.push(&manifest("", "domains: [www.test]"));
    agent.await_waiting("suspended");
    assert_eq!(server.visit("www.test").1, "hi");
}

#[test]
fn a_job_whose_command_was_never_compared_is_removed_only_by_a_person() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&(hello("") + "cron: [{name: job, command: /bin/true}]"), PRUNES);
    site.run("release cron:job --field command").exits(0);
    let commit = agent.push(&hello(""));
    await_doubt(&agent, "main", &commit, "cron:job is no longer in git");
    assert_eq!(agent.status_of("main")["plan"]["actions"][0]["summary"], "remove job");
}
