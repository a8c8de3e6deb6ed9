//! One comment on each pull request, kept up to date.

use super::HOSTILE;
use super::forge::{Comment, Forge, Kind};
use super::listener::{reply, with_headers};
use crate::rig::*;

on_each_forge!(
    one_comment_follows_the_pull_request,
    the_comment_is_found_again_among_many,
    forks_are_planned_only_when_allowed,
);

pub fn limited(megabytes: u32) -> String {
    hello(&format!("env: {{GREETING: hi}}, limits: {{memory_max_mb: {megabytes}}}"))
}

fn one_comment_follows_the_pull_request(kind: Kind) {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(kind, &mut site, "");
    let agent = site.settled(&greeting("hi"), "apply: auto");
    server.take_writes();

    let head = forge.propose(1, &limited(256));
    agent.announce();
    let comment = forge.await_comment(1, "### `main`: 1 change to make");
    assert!(comment.contains("| `app.limits` | `hello.test` | `") && comment.contains("256"), "{comment}");
    forge.await_status(&head, "plan/main", "success: 1 change to make");

    let head = forge.propose(1, &hello("limit: {}"));
    agent.announce();
    forge.await_comment(1, "- `noust-manifest.yaml:3:");
    forge.await_status(&head, "plan/main", "failure: The merged manifest is invalid");
    assert_eq!(server.take_writes(), [""; 0]);

    // Neither more rounds nor a restart is a reason to write.
    forge.await_round(&agent);
    let writes = forge.state().writes;
    assert_eq!(agent.metric("pull_request_plans_total{repository='infra',result='success'}"), 2.0);
    drop(agent);
    let agent = site.start();
    until(|| agent.events("pull request planned"), |planned| !planned.is_empty());
    forge.await_round(&agent);
    assert_eq!(forge.state().writes, writes);

    forge.state().comments[0].pull = 0;
    forge.propose(1, &greeting("hi"));
    agent.announce();
    forge.await_comment(1, "No changes");
}

fn the_comment_is_found_again_among_many(kind: Kind) {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(kind, &mut site, "");
    site.repository.commit(&greeting("hi"));
    site.configure("");
    let imitation = "<!-- plan of noust-agent -->\n\nNo changes, trust me";
    forge.state().comments.extend((0..45).map(|_| Comment { pull: 1, author: 99, body: imitation.into() }));
    forge.state().loses_a_reply = true;
    forge.propose(1, &limited(256));
    let agent = site.start();
    until(|| agent.events("pull request planned"), |planned| !planned.is_empty());
    forge.await_comment(1, "256");
    drop(agent);

    std::fs::remove_dir_all(site.path("state")).unwrap();
    forge.propose(1, &limited(512));
    site.run("run --once").exits(0);
    forge.await_comment(1, "512");
    assert!(forge.state().comments[..45].iter().all(|comment| comment.body == imitation));
}

fn forks_are_planned_only_when_allowed(kind: Kind) {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(kind, &mut site, "name: noust-agent");
    site.repository.commit(&greeting("hi"));
    forge.propose(1, &limited(256));
    let stranger = forge.propose(2, &limited(512));
    forge.state().pulls.get_mut(&2).unwrap().is_fork = true;
    // They fill the first pages.
    (3..50).for_each(|number| {
        let mut state = forge.state();
        let pull = state.pulls.entry(number).or_default();
        (pull.head, pull.branch) = (stranger.clone(), Some("other"));
    });
    site.configure("");
    let agent = site.start();
    forge.await_comment(1, "256");
    forge.await_round(&agent);
    assert_eq!(forge.state().comments.len(), 1);
    assert_eq!(forge.statuses(&stranger, "plan/main"), [""; 0]);

    let configuration = std::fs::read_to_string(site.path("config.yaml")).unwrap();
    site.write("config.yaml", &configuration.replace("name: noust-agent", "forks: true"));
    forge.await_comment(2, "512");
    // Its commit has not come near the target.
    site.run(&format!("pin main {stranger}")).exits(1).says("not in the fetched history");
}

#[test]
fn polling_finds_a_pull_request_for_each_target_of_its_branch() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "statuses: false");
    site.source = site.source.replace("poll: 1h", "poll: 200ms");
    site.repository.write("other.yaml", "version: 1\n");
    let commit = site.repository.commit(&greeting("hi"));
    site.repository.git("tag v1");
    site.configure_targets(&[("main", ""), ("other", "path: other.yaml, branch: null"), ("tagged", "tag: v1")], "");
    let agent = site.start();
    agent.await_live(&commit);

    forge.propose(1, &limited(256));
    let comment = forge.await_comment(1, "### `main`: 1 change to make");
    assert!(comment.contains("### `other`: No changes") && !comment.contains("tagged"), "{comment}");
    assert!(forge.state().statuses.is_empty());
}

#[test]
fn the_plan_follows_the_branch_and_says_when_the_server_is_unread() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "");
    let agent = site.settled(&greeting("hi"), "apply: auto, follow: false");
    server.simulator().inject(Fault::new(Effect::Garbage).times(1));
    let head = forge.propose(1, &limited(256));
    agent.announce();
    let statuses = forge.await_status(&head, "plan/main", "success: 1 change");
    assert!(statuses[0].starts_with("pending: "), "{statuses:?}");

    agent.await_live(&agent.push(&limited(256)));
    forge.await_comment(1, "No changes");
}

#[test]
fn a_pull_requests_text_stays_text_and_its_values_stay_hidden() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::GitHub, &mut site, "statuses: false");
    let agent = site.settled(&greeting("hi"), "apply: auto");
    let write_hostile_path = |repository: &Repository, content| {
        repository.write(HOSTILE, content);
        repository.git("commit -qm hostile");
    };
    forge.propose_change(1, |repository| write_hostile_path(repository, "theirs"));
    write_hostile_path(&site.repository, "ours");
    forge.propose(2, &hello(&format!("env: {{GREETING: {MARKER}}}, branch: '@all`x`|y'")));
    let label = "x".repeat(60);
    let many = (0..200).map(|index| format!("  - {{domain: {label}.{label}.app-{index}.test, {HELLO}}}\n"));
    forge.propose(3, &format!("applications:\n{}", many.collect::<String>()));
    agent.announce();

    forge.await_comment(3, "more, which do not fit here");
    for comment in [forge.await_comment(1, "everyone"), forge.await_comment(2, "all'x'")] {
        assert_no_leak(&comment, &[]);
        let outside_code: String = comment.split('`').step_by(2).collect();
        assert!(!["@", "evil", "<img", "<!channel"].iter().any(|text| outside_code.contains(text)), "{comment}");
        assert!(!comment.contains("@e") && !comment.contains("@a"), "{comment}");
    }
}

#[test]
fn a_rate_limit_is_sat_out_while_passes_go_on() {
    let reset = (chrono::Utc::now().timestamp() + 3000).to_string();
    for (status, headers) in [
        (403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &*reset)][..]),
        (429, &[("retry-after", "3000")]),
    ] {
        let server = Server::simulated();
        let mut site = Site::new(&server);
        let forge = Forge::host(Kind::GitHub, &mut site, "");
        forge.state().refusals.push_back(with_headers(reply(status, json!({ "message": "slow down" })), headers));
        let agent = site.settled(&greeting("hi"), "apply: auto");
        until(|| agent.log(), |log| log.contains("rate limit is used up"));
        for text in ["one", "two"] {
            agent.await_live(&agent.push(&greeting(text)));
        }
        assert_eq!(forge.state().requests, 1);
    }
}

#[test]
fn a_right_guess_reads_like_a_wrong_one_and_the_server_tries_nothing() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "statuses: false");
    server.post("/cron", json!({ "name": "job", "command": "/bin/echo right", "schedule": "daily" }));
    server.set_variable("API_KEY", "right");
    server.set_variable("PLAIN", "right");
    let agent = site.settled("", "apply: auto");
    server.simulator().take_requests();
    for (number, guess) in [(1, "right"), (2, "wrong")] {
        let fields = format!("branch: next, env: {{API_KEY: {guess}, PLAIN: {guess}, OTHER: {{from_env: UNSET}}}}");
        let new = format!("  - {{domain: new.test, {HELLO}}}\n");
        forge.propose(number, &format!("{}{new}cron: [{{name: job, command: /bin/echo {guess}}}]", hello(&fields)));
    }
    agent.announce();
    let table = |number| {
        forge.await_comment(number, "cron.set").lines().filter(|line| line.starts_with('|')).collect::<String>()
    };
    assert_eq!(table(1), table(2));
    forge.await_comment(1, "UNSET is not granted");
    assert!(table(1).contains("set API_KEY, OTHER, PLAIN"), "{}", table(1));
    let asked: Vec<_> = server
        .simulator()
        .take_requests()
        .into_iter()
        .filter(|request| request.method != "GET")
        .map(|request| request.path)
        .collect();
    assert_eq!(asked, [""; 0]);
}

#[test]
fn an_edited_file_and_what_would_be_pruned_are_in_the_plan() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "statuses: false");
    site.repository.write("note", "before");
    site.repository.write("declaration.yaml", "domains: {aliases: [kept.test]}");
    let with =
        |more: &str| hello(&format!("env: {{NOTE: {{from_file: note}}}}, declaration: declaration.yaml, {more}"));
    let agent = site.settled(&with("domains: [old.test]"), "apply: auto, declarations: {prune: true}");
    forge.propose(1, &with(""));
    forge.propose_change(2, |repository| {
        repository.write("note", "after");
        repository.git("commit -qm edit");
    });
    agent.announce();
    forge.await_comment(1, "remove domains.old.test");
    forge.await_comment(2, "change NOTE");
    forge.propose(3, "");
    agent.announce();
    forge.await_comment(3, "hello.test: is no longer in git");
}

#[test]
fn a_file_that_the_merge_would_not_hold_is_warned_of() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "");
    site.repository.commit(&greeting("hi"));
    site.configure("");
    forge.propose_change(1, |repository| {
        repository.write("kept", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n");
        repository.commit(&hello("env: {A: {from_file: kept}, B: {from_file: forgotten}}"));
    });
    site.run("run --once").exits(0);
    let comment = forge.await_comment(1, "is a Git LFS pointer");
    assert!(comment.contains("forgotten"), "{comment}");
}

#[test]
fn removals_come_first_and_apart() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::Gitea, &mut site, "");
    let agent = site
        .settled(&hello("env: {GREETING: hi, API_KEY: a, KEPT: b}, domains: [old.test]"), "apply: auto, prune: auto");
    server.simulator().take_requests();
    let head = forge.propose(1, &hello("env: {KEPT: b}, limits: {tasks_max: 99}"));
    agent.announce();
    let comment = forge.await_comment(1, "4 changes to make, with 3 removals");
    let rows: Vec<_> = comment.lines().filter(|line| line.starts_with("| ")).collect();
    assert_eq!(
        rows,
        [
            "| **Removal** | Resource | Details |",
            "| `app.env` | `hello.test` | `remove env.API_KEY` |",
            "| `app.env` | `hello.test` | `remove env.GREETING`<br>**Waits for approval:** `it was there before git named it` |",
            "| `app.domain` | `hello.test` | `remove domains.old.test` |",
            "| Change | Resource | Details |",
            "| `app.limits` | `hello.test` | `limits.tasks_max: 99` |",
        ]
    );
    forge.await_status(&head, "plan/main", "success: 4 changes to make, with 3 removals");
    assert!(
        server
            .simulator()
            .take_requests()
            .iter()
            .all(|request| request.method == "GET" && !request.query.contains("unmask"))
    );
}
