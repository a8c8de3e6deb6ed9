//! Agents that differ: those at work go on, and the other stands by.

use super::team::*;
use crate::rig::*;

#[track_caller]
fn await_impediment(agent: &Agent, cause: &str) {
    until(|| status(agent)["cluster"]["impediment"]["cause"].take(), |found| found == cause);
    assert_eq!((agent.metric("cluster_standby"), agent.metric("cluster_servers_held")), (1.0, 0.0));
}

#[test]
#[ignore = "run by tests/real"]
fn a_configuration_takes_effect_when_the_last_agent_at_work_has_it_and_a_renamed_target_keeps_its_pin() {
    let servers = [(); 3].map(|()| Server::simulated());
    let team = Team::new(&servers);
    team.configure(&["apply: never"; 3], "");
    let commit = team.repository().commit(&greeting("second"));
    let agents = team.start();
    await_agreement(&agents);
    team.command(0, &format!("pin t0 {commit}"));

    let applying: Vec<_> =
        (0..3).map(|index| (format!("new{index}"), format!("server: s{index}, apply: auto"))).collect();
    team.write_configuration(0, &applying, "");
    await_impediment(&agents[0], "configuration");
    team.write_configuration(1, &applying, "");
    await_impediment(&agents[1], "configuration");
    until(|| agents[2].metric("cluster_servers_held"), |held| *held == 3.0);
    until(|| agents[2].metric("cluster_agents_differing"), |differing| *differing == 2.0);
    team.hosts[2].site.run("status").exits(0).says("Standing by, with another version or configuration");
    team.hosts[0].site.run("status").exits(0).says("its configuration is not that of the agents at work");
    servers.iter().for_each(|server| assert_eq!(server.visit("hello.test").1, "hi"));

    team.write_configuration(2, &applying, "# The same, with a comment.");
    await_live(&agents[2], &["new0", "new1", "new2"], &commit);
    assert_has(
        &await_agreement(&agents)["targets"][0],
        json!({ "name": "new0", "pin": { "commit": { "id": commit } } }),
    );
}

#[test]
#[ignore = "run by tests/real"]
fn a_standby_that_missed_a_change_does_not_take_over_at_the_next() {
    let servers = [Server::simulated()];
    let team = Team::new(&servers);
    team.configure(&["apply: approve"], "");
    team.configure_host(1, &["apply: auto"], "");
    team.repository().commit(&greeting("second"));
    let worker = team.hosts[0].site.start();
    await_agreement([&worker]);
    let outdated = team.hosts[1].site.start();
    await_impediment(&outdated, "configuration");

    team.configure_host(0, &["apply: never"], "");
    worker.await_target("t0", json!({ "apply": "never", "state": "pending", "agent": name(&worker) }));
    await_impediment(&outdated, "configuration");
    assert_eq!(servers[0].visit("hello.test").1, "hi");
}

#[test]
#[ignore = "run by tests/real"]
fn an_agent_stands_by_beside_another_version_until_that_is_gone() {
    let servers = [Server::simulated()];
    let (team, server) = (Team::new(&servers), &servers[0]);
    team.configure(&["apply: auto"], "");
    team.repository().commit(&greeting("hi"));
    team.hosts[0].site.run("run --once").exits(0);
    team.postgres.sql(
        "UPDATE charter SET fingerprint = 'theirs';
         INSERT INTO agents (name, version, fingerprint, admitted_under, expires_at)
         VALUES ('<b>elder</b>', '0.0.9', 'theirs', 'theirs', now() + interval '1 day')",
    );
    let commit = team.repository().commit(&greeting("second"));
    let agent = team.hosts[0].site.start();
    await_impediment(&agent, "version");
    assert!(agent.get("/").contains("elder") && !agent.get("/").contains("<b>elder"));
    assert_has(&agent.status_of("t0"), json!({ "state": "unknown", "problem": "unheld" }));
    assert_eq!(server.visit("hello.test").1, "hi");

    team.postgres.sql("UPDATE agents SET expires_at = now() WHERE version = '0.0.9'");
    await_live(&agent, &["t0"], &commit);
}
