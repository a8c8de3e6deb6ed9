//! Agents that agree: each server has one of them, and any of them answers for all.

use rustix::process::Signal;

use super::team::*;
use crate::reporting::forge::{Forge, Kind};
use crate::reporting::receivers::Receivers;
use crate::rig::*;

const ALL: [&str; 3] = ["t0", "t1", "t2"];

#[test]
#[ignore = "run by tests/real"]
fn any_agent_takes_webhooks_and_commands_for_the_targets_of_the_others() {
    let servers = [(); 3].map(|()| Server::simulated());
    let team = Team::new(&servers);
    team.configure(&["apply: auto", "apply: approve", "apply: auto, after: {target: t1, for: 10ms}"], "");
    let first = team.repository().commit(&greeting("hi"));
    let agents = team.start();
    await_live(&agents[0], &ALL, &first);
    assert_has(
        &await_agreement(&agents)["cluster"]["agents"],
        json!([{ "servers": 1 }, { "servers": 1 }, { "servers": 1 }]),
    );

    let elsewhere = (holder(&agents, "t1") + 1) % 3;
    let commit = team.repository().commit(&greeting("second"));
    agents[elsewhere].announce();
    let waiting = agents[elsewhere].await_target("t1", json!({ "state": "waiting", "fetched": { "id": commit } }));
    agents[elsewhere].await_target("t2", json!({ "waiting": [{ "reason": "after" }] }));
    let digest = waiting["approval"]["digest"].as_str().unwrap();
    team.hosts[elsewhere].site.run("status t1 --values").exits(0).says("\"second\"");
    let approved = team.command(elsewhere, &format!("approve t1 {digest} --reason reviewed"));
    assert_has(&approved["targets"], json!([{ "applied": { "id": commit } }]));
    assert_has(&team.command(elsewhere, "sync --wait"), json!({ "ok": true }));
    servers.iter().for_each(|server| assert_eq!(server.visit("hello.test").1, "second"));

    let site = &team.hosts[elsewhere].site;
    site.run("suspend t1 --app helo.test").exits(1).says("did you mean `hello.test`");
    site.run("restart t1 hello.test").exits(0).says("app.restart");
    site.run("status").exits(0).says("held by").says("(this one)");
    site.run("history t1").exits(0).says("reviewed");
    assert!(ALL.iter().all(|target| agents[elsewhere].get("/").contains(&format!("targets/{target}"))));
    let tells_of_t1 = |agent: &&Agent| agent.get("/metrics").contains(r#"noust_agent_target_live{target="t1"}"#);
    until(|| agents.iter().filter(tells_of_t1).count(), |count| *count == 1);
    assert_no_leak(&team.postgres.dump(), &servers.each_ref().map(|server| server.token.clone()));
}

#[test]
#[ignore = "run by tests/real"]
fn each_notification_status_and_comment_is_sent_once_although_the_leader_changes() {
    let (servers, receivers) = ([(); 3].map(|()| Server::simulated()), Receivers::start());
    let mut team = Team::new(&servers);
    let forge = Forge::host(Kind::Gitea, &mut team.hosts[0].site, "");
    let (source, token) =
        (team.hosts[0].site.source.clone(), std::fs::read(team.hosts[0].site.path("forge-token")).unwrap());
    let mut section = String::new();
    for host in &mut team.hosts {
        host.site.source.clone_from(&source);
        std::fs::write(host.site.path("forge-token"), &token).unwrap();
        section = receivers.section(&host.site, &[("chat", "events: [applied]")]);
    }
    team.configure(&["apply: auto"; 3], &section);
    team.repository().commit(&greeting("hi"));
    let mut agents = team.start();
    await_agreement(&agents);

    for round in 1..=2 {
        forge.propose(round, &greeting("proposed"));
        let commit = team.repository().commit(&greeting(&format!("round {round}")));
        agents[0].announce();
        forge.await_comment(round, "t2");
        for target in ALL {
            let told = forge.await_status(&commit, target, "success");
            assert_eq!(told.iter().filter(|status| status.starts_with("success")).count(), 1, "{told:?}");
        }
        receivers.await_requests("chat", 3 * round as usize);
        let leading = leader(&agents);
        until(|| team.postgres.sql("SELECT count(*) FROM posts WHERE series = 'queue of chat'"), |left| left == "0");
        assert_eq!(receivers.requests("chat").len(), 3 * round as usize);
        assert!((1..=round).all(|pull| forge.comments(pull).len() == 1));
        drop(agents.remove(leading));
        await_agreement(&agents);
    }
}

#[test]
#[ignore = "run by tests/real"]
fn an_agent_that_is_cut_off_writes_nothing_vouches_for_nothing_and_says_so() {
    let servers = [Server::simulated()];
    let (team, server) = (Team::new(&servers), &servers[0]);
    team.configure(&["apply: auto"], "");
    let (first, host) = (team.repository().commit(&greeting("hi")), &team.hosts[0]);
    let agent = host.site.start();
    await_live(&agent, &["t0"], &first);
    assert_eq!(agent.metric("cluster_connected"), 1.0);

    host.relay.cut(true);
    server.take_writes();
    let commit = agent.push(&greeting("second"));
    agent.await_target("t0", json!({ "state": "unknown", "problem": "unheld", "live": false, "agent": null }));
    assert_eq!((agent.metric("cluster_connected"), agent.metric("cluster_targets_unheld")), (0.0, 1.0));
    assert_eq!(agent.client.get(format!("{}/readyz", agent.url)).send().unwrap().status(), 503);
    assert!(agent.get("/").contains("it cannot reach the database"));
    host.site.run("suspend t0").exits(1).says("nothing was done").says("cannot reach the database");
    assert_eq!(server.take_writes(), [""; 0]);

    host.relay.cut(false);
    await_live(&agent, &["t0"], &commit);
    assert_has(&agent.status_of("t0"), json!({ "suspensions": [] }));
}

#[test]
#[ignore = "run by tests/real"]
fn an_agent_that_stops_frees_its_servers_and_once_runs_only_alone() {
    let servers = [(); 3].map(|()| Server::simulated());
    let team = Team::new(&servers);
    team.configure(&["apply: auto"; 3], "");
    team.repository().commit(&greeting("second"));
    let mut agent = team.hosts[0].site.start();
    await_agreement([&agent]);
    team.hosts[1].site.run("run --once").exits(1).says("Other agents use this store");

    agent.signal(Signal::TERM);
    assert!(agent.child.wait().unwrap().success());
    assert_eq!(team.postgres.sql("SELECT (SELECT count(*) FROM agents), (SELECT count(*) FROM leases)"), "0|0");
    team.repository().commit(&greeting("third"));
    team.hosts[1].site.run("run --once").exits(0).says("in sync");
    servers.iter().for_each(|server| assert_eq!(server.visit("hello.test").1, "third"));
}
