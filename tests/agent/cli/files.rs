//! Text files that an application is given.

use std::fs;

use crate::rig::*;

on_both!(files_come_with_a_new_application_and_are_healed_with_one_restart, a_static_site_takes_no_files);

const FOLDER: &str = "/var/www/apps/hello-test/shared";

fn content(server: &Server, target: &str) -> Value {
    server.get(&format!("/apps/hello.test/mounts/content?target={target}"))["content"].take()
}

/// Behind the server's back; without `text`, it is deleted.
fn edit(server: &Server, target: &str, text: Option<&str>) {
    match (server.lab(), text) {
        (None, _) => server.simulator().edit_file("hello.test", target, text),
        (Some(lab), Some(text)) => drop(lab.shell(&format!("printf %s '{text}' > {FOLDER}/{target}"))),
        (Some(lab), None) => drop(lab.shell(&format!("rm {FOLDER}/{target}"))),
    }
}

fn files_come_with_a_new_application_and_are_healed_with_one_restart(backend: Backend) {
    let server = Server::empty(backend);
    let files = r#"files: [
        {name: tls/key.pem, content: {from_env: SECRET}, variable: TLS_KEY_FILE},
        {name: motd, content: "one\r\n\tit's two\n", variable: GREETING},
        {name: beside, content: {from_file: beside}}]"#;
    let manifest = Manifest::new(&server, &hello(&format!("source: 'git://127.0.0.1/hello.git', {files}")));
    fs::write(manifest.folder.path().join("beside"), "plain\n").unwrap();
    let once = json!({ "activations": [{ "kind": "app.restart" }] });
    assert_has(&manifest.converges("--restart"), once.clone());
    server.await_answer("hello.test", &format!("{FOLDER}/motd"));
    assert_eq!([content(&server, "tls/key.pem"), content(&server, "beside")], [MARKER, "plain\n"]);
    assert_has(&manifest.plan("--strict --live --json").exits(0).json(), json!({ "notes": [] }));
    manifest.run("export").exits(0).says("left out the file tls/key.pem of hello.test");

    server.call("PUT", "/apps/hello.test/mounts", json!({ "target": "beside", "content": "other\n", "mode": 640 }));
    edit(&server, "tls/key.pem", Some(&MARKER.to_uppercase()));
    edit(&server, "motd", None);
    server.set_variable("TLS_KEY_FILE", "/elsewhere");
    let plan = manifest.plan("--check --json").exits(2).json();
    let summary = "change files.tls/key.pem; set files.motd; change files.beside; change TLS_KEY_FILE";
    assert_has(&plan["actions"], json!([{ "kind": "app.file", "summary": summary }]));
    assert!(!plan.to_string().contains("other") && !plan.to_string().contains("MARKER"), "{plan}");

    assert_has(&manifest.converges("--restart"), once);
    assert_eq!(content(&server, "tls/key.pem"), MARKER);
    assert_eq!(
        each(&server.get("/apps/hello.test/mounts")["mounts"], "mode").iter().filter(|mode| *mode == "640").count(),
        1
    );

    let reader = manifest.with_token(&server.issue(TokenKind::Read));
    reader.plan("--check").exits(2).says("may not read the files beside, motd, tls/key.pem");
}

fn a_static_site_takes_no_files(backend: Backend) {
    let server = Server::empty(backend);
    let site =
        |fields: &str| Manifest::new(&server, &format!("applications: [{{domain: site.test, {SITE}, {fields}}}]"));
    site("files: [{name: a, content: b}]").is_blocked("takes no files");
    site("").converges("");
    site("files: [{name: a, content: b}]").is_blocked("takes no files");
    assert!(!site("").run("export").exits(0).stderr.contains("file"));
}

#[test]
fn content_is_read_back_only_when_it_may_have_changed() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let target = "apply: auto, check: 50ms, ignore: [{application: '*', fields: [files.theirs]}]";
    let agent = site.settled(&hello("files: [{name: ours, content: one}, {name: theirs, content: one}]"), target);
    let reads =
        |route: &str| server.simulator().requests().iter().filter(|request| request.path.ends_with(route)).count();
    server.simulator().take_requests();
    until(|| reads("/mounts"), |listings| *listings >= 10);
    assert_eq!(reads("/mounts/content"), 0);

    edit(&server, "ours", Some("two"));
    let files = || server.simulator().snapshot()["applications"]["hello.test"]["files"].take();
    until(files, |files| *files == json!({ "ours": "one" }));
    agent.await_status(json!({ "state": "in_sync" }));
    assert_eq!(reads("/mounts/content"), 2);
}

#[test]
fn a_container_path_is_blocked_for_an_application_that_is_none() {
    let server = Server::simulated();
    Manifest::new(&server, &hello("files: [{name: /etc/motd, content: a}]")).is_blocked("must be relative");
}
