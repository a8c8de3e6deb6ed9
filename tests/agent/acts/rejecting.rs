//! A rejected plan is not applied, and asks for nothing.

use super::{await_plan, commands};
use crate::rig::*;

#[track_caller]
fn await_rejected(agent: &Agent, digest: &str) -> Value {
    agent.await_status(json!({
        "state": "waiting",
        "waiting": [{ "reason": "rejected", "final": true }],
        "not_live": { "cause": "held", "final": true },
        "approval": null,
        "approved": null,
        "rejected": { "digest": digest },
    }))
}

#[test]
fn a_rejection_outlasts_a_restart_and_idle_commits_until_the_plan_is_approved_after_all() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: approve");
    let digest = await_plan(&agent, &agent.push(&greeting("new")));
    server.take_writes();

    site.run(&format!("reject --digest {} --reason rude", &digest[..12])).exits(0).says("Rejected");
    let reason = await_rejected(&agent, &digest)["reason"].take().to_string();
    assert!(reason.contains("rejected by operator") && reason.contains("rude"), "{reason}");
    site.run("sync --wait").exits(2).says("rude");
    site.run(&format!("reject --digest {digest}")).exits(0);
    assert_has(&json!(commands(&site, "reject")), json!([{ "subject": digest, "reason": "rude" }]));

    drop(agent);
    let agent = site.start();
    agent.await_status(json!({ "state": "failed", "fetched": { "id": agent.push("nonsense: 1") } }));
    let commit = agent.push(&greeting("new"));
    agent.await_status(json!({ "planned": { "id": commit } }));
    await_rejected(&agent, &digest);
    assert_eq!(server.take_writes(), [""; 0]);

    site.run(&format!("approve {digest}")).exits(0);
    assert_eq!(agent.await_live(&commit)["rejected"], Value::Null);
    server.await_answer("hello.test", "new");
}

#[test]
fn a_rejection_is_of_one_plan_and_ends_with_it() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: approve");
    site.run("reject").exits(0).says("no approval to withdraw");
    let first = await_plan(&agent, &agent.push(&greeting("first")));
    let second = await_plan(&agent, &agent.push(&greeting("second")));

    for digest in [&first, &second[..11]] {
        site.run(&format!("reject --json --digest {digest}")).exits(1).says("plan_changed");
    }
    assert_has(&agent.status_of("main"), json!({ "rejected": null, "approval": { "digest": second } }));
    site.run("reject").exits(0);
    await_rejected(&agent, &second);

    assert_eq!(await_plan(&agent, &agent.push(&greeting("first"))), first);
    assert_eq!(await_plan(&agent, &agent.push(&greeting("second"))), second);
    assert_eq!(agent.status_of("main")["rejected"], Value::Null);
}

#[test]
fn a_digest_takes_an_approval_back_and_rejects_its_plan() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: approve");
    let digest = await_plan(&agent, &agent.push(&greeting("new")));
    site.run("suspend").exits(0);
    site.run(&format!("approve {digest}")).exits(2);
    server.take_writes();

    site.run(&format!("reject --digest {digest}")).exits(0);
    site.run("resume").exits(0);
    await_rejected(&agent, &digest);
    assert_eq!(server.take_writes(), [""; 0]);
}

#[test]
fn a_plan_that_undoes_drift_says_so() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: approve");
    server.set_variable("GREETING", "a fix");
    agent.await_status(json!({ "reason": "the server has drifted, and undoing that waits for approval" }));
    agent.push(&hello("env: {GREETING: hi}, limits: {tasks_max: 99}"));
    agent.await_status(json!({ "reason": "the plan waits for approval, and also undoes drift" }));
}
