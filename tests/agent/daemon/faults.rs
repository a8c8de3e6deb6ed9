//! Seeded rounds of everything going wrong. Each ends converged, with nothing deployed twice, nothing leaked, and
//! nothing written that had been taken back.

use fastrand::Rng;

use super::taken_back::{Retraction, Stage, WITH_A_TRUE_CLOCK};
use crate::rig::*;

const SPOILERS: [Mischief; 7] = [
    Mischief::None,
    Mischief::None,
    Mischief::Status(500),
    Mischief::Status(503),
    Mischief::Status(429),
    Mischief::DropRequest,
    Mischief::DropReply,
];

struct Wanted {
    round: usize,
    branch: &'static str,
    /// The newest static site. Earlier ones leave the manifest, which keeps each round as quick as the first.
    site: Option<String>,
    deployments: usize,
}

impl Wanted {
    fn manifest(&self) -> String {
        let Self { round, branch, site, .. } = self;
        let site = site
            .iter()
            .map(|domain| format!("  - {{domain: {domain}, {SITE}, domains: [www.{domain}]}}\n"))
            .collect::<String>();
        let application = hello(&format!(
            "branch: {branch}, env: {{GREETING: round {round}, API_KEY: {{from_env: SECRET}}}}, limits: {{tasks_max: {}}}",
            100 + round / 3
        ));
        format!("{application}{site}cron: [{{name: job, command: /bin/echo {}}}]", round / 4)
    }
}

fn fault_run(backend: Backend, seed: u64, rounds: usize, steps_the_clock: bool) {
    let (mut rng, server) = (Rng::with_seed(seed), Server::start(backend));
    server.post("/cron", json!({ "name": "job", "command": "/bin/true" }));
    server.post("/cron/job/disable", Value::Null);
    let proxy = Proxy::to(&server.url);
    let mut site = Site::new(&server);
    site.url.clone_from(&proxy.url);
    let mut wanted = Wanted { round: 0, branch: "main", site: None, deployments: 1 };
    let keys = if backend == Backend::Real { "retry: 300ms, check: 5s" } else { "retry: 10ms, check: 500ms" };
    let stage = Stage { site: &site, proxy: &proxy, keys: &format!("rewrites: follow, {keys}") };
    if steps_the_clock {
        site.set_clock(0);
    }
    stage.give_the_neighbour_work();
    stage.configure("apply: auto");
    let first = site.repository.commit(&wanted.manifest());
    let mut agent = site.start();
    agent.await_live(&first);

    for round in 1..=rounds {
        eprintln!("seed {seed}, round {round}");
        wanted.round = round;
        match rng.u8(..8) {
            0 => {
                (wanted.branch, wanted.deployments) =
                    (if wanted.branch == "main" { "next" } else { "main" }, wanted.deployments + 1)
            }
            1 => wanted.site = Some(format!("site-{round}.test")),
            2 => server.set_variable("GREETING", "by hand"),
            3 => drop(server.call("PATCH", "/apps/hello.test/limits", json!({ "memory_max_mb": 512 }))),
            _ => {}
        }
        let mut spoilers = |most| (0..rng.usize(..most)).map(|_| SPOILERS[rng.usize(..SPOILERS.len())]).collect();
        proxy.spoil(spoilers(8), spoilers(5));
        let commit = site.repository.commit_with(&wanted.manifest(), if rng.u8(..5) == 0 { "--amend" } else { "" });
        agent.announce();
        if steps_the_clock && rng.bool() {
            site.set_clock(rng.i32(-30..30));
        }
        if rng.u8(..3) == 0 {
            // Not a wait for anything: it picks the point of the kill.
            std::thread::sleep(std::time::Duration::from_millis(
                rng.u64(..if backend == Backend::Real { 2500 } else { 150 }),
            ));
            drop(agent);
            agent = site.start();
        }

        agent.await_live(&commit);
        let clock_step = (steps_the_clock && round % 10 == 0).then_some(Retraction::ClockStep);
        if rng.u8(..5) == 0 || clock_step.is_some() {
            agent.await_target("neighbour", json!({ "state": "in_sync", "applied": { "id": commit } }));
            // An approval whose pass cannot read the server is refused, and would leave nothing to take back.
            proxy.spoil(Vec::new(), Vec::new());
            let retraction = clock_step.unwrap_or(WITH_A_TRUE_CLOCK[rng.usize(..WITH_A_TRUE_CLOCK.len())]);
            stage.take_back(
                &agent,
                &wanted.manifest(),
                retraction,
                rng.bool() || retraction == Retraction::SilentRevert,
            );
        }
        server.await_answer("hello.test", &format!("round {round}"));
        assert_eq!(server.deployments("hello.test"), wanted.deployments);
        wanted.site.iter().for_each(|domain| assert_eq!(server.deployments(domain), 1));
        let jobs = server.get("/cron")["jobs"].take();
        assert_has(&jobs[0], json!({ "name": "job", "command": format!("/bin/echo {}", round / 4), "enabled": false }));
        assert_eq!(server.get("/apps/hello.test")["tasks_max"], 100 + round / 3);
    }
    Manifest::new(&server, &wanted.manifest()).plan("--check").exits(0);
}

#[test]
fn rounds_on_the_simulator() {
    std::thread::scope(|scope| {
        (0..5)
            .for_each(|seed| drop(scope.spawn(move || fault_run(Backend::Simulated, seed, rounds_of(20, 100), false))))
    });
}

#[test]
#[ignore = "run by tests/real"]
fn twenty_rounds_on_a_real_server() {
    fault_run(Backend::Real, 7, 20, false);
}

#[test]
#[ignore = "run by tests/real"]
fn rounds_with_a_clock_that_is_set() {
    fault_run(Backend::Simulated, 11, rounds_of(30, 100), true);
}
