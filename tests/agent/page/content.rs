//! What the page says, without JavaScript.

use super::{HOSTILE, await_text, commit, commit_as, hostile_job, limited, paste, text_of};
use crate::reporting::forge::{Forge, Kind};
use crate::rig::*;

const TARGET: &str = "/targets/main";
const APPLICATION: &str = "/targets/main/applications/hello.test";

/// The command of this name that the page offers to copy.
#[track_caller]
fn offered(agent: &Agent, verb: &str) -> String {
    let find = || {
        let html = agent.get(TARGET);
        let commands = html.split(r#"class="command"><code>"#).filter_map(|rest| rest.split_once("</code>"));
        let mut commands = commands.map(|(command, _)| text_of(&format!("<code>{command}")));
        commands.find(|command| command.starts_with(&format!("noust-agent {verb} ")))
    };
    until(find, Option::is_some).unwrap()
}

on_both!(confirming: a_plan_is_shown_and_its_command_applies_it, an_application_has_three_answers);

fn a_plan_is_shown_and_its_command_applies_it(backend: Backend) {
    let server = Server::start(backend);
    server.call("PATCH", "/apps/hello.test/limits", json!({ "memory_max_mb": 256 }));
    server.post("/apps/hello.test/restart", json!({}));
    let site = Site::new(&server);
    let agent = site.settled(&limited(256), "apply: approve");
    await_text(&agent, "/", &["Everything is in sync and live", "1 of 1 application live"]);

    let id = commit(&site, "Give it more memory", &limited(512));
    agent.announce();
    let fetched = format!("Fetched {} Give it more memory by Web team", &id[..7]);
    await_text(&agent, "/", &["main needs approval", &fetched, "Out of sync for"]);
    await_text(&agent, TARGET, &["Waiting for approval", "memory_max_mb 256 → 512", "hello.test To be changed"]);

    paste(&offered(&agent, "approve")).exits(0);
    let applied = format!("Applied {} Give it more memory", &id[..7]);
    await_text(&agent, TARGET, &["main is in sync", &applied, "Nothing to do", "Approved"]);
}

fn an_application_has_three_answers(backend: Backend) {
    let server = Server::start(backend);
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "check: 1s");
    await_text(&agent, TARGET, &["hello.test As written Live Healthy"]);

    server.remove_site_link("hello.test");
    await_text(&agent, TARGET, &["not enabled in the web server As written Not live Unhealthy"]);
    await_text(&agent, "/", &["main is not live", "1 unhealthy"]);

    server.set_variable("GREETING", "by hand");
    await_text(&agent, TARGET, &["Drifted Not live Unhealthy", "Drift, still there", "This target only reports"]);
}

#[test]
fn a_running_apply_shows_how_far_it_is() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", "apply: auto");
    await_text(&agent, TARGET, &["The manifest has no applications", "1 on the server and not in the manifest"]);
    server.hold_jobs(true);
    agent.push(&format!(
        "projects: [{{team: acme, project: web}}]\napplications: [{{domain: a.test, {SITE}}}, {{domain: b.test, {SITE}}}]"
    ));
    await_text(&agent, "/", &["main is applying", "Step 2 of 3", "app.create a.test:"]);
    await_text(
        &agent,
        TARGET,
        &["New project Done", "a.test New application Under way", "b.test To be created Not yet"],
    );
    server.hold_jobs(false);
    await_text(&agent, TARGET, &["main is in sync", "b.test As written Live Healthy", "app.create b.test"]);
}

#[test]
fn the_commands_for_holds_and_failures_work_as_shown() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let first = site.repository.commit(&limited(128));
    let agent = site.settled(&limited(256), "apply: auto");

    site.run("suspend --app hello.test --for 3h --reason hotfix").exits(0);
    await_text(&agent, TARGET, &["hello.test is suspended by operator", "hotfix Ends: in 2 h"]);
    paste(&offered(&agent, "resume")).exits(0);
    agent.await_status(json!({ "suspensions": [] }));

    site.run(&format!("pin {first}")).exits(0);
    agent.await_status(json!({ "applied": { "id": first } }));
    paste(&offered(&agent, "unpin")).exits(0);
    agent.await_live(&site.repository.git("rev-parse HEAD"));

    let rewritten = site.repository.commit_with(&limited(300), "--amend");
    agent.announce();
    paste(&offered(&agent, "sync")).exits(0);
    agent.await_live(&rewritten);

    server.simulator().inject(Fault::new(Effect::Status(400, "invalid", "too much")).path("/limits").writes());
    let refused = agent.push(&limited(400));
    await_text(&agent, TARGET, &["main has failed", "1 step failed", "Apply failed", "hello.test Failed"]);
    paste(&offered(&agent, "sync")).exits(0);
    agent.await_live(&refused);
}

#[test]
fn a_declaration_counts_towards_its_application_and_keeps_its_values_hidden() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let declared = format!("env: {{GREETING: {MARKER}}}\nhooks: {{post_deploy: [{{run: [/bin/echo, {MARKER}]}}]}}\n");
    site.repository.write("hello.yaml", &declared);
    site.repository.commit(&hello("declaration: hello.yaml"));
    site.configure("");
    await_text(&site.start(), TARGET, &["hello.test Hooks", "hello.test Variables", "hello.test To be changed"]);
}

#[test]
fn a_blind_agent_vouches_for_nothing() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "check: 1s");
    server.simulator().inject(Fault::new(Effect::DropBefore).always());
    let text = await_text(&agent, TARGET, &["main cannot be checked", "The server cannot be read", "Last known plan"]);
    assert!(text.contains("hello.test Unknown Unknown Unknown") && !text.contains("Nothing to do"), "{text}");
    await_text(&agent, "/", &["main cannot be checked", "Applications: 1 unknown"]);
}

#[test]
fn an_application_that_was_never_seen_is_not_called_healthy() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.commit(&format!("applications: [{{domain: far.test, server: edge, {SITE}}}]"));
    site.configure("");
    await_text(&site.start(), TARGET, &["edge:far.test Unknown Unknown Unknown", "is not managed by this server"]);
}

#[test]
fn what_is_not_there_yet_is_explained() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.configure("");
    let agent = site.start();
    await_text(&agent, TARGET, &["Fetched nothing yet", "The repository cannot be read", "There is no plan yet"]);
    agent.push("aplications: []");
    await_text(&agent, TARGET, &["The manifest cannot be used", "noust-manifest.yaml:2"]);

    let missing = agent.client.get(format!("{}/targets/%3Cb%3E", agent.url)).send().unwrap();
    assert_eq!(missing.status(), 404);
    assert!(missing.text().unwrap().contains("No such target"));
}

#[test]
fn text_stays_text_and_no_value_or_command_is_shown() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: approve");
    let variables = hello("env: {GREETING: private-value, KEY: {from_env: SECRET}}");
    commit(&site, &format!("{HOSTILE} \u{202e}reversed"), &(variables + &hostile_job()));
    agent.announce();
    let check = |phrases: &[&str]| {
        await_text(&agent, TARGET, phrases);
        for html in ["/", TARGET, APPLICATION].map(|route| agent.get(route)) {
            let shown = ["<img", "<script>", "\u{202e}", "private-"].into_iter().find(|text| html.contains(text));
            assert_eq!(shown, None, "{html}");
        }
    };
    check(&[&format!("/srv/{HOSTILE}"), "env.GREETING changed; not shown", "command set; not shown"]);
    paste(&offered(&agent, "approve")).exits(0);
    check(&["main is in sync", HOSTILE]);
    agent.push(&format!("{}: 1\n{}", json!(HOSTILE), hello("env: {GREETING: [private-value]}")));
    check(&["The manifest cannot be used"]);
}

#[test]
fn a_page_is_sent_again_only_when_it_has_changed() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", "");
    let tag = || agent.client.get(&agent.url).send().unwrap().headers()["etag"].clone();
    let ask = |tag| agent.client.get(&agent.url).header("if-none-match", tag).send().unwrap().status();
    // The minute may turn between the two.
    until(|| ask(tag()), |status| *status == 304);
    let before = tag();
    agent.await_live(&agent.push(""));
    assert_eq!(ask(before), 200);
}

#[test]
fn nothing_is_green_while_an_application_is_stopped() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: approve, check: 1s");
    let is_green = |route| ["icon good", "badge good", "good.svg"].iter().any(|mark| agent.get(route).contains(mark));
    assert_eq!(["/", TARGET, APPLICATION].map(is_green), [true; 3]);

    server.post("/apps/hello.test/stop", Value::Null);
    await_text(&agent, "/", &["main is not live", "hello.test: is stopped"]);
    assert_eq!(["/", TARGET, APPLICATION].map(is_green), [false; 3]);
    let waiting = agent.push(&limited(512));
    await_text(&agent, TARGET, &["main is not live", "hello.test is unhealthy", "Waiting for approval"]);

    paste(&offered(&agent, "restart")).exits(0);
    await_text(&agent, TARGET, &["main needs approval", &waiting[..7]]);
}

#[test]
fn a_failed_apply_shows_what_it_had_written_and_all_of_its_error() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    server.simulator().inject(Fault::new(Effect::Status(400, "invalid", HOSTILE)).path("/cron").writes().always());
    agent.push(&(limited(512) + "cron: [{name: job, command: /bin/true}]"));
    let written = "Written before it failed app.limits hello.test (limits.memory_max_mb: 512)";
    await_text(&agent, TARGET, &["1 step failed", HOSTILE, written]);
    assert!(!agent.get(TARGET).contains("<img"));

    site.run("sync --wait").exits(1);
    await_text(&agent, TARGET, &[written]);
}

#[test]
fn an_application_has_its_own_commits_heals_and_rollbacks() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let _forge = Forge::host(Kind::Gitea, &mut site, "");
    let manifest = |own: &str, other: &str| {
        hello(&format!("health: {{timeout: 5}}, env: {{{own}}}"))
            + &format!("  - {{domain: other.test, {HELLO}, env: {{GREETING: {other}}}}}\n")
    };
    let agent = site.settled(&manifest("GREETING: hi", "one"), "apply: auto, rollback: true, verify: {for: 1s}");
    let push = |author, subject, manifest: String| {
        let id = commit_as(&site, author, subject, &manifest);
        agent.announce();
        id
    };
    let own = push("Grace", "Greet warmly", manifest("GREETING: welcome", "one"));
    agent.await_live(&own);
    agent.await_live(&push("Linus", "Only the other", manifest("GREETING: welcome", "two")));
    server.set_variable("GREETING", "by hand");
    let actor = server.get("/audit?action=api.patch&limit=1")["items"][0]["actor"].take();
    let drift = format!("hello.test was changed by {}", actor.as_str().unwrap());
    let text = await_text(&agent, APPLICATION, &["hello.test: live", "Greet warmly by Grace", "Healed", &drift]);
    assert!(!text.contains("Only the other") && !text.contains("other.test"), "{text}");
    assert!(agent.get(APPLICATION).contains(&format!(r#"/acme/infra/commit/{own}" rel="noreferrer">"#)));

    push("Mallory", "Exit early", manifest("GREETING: welcome, EXIT_AFTER: '0'", "two"));
    await_text(&agent, APPLICATION, &["hello.test is quarantined", "Rolled back", "Exit early by Mallory"]);
    await_text(&agent, "/targets/main/applications/other.test", &["other.test: live"]);
}

#[test]
fn drift_that_waits_for_approval_is_not_taken_for_a_commit() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: approve");
    server.set_variable("GREETING", "by hand");
    let phrases = ["main has drifted", "hello.test was changed by", "approval to undo drift", "Plan to undo drift"];
    await_text(&agent, TARGET, &phrases);
}

#[test]
fn commits_that_change_nothing_are_left_out_and_older_events_are_behind_a_link() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: auto");
    for subject in ["Idle one", "Idle two"] {
        let id = commit(&site, subject, &greeting("hi"));
        agent.announce();
        agent.await_live(&id);
    }
    assert!(!agent.get(TARGET).contains("Idle one"));

    for number in 0..15 {
        site.run(&format!("suspend --reason reason-{number}-of-many")).exits(0);
    }
    let html = agent.get(TARGET);
    assert!(html.contains("reason-14-") && !html.contains("reason-0-"), "{html}");
    let older = html.split(r#"id="older" href=""#).nth(1).unwrap().split('#').next().unwrap();
    assert!(agent.get(&format!("{TARGET}{older}")).contains("reason-0-"));
}

#[test]
fn a_trailing_slash_gives_the_same_page_and_a_bad_address_is_explained() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "");
    for (route, root) in [(TARGET, "../../"), (APPLICATION, "../../../../")] {
        let html = agent.get(&format!("{route}/"));
        assert!(html.contains("hello.test") && html.contains(&format!(r#""{root}assets/page.css""#)), "{html}");
    }
    for (route, status, words) in [
        ("/?page=last", 400, "The address is not understood"),
        ("/targets/main?before=yesterday", 400, "The address is not understood"),
        ("/targets/main/applications/never.test", 404, "No such application"),
        ("/targets/main/explode", 404, "No such page"),
        ("/targets/main/suspend", 403, "You may not do that"),
    ] {
        let answer = agent.client.get(format!("{}{route}", agent.url)).send().unwrap();
        assert_eq!((answer.status().as_u16(), answer.text().unwrap().contains(words)), (status, true), "{route}");
    }
}
