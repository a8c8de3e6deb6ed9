//! The host's clock is set, either way, under a running agent.

use crate::rig::*;

fn await_step(agent: &Agent, site: &Site, hours_off: i32) {
    let steps = agent.events("the clock has been set").len();
    site.set_clock(hours_off);
    until(|| agent.events("the clock has been set").len(), |count| *count > steps);
}

#[test]
#[ignore = "run by tests/real"]
fn a_cron_expression_goes_on_polling() {
    let server = Server::simulated();
    let site = Site { source: "url: infra, poll: '* * * * * *'".into(), ..Site::new(&server) };
    site.set_clock(0);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    for hours_off in [-1, 5] {
        await_step(&agent, &site, hours_off);
        agent.await_live(&site.repository.commit(&greeting(&format!("at {hours_off}"))));
    }
}

#[test]
#[ignore = "run by tests/real"]
fn a_step_forward_ends_no_suspension_and_no_soak() {
    let (server, staging) = (Server::simulated(), Server::simulated());
    let site = Site::new(&server);
    site.set_clock(0);
    site.configure_targets(
        &[("main", "apply: auto, after: {target: staging, for: 1h}"), ("staging", "apply: auto, server: second")],
        &site.second_server(&staging),
    );
    site.repository.commit(&greeting("new"));
    let agent = site.start();
    agent.await_target("staging", json!({ "live": true }));
    site.run("suspend main --for 1h").exits(0);

    await_step(&agent, &site, 3);
    site.run("sync staging --wait").exits(0);
    let passes = agent.passes();
    site.run("sync main").exits(0);
    until(|| agent.passes(), |count| *count > passes);
    assert_eq!(each(&agent.status_of("main")["waiting"], "reason"), ["suspended", "after"]);
    assert_eq!(server.visit("hello.test").1, "hi");
}

#[test]
#[ignore = "run by tests/real"]
fn a_step_into_a_window_opens_it() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.set_clock(0);
    let hour = |off| (chrono::Utc::now() + chrono::TimeDelta::hours(off)).format("%H:00");
    let agent = site.settled(
        "",
        &format!("apply: auto, windows: {{timezone: UTC, allow: [{{from: '{}', to: '{}'}}]}}", hour(5), hour(8)),
    );
    let commit = agent.push(&greeting("new"));
    agent.await_waiting("window");
    site.set_clock(6);
    agent.await_live(&commit);
}
