//! The version that failed is not tried again, and everything else goes on.

use super::*;

#[test]
fn it_is_healed_to_the_good_version_until_git_says_something_new_of_it() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let job = |word: &str| format!("cron: [{{name: job, command: /bin/echo {word}}}]");
    let agent = site.settled(&(good() + &job("one")), &format!("{ROLLS_BACK}, prune: auto"));
    let bad = agent.push(&(crashing() + &job("one")));
    await_broken(&agent, &bad, "rolled_back");
    let series = |name| agent.metric(&format!("application_{name}{{application='hello.test',target='main'}}"));
    assert_eq!(["quarantined", "healthy"].map(series), [1.0, 1.0]);

    // Neither a restart of the agent, nor another order of the same keys, nor a plain `sync` ends it.
    drop(agent);
    server.take_writes();
    let respelt = hello("env: {EXIT_AFTER: \"0\", GREETING: bad}, health: {timeout: 5}");
    let (later, agent) = (site.repository.commit(&format!("# Later\n{respelt}{}", job("two"))), site.start());
    site.run("sync --wait").exits(1).says("It is quarantined");
    assert_eq!(
        (server.take_writes(), &agent.status_of("main")["planned"]["id"]),
        (vec!["POST /api/cron".into()], &json!(later))
    );
    server.restart_with("GREETING", "by hand");
    server.await_answer("hello.test", "good");
    await_broken(&agent, &bad, "rolled_back");

    server.take_writes();
    site.run("sync --retry --wait").exits(1);
    await_broken(&agent, &later, "rolled_back");
    assert_eq!(restarts(&server.take_writes()), 2);

    let status = agent.await_live(&agent.push(&(with("GREETING: fixed") + &job("two"))));
    assert_has(&status, json!({ "live": true, "broken": [] }));
    assert_eq!(server.visit("hello.test").1, "fixed");
}

#[test]
fn a_revert_ends_it_with_no_write_and_a_second_bad_commit_goes_back_too() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&good(), ROLLS_BACK);
    await_broken(&agent, &agent.push(&crashing()), "rolled_back");
    let worse = agent.push(&with("GREETING: worse, EXIT_AFTER: '0'"));
    await_broken(&agent, &worse, "rolled_back");
    server.take_writes();
    let status = agent.await_live(&agent.push(&good()));
    assert_eq!(server.take_writes(), [""; 0]);
    assert!(!each(&status["plan"]["notes"], "type").contains(&"quarantined".into()), "{status:#}");
    assert_eq!(server.visit("hello.test").1, "good");
}

#[test]
fn one_whose_good_version_cannot_be_read_again_is_left_as_it_is() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    site.source = "directory: infra".into();
    site.repository.commit(&good());
    site.configure(ROLLS_BACK);
    let agent = site.start();
    agent.await_status(json!({ "live": true }));
    site.write("infra/noust-manifest.yaml", &format!("version: 1\n{}", crashing()));
    agent.await_status(json!({ "broken": [{ "recovery": "rolled_back" }] }));
    drop(agent);
    site.run("run --once").exits(1).says("its verified version can no longer be read");
    assert_eq!(server.visit("hello.test").1, "good");
}
