//! From a push to an alert and back, with a real Prometheus where the server is real.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::rig::*;

on_both!(a_push_is_deployed_and_a_change_by_hand_is_alerted_on_and_healed);

fn a_push_is_deployed_and_a_change_by_hand_is_alerted_on_and_healed(backend: Backend) {
    let server = Server::empty(backend);
    let site = Site::new(&server);
    let agent = site.settled("", "apply: auto");
    let prometheus = server.lab().map(|_| Prometheus::scraping(&agent, &site, None));

    let commit = agent
        .push(&hello("source: 'git://127.0.0.1/hello.git', env: {GREETING: from git, API_KEY: {from_env: SECRET}}"));
    server.await_answer("hello.test", "from git");
    agent.await_live(&commit);
    assert_eq!(server.writes_marked(&format!("git-{commit}")), ["/api/apps"]);
    assert!(
        agent
            .events("pass ended")
            .iter()
            .any(|event| has(event, &json!({ "trigger": "webhook", "state": "applying", "changes": 1 }))),
        "{}",
        agent.log()
    );

    site.run("suspend --reason hotfix").exits(0);
    server.set_variable("GREETING", "by hand");
    server.post("/apps/hello.test/restart", Value::Null);
    server.await_answer("hello.test", "by hand");
    until(|| agent.metric("plan_changes{kind='app.env',target='main'}"), |changes| *changes == 1.0);
    prometheus.iter().for_each(|prometheus| prometheus.await_firing(&["NoustDriftSeen", "NoustPlanNotEmpty"]));

    site.run("resume").exits(0);
    server.await_answer("hello.test", "from git");
    agent.await_live(&commit);
    assert_eq!(agent.metric("applies_total{result='success',target='main'}"), 2.0);
    assert_eq!(agent.metric("out_of_sync_since_timestamp_seconds{target='main'}"), 0.0);
    site.run("history")
        .exits(0)
        .says("drift app.env hello.test: change GREETING (")
        .says("healed 20")
        .says("suspend by operator (uid ");
    prometheus.iter().for_each(|prometheus| prometheus.await_firing(&["NoustDriftSeen"]));

    if let Some(lab) = server.lab() {
        // The server does not notice a restart behind its back, so it would say that nothing needs one.
        lab.shell("sed -i 's/^GREETING=.*/GREETING=edited/' /var/www/apps/hello-test/shared/.env && systemctl restart 'hello-test@*'");
        server.await_answer("hello.test", "edited");
        site.run("sync --wait").exits(0);
        server.await_answer("hello.test", "from git");
        run(lab
            .command("cli", &["manifest", "plan", "--check"])
            .arg(site.path("infra/noust-manifest.yaml"))
            .env("SECRET", MARKER));

        let mut lint = Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
        lint.stdin.take().unwrap().write_all(agent.get("/metrics").as_bytes()).unwrap();
        assert!(lint.wait().unwrap().success());
    }
}
