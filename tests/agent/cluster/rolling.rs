//! A rollout whose leader is killed half-way.

use super::team::*;
use crate::rig::*;

fn saying(variables: &str) -> String {
    hello(&format!("health: {{timeout: 5}}, env: {{{variables}}}"))
}

fn configure(team: &Team, apply: &str) {
    let keys = format!("servers: [s0, s1, s2], apply: {apply}, rollback: true, rollout: {{waves: [1, 2, 3], for: 1s}}");
    (0..3).for_each(|host| team.write_configuration(host, &[("edge".into(), keys.clone())], ""));
}

#[track_caller]
fn await_group(agent: &Agent, expected: Value) -> Value {
    until(|| status(agent)["groups"][0].take(), |group| has(group, &expected))
}

/// While the first write that `cause` brings about on that server is unanswered. Gives the host of the leader.
fn kill_the_leader(team: &Team, agents: &mut Vec<Agent>, server: usize, cause: impl FnOnce(&[Agent])) -> usize {
    let proxy = &team.proxies[server];
    proxy.spoil(Vec::new(), vec![Mischief::DelayReply]);
    cause(agents);
    until(|| proxy.is_holding(), |is_holding| *is_holding);
    let leading = leader(agents);
    drop(agents.remove(leading));
    proxy.let_replies_through();
    leading
}

#[test]
#[ignore = "run by tests/real"]
fn on_three_real_servers_a_bad_commit_stops_at_the_first_and_its_fix_reaches_all() {
    let servers = [(); 3].map(|()| Server::start(Backend::Real));
    let team = Team::new(&servers);
    configure(&team, "auto");
    let good = team.repository().commit(&saying("GREETING: good"));
    let mut agents = team.start();
    await_group(&agents[0], json!({ "live": true, "rollout": { "commit": { "id": good } } }));
    await_agreement(&agents);
    servers.iter().for_each(|server| drop(server.take_writes()));

    let bad = team.repository().commit(&saying("GREETING: bad, EXIT_AFTER: '0'"));
    let killed = kill_the_leader(&team, &mut agents, 0, |agents| agents[0].announce());
    await_group(&agents[0], json!({ "rollout": { "commit": { "id": bad }, "phase": "stopped" } }));
    agents[1].await_target("edge.s0", json!({ "broken": [{ "commit": bad, "recovery": "rolled_back" }] }));
    servers.iter().for_each(|server| server.await_answer("hello.test", "good"));
    servers[1..].iter().for_each(|server| assert_eq!(server.take_writes(), [""; 0]));
    agents.insert(killed, team.hosts[killed].site.start());
    await_agreement(&agents);

    let fix = team.repository().commit(&saying("GREETING: fixed"));
    kill_the_leader(&team, &mut agents, 1, |agents| agents[0].announce());
    let group = await_group(&agents[0], json!({ "live": true, "rollout": { "commit": { "id": fix } } }));
    assert_has(&group["members"], json!([{ "wave": 1 }, { "wave": 2 }, { "wave": 3 }]));
    for server in &servers {
        assert_eq!((server.visit("hello.test").1, server.deployments("hello.test")), ("fixed".into(), 1));
    }
}

#[test]
#[ignore = "run by tests/real"]
fn one_approval_through_any_agent_outlasts_the_leader() {
    let servers = [(); 3].map(|()| Server::simulated());
    let team = Team::new(&servers);
    configure(&team, "approve");
    let commit = team.repository().commit(&greeting("second"));
    let mut agents = team.start();
    await_agreement(&agents);

    kill_the_leader(&team, &mut agents, 1, |agents| {
        let other = (leader(agents) + 1) % 3;
        let digest = until(|| status(&agents[other])["groups"][0]["digest"].take(), Value::is_string);
        team.command(other, &format!("approve edge {}", digest.as_str().unwrap()));
    });
    await_group(&agents[0], json!({ "live": true, "rollout": { "commit": { "id": commit } } }));
    servers.iter().for_each(|server| assert_eq!(server.visit("hello.test").1, "second"));
}
