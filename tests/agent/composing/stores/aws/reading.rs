//! Reading from AWS, for which moto stands.

mod moto;

use std::fs;

use moto::{HOME_ACCOUNT, Moto, REGION};

use super::{SECRET_KEY, closed_port, confined, output, with_reference};
use crate::reporting::listener::{Listener, reply};
use crate::rig::*;

const TARGET: &str = "apply: auto, secrets: {aws_secrets: [shop], aws_parameters: [/shop]}";
const THREE_VARIABLES: &str = "env: {GREETING: {aws_secret: {name: shop/web, key: greeting}}, \
    API_KEY: {aws_secret: {name: shop/web, key: api.key}}, MAIL_KEY: {aws_parameter: {name: /shop/mail}}}";

fn web(greeting: &str) -> Value {
    json!({ "greeting": greeting, "api": { "key": MARKER } })
}

fn stocked(account: &'static str) -> Moto {
    let moto = Moto::start(account);
    moto.create_secret("shop/web", web("first"));
    moto.put_secure_string("/shop/mail", "004");
    moto
}

fn polling(server: &Server) -> Site<'_> {
    server.issued.borrow_mut().push(SECRET_KEY.into());
    let site = Site { source: "url: infra, poll: 200ms".into(), ..Site::new(server) };
    site.configure(TARGET);
    site
}

#[track_caller]
fn start_live<'a>(site: &'a Site) -> Agent<'a> {
    let commit = site.repository.commit(&hello(THREE_VARIABLES));
    let agent = site.spawn(&mut confined(site.command("run --config config.yaml")));
    agent.await_live(&commit);
    agent
}

#[track_caller]
fn await_state(agent: &Agent, state: &str, text: &str) {
    until(|| agent.status_of("main"), |status| status["state"] == state && status.to_string().contains(text));
}

#[test]
#[ignore = "run by tests/real"]
fn values_are_fetched_through_a_role_once_and_again_when_they_rotate() {
    let (server, moto) = (Server::simulated(), stocked("111111111111"));
    let site = polling(&server);
    let role = "{arn: 'arn:aws:iam::111111111111:role/reader', external_id: agreed}";
    site.add_section(&format!("aws: {{region: {REGION}, endpoint: '{}', role: {role}}}", moto.url()));
    let fetches = || [moto.count("GetSecretValue"), moto.count(r#""WithDecryption":true"#)];

    moto.traffic().trouble = Some(("AssumeRole", 403, "AccessDenied"));
    with_reference(&site, "doctor", "aws_parameter: {name: /shop/mail}").exits(1).says("the role's trust policy");
    moto.traffic().trouble = None;
    let earlier_logins = moto.count("ExternalId=agreed");

    let _agent = start_live(&site);
    assert_has(&server.variables("hello.test"), json!({ "GREETING": "first", "API_KEY": MARKER, "MAIL_KEY": "004" }));
    until(|| moto.count("DescribeSecret"), |polls| *polls >= 10);
    assert_eq!(fetches(), [1, 1]);

    moto.rotate_secret("shop/web", web("rotated"));
    server.await_answer("hello.test", "rotated");
    assert_eq!(fetches(), [2, 1]);
    moto.put_secure_string("/shop/mail", "005");
    until(|| server.variables("hello.test")["MAIL_KEY"].take(), |value| *value == "005");
    assert_eq!(fetches(), [2, 2]);
    assert_eq!(moto.count("ExternalId=agreed"), earlier_logins + 1);

    with_reference(&site, "doctor", "aws_parameter: {name: /shop/mail}").says("it has assumed arn:aws:iam::1111");
}

#[test]
#[ignore = "run by tests/real"]
fn a_value_that_aws_does_not_confirm_is_not_vouched_for() {
    let (server, moto) = (Server::simulated(), stocked(HOME_ACCOUNT));
    let site = polling(&server);
    site.add_section(&format!("aws: {{region: {REGION}, endpoint: '{}'}}", moto.url()));
    let agent = start_live(&site);

    server.take_writes();
    for (trouble, state, reason) in [
        (("", 503, "ServiceUnavailable"), "unknown", "AWS answered 503"),
        (("", 400, "UnrecognizedClientException"), "failed", "AWS refuses the credentials"),
        (("secretsmanager", 400, "AccessDeniedException"), "failed", "allow secretsmanager:GetSecretValue"),
    ] {
        moto.traffic().trouble = Some(trouble);
        await_state(&agent, state, reason);
        moto.traffic().trouble = None;
        agent.await_status(json!({ "state": "in_sync" }));
    }
    assert_eq!(server.take_writes(), [""; 0]);

    moto.traffic().trouble = Some(("DescribeSecret", 400, "AccessDeniedException"));
    moto.rotate_secret("shop/web", web("rotated"));
    server.await_answer("hello.test", "rotated");
    assert_eq!(agent.events("cannot ask AWS for a version, so each poll fetches the value").len(), 1);

    moto.traffic().trouble = None;
    moto.secrets_manager("DeleteSecret", json!({ "SecretId": "shop/web" }));
    await_state(&agent, "failed", "is marked for deletion");
}

#[test]
#[ignore = "run by tests/real"]
fn the_agents_own_token_may_be_in_aws_and_stays_its_own() {
    let (server, moto) = (Server::simulated(), stocked(HOME_ACCOUNT));
    moto.create_secret("shop/agent", json!({ "token": server.token, "note": "beside it" }));
    moto.put_secure_string("/shop/copy", &server.token);
    let site = polling(&server);
    let configuration = fs::read_to_string(site.path("config.yaml")).unwrap();
    let own_token = "{aws_secret: {name: shop/agent, key: token}}";
    site.write("config.yaml", &configuration.replace("{from_file: token}", own_token));
    site.write(".aws/config", &format!("[profile shop]\nregion = {REGION}\n"));
    site.add_section(&format!("aws: {{profile: shop, endpoints: {{secrets_manager: '{0}', ssm: '{0}'}}}}", moto.url()));

    for reference in ["aws_secret: {name: shop/agent, key: note}", "aws_parameter: {name: /shop/copy}"] {
        with_reference(&site, "run --once", reference).exits(1).says("the agent's own credentials");
    }
    with_reference(&site, "run --once", "aws_secret: {name: shop/web}").exits(0);
    assert_eq!(server.variables("hello.test")["API_KEY"], web("first").to_string());
}

#[test]
#[ignore = "run by tests/real"]
fn without_a_configuration_aws_is_found_by_the_environment_and_every_failure_is_told() {
    let (server, moto) = (Server::simulated(), stocked(HOME_ACCOUNT));
    moto.create_secret("shop/plain", MARKER);
    moto.secrets_manager("CreateSecret", json!({ "Name": "shop/bytes", "SecretBinary": "/w==" }));
    let site = Site::new(&server);
    let run = |line: &str, fields: &str| {
        site.repository.commit(&hello(fields));
        let mut command = confined(site.command(line));
        command.env("NOUST_REMOTE", &server.url).env("NOUST_TOKEN", &server.token);
        output(&site, command.env("AWS_REGION", REGION).env("AWS_ENDPOINT_URL", moto.url()))
    };

    let faulty = "env: {A: {aws_secret: {name: shop/plain, key: a}}, B: {aws_secret: {name: shop/bytes}}, \
        C: {aws_secret: {name: shop/none}}, D: {aws_parameter: {name: /shop/none}}}";
    run("apply infra/noust-manifest.yaml --yes", faulty)
        .exits(1)
        .says("the key a of the AWS secret shop/plain cannot be read: the value is not a JSON object")
        .says("the AWS secret shop/bytes is binary")
        .says("the AWS secret shop/none is not there")
        .says("the AWS parameter /shop/none is not there");

    let once = "run --once --repo infra --branch main --apply auto --state-dir state --allow-aws-secret shop";
    run(once, THREE_VARIABLES).exits(1).says("/shop/mail is not granted");
    run(&format!("{once} --allow-aws-parameter /shop"), THREE_VARIABLES).exits(0);
    assert_has(&server.variables("hello.test"), json!({ "API_KEY": MARKER, "MAIL_KEY": "004" }));
    run("plan infra/noust-manifest.yaml --check", THREE_VARIABLES).exits(0);
}

#[test]
fn what_keeps_the_agent_from_aws_is_told_with_its_remedy() {
    let server = Server::simulated();
    let manifest = Manifest::new(&server, &hello("env: {API_KEY: {aws_secret: {name: shop}}}"));
    let plan = || {
        let mut command = confined(manifest.command("plan m.yaml"));
        command.env("AWS_REGION", REGION);
        command
    };
    let refusal = |command: &mut _| manifest.output(command).exits(1);
    refusal(&mut plan()).says("cannot reach AWS: Connection refused");
    refusal(plan().env_remove("AWS_REGION")).says("set AWS_REGION");
    refusal(plan().env_remove("AWS_SECRET_ACCESS_KEY")).says("no credentials for AWS are found");
    let not_https = closed_port().replace("http", "ftp");
    refusal(plan().env("AWS_ENDPOINT_URL_SECRETS_MANAGER", not_https)).says("must start with https://");
}

#[test]
fn plain_http_goes_through_no_proxy() {
    let server = Server::simulated();
    let manifest = Manifest::new(&server, &hello("env: {API_KEY: {aws_secret: {name: shop}}}"));
    let aws = Listener::start(|_| reply(200, json!({ "SecretString": MARKER })));
    let mut apply = confined(manifest.command("apply m.yaml --yes"));
    apply.env("AWS_REGION", REGION).env("AWS_ENDPOINT_URL", &aws.url).env("HTTP_PROXY", closed_port());
    manifest.output(&mut apply).exits(0);
    assert_eq!(server.variables("hello.test")["API_KEY"], MARKER);
}
