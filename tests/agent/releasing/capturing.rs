//! What is changed on a server by hand finds its way back to git.

use std::fs;

use fastrand::Rng;

use crate::rig::*;

on_both!(a_captured_hand_change_leaves_an_empty_plan_and_no_restart);

const KEEPS_DRIFT: &str = "apply: auto, heal: false, prune: auto";

/// Commits the patch that a command printed.
#[track_caller]
pub fn merge(site: &Site, printed: &Output) -> String {
    site.write("patch", &printed.stdout);
    site.repository.git("apply --index ../patch");
    site.repository.git("commit -q -m merged");
    site.repository.git("rev-parse HEAD")
}

pub fn file(site: &Site, name: &str) -> String {
    fs::read_to_string(site.repository.path.join(name)).unwrap()
}

fn a_captured_hand_change_leaves_an_empty_plan_and_no_restart(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    site.repository.write("d.yaml", "app:\r\n  health: {timeout: 10}  # slow\r\n");
    let application = |variables: &str, limit: u32, aliases: &str, backups: &str, job: &str| {
        let env =
            format!("env:\n    {variables}\n  limits: {{memory_max_mb: {limit}}}\n  domains: [{aliases}]\n{backups}");
        let jobs = format!("cron:\n- {{name: stays, command: /bin/true, schedule: daily, {job}");
        format!("applications:\n- domain: hello.test\n  declaration: d.yaml\n  ssl: false\n  {env}{jobs}")
    };
    let (backups, jobs) = ("  backups:\n    schedule: daily\n", "enabled: true}\n- {name: goes, command: /bin/true}\n");
    let agent = site.settled(
        &application("GREETING: 'hi' # ours\n    OLD: one", 256, "a.test, b.test", backups, jobs),
        KEEPS_DRIFT,
    );
    site.run("capture").exits(0).says("no drift");

    server.call(
        "PATCH",
        "/apps/hello.test/env",
        json!({ "set": { "GREETING": "it's: {{ x }}", "MINE": "1" }, "unset": ["OLD"] }),
    );
    server.call("PATCH", "/apps/hello.test/limits", json!({ "memory_max_mb": 512 }));
    server.call("PATCH", "/apps/hello.test/health", json!({ "timeout": 20 }));
    for route in ["/apps/hello.test/domains/a.test", "/backup-schedules/hello.test", "/cron/goes"] {
        server.call("DELETE", route, Value::Null);
    }
    server.post("/cron/stays/disable", Value::Null);
    server.post("/apps/hello.test/restart", Value::Null);
    server.await_answer("hello.test", "it's: {{ x }}");
    let process = server.get("/apps/hello.test")["pid"].take();
    server.take_writes();

    let commit = merge(&site, &site.run("capture").exits(0).says("env.GREETING of hello.test, in noust-manifest.yaml"));
    let expected = application("GREETING: 'it''s: {{ x }}' # ours", 512, "b.test", "", "enabled: false}\n");
    assert_eq!(file(&site, "noust-manifest.yaml"), format!("version: 1\n{expected}"));
    assert_eq!(file(&site, "d.yaml"), "app:\r\n  health: {timeout: 20}  # slow\r\n");
    agent.announce();
    agent.await_status(json!({ "live": true, "planned": { "id": commit }, "plan": { "empty": true } }));
    assert_eq!((server.take_writes(), &server.get("/apps/hello.test")["pid"]), (Vec::new(), &process));
    assert_eq!(server.variables("hello.test")["MINE"], "1");
}

#[test]
fn no_secret_is_written_and_the_rest_is() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let env = "env: {GREETING: hi, API_TOKEN: plain, LINK: x, COPY: x, OPTS: x, FROM_HOST: {from_env: SECRET}}, \
               health: {path: /up}, files: [{name: f, content: x}]";
    let _agent = site.settled(&(hello(env) + "cron: [{name: job, command: /bin/true}]"), KEEPS_DRIFT);
    for (name, value) in
        [("API_TOKEN", "hunter2"), ("LINK", "https://u:hunter2@host"), ("COPY", MARKER), ("FROM_HOST", "hunter2")]
    {
        server.set_variable(name, value);
    }
    server.set_variable("OPTS", "--password hunter2");
    server.call("PATCH", "/apps/hello.test/health", json!({ "path": "/up?token=hunter2" }));
    server.call("PUT", "/apps/hello.test/mounts", json!({ "target": "f", "content": "hunter2" }));
    server.post("/cron", json!({ "name": "job", "command": "/bin/login --password hunter2" }));
    let refused = site.run("capture --json").exits(1).json();
    assert_eq!((&refused["patch"], refused["left_out"].as_array().unwrap().len()), (&json!(""), 8), "{refused:#}");
    server.set_variable("GREETING", "hello");
    let partial = site.run("capture --app hello.test").exits(2).says("GREETING: hello").says("no secret is written");
    assert!(!partial.stdout.contains("hunter2") && !partial.stderr.contains("cron:job"));
    site.run("capture --app other.test").exits(1).says("does not name other.test");
}

#[test]
fn what_another_target_shares_or_git_has_changed_since_is_left_out() {
    let (server, second) = (Server::simulated(), Server::simulated());
    let site = Site::new(&server);
    let other = "apply: auto, server: second, path: other.yaml, semver: ^1";
    site.configure_targets(&[("main", KEEPS_DRIFT), ("other", other)], &site.second_server(&second));
    site.repository.write("shared.yaml", &greeting("shared"));
    site.repository.write("other.yaml", "version: 1\nincludes: shared.yaml");
    let manifest = |own: &str| format!("includes: shared.yaml\n{}", hello(&format!("env: {{OWN: {own}}}")));
    let (first, agent) = (site.repository.commit(&manifest("first")), site.start());
    agent.await_live(&first);
    site.run(&format!("pin main {first}")).exits(0);
    agent.push(&manifest("second"));
    server.set_variable("GREETING", "by hand");
    server.set_variable("OWN", "by hand");
    let refusal = site.run("capture main").exits(1);
    refusal
        .says("an edit of shared.yaml would also change the target other")
        .says("OWN of hello.test: a newer commit changes it");
}

const ODD_TEXTS: [&str; 22] = [
    "plain",
    "8",
    "007",
    "1.10",
    "no",
    "null",
    "~",
    "",
    " a ",
    "a: b",
    "# c",
    "- d",
    "[e]",
    "{f: g}",
    "*h",
    "it's \"i\"",
    "{{ j }}",
    "{% k %}",
    "${context.target}",
    "$${l} {{{m}}} {{",
    "é\u{2028}\\n",
    "two\nlines",
];

/// The files of a repository, with `@N@` in place of the value of the variable `VN` of the environment `live`.
fn layout(rng: &mut Rng) -> [(&'static str, String); 2] {
    let (mut vars, mut live, mut test, mut direct) = (String::new(), String::new(), String::new(), String::new());
    let mut shared = Vec::new();
    for number in 0..6 {
        match rng.u8(..3) {
            0 => direct += &format!("      V{number}: @{number}@ # direct\n"),
            way => {
                let own = if way == 1 { format!("v{number}") } else { format!("own{number}") };
                if way == 2 {
                    vars += &format!("  v{number}: '{{{{ {own} }}}}'\n");
                }
                live += &format!("    {own}:   @{number}@\n");
                test += &format!("    {own}: theirs\n");
                shared.push(format!("V{number}: \"{{{{ v{number} }}}}\""));
            }
        }
    }
    let root = format!(
        "# head\nversion: 1\nincludes: [apps/*.yaml]\nvars:\n{vars}\nenvironments:\n  live:\n{live}  test:\n{test}"
    );
    let applications = format!(
        "applications:\n  - {{domain: hello.test, {HELLO}, env: {{{}}}}}\n\n  - domain: own.test\n    only: [live]\n    \
         source: git://127.0.0.1/hello.git\n    ssl: false\n    env:\n{direct}",
        shared.join(", ")
    );
    let line_end = *rng.choice(&["\n", "\r\n"]).unwrap();
    [("noust-manifest.yaml", root), ("apps/all.yaml", applications)]
        .map(|(name, text)| (name, text.replace('\n', line_end)))
}

#[test]
fn after_any_capture_the_plan_is_empty_and_no_other_environment_or_byte_has_changed() {
    for seed in 0..rounds_of(4, 8) {
        let (mut rng, server) = (Rng::with_seed(seed), Server::simulated());
        let (site, frames) = (Site::new(&server), layout(&mut rng));
        let spellings: Vec<_> = (0..6).map(|_| *rng.choice(&["old", "'old'", "\"old\"", "1"]).unwrap()).collect();
        let written = |frame: &str| {
            (0..6).fold(frame.to_owned(), |text, number| text.replace(&format!("@{number}@"), spellings[number]))
        };
        frames.iter().for_each(|(name, frame)| site.repository.write(name, &written(frame)));
        site.repository.git("commit -q -m first");
        site.configure(&format!("{KEEPS_DRIFT}, environment: live"));
        let agent = site.start();
        agent.await_status(json!({ "live": true }));
        let other = || {
            Output::of(&mut site.command("render infra/noust-manifest.yaml --environment test"), &[]).exits(0).stdout
        };
        let before = other();

        // The second round edits what the first has written.
        for round in 0..2 {
            for number in 0..6 {
                let domain = if frames[1].1.contains(&format!("@{number}@")) { "own.test" } else { "hello.test" };
                let value = ODD_TEXTS[(seed as usize * 6 + round * 7 + number) % ODD_TEXTS.len()];
                server.call("PATCH", &format!("/apps/{domain}/env"), json!({ "set": { format!("V{number}"): value } }));
            }
            server.take_writes();
            let commit = merge(&site, &site.run("capture").exits(0));
            agent.announce();
            agent.await_status(json!({ "planned": { "id": commit }, "state": "in_sync", "plan": { "empty": true } }));
            assert_eq!((server.take_writes(), other()), (Vec::new(), before.clone()), "seed {seed}");
            for (name, frame) in &frames {
                let edited = file(&site, name);
                assert_eq!(edited.split('\n').count(), frame.split('\n').count(), "seed {seed}: {edited}");
                for (line, frame) in edited.split('\n').zip(frame.split('\n')) {
                    let is_kept = match frame.split('@').collect::<Vec<_>>()[..] {
                        [start, _, end] => line.starts_with(start) && line.ends_with(end),
                        _ => line == frame,
                    };
                    assert!(is_kept, "seed {seed}: {frame:?} became {line:?}");
                }
            }
        }
    }
}
