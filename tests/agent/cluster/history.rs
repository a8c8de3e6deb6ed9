//! Any agent tells all of the history.

use super::team::*;
use crate::rig::*;

#[test]
#[ignore = "run by tests/real"]
fn an_agent_that_does_not_lead_names_the_actors_of_its_own_targets() {
    let servers = [(); 3].map(|()| Server::simulated());
    let team = Team::new(&servers);
    team.configure(&["apply: auto"; 3], "");
    let commit = team.repository().commit(&greeting("hi"));
    let agents = team.start();
    await_agreement(&agents);
    await_live(&agents[0], &["t0", "t1", "t2"], &commit);
    let leader = leader(&agents);
    let target = (0..3).find(|target| holder(&agents, &format!("t{target}")) != leader).unwrap();

    servers[target].set_variable("GREETING", "by hand");

    let actor = servers[target].get("/auth/verify")["session_id"].take();
    let expected = json!([{ "target": format!("t{target}"), "healed": true, "changed_by": [actor] }]);
    let drifts = || {
        let history = team.command(leader, "history --app hello.test --since 1h --limit 100")["history"].take();
        history.as_array().unwrap().iter().filter(|entry| entry["event"] == "drift").cloned().collect::<Value>()
    };
    until(drifts, |drifts| has(drifts, &expected));
}
