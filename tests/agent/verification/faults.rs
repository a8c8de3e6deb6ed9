//! Seeded rounds of applications that crash or start slowly, with the agent killed at each step of a rollback. Each
//! ends on a verified version, with nothing deployed twice.

use fastrand::Rng;

use super::*;

on_both!(a_kill_at_each_step_of_a_rollback_ends_on_the_good_version);

/// Kills the agent when its write of this number is on its way, or has been made and not answered.
fn kill_at<'a>(
    site: &'a Site,
    proxy: &Proxy,
    agent: Agent<'a>,
    (write, hold): (usize, Mischief),
    manifest: &str,
) -> (String, Agent<'a>) {
    proxy.spoil(Vec::new(), [vec![Mischief::None; write], vec![hold]].concat());
    let commit = agent.push(manifest);
    until(|| proxy.is_holding(), |is_holding| *is_holding);
    drop(agent);
    (commit, site.start())
}

fn a_kill_at_each_step_of_a_rollback_ends_on_the_good_version(backend: Backend) {
    let server = Server::start(backend);
    let (proxy, mut site) = (Proxy::to(&server.url), Site::new(&server));
    site.url.clone_from(&proxy.url);
    let mut agent = site.settled(&good(), &format!("{ROLLS_BACK}, verify: {{for: 500ms}}"));
    // The variables and a restart; then the greeting, the removal, and a restart.
    let points = (0..5).flat_map(|write| [(write, Mischief::HoldRequest), (write, Mischief::HoldReply)]);
    for (round, point) in points.enumerate() {
        eprintln!("{point:?}");
        let commit;
        (commit, agent) =
            kill_at(&site, &proxy, agent, point, &with(&format!("GREETING: bad {round}, EXIT_AFTER: '0'")));
        await_broken(&agent, &commit, "rolled_back");
        assert_eq!(
            (server.visit("hello.test").1, server.variables("hello.test")),
            ("good".into(), json!({ "GREETING": "good" }))
        );
    }
}

fn rounds(seed: u64, count: usize) {
    let (mut rng, server) = (Rng::with_seed(seed), Server::simulated());
    let (proxy, mut site) = (Proxy::to(&server.url), Site::new(&server));
    site.url.clone_from(&proxy.url);
    let manifest = |branch: &str, variables: &str| hello(&format!("branch: {branch}, env: {{{variables}}}"));
    let mut agent = site.settled(&manifest("main", "GREETING: first"), &format!("{ROLLS_BACK}, prune: auto"));
    let (mut branch, mut greeting, mut deployments) = ("main", "first".to_owned(), 1);
    for round in 0..count {
        // Each with whether it is good, its deployments there and back, and all its writes.
        let other = if branch == "main" { "next" } else { "main" };
        let kinds = [
            (branch, "", true, 0, 2),
            (branch, "LISTEN_AFTER: '0.3'", true, 0, 2),
            (other, "", true, 1, 3),
            (branch, "EXIT_AFTER: '0'", false, 0, 5),
            ("broken", "", false, 1, 6),
        ];
        let (next, variables, is_good, deploys, writes) = kinds[rng.usize(..kinds.len())];
        let point = (rng.usize(..writes), if rng.bool() { Mischief::HoldRequest } else { Mischief::HoldReply });
        eprintln!("seed {seed}, round {round}: {next} {variables} {point:?}");
        let said = format!("round {round}");
        let commit;
        (commit, agent) =
            kill_at(&site, &proxy, agent, point, &manifest(next, &format!("GREETING: {said}, {variables}")));
        if is_good {
            agent.await_status(json!({ "live": true, "applied": { "id": commit } }));
            (branch, greeting) = (next, said);
        } else {
            await_broken(&agent, &commit, "rolled_back");
        }
        deployments += deploys;
        assert_eq!(
            (server.visit("hello.test"), server.deployments("hello.test")),
            ((200, greeting.clone()), deployments)
        );
        assert_eq!(server.get("/apps/hello.test")["branch"].as_str().unwrap_or("main"), branch);
    }
}

#[test]
fn seeded_rounds_each_end_on_a_verified_version() {
    std::thread::scope(|scope| (0..3).for_each(|seed| drop(scope.spawn(move || rounds(seed, 20)))));
}

#[test]
fn a_kill_at_each_step_of_going_back_in_code_deploys_it_once() {
    let server = Server::simulated();
    let (proxy, mut site) = (Proxy::to(&server.url), Site::new(&server));
    site.url.clone_from(&proxy.url);
    let mut agent = site.settled(&hello("branch: main"), &format!("{ROLLS_BACK}, verify: {{for: 5s}}"));
    let points = (2..4).flat_map(|write| [(write, Mischief::HoldRequest), (write, Mischief::HoldReply)]);
    for (round, (write, hold)) in points.enumerate() {
        // The branch and its deployment; then the branch, and the deployment of the commit that ran.
        proxy.spoil(Vec::new(), [vec![Mischief::None; write], vec![hold]].concat());
        let commit = agent.push(&hello(&format!("branch: fragile, id: round-{round}")));
        until(|| proxy.is_holding(), |is_holding| *is_holding);
        drop(agent);
        agent = site.start();
        await_broken(&agent, &commit, "rolled_back");
        assert_eq!((server.visit("hello.test").0, server.deployments("hello.test")), (200, 3 + 2 * round));
    }
}
