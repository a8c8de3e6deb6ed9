//! Secrets from AWS: what is refused before AWS is asked, in every build.

#[cfg(feature = "aws")]
mod reading;

use std::process::Command;

use crate::rig::*;

const SECRET_KEY: &str = "the-secret-access-key-of-the-agent";

fn closed_port() -> String {
    format!("http://127.0.0.1:{}", free_port())
}

/// With credentials, and with no way to AWS or to a metadata service.
fn confined(mut command: Command) -> Command {
    command.env("AWS_EC2_METADATA_DISABLED", "true").env("AWS_ENDPOINT_URL", closed_port());
    command.env("AWS_ACCESS_KEY_ID", "AKIAOFTHEAGENT").env("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
    command
}

#[track_caller]
fn output(site: &Site, command: &mut Command) -> Output {
    Output::of(command, &[site.server.token.clone(), SECRET_KEY.into()])
}

/// A command that reads the configuration, once the manifest has this reference.
#[track_caller]
fn with_reference(site: &Site, line: &str, reference: &str) -> Output {
    site.repository.commit(&hello(&format!("env: {{API_KEY: {{{reference}}}}}")));
    output(site, &mut confined(site.command(&format!("{line} --config config.yaml"))))
}

#[test]
fn no_spelling_of_a_name_leaves_its_grant() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.configure("apply: auto, secrets: {aws_secrets: [shop], aws_parameters: [/shop]}");
    for (reference, reason) in [
        ("aws_secret: {name: shopping}", "is not granted"),
        ("aws_secret: {name: /shop/key}", "is not granted"),
        ("aws_parameter: {name: /shopping/key}", "is not granted"),
        ("aws_secret: {name: 'arn:aws:secretsmanager:eu-west-1:123456789012:secret:shop'}", "not its ARN"),
        ("aws_parameter: {name: '/shop/key:1'}", "no version or label"),
        ("aws_parameter: {name: /aws/reference/secretsmanager/bank}", "not below /aws"),
    ] {
        with_reference(&site, "run --once", reference).exits(1).says(reason);
    }
}

#[test]
fn no_grant_reaches_the_credentials_for_aws() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.write(".aws/credentials", &format!("[other]\naws_secret_access_key = {MARKER} # rotated in May\n"));
    site.write(".aws/sso/cache/session.json", "{}");
    site.write("copy", MARKER);
    site.configure("apply: auto, secrets: {env: ['*'], files: [.], aws_secrets: [shop]}");
    for reference in [
        "from_env: AWS_SECRET_ACCESS_KEY",
        "from_file: ~/.aws/credentials",
        "from_file: ~/.aws/sso/cache/session.json",
        "from_file: ~/copy",
    ] {
        with_reference(&site, "run --once", reference).exits(1).says("the agent's own credentials");
    }

    // An agent that has no use for them may pass them on.
    site.configure("apply: auto, secrets: {env: ['*']}");
    with_reference(&site, "run --once", "from_env: AWS_SECRET_ACCESS_KEY").exits(0);
}

#[test]
#[cfg(not(feature = "aws"))]
fn a_build_without_aws_understands_its_keys_and_names_the_remedy() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.configure("apply: auto, secrets: {aws_secrets: [shop]}");
    site.add_section("aws: {region: eu-west-1}");
    for line in ["run --once", "doctor"] {
        with_reference(&site, line, "aws_secret: {name: shop, key: key}").exits(1).says("`--features aws`");
    }
}
