//! How Vault's refusals, hiccups and limits are met.

use super::stand_in::StandIn;
use super::{add_to_configuration, from_vault};
use crate::composing::vault::Vault;
use crate::rig::*;
use crate::shipping::doctor::{assert_finds, doctor};

const APPROLE: &str = "approle: {role_id: {from_file: role}, secret_id: {from_file: secret}}";

#[test]
fn a_hiccup_is_retried_and_a_standby_is_not_followed() {
    let (server, vault) = (Server::simulated(), StandIn::holding("stored"));
    let manifest = Manifest::new(&server, &greeting(&from_vault("shop", "value")));
    let apply = || {
        let mut apply = manifest.command("apply m.yaml --yes");
        manifest.output(apply.env("VAULT_ADDR", &vault.listener.url).env("VAULT_TOKEN", "token"))
    };
    for (status, cause, reads) in [(307, "the address of the active node", 1), (412, "lags", 3), (500, "its log", 3)] {
        vault.state().hiccups = [status; 5].into();
        vault.state().requests.clear();
        apply().exits(1).says(cause);
        assert_eq!((vault.count("/data/"), vault.count("/active")), (reads, 0), "{status}");
    }
    vault.state().hiccups = [412, 502].into();
    apply().exits(0);
    assert_eq!(server.variables("hello.test")["GREETING"], "stored");
}

#[test]
fn a_refused_login_is_sent_once_and_a_new_secret_at_once() {
    let (server, vault) = (Server::simulated(), StandIn::holding("stored"));
    let site = Site { source: "url: infra, poll: 50ms".into(), ..Site::new(&server) };
    site.write("role", "the-role");
    site.write("secret", "the-wrong-secret");
    site.repository.commit(&greeting(&from_vault("shop", "value")));
    site.configure("secrets: {vault: [secret]}");
    add_to_configuration(&site, &format!("vault: {{url: '{}', {APPROLE}}}\n", vault.listener.url));
    let agent = site.start();
    let status = agent.await_status(json!({ "state": "failed" }));
    assert!(status["reason"].to_string().contains("give a new `secret_id`"), "{status}");
    agent.await_more_passes(10);
    assert_eq!(vault.count("/login"), 1);

    site.write("secret", "another-wrong-secret");
    until(|| vault.count("/login"), |logins| *logins == 2);
}

#[test]
#[ignore = "run by tests/real"]
fn a_wrong_secret_never_locks_the_role_out() {
    let (server, vault) = (Server::simulated(), Vault::start());
    let (site, [role, secret]) = (Site::new(&server), vault.approle(""));
    vault.run("kv put secret/shop value=stored");
    site.write("role", &role);
    site.write("secret", "the-wrong-secret");
    site.repository.commit(&greeting(&from_vault("shop", "value")));
    site.configure("apply: auto, secrets: {vault: [secret]}");
    add_to_configuration(&site, &vault.section(APPROLE));
    for _ in 0..4 {
        site.run("run --once").exits(1).says("Vault refuses the AppRole");
        assert_finds(&doctor(&site, ""), "failed secret_store", "Vault refuses the AppRole");
    }
    site.write("secret", &secret);
    site.run("run --once").exits(0);
    assert_finds(&doctor(&site, ""), "ok secret_store", "takes the login");
}

#[test]
#[ignore = "run by tests/real"]
fn a_token_that_will_expire_or_lacks_a_right_is_found() {
    let (server, vault) = (Server::simulated(), Vault::start());
    let site = Site::new(&server);
    vault.allow_reading();
    vault.run("kv put secret/shop value=stored");
    site.repository.commit(&greeting(&from_vault("shop", "value")));
    site.configure("apply: auto, secrets: {vault: [secret]}");
    add_to_configuration(&site, &vault.section("token: {from_file: vault-token}"));
    let issue = |flags: &str| site.write("vault-token", &vault.run(&format!("token create -field=token {flags}")));
    for (flags, wanted, text) in [
        ("-policy=reader -period=1h", "ok secret_store", "renewing keeps it"),
        ("-policy=reader -ttl=1h", "warning secret_store", "expires at its maximum TTL"),
        ("-policy=reader -ttl=768h", "warning secret_store", "expires at"),
        ("-policy=reader -period=1h -explicit-max-ttl=48h", "warning secret_store", "expires at 2"),
        ("-policy=reader -type=batch -ttl=1h", "warning secret_store", "expires at 2"),
        ("-policy=reader -period=1h -no-default-policy", "warning secret_store", "cannot be renewed"),
        ("-policy=default -period=1h", "failed secrets", "lacks `read` on secret/data/shop"),
    ] {
        issue(flags);
        assert_finds(&doctor(&site, ""), wanted, text);
    }
    issue("-policy=reader -ttl=1h");
    let agent = site.start();
    until(|| agent.events("the token for Vault will not last"), |warnings| warnings.len() == 1);
}

#[test]
#[ignore = "run by tests/real"]
fn what_vault_alters_is_refused() {
    let (server, vault) = (Server::simulated(), Vault::start());
    let site = Site::new(&server);
    site.write("values.json", r#"{"port": 5432, "quoted": "1.0", "tls": {"tls.key": "k"}, "long": 9007199254740993}"#);
    std::fs::write(site.path("bytes"), b"a\xffb").unwrap();
    vault.run(&format!("kv put secret/shop @{}", site.path("values.json").display()));
    vault.run(&format!("kv put secret/binary key=@{}", site.path("bytes").display()));
    site.write("vault-token", crate::composing::vault::ROOT_TOKEN);
    site.configure("apply: auto, secrets: {vault: [secret]}");
    add_to_configuration(&site, &vault.section("token: {from_file: vault-token}"));
    let once = |path, key| {
        site.repository.commit(&greeting(&from_vault(path, key)));
        site.run("run --once")
    };
    once("shop", "long").exits(1).says("store it in quotes");
    once("binary", "key").exits(1).says("encode it as base64");
    for (key, value) in [("port", "5432"), ("quoted", "1.0"), ("tls.tls.key", "k")] {
        once("shop", key).exits(0);
        assert_eq!(server.variables("hello.test")["GREETING"], value);
    }
}
