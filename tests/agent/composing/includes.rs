//! Several files and environments, on disk, in a commit and in a watched directory.

use std::fs;

use crate::rig::*;

const ROOT: &str =
    "includes: [apps/*.yaml]\nvars: {word: null}\nenvironments: {staging: {word: try}, production: {word: sell}}\n";
const APPLICATION: &str = "applications: [{domain: hello.test, ssl: false, env: {GREETING: '{{ word }} ${context.target}', NOTE: {from_file: note}}}]";

fn composed(server: &Server) -> Manifest<'_> {
    let manifest = Manifest::new(server, ROOT);
    fs::create_dir(manifest.folder.path().join("apps")).unwrap();
    fs::write(manifest.folder.path().join("apps/hello.yaml"), APPLICATION).unwrap();
    fs::write(manifest.folder.path().join("apps/note"), "beside its file\n").unwrap();
    manifest
}

on_both!(what_render_prints_plans_the_same);

fn what_render_prints_plans_the_same(backend: Backend) {
    let server = Server::start(backend);
    let manifest = composed(&server);
    let at = |name: &str| manifest.folder.path().join(name);
    fs::write(
        at("hotfix.yaml"),
        hello("limits: {memory_max_mb: 0x100}, env: {CODE: 004, SURE: yes, RAW: '{{app.DOMAIN}}'}"),
    )
    .unwrap();
    let flags = "--environment staging --var word=1.10 --merge hotfix.yaml --target here";
    manifest.apply(flags).exits(0);
    assert_has(
        &server.variables("hello.test"),
        json!({ "GREETING": "1.10 here", "NOTE": "beside its file", "CODE": "004", "SURE": "yes", "RAW": "hello.test" }),
    );
    fs::write(
        at("plain.yaml"),
        manifest.run(&format!("render m.yaml {flags}")).exits(0).stdout.replace("    RAW", "#"),
    )
    .unwrap();
    manifest.run("plan plain.yaml --check").exits(0);
    if let Some(lab) = server.lab() {
        run(lab.command("cli", &["manifest", "plan", "--check"]).arg(at("plain.yaml")));
    }
}

#[test]
fn validate_checks_every_environment_and_no_include_leaves_the_repository() {
    let server = Server::simulated();
    let manifest = composed(&server);
    let at = |name: &str| manifest.folder.path().join(name);
    manifest.run("validate m.yaml").exits(0).says("valid in production, staging: 1 application");
    manifest
        .plan("")
        .exits(1)
        .says("apps/hello.yaml:1:65: applications[0].env.GREETING: the variable `word` is undefined");
    manifest.plan("-e stagign").exits(1).says("did you mean `staging`?");
    manifest.plan("-e staging --var wrod=x").exits(0).says("the variable wrod was given, and no expression uses it");

    fs::write(at("apps/more.yaml"), "environments: {qa: {}}").unwrap();
    manifest.run("validate m.yaml").exits(1).says("in qa: the variable `word`");

    let outside = tempfile::tempdir().unwrap();
    fs::write(outside.path().join("host.yaml"), format!("{MARKER}: 1")).unwrap();
    std::os::unix::fs::symlink(outside.path().join("host.yaml"), at("apps/link.yaml")).unwrap();
    manifest.run("validate m.yaml").exits(1).says("leads outside");
}

#[test]
fn a_target_chooses_its_environment_and_a_reload_its_variables() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.write("apps/hello.yaml", APPLICATION);
    site.repository.write("apps/note", "in the commit");
    let agent = site.settled(ROOT, "apply: auto, environment: production");
    server.await_answer("hello.test", "sell main");
    assert_eq!(server.variables("hello.test")["NOTE"], "in the commit");

    site.configure("apply: auto, environment: production, vars: {word: 004}");
    server.await_answer("hello.test", "004 main");

    agent.push("includes: [../config.yaml]");
    agent.await_status(json!({ "state": "failed", "problem": "manifest" }));
}

#[test]
fn a_directory_follows_its_included_files_and_new_ones() {
    let server = Server::simulated();
    let site = Site { source: "directory: infra, poll: 1h".into(), ..Site::new(&server) };
    site.write("infra/noust-manifest.yaml", &format!("version: 1\n{ROOT}"));
    site.write("infra/apps/hello.yaml", &greeting("'{{ word }}'"));
    site.configure("apply: auto, environment: staging");
    let _agent = site.start();
    server.await_answer("hello.test", "try");
    site.write("infra/apps/hello.yaml", &greeting("'{{ word }} again'"));
    server.await_answer("hello.test", "try again");
    site.write("infra/apps/later.yaml", &greeting("later"));
    server.await_answer("hello.test", "later");
}

#[test]
fn an_expression_that_fuel_cannot_bound_is_stopped_at_its_line() {
    let server = Server::simulated();
    let nested = "[[[1] * 9999] * 9999] * 9999";
    for runaway in [format!("{nested} == {nested}"), format!("({nested}) | string | length"), "-".repeat(500_000) + "1"]
    {
        let manifest = Manifest::new(
            &server,
            &format!("vars: {{n: 2}}\n{}", hello(&format!("env: {{A: '{{{{ n * 2 }}}}', B: '{{{{ {runaway} }}}}'}}"))),
        );
        let faults = manifest.run("validate m.yaml").exits(1).says("m.yaml:4:").says("env.B: takes more work").stderr;
        assert_eq!(faults.lines().count(), 1);
    }
}

#[test]
fn validate_counts_each_environment() {
    let server = Server::simulated();
    let manifest = Manifest::new(
        &server,
        "environments: {big: {apps: [{domain: a.test}, {domain: b.test}]}, small: {apps: [{domain: c.test}]}}\napplications: '{{ apps }}'",
    );
    manifest.run("validate m.yaml").exits(0).says("big: 2 applications\n  small: 1 application");
    assert_eq!(manifest.run("validate m.yaml --json").json()["applications"], json!(["a.test", "b.test", "c.test"]));
}

/// Runs the same files from a commit, from a directory and from the command line.
fn in_each_way(site: &mut Site, manifest: &str, check: impl Fn(Output)) {
    site.repository.commit(manifest);
    for source in ["url: infra", "directory: infra"] {
        site.source = source.into();
        site.configure("apply: auto");
        check(site.run("run --once"));
    }
    let mut command = site.command("apply infra/noust-manifest.yaml --yes");
    check(Output::of(command.env("NOUST_REMOTE", &site.url).env("NOUST_TOKEN", &site.server.token), &[]));
}

#[test]
fn a_pointer_is_never_taken_for_the_file() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 12\n", "0".repeat(64));
    site.repository.write("kept", &pointer);
    for manifest in [hello("env: {NOTE: {from_file: kept}}"), hello("declaration: kept"), "includes: [kep?]".into()] {
        in_each_way(&mut site, &manifest, |output| drop(output.exits(1).says("kept").says("is a Git LFS pointer")));
    }
    assert!(server.simulator().requests().iter().all(|request| request.request_id.is_none()));
}

#[test]
fn a_pattern_reads_or_refuses_all_that_it_meets() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let (folder, outside) = (site.repository.path.clone(), site.path("outside"));
    site.write("outside/app.yaml", "{}");
    site.repository.write("apps/plain/app.yaml", "{}");
    site.repository.write("elsewhere/app.yaml", &greeting("linked"));
    let link = folder.join("apps/link");
    for (target, cause) in [("missing".as_ref(), "symbolic link"), (outside.as_path(), "leads outside")] {
        std::os::unix::fs::symlink(target, &link).unwrap();
        for pattern in ["apps/*/app.yaml", "apps/**/*.yaml", "apps/**"] {
            let manifest = format!("includes: ['{pattern}']");
            in_each_way(&mut site, &manifest, |output| drop(output.exits(1).says("apps/link").says(cause)));
        }
        fs::remove_file(&link).unwrap();
    }

    std::os::unix::fs::symlink("../elsewhere", &link).unwrap();
    in_each_way(&mut site, "includes: ['apps/**']", |output| drop(output.exits(0)));
    server.await_answer("hello.test", "linked");

    fs::create_dir(folder.join("apps/module")).unwrap();
    site.repository.write(".gitmodules", "[submodule \"module\"]\n\tpath = apps/module\n\turl = ../module\n");
    site.repository.git(&format!("update-index --add --cacheinfo 160000,{},apps/module", "1".repeat(40)));
    in_each_way(&mut site, "includes: ['apps/*/app.yaml']", |output| {
        drop(output.exits(1).says("apps/module").says("submodule"))
    });
}
