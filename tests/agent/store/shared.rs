//! One agent on PostgreSQL.

use std::fs;

use crate::rig::*;
use crate::shipping::doctor::{assert_finds, doctor};

fn configure(site: &Site, section: &str) {
    site.configure("apply: auto");
    site.add_section(section);
}

fn with_url(site: &Site, url: &str, keys: &str) {
    site.write("url", url);
    configure(site, &format!("store: {{postgres: {{from_file: url}}, {keys}}}"));
}

#[test]
#[ignore = "run by tests/real"]
fn an_agent_applies_and_keeps_its_state_through_its_own_restart_and_the_databases() {
    let (server, postgres) = (Server::simulated(), Postgres::on(free_port()));
    let site = Site::new(&server);
    let commit = site.repository.commit(&hello("env: {GREETING: first, API_KEY: {from_env: SECRET}}"));
    configure(&site, &postgres.section(""));
    let agent = site.start();
    agent.await_live(&commit);
    server.set_variable("GREETING", "by hand");
    until(|| site.run("history").stdout, |history| history.contains("healed"));
    agent.await_live(&commit);

    postgres.restart();
    site.run(&format!("pin {commit} --reason kept")).exits(0);
    site.run("suspend --app hello.test --reason hotfix").exits(0);
    let (before, history) = (agent.status_of("main"), site.run("history --json").json());
    drop(agent);
    server.take_writes();

    let agent = site.start();
    agent.await_status(
        json!({ "pin": before["pin"], "suspensions": before["suspensions"], "applied": { "id": commit } }),
    );
    let after = site.run("history --json").json();
    assert!(after["history"].as_array().unwrap().ends_with(history["history"].as_array().unwrap()), "{after:#}");
    assert_eq!(server.take_writes(), [""; 0]);
    assert!(!site.path("state/state.db").exists() && !site.path("state/fingerprint.key").exists());
    assert_no_leak(&postgres.dump(), &server.issued.borrow());
    site.run("run --once").exits(1).says("another agent is using");

    configure(&site, &postgres.section("lease: 5s"));
    until(
        || site.run("status"),
        |status| format!("{status:?}").contains("`store` and its secrets change only with a restart"),
    );
}

#[test]
#[ignore = "run by tests/real"]
fn each_way_of_not_getting_into_the_database_is_told_with_its_remedy() {
    let (server, postgres, stranger) = (Server::simulated(), Postgres::on(free_port()), Postgres::on(free_port()));
    let site = Site::new(&server);
    site.repository.commit(&greeting("hi"));
    let (url, place) = (postgres.url(), format!("127.0.0.1:{}/", postgres.port));
    let (bare, _) = url.split_once('?').unwrap();
    let ca_file = |postgres: &Postgres| format!("ca_file: {}", postgres.path("ca.pem").display());
    let refused = |url: &str, keys: &str| {
        with_url(&site, url, keys);
        site.run("run --once").exits(1).says(&place)
    };

    refused(&format!("{bare}?sslmode=require"), "").says("not known: give it").says("`ca_file` of `store`");
    refused(&url, &ca_file(&stranger)).says("the certificate");
    refused(&url.replace("-for-postgres", "-wrong"), "").says("password authentication failed").says("check the user");
    refused(&url.replace("/noust?", "/other?"), "").says("\"other\" does not exist; create it");
    refused(bare, "").says("no encryption").says("`sslmode`");
    postgres.administer("CREATE DATABASE latin OWNER agent ENCODING 'LATIN1' TEMPLATE template0");
    refused(&url.replace("/noust?", "/latin?"), "").says("ENCODING 'UTF8'");
    postgres.administer("CREATE DATABASE theirs");
    refused(&url.replace("/noust?", "/theirs?"), "").says("make the agent's user the owner");

    with_url(&site, bare, &ca_file(&postgres));
    site.run("run --once").exits(0);
    let socket = format!("postgres://agent@/noust?host={}&port={}", postgres.path("").display(), postgres.port);
    with_url(&site, &socket, "");
    site.run("run --once").exits(0);

    postgres.sql("UPDATE noust_agent_format SET version = 999");
    refused(&url, "").says("newer version: upgrade noust-agent");
    postgres.stop();
    refused(&url, "").says("cannot reach the database").says("Connection refused");
}

#[test]
#[ignore = "run by tests/real"]
fn a_store_with_a_masked_key_opens_with_that_secret_alone() {
    let (server, postgres) = (Server::simulated(), Postgres::on(free_port()));
    let site = Site::new(&server);
    site.repository.commit(&greeting("hi"));
    let run_with = |keys: &str| {
        configure(&site, &postgres.section(keys));
        site.run("run --once")
    };

    run_with("key: {from_env: SECRET}").exits(0);
    run_with("").exits(1).says("it was set up with `store.key`");
    run_with("key: {from_env: HOOK_SECRET}").exits(1).says("`store.key` is not the one");
    run_with("key: {from_env: SECRET}").exits(0);
    assert_no_leak(&postgres.dump(), &[]);

    postgres.restore("");
    run_with("").exits(0);
    run_with("key: {from_env: SECRET}").exits(1).says("it was set up without `store.key`");
}

#[test]
fn a_faulty_store_is_refused_before_anything_is_reached_or_made() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let refused = |url: &str, keys: &str| {
        with_url(&site, url, keys);
        site.run("run --once").exits(1)
    };
    let url = format!("postgres://agent:{MARKER}@127.0.0.1:{}/noust", free_port());

    refused(&url, "lease: 1s").says("store.lease").says("must be at least 2s");
    refused(&url, "ca_file: missing.pem").says("store.ca_file");
    refused(&url, "key: {from_env: UNSET}").says("store.key");
    refused(MARKER, "").says("store.postgres").says("must hold a URL");
    refused(&url.replace("agent:", "agent:a@"), "").says("%40");
    assert!(!fs::exists(site.path("state")).unwrap());
    refused(&url, "").says("cannot reach the database 127.0.0.1:");
}

#[test]
#[ignore = "run by tests/real"]
fn doctor_checks_the_database_and_writes_nothing_to_it() {
    let (server, postgres) = (Server::simulated(), Postgres::on(free_port()));
    let site = Site::new(&server);
    site.repository.commit(&greeting("hi"));
    configure(&site, &postgres.section(""));

    assert_finds(&doctor(&site, ""), "ok state", "the database is empty");
    assert_eq!(postgres.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "0");
    site.run("run --once").exits(0);
    let checks = doctor(&site, "");
    assert!(checks.iter().all(|check| check["status"] == "ok"), "{checks:#?}");
    assert_finds(&checks, "ok state", "the store is sound, and has 1 target");

    postgres.sql("UPDATE targets SET state = '['");
    assert_finds(&doctor(&site, ""), "failed state", "is damaged");
    postgres.administer("CREATE DATABASE theirs");
    with_url(&site, &postgres.url().replace("/noust?", "/theirs?"), "");
    assert_finds(&doctor(&site, ""), "failed state", "may not write");
    postgres.stop();
    let checks = doctor(&site, "");
    assert_finds(&checks, "failed state", "cannot reach the database");
    assert_finds(&checks, "ok server", "Noust");
    with_url(&site, "mysql://db", "");
    assert_finds(&doctor(&site, ""), "failed credentials", "must hold a URL");
}
