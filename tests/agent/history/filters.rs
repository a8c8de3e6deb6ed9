//! `--app`, `--since` and `--until`.

use super::*;

fn manifest(greeting: &str, job: &str) -> String {
    hello("env: {GREETING: ho}") + &format!("  - {{domain: next.test, {HELLO}, env: {{GREETING: {greeting}}}}}\n{job}")
}

#[test]
fn an_application_has_its_own_passes_drifts_and_commands_and_those_of_its_cron_jobs() {
    const JOB: &str = "cron: [{name: nightly, command: /bin/true, app: hello.test, enabled: true}]";
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&manifest("one", ""), "apply: auto, prune: auto");
    let mut commits = vec![site.repository.git("rev-parse HEAD")];
    for next in [manifest("one", JOB), manifest("two", JOB)] {
        commits.push(agent.push(&next));
        agent.await_live(commits.last().unwrap());
    }
    server.post("/cron/nightly/disable", Value::Null);
    await_drifts(&site, json!([{ "resource": "nightly", "healed": true, "applications": ["hello.test"] }]));
    commits.push(agent.push(&manifest("two", "")));
    agent.await_live(&commits[3]);
    site.run("suspend --app next.test").exits(0);

    let deed = |deed: &str, commit: usize| json!({ "deed": deed, "commit": { "id": commits[commit] } });
    let of_hello = json!([deed("commit", 3), deed("heal", 2), deed("commit", 1), deed("commit", 0)]);
    assert_has(&deeds(&site, "--app hello.test"), of_hello);
    assert_has(&deeds(&site, "--app next.test"), json!([deed("commit", 2), deed("commit", 0)]));
    let count = |event, application| entries(&site, event, &format!("--app {application}")).as_array().unwrap().len();
    assert_eq!([count("drift", "hello.test"), count("drift", "next.test")], [1, 0]);
    assert_eq!([count("command", "hello.test"), count("command", "next.test")], [0, 1]);
}

#[test]
fn since_and_until_bound_it() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let _agent = site.settled(&greeting("hi"), "apply: auto");
    for line in ["suspend --reason first", "resume --reason second", "suspend --reason third"] {
        site.run(line).exits(0);
    }
    let second = each(&entries(&site, "command", ""), "at").swap_remove(1);

    let reasons = |flags: String| each(&entries(&site, "command", &flags), "reason");
    assert_eq!(reasons(format!("--since {second}")), ["third", "second"]);
    assert_eq!(reasons(format!("--until {second}")), ["second", "first"]);
    assert_eq!(reasons("--since 1h".into()).len(), 3);
    site.run("history --until 1h").exits(0).says("No entries");
}
