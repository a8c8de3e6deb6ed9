//! People hear of a rollout once, however many servers it has.

use super::fleet::*;
use crate::reporting::forge::{Forge, Kind};
use crate::reporting::receivers::Receivers;
use crate::rig::*;

#[test]
fn a_forge_shows_one_status_and_folded_plans() {
    let fleet = Fleet::start(Backend::Simulated);
    let mut site = fleet.site();
    let forge = Forge::host(Kind::Gitea, &mut site, "");
    let agent = fleet.settled(&site, LONG_CANARY);
    let first = site.repository.git("rev-parse HEAD");
    forge.await_status(&first, "edge", "success: Live on 3 servers");
    assert_eq!(forge.statuses(&first, "edge.eu-1"), [""; 0]);

    let limits = "limits: {tasks_max: \"{{ 99 if region == 'eu' else 77 }}\"}, health:";
    let head = forge.propose(1, &saying("good").replace("health:", limits));
    agent.announce();
    let comment = forge.await_comment(1, "### `edge` on 2 servers: 1 change to make\n\n`edge.eu-1, edge.eu-2`");
    assert_eq!(comment.matches("###").count(), 2, "{comment}");
    forge.await_status(&head, "plan/edge", "success: 1 change to make");

    forge.await_status(&agent.push(&crashing()), "edge", "failure: Stopped: edge.eu-1 ");
    forge.await_status(&agent.push(&saying("fixed")), "edge", "pending: Rolling out: wave 1 of 2");
    forge.await_status(&agent.push(&saying("later")), "edge", "pending: Waiting: ");
}

#[test]
fn each_ending_and_each_request_for_approval_is_told_once() {
    let (fleet, receivers) = (Fleet::start(Backend::Simulated), Receivers::start());
    let site = fleet.site();
    let first = site.repository.commit(&saying("good"));
    let keys = edge(&format!("{CANARY}, fence: {{kinds: [app.env, app.health]}}"));
    let section = receivers.section(&site, &[("all", "targets: [edge]"), ("one", "targets: [edge.us-1]")]);
    site.configure_targets(&[("edge", &keys)], &(fleet.entries() + &section));
    let agent = site.start();
    let applied = receivers.await_events("all", "applied");
    assert_has(&applied, json!({ "target": "edge", "servers": 3, "commit": { "id": first } }));

    agent.push(&crashing());
    agent.await_target("edge.eu-1", json!({ "broken": [{ "recovery": "rolled_back" }] }));
    receivers.await_events("all", "applied failed");
    drop(agent);
    let agent = site.start();
    agent.push(&saying("fixed"));
    receivers.await_events("all", "applied failed applied recovered");

    agent.push(&saying("fixed").replace("health:", "limits: {tasks_max: 99}, health:"));
    let asked = receivers.await_events("one", "applied failed applied recovered approval");
    assert_eq!(asked["reason"], "1 plan for 3 servers");
    let command = asked["command"].as_str().unwrap().split(' ').skip(1).take(3).collect::<Vec<_>>().join(" ");
    site.run(&command).exits(0);
    receivers.await_events("all", "applied failed applied recovered approval applied");

    fleet.0[1].set_variable("GREETING", "by hand");
    let all = "applied failed applied recovered approval applied drift applied";
    assert_eq!(receivers.await_events("all", all)["target"], "edge.eu-2");
    receivers.await_events("one", "applied failed applied recovered approval applied");
}
