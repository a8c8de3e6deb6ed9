//! No write starts for a commit, a configuration, an approval or a gate that has been superseded.

use std::process::Stdio;

use crate::rig::*;

on_both!(nothing_that_is_taken_back_is_written);
on_both!(
    confirming:
    an_approval_is_shown_and_never_undoes_a_fix_that_was_made_after_it,
    a_whole_chain_says_what_stopped_it_and_is_idle,
);

/// A way to take a commit back.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Retraction {
    Revert,
    /// No webhook tells of it.
    SilentRevert,
    Reload,
    Suspension,
    Pin,
    Rejection,
    /// The clock jumps out of the window. It takes libfaketime.
    ClockStep,
}

use Retraction::*;

pub const WITH_A_TRUE_CLOCK: [Retraction; 6] = [Revert, SilentRevert, Reload, Suspension, Pin, Rejection];

/// The target `main`, with a neighbour on its server, behind a proxy.
pub struct Stage<'a> {
    pub site: &'a Site<'a>,
    pub proxy: &'a Proxy,
    /// Of both targets, but for `apply`.
    pub keys: &'a str,
}

impl Stage<'_> {
    pub fn configure(&self, main: &str) {
        let keys = self.keys;
        let targets = [format!("{keys}, {main}"), format!("{keys}, apply: auto, path: neighbour.yaml")];
        self.site.configure_targets(&[("main", &targets[0]), ("neighbour", &targets[1])], "");
    }

    pub fn give_the_neighbour_work(&self) {
        let job = format!("{{name: theirs, command: /bin/echo {}}}", fastrand::u64(..));
        self.site.repository.write("neighbour.yaml", &format!("version: 1\ncron: [{job}]"));
    }

    fn reload(&self, agent: &Agent, main: &str) {
        let reloads = agent.events("configuration reloaded").len();
        self.configure(main);
        until(|| agent.events("configuration reloaded").len(), |count| *count > reloads);
    }

    /// `good` is the manifest that is live, before and after. It must name `limits.tasks_max` of `hello.test`.
    ///
    /// A commit with two changes is taken back: if `is_queued`, while the neighbour is writing; otherwise during the
    /// first change.
    pub fn take_back(&self, agent: &Agent, good: &str, retraction: Retraction, is_queued: bool) {
        let Self { site, proxy, .. } = self;
        eprintln!("{retraction:?}, queued: {is_queued}");
        let (earlier, hour) = (site.repository.git("rev-parse HEAD"), |off| {
            (chrono::Utc::now() + chrono::TimeDelta::hours(off)).format("%H:00")
        });
        match retraction {
            Rejection => self.reload(agent, "apply: approve"),
            ClockStep => {
                site.set_clock(0);
                self.reload(
                    agent,
                    &format!(
                        "apply: auto, windows: {{timezone: UTC, allow: [{{from: '{}', to: '{}'}}]}}",
                        hour(-1),
                        hour(2)
                    ),
                );
            }
            _ => {}
        }
        let mut approver = None;
        let mut propose = || {
            let doomed = agent.push(&hello("limits: {tasks_max: 999}, env: {TAKEN_BACK: 'yes'}"));
            if retraction == Rejection {
                let waiting = agent.await_status(json!({ "planned": { "id": doomed }, "approval": {} }));
                let line =
                    format!("approve main {} --config config.yaml", waiting["approval"]["digest"].as_str().unwrap());
                approver = Some(site.command(&line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
            }
            doomed
        };
        let doomed = if is_queued {
            self.give_the_neighbour_work();
            proxy.stall_write(|| agent.push(good));
            let doomed = propose();
            agent.await_status(json!({ "planned": { "id": doomed }, "waiting": [{ "reason": "another_target" }] }));
            doomed
        } else {
            proxy.stall_write(propose)
        };

        let expected = match retraction {
            Revert | SilentRevert => json!({ "applied": { "id": site.repository.commit(good) } }),
            Reload => json!({ "apply": "never", "state": "pending", "not_live": { "final": true } }),
            Pin => json!({ "planned": { "id": earlier }, "live": true }),
            Suspension | Rejection | ClockStep => json!({ "state": "waiting", "approved": null }),
        };
        match retraction {
            Revert => agent.await_fetch(),
            SilentRevert => {}
            Reload => self.reload(agent, "apply: never"),
            Suspension => drop(site.run("suspend main").exits(0)),
            Pin => drop(site.run(&format!("pin main {earlier}")).exits(0)),
            Rejection => drop(site.run("reject main").exits(0).says("Withdrew")),
            ClockStep => site.set_clock(6),
        }
        proxy.release();
        agent.await_target("neighbour", json!({ "state": "in_sync" }));
        until(
            || agent.status_of("main"),
            |status| has(status, &expected) && !each(&status["waiting"], "reason").contains(&"another_target".into()),
        );
        approver.iter_mut().for_each(|approver| drop(approver.wait()));

        let revert = agent.push(good);
        agent.await_status(json!({ "fetched": { "id": revert } }));
        match retraction {
            Revert | SilentRevert => {}
            Suspension => drop(site.run("resume main").exits(0)),
            Pin => drop(site.run("unpin main").exits(0)),
            Reload | Rejection | ClockStep => self.reload(agent, "apply: auto"),
        }
        agent.await_live(&revert);
        agent.await_target("neighbour", json!({ "state": "in_sync", "applied": { "id": revert } }));

        let mut written = site.server.writes_marked(&format!("git-{doomed}"));
        written.retain(|write| is_queued || !write.ends_with("/limits"));
        written.retain(|write| !write.contains("/cron"));
        assert_eq!(written, [""; 0], "after {retraction:?}");
        assert_eq!(site.server.variables("hello.test")["TAKEN_BACK"], Value::Null);
    }
}

fn nothing_that_is_taken_back_is_written(backend: Backend) {
    let server = Server::start(backend);
    server.set_variable("SOMEONE_ELSES", "kept");
    let proxy = Proxy::to(&server.url);
    let site = Site { url: proxy.url.clone(), ..Site::new(&server) };
    let (stage, good) = (Stage { site: &site, proxy: &proxy, keys: "retry: 200ms" }, hello("limits: {tasks_max: 100}"));
    stage.give_the_neighbour_work();
    stage.configure("apply: auto");
    let commit = site.repository.commit(&good);
    let agent = site.start();
    agent.await_live(&commit);
    agent.await_target("neighbour", json!({ "state": "in_sync" }));

    for retraction in WITH_A_TRUE_CLOCK {
        stage.take_back(&agent, &good, retraction, true);
        // Between two writes, the repository is asked only every few seconds.
        if retraction != SilentRevert {
            stage.take_back(&agent, &good, retraction, false);
        }
    }
    assert_eq!(server.get("/apps/hello.test")["tasks_max"], 100);
    assert_eq!(server.variables("hello.test")["SOMEONE_ELSES"], "kept");
}

fn an_approval_is_shown_and_never_undoes_a_fix_that_was_made_after_it(backend: Backend) {
    // The server tells the old value of the first, and not of the second.
    for (name, value) in [("GREETING", "approved"), ("API_KEY", "{from_env: SECRET}")] {
        let server = Server::start(backend);
        server.set_variable(name, "before");
        let site = Site::new(&server);
        let agent = site.settled("", "apply: approve, follow: false");
        agent.push(&hello(&format!("env: {{{name}: {value}}}")));
        let waiting = agent.await_waiting("approval");
        site.run("suspend").exits(0).says("may be undone once it is resumed");
        site.run(&format!("approve {} --reason read", &waiting["approval"]["digest"].as_str().unwrap()[..12])).exits(2);
        site.run("status").says("approved").says("noust-agent reject main");

        server.set_variable(name, "the fix");
        server.take_writes();
        site.run("resume").exits(0);
        agent.await_status(json!({ "state": "waiting", "approved": null, "waiting": [{ "reason": "approval" }] }));
        assert_eq!(server.take_writes(), [""; 0]);
        site.run("reject").exits(0).says("Rejected");
        site.run("reject").exits(0).says("no approval to withdraw");
    }
}

fn a_whole_chain_says_what_stopped_it_and_is_idle(backend: Backend) {
    let server = Server::start(backend);
    server.enable_approvals();
    let site = Site::new(&server);
    for name in ["second", "third"] {
        site.repository
            .write(&format!("{name}.yaml"), &format!("version: 1\ncron: [{{name: {name}, command: /bin/true}}]"));
    }
    site.repository.commit("cron: [{name: first, command: /bin/true}]");
    let after = |name, earlier| format!("apply: auto, path: {name}.yaml, after: {{target: {earlier}, for: 10ms}}");
    let (second, third) = (after("second", "first"), after("third", "second"));
    site.configure_targets(&[("first", "apply: auto, retry: 200ms"), ("second", &second), ("main", &third)], "");
    let agent = site.start();
    agent.await_target("first", json!({ "waiting": [{ "reason": "four_eyes" }] }));
    server.decide(1, false);

    for target in ["second", "main"] {
        let status = until(
            || agent.status_of(target),
            |status| status["reason"].as_str().is_some_and(|reason| reason.contains("was rejected")),
        );
        assert_has(&status, json!({ "state": "waiting", "waiting": [{ "reason": "after", "until": null }] }));
        assert!(status["reason"].as_str().unwrap().starts_with("first has not yet"), "{status:#}");
    }
    site.run("sync main --wait").exits(2).says("was rejected");
    let by_timer = |event: &Value| event["span"]["target"] == "main" && event["trigger"] == "timer";
    assert!(!agent.events("pass ended").iter().any(by_timer));
    assert_eq!(server.get("/cron")["jobs"], json!([]));
}

#[test]
fn a_write_that_the_server_put_off_goes_through_the_gates_again() {
    let server = Server::simulated();
    let proxy = Proxy::to(&server.url);
    let site = Site { url: proxy.url.clone(), ..Site::new(&server) };
    let agent = site.settled("", "apply: auto");
    server.simulator().inject(Fault::new(Effect::RateLimited { retry_after_secs: 1 }).writes());
    proxy.stall_write(|| agent.push(&hello("limits: {tasks_max: 99}")));
    site.run("suspend").exits(0);
    proxy.release();
    agent.await_waiting("suspended");
    assert_eq!(server.get("/apps/hello.test")["tasks_max"], Value::Null);
}

#[test]
fn an_approval_can_be_withdrawn_before_its_pass_has_read_the_server() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled("", "apply: approve");
    agent.push(&greeting("new"));
    let line = format!(
        "approve {} --config config.yaml",
        agent.await_waiting("approval")["approval"]["digest"].as_str().unwrap()
    );
    server.hang(true);
    let mut approver = site.command(&line).stderr(Stdio::null()).spawn().unwrap();
    until(|| agent.events("command"), |commands| !commands.is_empty());
    site.run("reject").exits(0).says("Withdrew");
    server.hang(false);
    assert!(!approver.wait().unwrap().success());
    assert_eq!(server.variables("hello.test")["GREETING"], "hi");
}

#[test]
fn an_approval_does_not_cover_a_fix_made_while_an_earlier_change_ran() {
    let server = Server::simulated();
    let proxy = Proxy::to(&server.url);
    let site = Site { url: proxy.url.clone(), ..Site::new(&server) };
    let agent = site.settled("", "apply: approve");
    agent.push(&format!("{}  - {{domain: site.test, {SITE}}}\n", greeting("approved")));
    let line = format!(
        "approve {} --config config.yaml",
        agent.await_waiting("approval")["approval"]["digest"].as_str().unwrap()
    );
    let mut approver = proxy.stall_write(|| site.command(&line).stdout(Stdio::null()).spawn().unwrap());
    server.set_variable("GREETING", "the fix");
    proxy.release();
    approver.wait().unwrap();
    agent.await_status(json!({ "approved": null, "approval": { "actions": [{ "kind": "app.env" }] } }));
    assert_eq!((server.deployments("site.test"), &server.variables("hello.test")["GREETING"]), (1, &json!("the fix")));
}

#[test]
fn a_commit_that_was_proved_and_not_written_must_pass_a_longer_soak() {
    let (server, staging) = (Server::simulated(), Server::simulated());
    let site = Site::new(&server);
    let configure = |apply, soak| {
        let main = format!("apply: {apply}, after: {{target: staging, for: {soak}}}");
        site.configure_targets(
            &[("main", &main), ("staging", "apply: auto, server: second")],
            &site.second_server(&staging),
        );
    };
    configure("approve", "10ms");
    site.repository.commit(&greeting("new"));
    let agent = site.start();
    until(|| agent.status_of("main"), |status| each(&status["waiting"], "reason") == ["approval"]);
    configure("auto", "24h");
    agent.await_status(json!({ "apply": "auto", "waiting": [{ "reason": "after" }] }));
    assert_eq!(server.variables("hello.test")["GREETING"], "hi");
}

#[test]
fn an_edit_of_a_directory_stops_the_apply_of_what_it_held() {
    let server = Server::simulated();
    let proxy = Proxy::to(&server.url);
    let site = Site { url: proxy.url.clone(), source: "directory: plain".into(), ..Site::new(&server) };
    let write = |keys| site.write("plain/noust-manifest.yaml", &format!("version: 1\n{}", hello(keys)));
    write("");
    site.configure("apply: auto");
    let agent = site.start();
    // The second pass is the watcher's, once it knows the files.
    until(|| agent.events("pass ended").len(), |passes| *passes >= 2);
    proxy.stall_write(|| write("limits: {tasks_max: 99}, env: {TAKEN_BACK: 'yes'}"));
    let edits = agent.events("a file has changed").len();
    write("limits: {tasks_max: 99}");
    until(|| agent.events("a file has changed").len(), |seen| *seen > edits);
    proxy.release();
    agent.await_status(json!({ "live": true }));
    assert_eq!(server.variables("hello.test")["TAKEN_BACK"], Value::Null);
}
