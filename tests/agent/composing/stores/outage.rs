//! A store that is down leaves unknown only what needs it.

use super::from_vault;
use super::stand_in::StandIn;
use crate::rig::*;
use crate::shipping::doctor::{assert_finds, doctor};

const TARGET: &str = "apply: auto, check: 50ms, secrets: {vault: [secret]}";

fn site_with<'a>(server: &'a Server, vault: &StandIn, target: &str) -> Site<'a> {
    let site = Site { source: "url: infra, poll: 100ms".into(), ..Site::new(server) };
    site.configure(target);
    vault.add_to(&site);
    site
}

fn with_secret(more: &str) -> String {
    let secret = from_vault("shop", "value");
    hello(&format!("env: {{API_KEY: {secret}, {more}}}, files: [{{name: key.txt, content: {secret}}}]"))
}

#[track_caller]
fn await_note(agent: &Agent, text: &str) -> Value {
    until(|| agent.status_of("main"), |status| status["state"] == "unknown" && status.to_string().contains(text))
}

#[test]
fn the_rest_is_still_healed_and_applied() {
    let (server, vault) = (Server::simulated(), StandIn::holding(MARKER));
    let site = site_with(&server, &vault, TARGET);
    let first = site.repository.commit(&with_secret("GREETING: hi"));
    let agent = site.start();
    agent.await_live(&first);

    vault.state().trouble = Some(503);
    await_note(&agent, "env.API_KEY is not known");
    await_note(&agent, "files.key.txt is not known");
    assert_finds(&doctor(&site, ""), "failed secrets", "bring the store back");
    server.set_variable("GREETING", "by hand");
    until(|| server.variables("hello.test")["GREETING"].take(), |value| *value == "hi");
    let second = agent.push(&with_secret("GREETING: new"));
    server.await_answer("hello.test", "new");
    assert_ne!(await_note(&agent, "env.API_KEY is not known")["applied"]["id"], *second);

    vault.state().trouble = None;
    agent.await_live(&second);
}

#[test]
fn a_new_secret_holds_back_the_variables_that_come_with_it() {
    let (server, vault) = (Server::simulated(), StandIn::holding(MARKER));
    let site = site_with(&server, &vault, TARGET);
    vault.state().trouble = Some(503);
    let commit = site.repository.commit(&with_secret("GREETING: new"));
    server.take_writes();
    let agent = site.start();
    await_note(&agent, "will set GREETING together with API_KEY");
    assert_eq!(server.take_writes(), [""; 0]);

    vault.state().trouble = None;
    agent.await_live(&commit);
    server.await_answer("hello.test", "new");
}

#[test]
fn an_application_is_not_created_without_its_secret_nor_one_that_refers_to_it() {
    let (server, vault) = (Server::simulated(), StandIn::holding(MARKER));
    let site = site_with(&server, &vault, TARGET);
    vault.state().trouble = Some(503);
    let application = |name: &str, env: &str| {
        format!(
            "- {{domain: {name}.test, id: {name}, source: 'git://127.0.0.1/hello.git', ssl: false, env: {{{env}}}}}\n"
        )
    };
    let applications = [
        application("api", &format!("API_KEY: {}", from_vault("shop", "value"))),
        application("shop", "API: '${applications.api.outputs.url}'"),
        application("plain", ""),
    ];
    let commit = site.repository.commit(&format!("vars: {{}}\napplications:\n{}", applications.concat()));
    let agent = site.start();
    until(|| server.domains(), |domains| domains.len() > 1);
    assert!(!await_note(&agent, "waits for api.test to be created").to_string().contains("\"type\":\"blocked\""));
    assert_eq!(server.domains(), ["hello.test", "plain.test"]);

    vault.state().trouble = None;
    agent.await_live(&commit);
}

#[test]
fn an_ignored_field_needs_no_store() {
    let (server, vault) = (Server::simulated(), StandIn::holding(MARKER));
    let site = site_with(
        &server,
        &vault,
        &format!("{TARGET}, ignore: [{{application: '*', fields: [env.API_KEY, files.key.txt]}}]"),
    );
    vault.state().trouble = Some(503);
    let commit = site.repository.commit(&with_secret("GREETING: new"));
    site.start().await_live(&commit);
    assert_eq!(server.variables("hello.test")["GREETING"], "new");
}
