//! Secrets from systemd, Vault and sops.

mod aws;
mod login;
mod outage;
mod sops;
mod stand_in;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;

use super::vault::{self, Vault};
use crate::rig::*;

fn add_to_configuration(site: &Site, keys: &str) {
    site.write("config.yaml", &(fs::read_to_string(site.path("config.yaml")).unwrap() + keys));
}

fn from_vault(path: &str, key: &str) -> String {
    format!("{{hvault_kv2: {{path: {path}, key: {key}}}}}")
}

#[test]
fn a_credential_needs_its_grant_and_is_never_the_agents_own() {
    let server = Server::simulated();
    let keys = "ssh_key: credentials/shop_ssh, known_hosts: token";
    let source = format!("url: infra, poll: 1h}}\n  unused: {{url: 'ssh://127.0.0.1/x', {keys}");
    let site = Site { source, ..Site::new(&server) };
    site.write("credentials/shop_ssh", "the key of the agent\n");
    site.write("credentials/shop_key", &format!("{MARKER}\n"));
    site.write("credentials/other", "not for this target");
    site.write("credentials/shop_token", &server.token);
    site.configure(&format!(
        "apply: auto, secrets: {{credentials: ['shop_*'], files: ['{}']}}",
        site.path("").display()
    ));
    let once = |reference: &str| {
        site.repository.commit(&hello(&format!("env: {{API_KEY: {{{reference}}}}}")));
        let mut run = site.command("run --once --config config.yaml");
        Output::of(run.env("CREDENTIALS_DIRECTORY", site.path("credentials")), &server.issued.borrow())
    };
    once("from_credential: other").exits(1).says("is not granted");
    once("from_credential: ../token").exits(1).says("must be a name");
    once("from_credential: shop_token").exits(1).says("the agent's own credentials");
    once(&format!("from_file: '{}'", site.path("credentials/other").display()))
        .exits(1)
        .says("the agent's own credentials");
    once("from_credential: shop_ssh").exits(1).says("the agent's own credentials");
    once("from_credential: shop_key").exits(0);
    assert_eq!(server.variables("hello.test")["API_KEY"], MARKER);
}

/// Answers each read with two keys, and tells of the request's head.
fn stand_in_for_vault() -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, requests)) = (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let body =
                json!({ "data": { "ttl": 0, "data": { "a": MARKER, "b": "004", "fraction": 1.1 } } }).to_string();
            sender.send(head.join("\n")).unwrap();
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    (url, requests)
}

#[test]
fn a_vault_secret_is_read_once_for_all_of_its_keys_and_every_failure_is_told() {
    let (server, (url, requests)) = (Server::simulated(), stand_in_for_vault());
    let apply = |url: &str, env: String| {
        let manifest = Manifest::new(&server, &hello(&format!("env: {{{env}}}")));
        let mut apply = manifest.command("apply m.yaml --yes");
        manifest.output(apply.env("BAO_ADDR", url).env("VAULT_TOKEN", "token").env("VAULT_NAMESPACE", "team/a"))
    };
    let both = format!("A_KEY: {}, B: {}", from_vault("'a b/c#d'", "a"), from_vault("'a b/c#d'", "b"));
    apply(&url, both.clone()).exits(0);
    assert_has(&server.variables("hello.test"), json!({ "A_KEY": MARKER, "B": "004" }));
    let reads: Vec<_> = requests.try_iter().filter(|head| !head.contains("lookup-self")).collect();
    assert!(reads.len() == 1 && reads[0].starts_with("GET /v1/secret/data/a%20b/c%23d "), "{reads:?}");
    assert!(reads[0].contains("x-vault-namespace: team/a"));

    server.take_writes();
    let faulty =
        format!("A: {}, B: {}, C: {{from_env: UNSET}}", from_vault("x", "fraction"), from_vault("x", "fractoin"));
    apply(&url, faulty).exits(1).says("store it in quotes").says("did you mean `fraction`?").says("UNSET is not set");
    apply(&url, format!("A: {}", from_vault("a/../../sys", "a"))).exits(1).says("no empty, `.` or `..` part");
    apply(&format!("http://127.0.0.1:{}", free_port()), both).exits(1).says("cannot reach Vault");
    assert_eq!(server.take_writes(), [""; 0]);
}

#[test]
#[ignore = "run by tests/real"]
fn a_secret_in_vault_is_granted_rotated_and_outlasts_an_outage() {
    let (server, vault) = (Server::simulated(), Vault::start());
    let site = Site { source: "url: infra, poll: 200ms".into(), ..Site::new(&server) };
    let [role, secret] = vault.approle("token_ttl=2s token_max_ttl=4s");
    vault.run(&format!("kv put secret/agent token={}", server.token));
    vault.run("kv put secret/shop/web greeting=first");
    vault.run(&format!("kv put secret/shopping key={MARKER}"));
    site.write("role", &role);
    site.write("secret", &secret);
    server.issued.borrow_mut().push(secret);
    site.configure("apply: auto, secrets: {vault: [secret/shop]}");
    let configuration = fs::read_to_string(site.path("config.yaml")).unwrap();
    site.write("config.yaml", &configuration.replace("{from_file: token}", &from_vault("agent", "token")));
    let login = "approle: {role_id: {from_file: role}, secret_id: {from_file: secret}}";
    add_to_configuration(&site, &vault.section(login));
    let first = site.repository.commit(&greeting(&from_vault("shop/web", "greeting")));
    let agent = site.start();
    agent.await_live(&first);
    server.await_answer("hello.test", "first");

    server.take_writes();
    vault.pause(true);
    until(|| agent.status_of("main"), |status| status["reason"].to_string().contains("cannot reach Vault"));
    assert_eq!(server.take_writes(), [""; 0]);
    // By now the agent's token has passed its longest life.
    vault.pause(false);
    vault.run("kv put secret/shop/web greeting=rotated");
    server.await_answer("hello.test", "rotated");

    let next_token = server.issue(TokenKind::Admin);
    vault.run(&format!("kv put secret/agent token={next_token}"));
    until(|| agent.events("configuration reloaded"), |reloads| !reloads.is_empty());

    agent.push(&greeting(&from_vault("shopping", "key")));
    until(|| agent.status_of("main"), |status| status["reason"].to_string().contains("is not granted"));
}

#[test]
#[ignore = "run by tests/real"]
fn a_vault_token_is_renewed_while_nothing_is_read() {
    let (server, vault) = (Server::simulated(), Vault::start());
    let site = Site::new(&server);
    vault.allow_reading();
    let token = vault.run("token create -policy=reader -period=20s -field=token");
    site.write("vault-token", &token);
    site.repository.commit("");
    site.configure("");
    add_to_configuration(&site, &vault.section("token: {from_file: vault-token}"));
    let _agent = site.start();
    let age_at_renewal = || {
        let found: Value = serde_json::from_str(&vault.run(&format!("token lookup -format=json {token}"))).unwrap();
        Some(found["data"]["last_renewal_time"].as_u64()? - found["data"]["creation_time"].as_u64()?)
    };
    until(age_at_renewal, |seconds| *seconds > Some(20));
}

#[test]
#[ignore = "run by tests/real"]
fn a_sops_file_opens_only_for_its_targets_identity() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let [ours, _] = ["ours", "theirs"].map(|name| {
        site.write(name, &run(&mut Command::new("age-keygen")));
        run(Command::new("age-keygen").arg("-y").arg(site.path(name)))
    });
    let encrypt = |name: &str, text: String| {
        site.write(name, &text);
        run(Command::new("sops").env("PATH", vault::path()).args(["--encrypt", "--age", &ours]).arg(site.path(name)))
    };
    let yaml = encrypt("s.yaml", format!("api: {{key: {MARKER}}}\ncode: '004'\nnote_unencrypted: hello"));
    site.repository.write("s.json", &encrypt("s.json", json!({ "lines": "a\nb" }).to_string()));
    site.write("own.yaml", &encrypt("own.yaml", format!("token: {}", server.token)));
    let once = |identity: &str, file: &str| {
        site.repository.write("s.yaml", file);
        let key = |file, key| format!("{{sops: {{file: {file}, key: {key}}}}}");
        site.repository.commit(&hello(&format!(
            "env: {{API_KEY: {}, B: {}, C: {}}}",
            key("s.yaml", "api.key"),
            key("s.yaml", "code"),
            key("s.json", "lines")
        )));
        site.configure(&format!("apply: auto, secrets: {{age: [{identity}]}}"));
        let configuration = fs::read_to_string(site.path("config.yaml")).unwrap();
        site.write("config.yaml", &configuration.replace("{from_file: token}", &key("own.yaml", "token")));
        add_to_configuration(&site, "sops: {age: [{from_file: ours}]}\n");
        let mut run = site.command("run --once --config config.yaml");
        Output::of(run.env("PATH", vault::path()).env("SOPS_AGE_KEY_FILE", site.path("ours")), &server.issued.borrow())
    };
    once("", &yaml).exits(1).says("add an identity to `age`");
    once("{from_file: theirs}", &yaml).exits(1).says("none of the age identities is a recipient");
    once("{from_file: ours}", &yaml.replace("hello", "edited")).exits(1).says("was changed without sops");
    let with_vault = yaml.replace("sops:\n", "sops:\n    hc_vault: [{vault_address: 'http://127.0.0.1:1'}]\n");
    once("{from_file: ours}", &with_vault).exits(1).says("recipients other than age");
    once("{from_file: ours}", &yaml).exits(0);
    assert_has(&server.variables("hello.test"), json!({ "API_KEY": MARKER, "B": "004", "C": "a\nb" }));
}
