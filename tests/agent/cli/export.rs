use crate::rig::*;

on_both!(an_export_plans_empty_and_rebuilds_its_server);

fn an_export_plans_empty_and_rebuilds_its_server(backend: Backend) {
    let server = Server::start(backend);
    let fields = r#"team: acme, project: web, environment: staging, domains: [www.hello.test], limits: {tasks_max: 99}, health: {expect: 200},
      env: {API_KEY: {from_env: SECRET}, NO: 1.10, LINES: "a\nb", URL: '{{app.URL}}'},
      databases: [{engine: pg}, {engine: redis}], backups: {schedule: weekly, retention_days: null}"#;
    let rest = "  - {domain: recipe.test, recipe: hello, ssl: false}\ncron: [{name: job, command: 'echo \"a: b\"', schedule: '03:30', app: hello.test, enabled: false}]";
    let original = Manifest::new(&server, &(hello(fields) + rest));
    original.converges("");
    server.post("/apps/hello.test/domains", json!({ "domain": "old.test", "kind": "redirect" }));

    original.run("export -o m.yaml").exits(0).says("left out old.test");
    let text = std::fs::read_to_string(original.folder.path().join("m.yaml")).unwrap();
    assert!(
        text.contains("from_env: HELLO_TEST_API_KEY") && !text.contains("DATABASE_URL:") && !text.contains(MARKER),
        "{text}"
    );
    original.plan("").exits(1).says("HELLO_TEST_API_KEY is not set");
    original.output(original.command("plan m.yaml --check").env("HELLO_TEST_API_KEY", MARKER)).exits(0);

    let fresh = Server::empty(backend);
    let copy = Manifest::new(&fresh, &text.replace("version: 1\n", ""));
    copy.output(copy.command("apply m.yaml --yes").env("HELLO_TEST_API_KEY", MARKER)).exits(0);
    fresh.await_answer("www.hello.test", "hi");
    assert_eq!(copy.run("export --json").json()["manifest"], original.run("export --json").json()["manifest"]);
}

#[test]
fn a_failed_export_leaves_the_file_as_it_was() {
    let server = Server::simulated();
    let manifest = Manifest::new(&server, "name: earlier\n");
    server.simulator().inject(Fault::new(Effect::Garbage).path("/cron").always());
    manifest.run("export -o m.yaml").exits(1).says("nothing was written");
    assert_eq!(std::fs::read_to_string(manifest.folder.path().join("m.yaml")).unwrap(), "version: 1\nname: earlier\n");
}
