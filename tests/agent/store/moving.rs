//! `state export` and `state import`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use crate::released::{self, Expectation, copy_state};
use crate::rig::*;
use crate::shipping::doctor::{assert_finds, doctor};

const RUNNING_AGENT: &str =
    "INSERT INTO agents (name, version, fingerprint, expires_at) VALUES ('a', '1', 'f', now() + '1 hour')";
/// Anyone but root, who runs the commands.
const SERVICE_USER: u32 = 65534;

/// What a person would miss.
struct Memory {
    status: Value,
    history: Vec<Value>,
    owned: Value,
}

impl Memory {
    /// Of drift that was healed, a pin and a suspension.
    fn made_by(agent: &Agent, site: &Site, commit: &str) -> Self {
        site.server.set_variable("GREETING", "by hand");
        until(|| site.run("history").stdout, |history| history.contains("healed"));
        agent.await_live(commit);
        site.run(&format!("pin {commit} --reason kept")).exits(0);
        site.run("suspend --app hello.test --reason hotfix").exits(0);
        let status = agent.status_of("main");
        site.server.take_writes();
        Self {
            status: json!({ "pin": status["pin"], "suspensions": status["suspensions"], "applied": { "id": commit } }),
            history: history(site),
            owned: site.run("status --owned --json").json()["owned"].take(),
        }
    }

    #[track_caller]
    fn is_kept_by(&self, agent: &Agent, site: &Site) {
        agent.await_status(self.status.clone());
        site.run("sync --wait").exits(0);
        assert!(history(site).ends_with(&self.history), "{:#?}", history(site));
        assert_eq!(site.run("status --owned --json").json()["owned"], self.owned);
        assert_eq!(site.server.take_writes(), [""; 0]);
    }
}

fn history(site: &Site) -> Vec<Value> {
    site.run("history --json --limit 100").json()["history"].as_array().unwrap().clone()
}

#[track_caller]
fn on_folder(site: &Site, line: &str) -> Output {
    Output::of(&mut site.command(line), &site.server.issued.borrow())
}

fn start<'s>(site: &'s Site) -> (Agent<'s>, Memory) {
    let agent = site.settled(&hello("env: {GREETING: first, API_KEY: {from_env: SECRET}}"), "apply: auto");
    let commit = agent.status_of("main")["applied"]["id"].as_str().unwrap().to_owned();
    let memory = Memory::made_by(&agent, site, &commit);
    (agent, memory)
}

#[test]
fn a_running_agent_is_backed_up_and_restored() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let (agent, memory) = start(&site);

    let report = site.run("state export backup --json").exits(0).json();
    assert_has(&report, json!({ "ok": true, "file": "backup", "targets": 1, "store": site.path("state/state.db") }));
    assert!(report["history"].as_u64().unwrap() >= 3);
    assert_eq!(site.path("backup").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_no_leak(&fs::read_to_string(site.path("backup")).unwrap(), &server.issued.borrow());
    site.run("state export backup").exits(0).says("Exported 1 target and ");
    site.run("state import backup --replace").exits(1).says("stop every agent first");
    site.run("unpin").exits(0);
    drop(agent);

    site.run("state import backup").exits(1).says("add --replace");
    site.write("state/state.db", "damaged, and long enough to be taken for a header");
    site.run("state import backup --replace").exits(0).says("Imported 1 target and ");
    memory.is_kept_by(&site.start(), &site);
}

#[test]
fn a_slip_of_the_hand_costs_nothing() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.commit(&greeting("hi"));
    site.configure("");
    site.run("state export backup").exits(1).says("there is no store at");
    site.run("run --once").exits(0);
    let listing = || ["", "state"].map(|folder| fs::read_dir(site.path(folder)).unwrap().count());
    let before = listing();

    for file in ["state/state.db", "config.yaml", "state"] {
        site.run(&format!("state export {file}")).exits(1).says("is not an earlier export");
        site.run(&format!("state import {file} --replace")).exits(1).says(&format!("cannot import {file}"));
    }
    site.run("state export missing/backup").exits(1).says("check that its folder exists");
    site.run("state import missing").exits(1).says("No such file");
    on_folder(&site, "state export backup").exits(1).says("--config <FILE>|--state-dir <DIR>");

    assert_eq!(listing(), before);
    site.run("run --once").exits(0);
}

#[test]
#[ignore = "run by tests/real"]
fn a_state_moves_to_postgresql_and_back() {
    let (server, postgres) = (Server::simulated(), Postgres::on(free_port()));
    let site = Site::new(&server);
    let (agent, memory) = start(&site);
    on_folder(&site, "state export there --state-dir state").exits(0);
    drop(agent);

    site.write("store-key", "what masks the key of the fingerprints");
    site.add_section(&postgres.section("key: {from_file: store-key}"));
    site.run("state export none").exits(1).says("there is no store at 127.0.0.1:");
    assert_finds(&doctor(&site, ""), "failed state", "state export FILE");
    site.run("run --once").exits(1).says("noust-agent state export FILE --state-dir").says("noust-agent state import");
    site.run("state import there").exits(0);
    site.run("state import there").exits(1).says("add --replace");
    postgres.sql(RUNNING_AGENT);
    site.run("state import there --replace").exits(1).says("stop every agent first");
    postgres.sql("UPDATE agents SET expires_at = now()");
    site.run("state import there --replace").exits(0);
    let key = fs::read_to_string(site.path("state/fingerprint.key")).unwrap();
    assert!(!postgres.dump().contains(&key));
    fs::remove_dir_all(site.path("state")).unwrap();
    let agent = site.start();
    memory.is_kept_by(&agent, &site);

    site.run("state export back").exits(0);
    drop(agent);
    site.configure("apply: auto");
    chown(site.path("state"), Some(SERVICE_USER), None).unwrap();
    site.run("state import back").exits(0);
    for name in ["state.db", "fingerprint.key", "lock"] {
        assert_eq!(site.path("state").join(name).metadata().unwrap().uid(), SERVICE_USER, "{name}");
    }
    assert_eq!(fs::read_to_string(site.path("state/fingerprint.key")).unwrap(), key);
    memory.is_kept_by(&site.start(), &site);
}

#[test]
fn every_released_state_is_exported_and_left_as_it_is() {
    released_states_open_in(None);
}

#[test]
#[ignore = "run by tests/real"]
fn every_released_state_moves_to_postgresql() {
    released_states_open_in(Some(&Postgres::on(free_port())));
}

fn released_states_open_in(postgres: Option<&Postgres>) {
    let server = Server::simulated();
    for state in released::states() {
        let expected = Expectation::of(&state);
        let site = expected.site(&server);
        copy_state(&state, &site.path("old"));
        if let Some(postgres) = postgres {
            postgres.restore("");
            site.add_section(&postgres.section(""));
        }

        on_folder(&site, "state export first --state-dir old").exits(0);
        site.run("state import first").exits(0);
        site.run("state export second").exits(0);

        assert!(fs::read(site.path("old/state.db")).unwrap() == fs::read(state.join("state.db")).unwrap());
        assert_eq!(fs::read_to_string(site.path("first")).unwrap(), fs::read_to_string(site.path("second")).unwrap());
        expected.is_met_by(&site);
    }
}
