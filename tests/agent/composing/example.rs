//! The example repository, applied to real servers.

use std::path::Path;
use std::process::Command;

use super::vault::{self, ROOT_TOKEN, Vault};
use crate::rig::*;

#[test]
#[ignore = "run by tests/real"]
fn the_example_gives_staging_and_production_and_converges() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/environments");
    let (server, vault) = (Server::empty(Backend::Real), Vault::start());
    let local = ["shop_source=git://127.0.0.1/hello.git", "admin_source=git://127.0.0.1/hello.git", "tls=false"];
    for environment in ["staging", "production"] {
        vault.run(&format!("kv put secret/shop/{environment} payment_key={MARKER}-{environment}"));
    }

    // Staging from a terminal.
    let terminal = |line: &str| {
        let mut command = program(&example);
        command.args(line.split(' ')).args(["noust-manifest.yaml", "--environment", "staging"]);
        command.args(local.iter().flat_map(|variable| ["--var", variable]));
        command.env("NOUST_REMOTE", &server.url).env("NOUST_TOKEN", &server.token).env("PATH", vault::path());
        command.env("VAULT_ADDR", &vault.url).env("VAULT_CACERT", vault.ca_file()).env("VAULT_TOKEN", ROOT_TOKEN);
        Output::of(command.env("SOPS_AGE_KEY_FILE", "secrets/staging.example-identity.txt"), &server.issued.borrow())
    };
    terminal("apply --yes --restart").exits(0);
    terminal("plan --check").exits(0).says("Nothing to change");
    server.await_answer("shop.staging.example.com", "Welcome to staging");

    // Production by the daemon.
    let site = Site::new(&server);
    run(Command::new("cp").arg("-rT").args([&example, &site.repository.path]));
    site.repository.git("add -A");
    site.repository.git("commit -q -m example");
    site.write("vault-token", ROOT_TOKEN);
    let (variables, grants) = (
        local.join(", ").replace('=', ": "),
        "vault: [secret/shop/production], age: [{from_file: infra/secrets/production.example-identity.txt}]",
    );
    site.configure(&format!("apply: auto, environment: production, vars: {{{variables}}}, secrets: {{{grants}}}, declarations: {{commands: true}}"));
    let store = format!(
        "vault: {{url: '{}', ca_file: '{}', token: {{from_file: vault-token}}}}",
        vault.url,
        vault.ca_file().display()
    );
    site.write("config.yaml", &(std::fs::read_to_string(site.path("config.yaml")).unwrap() + &store));
    let agent = site.spawn(site.command("run --config config.yaml").env("PATH", vault::path()));
    agent.await_live(&site.repository.git("rev-parse HEAD"));
    server.await_answer("shop.example.com", "Welcome to production");
    let (shop, admin) = (server.variables("shop.example.com"), server.variables("admin.example.com"));
    assert_eq!(shop["PAYMENT_KEY"], format!("{MARKER}-production"));
    assert_has(
        &admin,
        json!({ "ORDERS_URL": shop["DATABASE_URL"], "SHOP_URL": "http://shop.example.com", "ORDERS_ADDRESS": "localhost:5432" }),
    );
    let file = format!("cat {}", shop["MAIL_PASSWORD_FILE"].as_str().unwrap());
    assert_eq!(server.lab().unwrap().shell(&file), "an-example-for-production");
    assert_eq!(server.get("/apps/shop.example.com")["keep_releases"], 3);
}
