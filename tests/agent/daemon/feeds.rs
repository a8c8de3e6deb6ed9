//! Reading less: what is kept between passes, and what the server's feeds make the agent read again.

use fastrand::Rng;

use crate::generate;
use crate::rig::*;

on_both!(
    the_agents_own_calls_never_wake_it,
    a_borrowed_mark_hides_no_change,
    changes_are_seen_without_a_check,
    changes_on_a_node_are_seen_through_the_central,
    on_a_node_only_the_agents_own_calls_are_passed_over,
);

fn changes_are_seen_without_a_check(backend: Backend) {
    let server = Server::start(backend);
    let manifest = hello("env: {GREETING: hi, API_KEY: {from_env: SECRET}}, backups: {schedule: daily}")
        + "cron: [{name: job, command: /bin/true, enabled: true}]";
    let site = Site::new(&server);
    let agent = site.settled(&manifest, "apply: auto, check: 1d");
    let is_healed = |kind: &str, heals: u8| {
        until(|| agent.metric("drifts_total{target='main'}"), |drifts| *drifts == f64::from(heals));
        let healed = || {
            let mut entries = site.run("history --json --limit 100").json()["history"].take();
            entries.as_array_mut().unwrap().retain(|entry| entry["healed"] == true);
            each(&entries, "kind")
        };
        assert_eq!(until(healed, |kinds| kinds.len() == usize::from(heals))[0], kind);
        agent.await_status(json!({ "state": "in_sync" }));
    };
    server.set_variable("API_KEY", "by hand");
    is_healed("app.env", 1);
    server.post("/cron/job/disable", Value::Null);
    is_healed("cron.state", 2);
    server.post("/backup-schedules", json!({ "domain": "hello.test", "schedule": "weekly" }));
    is_healed("app.backups", 3);
    if let Some(lab) = server.lab() {
        lab.shell("noust env set hello.test GREETING=shell");
        is_healed("app.env", 4);
        lab.shell("noust cron disable job");
        is_healed("cron.state", 5);
        assert!(agent.events("unknown news from the server; reading all of it again").is_empty(), "{}", agent.log());
    }
}

fn changes_on_a_node_are_seen_through_the_central(backend: Backend) {
    let (central, node) = (Server::empty(backend), Server::start(backend));
    let name = central.join(&node);
    let site = Site::new(&central);
    let agent = site.settled(
        &hello(&format!("server: {name}, env: {{GREETING: hi, API_KEY: {{from_env: SECRET}}}}")),
        "apply: auto, check: 1d",
    );
    let greeting = || node.variables("hello.test")["GREETING"].take();
    central.call(
        "PATCH",
        &format!("/nodes/{name}/api/apps/hello.test/env"),
        json!({ "set": { "GREETING": "through the central" } }),
    );
    until(greeting, |now| now == "hi");
    agent.await_status(json!({ "state": "in_sync" }));
    node.set_variable("GREETING", "on the node");
    until(greeting, |now| now == "hi");
}

/// The routes that were asked since the last call, but for the feeds' own.
fn reads(server: &Server) -> Vec<String> {
    let ours = server.simulator().take_requests().into_iter().filter(|request| request.request_id.is_some());
    ours.map(|request| format!("{} {}", request.method, request.path))
        .filter(|route| !route.contains("/audit"))
        .collect()
}

/// All that a quiet agent asks for is the audit log, so after a few more requests it has read its own traces there.
#[track_caller]
fn assert_never_woken(agent: &Agent, logs: f64) {
    let requests = || agent.metric("api_requests_total{result='success',server='prod'}");
    let enough = requests() + 4.0 * logs;
    until(requests, |count| *count >= enough);
    // A feed that connects late, on a busy machine, tells of the gap.
    let (mut passes, gaps) = (agent.events("pass ended"), agent.events("the feed of changes is late"));
    passes.retain(|pass| pass["trigger"] != "verification");
    assert!((1..=1 + gaps.len()).contains(&passes.len()), "{passes:#?}");
}

fn the_agents_own_calls_never_wake_it(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    // The database's URL is asked for by a POST, and the second name looks like a route.
    let manifest =
        hello(
            "branch: next, env: {API_KEY: {from_env: SECRET}, LOGIN: '${resources.db.outputs.password}'}, \
         databases: [{engine: pg, id: db}], backups: {schedule: daily}",
        ) + &format!("  - {{domain: databases.test, {SITE}, env: {{API_KEY: {{from_env: SECRET}}}}}}\nvars: {{}}");
    assert_never_woken(&site.settled(&manifest, "apply: auto"), 1.0);
}

/// The marks are no secret, and a person may hold the agent's own token.
fn a_borrowed_mark_hides_no_change(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled("cron: [{name: job, command: /bin/true}]", "apply: auto, check: 1d");
    let commit = site.repository.git("rev-parse HEAD");
    for mark in ["noust-agent-read".to_owned(), format!("git-{commit}")] {
        let edit = json!({ "name": "job", "command": "/bin/false", "schedule": "daily" });
        let request = http().post(format!("{}/api/cron", server.url)).header("x-noust-request-id", mark).json(&edit);
        request.bearer_auth(&server.token).send().unwrap().error_for_status().unwrap();
        until(|| server.get("/cron")["jobs"][0]["command"].take(), |command| command == "/bin/true");
        agent.await_status(json!({ "state": "in_sync" }));
    }
}

fn on_a_node_only_the_agents_own_calls_are_passed_over(backend: Backend) {
    let (central, other_central, node) = (Server::empty(backend), Server::empty(backend), Server::start(backend));
    let [name, _] = [&central, &other_central].map(|central| central.join(&node));
    let site = Site::new(&central);
    let manifest =
        hello(&format!("server: {name}, env: {{API_KEY: {{from_env: SECRET}}}}, limits: {{tasks_max: 200}}"));
    let agent = site.settled(&manifest, "apply: auto, check: 1d");
    assert_never_woken(&agent, 2.0);

    let edit = json!({ "set": { "API_KEY": "through another central" } });
    other_central.call("PATCH", &format!("/nodes/{name}/api/apps/hello.test/env"), edit);
    until(|| node.variables("hello.test")["API_KEY"].take(), |value| value == MARKER);
}

#[test]
fn a_commit_reads_only_what_it_changes_and_that_before_it_writes() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let manifest = |text: &str| {
        let other = format!(
            "  - {{domain: other.test, {HELLO}, env: {{API_KEY: {{from_env: SECRET}}}}, backups: {{schedule: daily}}}}\ncron: [{{name: job, command: x, schedule: daily}}]"
        );
        greeting(text) + &other
    };
    let agent = site.settled(&manifest("hi"), "apply: auto");
    assert_eq!(reads(&server).iter().filter(|route| route.ends_with("/cron/preview")).count(), 1);

    agent.await_live(&agent.push(&(manifest("hi") + "\nname: only a title")));
    assert_eq!(reads(&server), [""; 0]);
    agent.await_live(&agent.push(&manifest("new")));
    let routes = reads(&server);
    assert!(
        !routes.iter().any(|route| ["other.test", "backup", "cron"].iter().any(|word| route.contains(word))),
        "{routes:?}"
    );
    let position = |route: &str| routes.iter().position(|one| one == route).unwrap();
    assert!(position("GET /api/apps/hello.test/env") < position("PATCH /api/apps/hello.test/env"), "{routes:?}");
}

#[test]
fn the_check_finds_what_no_feed_shows_and_asks_about_secrets_more_rarely() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site
        .settled(&hello("env: {GREETING: hi, API_KEY: {from_env: SECRET}}"), "apply: auto, follow: false, check: 50ms");
    server.set_variable("API_KEY", "by hand");
    until(|| server.variables("hello.test")["API_KEY"].take(), |value| value == MARKER);
    agent.await_status(json!({ "state": "in_sync" }));
    reads(&server);
    agent.await_more_passes(12);
    let routes = reads(&server);
    let count = |route: &str| routes.iter().filter(|one| *one == route).count();
    let (plain, secret) = (count("GET /api/apps/hello.test/env"), count("PATCH /api/apps/hello.test/env"));
    assert!(secret > 0 && secret * 2 < plain, "{plain} reads, {secret} dry runs");
}

#[test]
fn a_gap_in_the_feeds_causes_a_full_read() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "");
    reads(&server);
    server.simulator().inject(Fault::new(Effect::Garbage).path("/audit/status"));
    until(|| reads(&server), |routes| routes.contains(&"GET /api/cron".into()));
    agent.await_status(json!({ "state": "in_sync" }));
}

#[test]
fn the_costly_stream_is_closed_while_nothing_happens_unless_it_is_the_only_feed() {
    for (token, is_only_feed) in [(TokenKind::Admin, false), (TokenKind::Read, true)] {
        let server = Server::simulated();
        let (site, simulator) = (Site::new(&server), server.simulator());
        site.write("token", &server.issue(token));
        let agent = site.settled(&greeting("hi"), "check: 1d");
        for (value, state) in [("by hand", "drifted"), ("hi", "in_sync")] {
            until(|| simulator.event_listeners(), |listeners| *listeners == 1);
            simulator.send_figures(200);
            until(|| simulator.event_listeners(), |listeners| *listeners == usize::from(is_only_feed));
            server.set_variable("GREETING", value);
            agent.await_status(json!({ "state": state }));
        }
        let streams = simulator.take_requests().iter().filter(|request| request.path == "/events").count();
        assert_eq!(streams, if is_only_feed { 1 } else { 3 });
    }
}

/// The agent's plan is made from what it kept; the command line's from a full read.
#[test]
fn the_incremental_plan_equals_the_plan_from_a_full_read() {
    let rounds = |seed| {
        let mut rng = Rng::with_seed(seed);
        let server = generate::server(&mut rng);
        let site = Site::new(&server);
        let agent = site.settled("", "check: 1d");
        let mut wanted = String::new();
        for _ in 0..6 {
            if wanted.is_empty() || rng.bool() {
                wanted = generate::text(&generate::manifest(&mut rng));
                agent.push(&wanted);
            }
            Manifest::new(&server, &generate::text(&generate::manifest(&mut rng)))
                .apply(if rng.bool() { "--restart" } else { "" })
                .exits(0);
            let essence = |plan: &Value| {
                // Only the agent remembers what git has named before.
                let about_named = plan["notes"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter(|note| note["message"] != "" && note["type"] != "orphaned");
                (
                    each(&plan["actions"], "kind"),
                    each(&plan["actions"], "target"),
                    each(&plan["actions"], "summary"),
                    about_named.cloned().collect::<Vec<_>>(),
                )
            };
            let full = essence(&Manifest::new(&server, &wanted).plan("--json --live").exits(0).json());
            until(|| (seed, essence(&agent.status_of("main")["plan"]), &full), |(_, kept, _)| *kept == full);
        }
        assert!(!agent.log().contains("unknown news"));
    };
    std::thread::scope(|scope| (0..6).for_each(|seed| drop(scope.spawn(move || rounds(seed)))));
}
