//! Which commit a target takes when it comes `after` others, and what it does meanwhile.

use std::process::{Command, Stdio};

use crate::reporting::forge::{Forge, Kind};
use crate::rig::*;

const STAGING: &str = "apply: auto, server: second, rollback: true";
const SOON: &str = "apply: auto, after: {target: staging, for: 10ms}";
const NOT_TODAY: &str = "apply: auto, after: {target: staging, for: 24h}";

fn servers() -> (Server, Server) {
    (Server::simulated(), Server::simulated())
}

fn configure(site: &Site, staging: &Server, main: &str) {
    site.configure_targets(&[("main", main), ("staging", STAGING)], &site.second_server(staging));
}

/// Both targets are live on a first commit, and `main` then has these keys.
fn start<'a>(site: &'a Site, staging: &Server, main: &str) -> (Agent<'a>, String) {
    let first = site.repository.commit(&greeting("first"));
    configure(site, staging, SOON);
    site.start().await_live(&first);
    configure(site, staging, main);
    let agent = site.start();
    agent.await_live(&first);
    (agent, first)
}

fn greeting_on(server: &Server) -> Value {
    server.variables("hello.test")["GREETING"].take()
}

#[track_caller]
fn await_on_staging(agent: &Agent, commit: &str) {
    agent.await_target("staging", json!({ "live": true, "applied": { "id": commit } }));
}

/// `main` runs one commit, and another waits.
#[track_caller]
fn await_deferred(agent: &Agent, live: &str, waiting: &str) -> Value {
    agent.await_status(json!({
        "state": "waiting", "waiting": [{ "reason": "after" }], "live": true,
        "applied": { "id": live }, "soaking": { "id": waiting },
    }))
}

/// Leaves a commit that has soaked and that `main`, which is suspended, has not taken.
fn soak_unseen(agent: &Agent, site: &Site, text: &str) -> String {
    site.run("suspend main").exits(0);
    let commit = agent.push(&greeting(text));
    agent.await_status(json!({ "planned": { "id": commit }, "waiting": [{ "reason": "suspended" }] }));
    commit
}

#[track_caller]
fn assert_heals(production: &Server, to: &str) {
    production.set_variable("GREETING", "by hand");
    until(|| greeting_on(production), |greeting| greeting == to);
}

#[test]
fn a_branch_that_never_rests_does_not_starve_production() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    let (agent, first) = start(&site, &staging, "apply: auto, after: {target: staging, for: 5s}");
    let mut pushed = Vec::new();
    let push = || {
        pushed.push(agent.push(&greeting(&format!("number {}", pushed.len()))));
        await_on_staging(&agent, pushed.last().unwrap());
        agent.status_of("main")
    };
    let status = until(push, |status| status["applied"]["id"] != first);
    assert!(pushed[..pushed.len() - 1].iter().any(|commit| status["applied"]["id"] == *commit), "{status:#}");
    agent.await_live(pushed.last().unwrap());
}

#[test]
fn production_heals_to_its_own_commit_meanwhile_and_after_a_restart() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    let (agent, first) = start(&site, &staging, NOT_TODAY);
    let second = agent.push(&greeting("second"));
    await_on_staging(&agent, &second);
    until(|| await_deferred(&agent, &first, &second), |status| status["waiting"][0]["until"].is_string());
    assert_heals(&production, "first");

    drop(agent);
    production.set_variable("GREETING", "while it was down");
    let agent = site.start();
    await_deferred(&agent, &first, &second);
    assert_eq!(greeting_on(&production), "first");
    assert_eq!(agent.metric("target_waiting{reason='after',target='main'}"), 1.0);
    assert!(agent.get("/targets/main").contains(&format!("this target is live on <code>{}", &first[..7])));
    site.run(&format!("sync main --wait --commit {first}")).exits(0);
    site.run("sync main --wait --timeout 1s").exits(2).says("The commit is not live: staging has not yet");

    let mut wait = site.command("sync main --wait --config config.yaml").stdout(Stdio::null()).spawn().unwrap();
    configure(&site, &staging, SOON);
    assert!(wait.wait().unwrap().success());
    assert_eq!(greeting_on(&production), "second");
}

#[test]
fn the_newest_commit_that_soaked_is_taken_and_never_one_that_was_rolled_back() {
    let (production, staging) = servers();
    let mut site = Site::new(&production);
    let forge = Forge::host(Kind::Gitea, &mut site, "plans: false");
    let (agent, _) = start(&site, &staging, SOON);
    let (passed_over, good) = (soak_unseen(&agent, &site, "passed over"), soak_unseen(&agent, &site, "good"));
    let crashing = |text| hello(&format!("health: {{timeout: 5}}, env: {{GREETING: {text}, EXIT_AFTER: '0'}}"));
    let bad = agent.push(&crashing("bad"));
    agent.await_target("staging", json!({ "state": "failed", "broken": [{ "recovery": "rolled_back" }] }));
    forge.await_status(&bad, "main", "pending: Waiting: staging has not yet");
    let unrelated = agent.push(&format!("{}cron: [{{name: job, command: /bin/true}}]", crashing("bad")));
    agent.await_target("staging", json!({ "state": "failed", "planned": { "id": unrelated } }));

    site.run("resume main").exits(0);
    await_deferred(&agent, &good, &unrelated);
    site.run("sync main --wait").exits(2).says("hello.test failed on");
    assert_eq!(production.variables("hello.test"), json!({ "GREETING": "good" }));
    forge.await_status(&good, "main", "success: Live");
    forge.await_status(&passed_over, "main", "success: Superseded by");
    for waiting in [&unrelated, &bad] {
        forge.await_status(waiting, "main", "pending: Waiting: staging has not yet");
    }
}

#[test]
fn a_commit_that_staging_went_back_from_no_longer_counts() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    let (agent, first) = start(&site, &staging, SOON);
    let regretted = soak_unseen(&agent, &site, "regretted");
    site.run(&format!("pin staging {first}")).exits(0);
    await_on_staging(&agent, &first);
    site.run("resume main").exits(0);
    await_deferred(&agent, &first, &regretted);
    assert_eq!(greeting_on(&production), "first");
}

#[test]
fn a_revert_voids_the_commits_that_had_the_change_whatever_came_between() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    let (agent, first) = start(&site, &staging, SOON);
    soak_unseen(&agent, &site, "regretted");
    site.run("suspend staging").exits(0);
    let revert = agent.push(&hello("env: {GREETING: first, ADDED: meanwhile}"));
    agent.await_target("staging", json!({ "planned": { "id": revert } }));
    site.run("resume main").exits(0);
    await_deferred(&agent, &first, &revert);
    assert_eq!(greeting_on(&production), "first");
}

#[test]
fn a_commit_that_was_reverted_is_not_written_though_staging_still_has_it() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    let (agent, _) = start(&site, &staging, SOON);
    soak_unseen(&agent, &site, "regretted");
    site.run("suspend staging").exits(0);
    production.take_writes();
    let revert = agent.push(&greeting("first"));
    agent.await_live(&revert);
    site.run("resume main").exits(0);
    site.run("sync main --wait").exits(0);
    assert_eq!(production.take_writes(), [""; 0]);
}

#[test]
fn a_force_push_neither_moves_production_back_nor_gives_it_what_was_dropped() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    let (agent, first) = start(&site, &staging, SOON);
    let own = agent.push(&greeting("own"));
    agent.await_live(&own);
    soak_unseen(&agent, &site, "dropped");
    site.repository.git(&format!("reset -q --hard {first}"));
    let rewritten = agent.push(&greeting("rewritten"));
    until(|| agent.status_of("main"), |status| each(&status["waiting"], "reason").contains(&"rewritten".into()));
    site.run("resume main").exits(0);
    site.run(&format!("sync main --accept {rewritten}")).exits(0);
    await_deferred(&agent, &own, &rewritten);
    assert_heals(&production, "own");

    site.run(&format!("sync staging --accept {rewritten}")).exits(0);
    agent.await_live(&rewritten);
}

#[test]
fn a_pin_goes_back_at_once_and_is_no_way_round_the_soak() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    let (agent, first) = start(&site, &staging, SOON);
    let second = agent.push(&greeting("second"));
    agent.await_live(&second);
    site.run("suspend staging").exits(0);
    let third = agent.push(&greeting("third"));
    await_deferred(&agent, &second, &third);

    site.run(&format!("pin main {third}")).exits(0);
    agent.await_status(json!({ "planned": { "id": third }, "live": false, "waiting": [{ "reason": "after" }] }));
    assert_eq!(greeting_on(&production), "second");
    site.run(&format!("pin main {first}")).exits(0);
    agent.await_status(json!({ "live": true, "applied": { "id": first }, "soaking": null }));
    site.run("unpin main").exits(0);
    await_deferred(&agent, &second, &third);
}

#[test]
fn a_commit_that_soaked_is_passed_over_if_this_target_does_not_trust_it() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    run(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(site.path("key")));
    site.repository.git("config gpg.format ssh");
    site.repository.git(&format!("config user.signingkey {}", site.path("key").display()));
    configure(&site, &staging, &format!("{SOON}, signed_by: [key.pub]"));
    let first = site.repository.commit_with(&greeting("first"), "-S");
    let agent = site.start();
    agent.await_live(&first);

    let unsigned = agent.push(&greeting("unsigned"));
    await_on_staging(&agent, &unsigned);
    site.run("sync staging --wait").exits(0);
    site.run("suspend staging").exits(0);
    let signed = site.repository.commit_with(&greeting("signed"), "-S");
    agent.announce();
    await_deferred(&agent, &first, &signed);
    assert_eq!(greeting_on(&production), "first");
}

#[test]
fn a_target_that_follows_tags_takes_no_commit_between_them() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    configure(&site, &staging, &format!("{SOON}, semver: ^1"));
    let first = site.repository.commit(&greeting("first"));
    site.repository.git("tag v1.0.0");
    let agent = site.start();
    agent.await_live(&first);
    await_on_staging(&agent, &agent.push(&greeting("untagged")));
    site.run("sync staging --wait").exits(0);
    site.run("suspend staging").exits(0);
    let tagged = site.repository.commit(&greeting("tagged"));
    site.repository.git("tag v1.1.0");
    agent.announce();
    await_deferred(&agent, &first, &tagged);
    site.run("resume staging").exits(0);
    agent.await_live(&tagged);
}

#[test]
fn a_commit_that_changes_nothing_restarts_no_soak_and_waits_for_none() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    let (agent, first) = start(&site, &staging, NOT_TODAY);
    site.repository.write("README.md", "words");
    agent.await_live(&agent.push(&greeting("first")));
    let own = agent.status_of("main")["applied"]["id"].take();
    assert_ne!(own, first);

    let end_of = |commit: String| {
        let waiting = || await_deferred(&agent, own.as_str().unwrap(), &commit)["waiting"][0]["until"].take();
        until(waiting, Value::is_string)
    };
    let end = end_of(agent.push(&greeting("second")));
    assert_eq!(end_of(agent.push(&format!("# A comment.\n{}", greeting("second")))), end);
    assert_ne!(end_of(agent.push(&greeting("third"))), end);
}

#[test]
fn a_commit_that_changes_nothing_voids_no_approval_even_during_the_apply() {
    let server = Server::simulated();
    let proxy = Proxy::to(&server.url);
    let site = Site { url: proxy.url.clone(), ..Site::new(&server) };
    let agent = site.settled("", "apply: approve");
    let manifest = hello("limits: {tasks_max: 99}, env: {GREETING: approved}");
    agent.push(&manifest);
    let digest = agent.await_waiting("approval")["approval"]["digest"].take();
    site.run("suspend").exits(0);
    site.repository.commit(&manifest);
    site.run(&format!("approve {}", digest.as_str().unwrap())).says("The approval is kept");
    agent.await_status(json!({ "planned": { "id": agent.push(&manifest) }, "approved": { "digest": digest } }));

    proxy.stall_write(|| site.run("resume").exits(0));
    let last = site.repository.commit(&manifest);
    agent.await_fetch();
    proxy.release();
    agent.await_live(&last);
    assert_eq!(greeting_on(&server), "approved");
}

#[test]
fn what_has_soaked_can_be_approved_while_later_commits_wait() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    let (agent, _) = start(&site, &staging, &SOON.replace("auto", "approve"));
    let soaked = agent.push(&greeting("soaked"));
    let digest = agent.await_waiting("approval")["approval"]["digest"].take();
    site.run("suspend staging").exits(0);
    let later = site.repository.commit(&greeting("later"));
    site.run(&format!("approve main {}", digest.as_str().unwrap())).exits(0);
    await_deferred(&agent, &soaked, &later);
    assert_eq!(greeting_on(&production), "soaked");
}

#[test]
fn every_target_of_a_list_must_prove_the_commit() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    let main = "apply: auto, after: [{target: staging, for: 10ms}, {target: jobs, for: 20ms}]";
    let targets = [("main", main), ("staging", STAGING), ("jobs", "apply: auto, server: second, path: jobs.yaml")];
    site.configure_targets(&targets, &site.second_server(&staging));
    let commit = |text: &str| {
        site.repository.write("jobs.yaml", &format!("version: 1\ncron: [{{name: {text}, command: /bin/true}}]"));
        site.repository.commit(&greeting(text))
    };
    let mut own = commit("first");
    let agent = site.start();
    agent.await_live(&own);
    for (late, prompt) in [("jobs", "staging"), ("staging", "jobs")] {
        site.run(&format!("suspend {late}")).exits(0);
        let next = commit(late);
        site.run(&format!("sync {prompt} --wait")).exits(0);
        let is_held_there = |status: &Value| status["reason"].as_str().unwrap().starts_with(late);
        until(|| await_deferred(&agent, &own, &next), is_held_there);
        site.run(&format!("resume {late}")).exits(0);
        agent.await_live(&next);
        own = next;
    }
}

#[test]
fn a_list_that_cannot_work_is_refused_with_the_place() {
    let server = Server::simulated();
    let site = Site::new(&server);
    for (second, fault) in
        [("stagin", "did you mean `staging`"), ("staging", "is listed twice"), ("last", "leads back to this target")]
    {
        let main = format!("after: [{{target: staging, for: 1h}}, {{target: {second}, for: 1h}}]");
        site.configure_targets(&[("main", &main), ("staging", ""), ("last", "after: {target: main, for: 1h}")], "");
        site.run("run --once").exits(1).says("config.yaml:").says("targets.main.after[1].target").says(fault);
    }
}

#[test]
fn a_soak_is_skipped_for_one_commit_with_a_reason_that_is_recorded() {
    let (production, staging) = servers();
    let site = Site::new(&production);
    let (agent, first) = start(&site, &staging, NOT_TODAY);
    let fix = site.repository.commit(&greeting("fix"));
    site.run("sync main --skip-soak").exits(1).says("add --reason");
    site.run("sync --skip-soak --reason outage").exits(1).says("name one of the targets");
    site.run("sync staging --skip-soak --reason outage").exits(1).says("no soak to skip");
    site.run(&format!("sync main --skip-soak --reason outage --commit {first}")).exits(1).says("is not a commit that");

    site.run("suspend main").exits(0);
    site.run("sync main --skip-soak --reason outage").exits(0).says("no soak");
    drop(agent);
    let next = site.repository.commit(&greeting("next"));
    let agent = site.start();
    agent.await_status(json!({ "planned": { "id": fix }, "soak_skipped": { "commit": fix, "reason": "outage" } }));
    assert_eq!(greeting_on(&production), "first");
    site.run("resume main").exits(0);
    assert_has(&await_deferred(&agent, &fix, &next), json!({ "soak_skipped": null }));
    assert_eq!(greeting_on(&production), "fix");
    site.run("history main --limit 100").says(&format!("skip-soak {fix} by")).says(": outage");

    let last = agent.push(&greeting("last"));
    site.run(&format!("sync main --skip-soak --reason again --commit {next} --wait")).exits(0);
    await_deferred(&agent, &next, &last);
    site.run("sync main --skip-soak --reason again --wait").exits(0);
    assert_eq!(greeting_on(&production), "last");
}
