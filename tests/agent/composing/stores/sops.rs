//! Files as the real sops leaves them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::composing::vault;
use crate::rig::*;

/// With a new identity, in the site's file `identity`.
fn recipient(site: &Site) -> String {
    site.write("identity", &run(&mut Command::new("age-keygen")));
    run(Command::new("age-keygen").arg("-y").arg(site.path("identity")))
}

fn encrypt(site: &Site, recipient: &str, name: &str, text: &str) -> String {
    site.write(name, text);
    run(Command::new("sops").env("PATH", vault::path()).args(["--encrypt", "--age", recipient]).arg(site.path(name)))
}

const TARGET: &str = "apply: auto, secrets: {age: [{from_file: identity}]}";

fn greeting_from(file: &str, key: &str) -> String {
    greeting(&format!("{{sops: {{file: {file}, key: {key}}}}}"))
}

/// Each case is a file, a key, and the value or a part of the message.
fn assert_reads(cases: &[(&str, &str, &str, Result<&str, &str>)]) {
    let server = Server::simulated();
    let site = Site::new(&server);
    let recipient = recipient(&site);
    site.configure(TARGET);
    for (name, text, key, expected) in cases {
        // As git checks it out on Windows.
        site.repository.write(name, &encrypt(&site, &recipient, name, text).replace('\n', "\r\n"));
        site.repository.commit(&greeting_from(name, key));
        let output = Output::of(site.command("run --once --config config.yaml").env("PATH", vault::path()), &[]);
        match expected {
            Ok(value) => {
                output.exits(0);
                assert_eq!(server.variables("hello.test")["GREETING"], *value, "{text}");
            }
            Err(remedy) => drop(output.exits(1).says(remedy)),
        }
    }
}

#[test]
#[ignore = "run by tests/real"]
fn a_value_is_as_written_or_refused_with_the_remedy() {
    const QUOTE: Result<&str, &str> = Err("store it in quotes");
    assert_reads(&[
        ("s.yaml", "data: {tls.key: dotted}", "data.tls.key", Ok("dotted")),
        ("s.yaml", "a: '1.0'", "a", Ok("1.0")),
        ("s.yaml", "a: 5432", "a", Ok("5432")),
        ("s.json", r#"{"a": 6379}"#, "a", Ok("6379")),
        ("s.yaml", "a: {b: 1.0}", "a.b", QUOTE),
        ("s.yaml", "a: 089", "a", QUOTE),
        ("s.yaml", "a: 1234567890123456789012345", "a", QUOTE),
        ("s.json", r#"{"a": 9007199254740993}"#, "a", QUOTE),
        ("s.yaml", "a: 2024-01-02", "a", QUOTE),
        ("s.yaml", "a: b\nc: .inf", "a", Err("such as .inf")),
        ("s.yaml", "a: !!binary /w==", "a", Err("encode it as base64")),
        ("s.yaml", "a: [b]", "a", Err("is a list")),
        ("s.yaml", "a: null", "a", Err("is empty")),
        ("s.yaml", "a: one\n---\nb: two", "b", Err("remove the `---`")),
        ("s.env", "A=b", "A", Err("--output-type yaml")),
    ]);
}

#[test]
#[ignore = "run by tests/real"]
fn merge_keys_are_followed() {
    let file =
        "a: &a {user: first, role: a, scale: 1.0}\nb: &b {<<: *a, user: second, host: b}\nc: {<<: [*a, *b], role: own}";
    assert_reads(&[
        ("s.yaml", file, "b.user", Ok("second")),
        ("s.yaml", file, "c.user", Ok("first")),
        ("s.yaml", file, "c.role", Ok("own")),
        ("s.yaml", file, "c.host", Ok("b")),
        ("s.yaml", file, "c.scale", Err("store it in quotes")),
    ]);
}

#[test]
#[ignore = "run by tests/real"]
fn a_file_is_decrypted_once_for_all_targets_until_it_changes() {
    let server = Server::simulated();
    let site = Site { source: "url: infra, poll: 100ms".into(), ..Site::new(&server) };
    let (recipient, runs) = (recipient(&site), site.path("runs"));
    site.write(
        "bin/sops",
        &format!("#!/bin/sh\necho >>'{}'\nPATH='{}' exec sops \"$@\"\n", runs.display(), vault::path()),
    );
    fs::set_permissions(site.path("bin/sops"), fs::Permissions::from_mode(0o755)).unwrap();
    let commit = |text| {
        site.repository.write("s.yaml", &encrypt(&site, &recipient, "s.yaml", text));
        site.repository.commit(&greeting_from("s.yaml", "a"))
    };
    let (first, watcher) = (commit("a: first"), TARGET.replace("auto", "never"));
    site.configure_targets(&[("main", TARGET), ("b", &watcher), ("c", &watcher)], "");
    let path = format!("{}:{}", site.path("bin").display(), vault::path());
    let agent = site.spawn(site.command("run --config config.yaml").env("PATH", path));
    let runs_once_live = |commit: &str| {
        agent.await_live(commit);
        agent.await_more_passes(5);
        fs::read_to_string(&runs).unwrap().lines().count()
    };
    assert_eq!(runs_once_live(&first), 1);
    assert_eq!(runs_once_live(&commit("a: second")), 2);
    assert_eq!(server.variables("hello.test")["GREETING"], "second");
}
