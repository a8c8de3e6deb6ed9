//! A declaration beside the manifest, and one applied by hand.

use std::fs;

use crate::rig::*;

on_both!(
    one_apply_creates_an_application_with_its_declaration_and_each_section_is_healed,
    pruning_takes_only_what_the_plan_shows_and_never_what_the_manifest_names,
    an_export_applies_unchanged_and_an_edit_is_shown_line_by_line,
    commands_wait_for_consent_and_the_servers_check_is_never_asked,
    a_section_waits_for_the_servers_second_person,
    a_node_gets_declarations_and_files_through_its_central,
    the_route_says_applied_whatever_its_steps_did_and_resets_what_is_omitted,
);

const EVERYTHING: &str = "
app:
  health: {path: /up, expect: 200}
  limits: {tasks_max: 64}
  keep_releases: 3
source: {lfs: off, watch_paths: [/src/**]}
build: {start: [/usr/bin/python3, app.py], timeout: 600}
hooks:
  post_deploy: [{run: [/bin/echo, \"it's\", marker-5ecret-0f-the-test, $HOME], timeout: 600}]
env: {GREETING: declared, VERSION: 1.10, SELF: '{{app.DOMAIN}}'}
domains: {aliases: [also.test], redirects: [old.test]}
tasks:
  - {name: nightly, schedule: '03:30', command: /bin/echo marker-5ecret-0f-the-test}
  - {name: idle, schedule: daily, command: /bin/true, user: www-data, enabled: false}
";

fn declared<'a>(server: &'a Server, manifest: &str, declaration: &str) -> Manifest<'a> {
    let manifest = Manifest::new(server, manifest);
    fs::write(manifest.folder.path().join("d.yaml"), declaration).unwrap();
    manifest
}

fn apply_in_noust(server: &Server, declaration: &str) -> Value {
    server.post("/apps/hello.test/apply", json!({ "declaration": declaration, "confirm": true }))
}

fn job(server: &Server, name: &str) -> Value {
    let jobs = server.get("/cron")["jobs"].take();
    jobs.as_array().unwrap().iter().find(|job| job["name"] == name).cloned().unwrap_or_default()
}

fn one_apply_creates_an_application_with_its_declaration_and_each_section_is_healed(backend: Backend) {
    let server = Server::empty(backend);
    let fields = "source: 'git://127.0.0.1/hello.git', declaration: d.yaml, limits: {memory_max_mb: 256}";
    let manifest = declared(&server, &hello(&format!("{fields}, health: {{timeout: 20}}")), EVERYTHING);
    manifest.plan("").exits(0).says("runs commands").says("set hooks.post_deploy").says("set tasks.nightly.command");
    manifest.run("apply m.yaml").exits(1).says("--yes");

    assert_has(&manifest.converges("--restart"), json!({ "activations": [{ "kind": "app.rebuild" }] }));
    server.await_answer("also.test", "declared");
    assert_has(&server.variables("hello.test"), json!({ "VERSION": "1.10", "SELF": "hello.test" }));
    assert_has(&job(&server, "nightly"), json!({ "on_calendar": "*-*-* 03:30:00", "app_domain": "hello.test" }));
    assert_has(&manifest.plan("--strict --live --json").exits(0).json(), json!({ "notes": [] }));

    server.call("DELETE", "/apps/hello.test/domains/old.test", Value::Null);
    apply_in_noust(
        &server,
        "app: {health: {path: /other}, limits: {cpu_quota_percent: 50}, keep_releases: 9}
source: {lfs: auto, shallow: false}
build: {install: /bin/false, start: /usr/bin/python3 app.py}
hooks: {pre_deploy: [{run: /bin/false}]}
env: {GREETING: by hand}
tasks: [{name: nightly, schedule: daily, command: /bin/false, working_directory: /tmp}]",
    );
    let plan = manifest.plan("--check --json").exits(2).json();
    let sections = "health limits keep_releases source build hooks env domains tasks".split(' ');
    let kinds =
        ["app.limits".into(), "app.health".into()].into_iter().chain(sections.map(|to| format!("declaration.{to}")));
    assert_eq!(each(&plan["actions"], "kind"), kinds.collect::<Vec<_>>());
    assert_has(
        &plan["actions"][6],
        json!({ "summary": "remove build.install; build.timeout: 600", "runs_commands": true }),
    );
    assert!(!plan.to_string().contains("by hand") && !plan.to_string().contains("/bin/"), "{plan}");

    manifest.converges("");
    let both_files = json!({ "memory_max_mb": 256, "tasks_max": 64, "health_path": "/up", "health_timeout": 20 });
    assert_has(&server.get("/apps/hello.test"), both_files);
    // What neither file names is as it was left.
    assert_eq!(server.get("/apps/hello.test")["cpu_quota_percent"], 50);
    assert_eq!(job(&server, "nightly")["working_directory"], "/tmp");
    manifest.run("app export hello.test -o now.yaml").exits(0);
    assert!(fs::read_to_string(manifest.folder.path().join("now.yaml")).unwrap().contains("shallow: false"));
}

fn pruning_takes_only_what_the_plan_shows_and_never_what_the_manifest_names(backend: Backend) {
    let server = Server::start(backend);
    apply_in_noust(
        &server,
        "domains: {aliases: [stray.test, turned.test], redirects: [www.hello.test]}
tasks: [{name: stray, schedule: daily, command: /bin/true}]",
    );
    server.post("/cron", json!({ "name": "foreign", "command": "/bin/true" }));
    let cron = "cron: [{name: named, command: /bin/true, app: hello.test, timeout: 60}]";
    let text = hello("declaration: d.yaml, domains: [named.test]") + cron;
    declared(&server, &text, "{domains: {}, tasks: []}").converges("");
    declared(&server, &text, "env: {GREETING: hi}").plan("--prune --check").exits(0);

    let manifest = declared(&server, &text, "{domains: {redirects: [turned.test]}, tasks: []}");
    manifest.is_blocked("turned.test is there as alias");
    let plan = manifest.plan("--prune --json").exits(0).json();
    assert_eq!(
        each(&plan["actions"], "summary"),
        [
            "remove domains.stray.test",
            "remove domains.turned.test",
            "domains.turned.test: alias → redirect",
            "remove tasks.stray"
        ]
    );
    manifest.converges("--prune");
    let mut names = each(&server.get("/apps/hello.test/domains")["domains"], "domain");
    names.sort();
    assert_eq!(names, ["hello.test", "named.test", "turned.test", "www.hello.test"]);
    assert_eq!(each(&server.get("/cron")["jobs"], "name"), ["foreign", "named"]);
    assert_eq!(job(&server, "named")["timeout"], 60);

    let task = |name: &str| format!("tasks: [{{name: {name}, schedule: hourly, command: /bin/true}}]");
    declared(&server, &hello("declaration: d.yaml"), &task("named")).is_blocked("would drop its timeout");
    declared(&server, &hello("declaration: d.yaml"), &task("foreign")).is_blocked("is not this application's");
}

fn an_export_applies_unchanged_and_an_edit_is_shown_line_by_line(backend: Backend) {
    let server = Server::start(backend);
    let variables = json!({ "API_KEY": MARKER, "LINES": "one\n\ntwo", "SELF": "{{app.DOMAIN}}", "ZIP": "004" });
    server.call("PATCH", "/apps/hello.test/env", json!({ "set": variables }));
    apply_in_noust(
        &server,
        "hooks: {post_deploy: [{run: /bin/echo one}, {run: /bin/echo two}]}
domains: {aliases: [also.test]}
tasks: [{name: nightly, schedule: daily, command: /bin/true}]",
    );
    let here = Manifest::new(&server, "");
    let path = here.folder.path().join("d.yaml");
    here.run("app export hello.test -o d.yaml").exits(0).says("left out the variable LINES");
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.contains("{{app.DOMAIN}}") && !text.contains(MARKER), "{text}");
    let unchanged = here.run("app apply hello.test d.yaml --check --prune").exits(0).stdout;
    assert!(!unchanged.contains("certificate"), "a declaration cannot ask for one: {unchanged}");

    fs::write(&path, text.replace("echo two", "echo three").replace("GREETING: hi", "GREETING: edited")).unwrap();
    let check = here.run("app apply hello.test d.yaml --check").exits(2);
    for line in
        ["     - run: /bin/echo one", "-    - run: /bin/echo two", "+    - run: /bin/echo three", "+  GREETING: edited"]
    {
        assert!(check.stdout.lines().any(|shown| shown == line), "{line:?} is not in {}", check.stdout);
    }
    here.run("app apply hello.test d.yaml").exits(1).says("--yes");
    assert_eq!(server.variables("hello.test")["GREETING"], "hi");
    assert_has(&here.run("app apply hello.test d.yaml --yes --json").exits(0).json(), json!({ "ok": true }));
    here.run("app apply hello.test d.yaml --check").exits(0);
    assert_has(
        &server.variables("hello.test"),
        json!({ "GREETING": "edited", "LINES": "one\n\ntwo", "API_KEY": MARKER }),
    );

    here.run("app apply absent.test d.yaml --yes").exits(1).says("no application absent.test");
    here.run("app export absent.test").exits(1).says("absent.test");
}

fn commands_wait_for_consent_and_the_servers_check_is_never_asked(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let task = |schedule| format!("env: {{MODE: a}}\ntasks: [{{name: own, schedule: {schedule}, command: /bin/true}}]");
    let (agent, text) = (site.settled(&greeting("hi"), "apply: auto"), hello("declaration: d.yaml"));
    site.repository.write("d.yaml", &task("daily"));
    let commit = agent.push(&text);
    let status = agent.await_waiting("approval");
    assert_has(&status["approval"]["actions"], json!([{ "kind": "declaration.tasks", "runs_commands": true }]));
    assert_eq!(agent.metric(r#"plan_changes{kind="declaration.tasks",target="main"}"#), 1.0);
    assert_eq!((&server.variables("hello.test")["MODE"], job(&server, "own")), (&json!("a"), Value::Null));
    site.run(&format!("approve {}", status["approval"]["digest"].as_str().unwrap())).exits(0);
    agent.await_live(&commit);
    drop(agent);

    server.post("/cron", json!({ "name": "stray", "command": "/bin/true", "app_domain": "hello.test" }));
    site.repository.write("d.yaml", &task("hourly"));
    let _agent = site.settled(&text, "apply: auto, declarations: {commands: true, prune: true}");
    assert_has(&server.get("/cron")["jobs"], json!([{ "name": "own", "schedule": "hourly" }]));
    let routes = each(&server.get("/audit?limit=200&correlation_id=noust-agent-read")["items"], "resource");
    assert!(!routes.iter().any(|route| route.ends_with("/apply")), "{routes:?}");
}

fn a_section_waits_for_the_servers_second_person(backend: Backend) {
    let server = Server::start(backend);
    server.enable_approvals();
    let manifest = declared(&server, &hello("declaration: d.yaml"), "app: {keep_releases: 2}");
    manifest.plan("--check").exits(2);
    assert_eq!(server.get("/approvals")["approvals"], json!([]));
    let request = manifest.apply("--json").exits(2).json()["outcomes"][0]["approval"].as_u64().unwrap();
    server.decide(request, true);
    manifest.converges("");
    assert_eq!(each(&server.get("/approvals")["approvals"], "state"), ["executed"]);
}

fn the_route_says_applied_whatever_its_steps_did_and_resets_what_is_omitted(backend: Backend) {
    let server = Server::start(backend);
    server.post("/cron", json!({ "name": "foreign", "command": "/bin/true" }));
    apply_in_noust(&server, "app: {limits: {tasks_max: 64}}");
    let declaration = "app: {limits: {memory_max_mb: 256}}
tasks: [{name: foreign, schedule: daily, command: /bin/true}, {name: own, schedule: '03:30', command: /bin/true}]";
    let steps = json!([{ "applied": true }, { "part": "task foreign", "applied": false }, { "applied": true }]);
    assert_has(&apply_in_noust(&server, declaration), json!({ "applied": true, "steps": steps }));
    assert_has(&server.get("/apps/hello.test"), json!({ "tasks_max": null }));
    assert_eq!(each(&apply_in_noust(&server, declaration)["steps"], "part"), ["task foreign", "task own"]);
    let pruned =
        server.post("/apps/hello.test/apply", json!({ "declaration": "tasks: []", "prune": true, "confirm": true }));
    assert_eq!(each(&pruned["steps"], "part"), ["remove task own"]);

    let unresolved = declared(&server, &hello("declaration: d.yaml"), "env: {SELF: '{{app.COLOUR}}'}");
    let report = unresolved.apply("--json").exits(1).json();
    assert_has(&report["outcomes"], json!([{ "kind": "declaration.env", "status": "failed" }]));
    assert!(report["outcomes"][0]["message"].as_str().unwrap().starts_with("environment: "), "{report}");
}

fn a_node_gets_declarations_and_files_through_its_central(backend: Backend) {
    let (central, node) = (Server::empty(backend), Server::start(backend));
    let name = central.join(&node);
    node.post("/cron", json!({ "name": "stray", "command": "/bin/true", "app_domain": "hello.test" }));
    let text = hello(&format!("server: {name}, declaration: d.yaml, files: [{{name: a b.txt, content: text}}]"));
    let manifest = declared(&central, &text, "{app: {keep_releases: 2}, tasks: []}");
    let kinds = each(&manifest.converges("--prune")["outcomes"], "kind");
    assert_eq!(kinds, ["app.file", "declaration.keep_releases", "declaration.prune"]);
    manifest.run(&format!("app export hello.test --node {name}")).exits(0).says("keep_releases: 2");

    node.deny_host_access();
    declared(&central, &text, "env: {MODE: a}").apply("").exits(1).says("nothing was changed");
}

#[test]
fn without_healing_what_a_person_added_to_a_settled_list_is_drift_and_stays() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.write("d.yaml", "domains: {aliases: [one.test]}");
    let text = hello("declaration: d.yaml");
    let agent = site.settled(&text, "apply: auto, heal: false, declarations: {prune: true}");
    let names = || each(&server.get("/apps/hello.test/domains")["domains"], "domain");
    server.post("/apps/hello.test/domains", json!({ "domain": "added.test" }));
    agent.await_status(json!({ "state": "drifted" }));
    assert_eq!(agent.metric("plan_changes{kind='declaration.prune',target='main'}"), 1.0);
    assert_eq!(names(), ["hello.test", "added.test", "one.test"]);

    site.repository.write("d.yaml", "domains: {aliases: [two.test]}");
    agent.await_live(&agent.push(&text));
    assert_eq!(names(), ["hello.test", "two.test"]);
}

#[test]
fn a_build_block_that_breaks_the_rebuild_fails_the_apply_and_the_old_release_is_served() {
    let server = Server::simulated();
    let report =
        declared(&server, &hello("declaration: d.yaml"), "build: {}").apply("--restart --json").exits(1).json();
    assert_has(&report["activations"], json!([{ "kind": "app.rebuild", "status": "failed" }]));
    server.await_answer("hello.test", "hi");
}

#[test]
fn a_faulty_or_conflicting_declaration_is_refused_before_any_call() {
    let server = Server::simulated();
    server.simulator().take_requests();
    let text = hello("declaration: d.yaml, env: {MODE: a}");
    declared(&server, &text, "tasks: [{colour: red}]").apply("").exits(1).says("d.yaml:1:10: tasks[0].colour");
    declared(&server, &text, "env: {MODE: b}")
        .run("validate m.yaml")
        .exits(1)
        .says("sets `MODE` of hello.test differently");
    declared(&server, "", "env: {API_KEY: b}")
        .run("app apply hello.test d.yaml --yes")
        .exits(1)
        .says("looks like a secret");
    assert_eq!(server.simulator().requests().len(), 0);
}

#[test]
fn a_reading_token_compares_what_it_may_and_says_what_it_may_not() {
    let server = Server::simulated();
    let manifest = declared(&server, &hello("declaration: d.yaml"), "{env: {GREETING: other}, hooks: {}}");
    let plan = manifest.with_token(&server.issue(TokenKind::Read)).plan("--check --json").exits(2).json();
    let action = json!({ "kind": "declaration.env", "token_lacks": ["the permission root_equivalent"] });
    assert_has(&plan, json!({ "actions": [action], "notes": [{ "type": "unverified" }] }));
}

#[test]
fn a_fence_covers_declared_names_and_an_ignored_field_is_neither_reset_nor_pruned() {
    let server = Server::simulated();
    apply_in_noust(&server, "{build: {cache: false}, domains: {aliases: [theirs.test]}}");
    let site = Site::new(&server);
    let target = "apply: auto, declarations: {commands: true, prune: true}, fence: {domains: [hello.test]}, \
        ignore: [{application: '*', fields: [build.cache, domains.theirs.test]}]";
    let agent = site.settled(&greeting("hi"), target);
    site.repository.write("d.yaml", "{build: {start: run, timeout: 90}, domains: {redirects: [bank.test]}}");
    agent.push(&hello("declaration: d.yaml"));
    assert_has(&agent.await_waiting("approval")["approval"]["actions"], json!([{ "kind": "declaration.domains" }]));
    let found = &server.simulator().snapshot()["applications"]["hello.test"];
    assert_eq!(found["declared"]["build"], json!({ "cache": false, "start": "run", "timeout": 90 }));
    assert_eq!(found["domains"], json!({ "theirs.test": { "kind": "alias", "enabled": true } }));
}
