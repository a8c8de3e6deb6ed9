//! A forge or a receiver that could never work is refused at start.

use crate::rig::*;

#[test]
fn a_forge_that_cannot_work_is_refused() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let (url, token) = ("url: 'https://127.0.0.1:1/acme/infra'", "token: {from_env: SECRET}");
    for (source, cause) in [
        (format!("{url}, forge: {{kind: gitea}}"), "repositories.infra.forge: needs a `token`"),
        (format!("{url}, {token}, forge: {{kind: bitbucket}}"), "must be one of: github, gitlab"),
        (format!("{url}, {token}, forge: {{kind: gitea, project: '../x'}}"), "needs `project`"),
        (format!("{url}, {token}, forge: {{kind: gitea, api: 'http://git.test/api/v1'}}"), "plain http"),
        (format!("{url}, {token}, forge: {{kind: gitea, forks: true, plans: false}}"), "has no effect"),
        (format!("url: infra, forge: {{kind: gitea, {token}}}"), "not a local path"),
        (format!("directory: infra, forge: {{kind: gitea, {token}}}"), "on no forge"),
    ] {
        site.source = source;
        site.configure("");
        site.run("run --once").exits(1).says(cause);
    }
}

#[test]
fn a_receiver_that_cannot_work_is_refused_without_showing_its_url() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.write("good", "http://127.0.0.1:1/hook");
    site.write("plain", &format!("http://chat.test/{MARKER}"));
    site.write("key", "whsec_!");
    for (keys, cause) in [
        (&*format!("kind: slack, url: 'https://chat.test/{MARKER}'"), "never written here"),
        ("kind: slack, url: {from_file: plain}", "plain http"),
        ("kind: slack, url: {from_env: SECRET}", "must be a whole address"),
        ("kind: json, url: {from_file: good}", "needs a `secret`"),
        ("kind: json, url: {from_file: good}, secret: {from_file: key}", "must be base64"),
        ("kind: ntfy, url: {from_file: good}, secret: {from_file: key}", "is for `kind: json`"),
        ("kind: teams, url: {from_file: good}, token: {from_file: key}", "part of its `url`"),
        ("kind: slack, url: {from_file: good}, targets: [mian]", "did you mean `main`"),
        ("kind: slack, url: {from_file: good}, events: []", "at least one entry"),
    ] {
        site.configure_targets(&[("main", "")], &format!("\nnotifications:\n  chat: {{{keys}}}"));
        site.run("run --once").exits(1).says("notifications.chat").says(cause);
    }
}
