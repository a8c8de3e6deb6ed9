//! Drift and reverts as pull requests, on a stand-in for each forge and on a real Gitea.

use std::fs;

use crate::reporting::HOSTILE;
use crate::reporting::forge::{Filing, Forge, Kind};
use crate::reporting::hosting::Hosting;
use crate::rig::*;
use crate::shipping::doctor::{assert_finds, doctor};

/// Runs each of the named functions against a stand-in for each forge, and against a real Gitea.
macro_rules! on_each_hosting {
    ($($scenario:ident),+ $(,)?) => {
        $(mod $scenario {
            use crate::reporting::forge::Kind;

            #[test]
            fn github() {
                super::$scenario(Some(Kind::GitHub));
            }

            #[test]
            fn gitlab() {
                super::$scenario(Some(Kind::GitLab));
            }

            #[test]
            fn gitea() {
                super::$scenario(Some(Kind::Gitea));
            }

            #[test]
            #[ignore = "run by tests/real"]
            fn real_gitea() {
                super::$scenario(None);
            }
        })+
    };
}

on_each_hosting!(
    drift_is_one_pull_request_that_follows_it_and_closes_with_it,
    one_that_a_person_closed_or_pushed_to_is_left_alone,
    a_rollback_is_reverted_on_the_head_and_later_commits_stay,
    the_command_prints_the_address,
);

const KEEPS_DRIFT: &str = "apply: auto, heal: false, check: 200ms, propose: [drift]";
const REVERTS: &str = "apply: auto, rollback: true, propose: [revert]";

/// With room between its values, and the line ends of Windows.
fn manifest(variables: &str) -> String {
    let text = format!(
        "applications:\n  - domain: hello.test\n    env: {{{variables}}}\n    ssl: false\n    health: {{timeout: 5}}\n    \
         limits:\n      memory_max_mb: 256  # enough\n"
    );
    text.replace('\n', "\r\n")
}

fn good() -> String {
    manifest("GREETING: hi")
}

fn crashing() -> String {
    manifest("GREETING: hi, EXIT_AFTER: '0'")
}

fn start<'a>(site: &'a Site, hosting: &Hosting, keys: &str) -> Agent<'a> {
    let commit = hosting.commit(site, &good());
    site.configure(keys);
    let agent = site.start();
    agent.await_live(&commit);
    agent
}

fn limit_by_hand(server: &Server, megabytes: u32) {
    server.call("PATCH", "/apps/hello.test/limits", json!({ "memory_max_mb": megabytes }));
}

fn requests(agent: &Agent) -> f64 {
    let count = |result| agent.metric(&format!("forge_requests_total{{repository='infra',result='{result}'}}"));
    count("success") + count("failure")
}

#[track_caller]
fn await_event(agent: &Agent, message: &str, count: usize) {
    until(|| agent.events(message), |events| events.len() >= count);
}

#[track_caller]
pub fn await_reason(agent: &Agent, words: &str) {
    until(|| each(&agent.events("not proposed").into(), "reason"), |all| all.iter().any(|one| one.contains(words)));
}

fn drift_is_one_pull_request_that_follows_it_and_closes_with_it(kind: Option<Kind>) {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let hosting = Hosting::of(kind, &mut site);
    site.repository.commit("");
    run(std::process::Command::new("chmod").arg("+x").arg(site.path("infra/noust-manifest.yaml")));
    let agent = start(&site, &hosting, KEEPS_DRIFT);

    limit_by_hand(&server, 512);
    let pull = hosting.await_adding(&site, "512");
    assert_eq!(
        (&*pull.branch, &*pull.title),
        ("noust-agent/main/drift", "Keep the changes made to the server on main")
    );
    let written = site.repository.command().args(["show", &format!("{}:noust-manifest.yaml", pull.branch)]).output();
    assert_eq!(written.unwrap().stdout, format!("version: 1\n{}", good().replace("256", "512")).as_bytes());
    assert_eq!(hosting.changes(&site, &pull).len(), 2);
    await_event(&agent, "pull request opened", 1);
    let (asked, head) = (requests(&agent), hosting.fetch(&site, &pull));
    agent.await_more_passes(4);
    assert_eq!(requests(&agent), asked);

    // Another line of the same file is no reason for a new commit, and a new value is made on the new head.
    let moved = hosting.commit(&site, &format!("# A remark\n{}", good()));
    agent.announce();
    agent.await_status(json!({ "planned": { "id": moved } }));
    until(|| requests(&agent), |now| *now >= asked + 3.0);
    agent.await_more_passes(2);
    assert_eq!((hosting.fetch(&site, &pull), hosting.pull_requests()), (head, vec![pull]));
    limit_by_hand(&server, 640);
    let pull = hosting.await_adding(&site, "640");
    assert_eq!((pull.number, site.repository.git(&format!("rev-parse {}~", pull.branch))), (1, moved));

    limit_by_hand(&server, 256);
    assert!(hosting.await_states(&["closed"]).body.contains("Closed by the agent"));
    limit_by_hand(&server, 640);
    let pull = hosting.await_states(&["closed", "open"]);
    server.take_writes();
    let merged = hosting.merge(&site, &pull);
    agent.announce();
    agent.await_live(&merged);
    assert_eq!(server.take_writes(), [""; 0]);
    hosting.await_states(&["closed", "merged"]);
}

fn one_that_a_person_closed_or_pushed_to_is_left_alone(kind: Option<Kind>) {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let hosting = Hosting::of(kind, &mut site);
    let agent = start(&site, &hosting, KEEPS_DRIFT);
    limit_by_hand(&server, 512);
    hosting.close(&hosting.await_adding(&site, "512"));

    // Not even by an agent that has lost its store, and finds the file changed.
    drop(agent);
    fs::remove_dir_all(site.path("state")).unwrap();
    limit_by_hand(&server, 256);
    let (commit, agent) = (hosting.commit(&site, &format!("# A remark\n{}", good())), site.start());
    agent.await_live(&commit);
    limit_by_hand(&server, 512);
    await_event(&agent, "not proposed again, since a person closed it", 1);
    hosting.await_states(&["closed"]);

    // An amended commit keeps the agent's message and its author.
    limit_by_hand(&server, 640);
    let pull = hosting.await_adding(&site, "640");
    site.repository.git(&format!("checkout -q {}", pull.branch));
    site.repository.write("note", "mine");
    site.repository.git("commit -q --amend --no-edit");
    site.repository.git("checkout -q main");
    hosting.push(&site, &pull.branch);
    let theirs = hosting.fetch(&site, &pull);
    for (count, megabytes) in [(1, 768), (2, 256)] {
        limit_by_hand(&server, megabytes);
        await_event(&agent, "left to the person who changed it", count);
    }
    assert_eq!(hosting.await_states(&["closed", "open"]), pull);

    // Their work outlasts the pull request.
    hosting.close(&pull);
    limit_by_hand(&server, 768);
    await_event(&agent, "left to the person who changed it", 3);
    assert_eq!((hosting.fetch(&site, &pull), hosting.pull_requests().len()), (theirs, 2));
}

fn a_rollback_is_reverted_on_the_head_and_later_commits_stay(kind: Option<Kind>) {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let hosting = Hosting::of(kind, &mut site);
    site.repository.write("notes/gone", "kept\n");
    let agent = start(&site, &hosting, REVERTS);

    // One push, of which only the middle commit is to blame.
    site.repository.write("innocent", "before\n");
    site.repository.commit(&good());
    site.repository.git("rm -q notes/gone");
    site.repository.write(&format!("notes/{}", HOSTILE.replace('/', "")), "added\n");
    let bad = site.repository.commit(&crashing());
    let head = hosting.commit(&site, &format!("{}# Later\r\n", crashing()));
    agent.announce();
    let pull = hosting.await_adding(&site, "GREETING: hi}");
    assert!(pull.body.contains(&format!("- `reverts {bad}`")) && pull.body.matches("reverts").count() == 1, "{pull:?}");
    assert_eq!(site.repository.git(&format!("rev-parse {}~", pull.branch)), head);
    site.repository.git(&format!("revert --no-commit {bad}"));
    assert_eq!(site.repository.git("write-tree"), site.repository.git(&format!("rev-parse {}^{{tree}}", pull.branch)));
    site.repository.git("revert --abort");

    let merged = hosting.merge(&site, &pull);
    agent.announce();
    assert_has(&agent.await_live(&merged), json!({ "broken": [] }));
    hosting.await_states(&["merged"]);
}

fn the_command_prints_the_address(kind: Option<Kind>) {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let hosting = Hosting::of(kind, &mut site);
    let _agent = start(&site, &hosting, "apply: auto, heal: false");
    limit_by_hand(&server, 512);
    for _ in 0..2 {
        let printed = site.run("capture --propose").exits(0).stdout;
        assert!(printed.starts_with("https://") && printed.ends_with("/pulls/1\n"), "{printed}");
    }
    assert_has(&site.run("capture --propose --json").json(), json!({ "pull_request": { "outcome": "unchanged" } }));
    limit_by_hand(&server, 256);
    site.run("capture --propose").exits(0).says("closed");
    limit_by_hand(&server, 512);
    site.run("capture --propose").exits(0);
    hosting.close(&hosting.await_states(&["closed", "open"]));
    site.run("capture --propose").exits(1).says("reopen").says("/pulls/2");
}

#[test]
fn a_lost_reply_at_any_step_leaves_one_pull_request_and_holds_no_pass() {
    for kind in [Kind::GitLab, Kind::Gitea] {
        let server = Server::simulated();
        let mut site = Site::new(&server);
        let hosting = Hosting::of(Some(kind), &mut site);
        let Hosting::StandIn(forge) = &hosting else { unreachable!() };
        forge.state().is_down = true;
        let agent = start(&site, &hosting, KEEPS_DRIFT);
        limit_by_hand(&server, 300);
        agent.await_status(json!({ "state": "drifted" }));
        forge.state().loses_each_first_reply = true;
        forge.state().is_down = false;
        for megabytes in [512, 640] {
            limit_by_hand(&server, megabytes);
            assert_eq!(hosting.await_adding(&site, &megabytes.to_string()).number, 1);
        }
        limit_by_hand(&server, 256);
        hosting.await_states(&["closed"]);
        assert_eq!(site.repository.git("branch --format=%(refname:short)"), "main\nnoust-agent/main/drift");
    }
}

#[test]
fn a_copy_of_its_marker_in_another_person_s_pull_request_counts_for_nothing() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let hosting = Hosting::of(Some(Kind::GitLab), &mut site);
    let Hosting::StandIn(forge) = &hosting else { unreachable!() };
    let _agent = start(&site, &hosting, KEEPS_DRIFT);
    limit_by_hand(&server, 512);
    hosting.await_adding(&site, "512");
    let copy = Filing { state: "closed", author: 99, ..forge.state().filings[0].clone() };
    forge.state().filings.push(copy);
    limit_by_hand(&server, 256);
    hosting.await_states(&["closed", "closed"]);
    limit_by_hand(&server, 512);
    hosting.await_states(&["closed", "closed", "open"]);
}

#[test]
fn an_amended_commit_outlasts_a_pull_request_that_lost_its_marker() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let hosting = Hosting::of(Some(Kind::GitHub), &mut site);
    let Hosting::StandIn(forge) = &hosting else { unreachable!() };
    let agent = start(&site, &hosting, KEEPS_DRIFT);
    limit_by_hand(&server, 512);
    let pull = hosting.await_adding(&site, "512");
    forge.state().filings[0].body = "Mine now".into();
    site.repository.git(&format!("checkout -q {}", pull.branch));
    site.repository.write("note", "mine");
    site.repository.git("commit -q --amend --no-edit");
    site.repository.git("checkout -q main");
    hosting.close(&pull);
    let theirs = hosting.fetch(&site, &pull);
    limit_by_hand(&server, 640);
    await_event(&agent, "left to the person who changed it", 1);
    assert_eq!((hosting.fetch(&site, &pull), hosting.pull_requests().len()), (theirs, 1));

    site.repository.git(&format!("branch -D {}", pull.branch));
    limit_by_hand(&server, 768);
    assert_eq!(hosting.await_adding(&site, "768").number, 2);
}

#[test]
fn drift_that_is_healed_is_not_proposed_until_healing_is_held() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let hosting = Hosting::of(Some(Kind::GitLab), &mut site);
    let agent = start(&site, &hosting, "apply: auto, check: 200ms, propose: [drift]");
    server.restart_with("GREETING", "by hand");
    server.await_answer("hello.test", "hi");
    agent.await_more_passes(2);
    assert_eq!(hosting.pull_requests(), []);

    site.run("suspend --reason incident").exits(0);
    limit_by_hand(&server, 512);
    let pull = hosting.await_adding(&site, "512");
    // What cannot be seen is not moot.
    server.simulator().inject(Fault::new(Effect::Status(500, "internal", "broken")).always());
    agent.await_status(json!({ "state": "unknown" }));
    agent.await_more_passes(2);
    assert_eq!(hosting.pull_requests(), [pull]);
    server.simulator().clear_faults();
    site.run("resume").exits(0);
    hosting.await_states(&["closed"]);
}

#[test]
fn it_says_why_there_is_no_revert() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let hosting = Hosting::of(Some(Kind::GitLab), &mut site);
    site.write("secrets/exit", "3600");
    let rotating =
        manifest(&format!("GREETING: hi, EXIT_AFTER: {{from_file: '{}'}}", site.path("secrets/exit").display()));
    let agent = site.settled(&rotating, &format!("{REVERTS}, secrets: {{files: [secrets]}}"));
    site.write("secrets/exit", "0");
    await_reason(&agent, "a rotated secret was the cause");
    site.write("secrets/exit", "3600");
    agent.await_live(&agent.push(&manifest("GREETING: hi, EXIT_AFTER: '7200'")));

    site.repository.write("notes", "first\n");
    site.repository.commit(&crashing());
    site.repository.write("notes", "second\n");
    agent.push(&crashing());
    await_reason(&agent, "it conflicts with later changes to \"notes\"; revert it by hand");
    agent.await_live(&agent.push(&good()));

    site.repository.write("jobs.yaml", "cron: [{name: job, command: /bin/true}]\n");
    site.repository.commit(&crashing());
    agent.push(&format!("{}includes: [jobs.yaml]", crashing()));
    await_reason(&agent, "would leave the manifest invalid");
    assert_eq!(hosting.pull_requests(), []);
}

#[test]
fn what_could_never_be_proposed_is_refused_with_the_remedy() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let agent = site.settled(&good(), "apply: auto, heal: false");
    site.run("capture --propose").exits(1).says("has no `forge`");
    drop(agent);
    site.configure("propose: [drift]");
    site.run("run --once").exits(1).says("targets.main.propose").says("has no `forge`");

    let _forge = Forge::host(Kind::GitHub, &mut site, "");
    let update = |keys: &str| format!("updates: [{{application: hello.test, {keys}}}]");
    for (keys, remedy) in [
        ("tag: v1, propose: [drift]".into(), "follow a `branch`"),
        ("branch: noust-agent/main/drift, propose: [drift]".into(), "the agent writes the branches below noust-agent/"),
        ("propose: [revert]".into(), "`rollback: true`"),
        ("propose: [everything]".into(), "must be one of: drift, revert"),
        (update("repository: shop, semver: ^1"), "is not one of `repositories`"),
        (update("repository: infra"), "exactly one of `semver` and `branch`"),
        (update("repository: infra, semver: newest"), "needs a range"),
        (update("repository: infra, branch: main"), "each merge would call for the next"),
    ] {
        site.configure(&keys);
        site.run("run --once").exits(1).says(remedy);
    }
}

#[test]
fn doctor_tells_whether_the_token_may_propose() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let forge = Forge::host(Kind::GitHub, &mut site, "statuses: false");
    site.repository.commit(&good());
    site.configure("propose: [drift]");
    assert_finds(&doctor(&site, ""), "ok forge", "may make branches and open pull requests");
    forge.state().is_read_only = true;
    assert_finds(&doctor(&site, ""), "failed forge", "its contents");
    site.configure("");
    assert_finds(&doctor(&site, ""), "skipped forge", "`--propose` would not work");
    assert_eq!(forge.state().filings, []);
}
